"""Command-line options made from an operation's own arguments."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from video_context.core.operations import OPERATIONS

Command = TypeVar("Command", bound=Callable[..., Any])
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace output that is already there.")


def from_operation(operation: str, *names: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name in reversed(names):
            parameter = OPERATIONS[operation].parameters[name]
            kind, *facts = get_args(parameter.annotation)
            described = next(fact.description for fact in reversed(facts) if getattr(fact, "description", None))
            flag = name.replace("_", "-")
            if kind is bool:
                flags = f"--{flag}/--no-{flag}" if parameter.default else f"--{flag}"
                command = click.option(flags, is_flag=True, default=parameter.default, help=described)(command)
                continue
            literal = next((each for each in (kind, *get_args(kind)) if get_origin(each) is Literal), None)
            number = next((each for each in (int, float) if kind in (each, each | None)), str)
            value = click.Choice(get_args(literal)) if literal else number
            several = get_origin(kind) is Sequence
            command = click.option(
                f"--{flag.removesuffix('s') if several else flag}",
                name,
                multiple=several,
                type=value,
                default=parameter.default,
                help=described,
            )(command)
        return command

    return decorate
