"""Command-line options, made from an operation's own arguments."""

from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any, Literal, get_args, get_origin

import click

from video_context.core.operations import OPERATIONS

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace output that is already there.")
cluster = click.option("--cluster", metavar="ADDRESS", help="Do the work on the Dask cluster whose scheduler is there.")


def from_operation[Command: Callable[..., Any]](operation: str, *names: str) -> Callable[[Command], Command]:
    """Give a command an option for each of those arguments of the operation, with its default and description."""

    def decorate(command: Command) -> Command:
        for name in reversed(names):
            command = _option(OPERATIONS[operation].parameters[name])(command)
        return command

    return decorate


def _option[Command: Callable[..., Any]](parameter: Parameter) -> Callable[[Command], Command]:
    value_type, *metadata = get_args(parameter.annotation)
    description = next(each.description for each in reversed(metadata) if getattr(each, "description", None))
    flag = parameter.name.replace("_", "-")
    if value_type is bool:
        flags = f"--{flag}/--no-{flag}" if parameter.default else f"--{flag}"
        return click.option(flags, is_flag=True, default=parameter.default, help=description)
    is_repeated = get_origin(value_type) is Sequence
    if is_repeated:
        flag = flag.removesuffix("s")
    return click.option(
        f"--{flag}",
        parameter.name,
        multiple=is_repeated,
        type=_click_type(value_type),
        default=parameter.default,
        help=description,
    )


def _click_type(value_type: Any) -> Any:
    for alternative in (value_type, *get_args(value_type)):
        if get_origin(alternative) is Literal:
            return click.Choice(get_args(alternative))
    for number in (int, float):
        if value_type in (number, number | None):
            return number
    return str
