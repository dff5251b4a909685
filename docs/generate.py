"""Write the reference pages from the code: `uv run python -m docs.generate`."""

import json
import math
from pathlib import Path
from types import UnionType
from typing import get_args, get_origin, get_type_hints

import click
from pydantic import BaseModel

from video_context.cli.main import main
from video_context.core.operations import ToolGroup, tools_in
from video_context.core.paging import Paged

HERE = Path(__file__).parent
MARK = "<!-- Everything below is written by docs/generate.py. -->"
LARGEST_SHOWN_LIMIT = 10_000  # Larger ones only keep out nonsense.


def kind(schema):
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(kind, schema["anyOf"])))
    if schema.get("maximum", math.inf) <= LARGEST_SHOWN_LIMIT:
        return f"{schema['type']}, at most {schema['maximum']:g}"
    return f"list of {kind(schema['items'])}" if schema["type"] == "array" else schema["type"]


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in get_args(annotation) for model in models_in(part)]


def fields(model):
    described = []
    for name, field in model.model_fields.items():
        inner = "".join(f" {{{fields(each)}}}" for each in models_in(field.annotation))
        if not field.exclude:
            described.append(f"`{name}{'' if field.is_required() else '?'}`{inner}")
    return ", ".join(described)


def tools():
    for operation in tools_in(get_args(ToolGroup)).values():
        schema = operation.schema
        yield f"\n### `{operation.name}`\n\n{operation.description} Its group is `{operation.group}`.\n"
        yield "| Argument | Type | Default | Meaning |\n|---|---|---|---|"
        for name, each in schema["properties"].items():
            default = (
                f"`{json.dumps(each['default'])}`"
                if "default" in each
                else "required" * (name in schema.get("required", []))
            )
            yield f"| `{name}` | {kind(each)} | {default} | {each['description']} |"
        returned = get_type_hints(operation.function)["return"]
        if get_origin(returned) is Paged:
            (returned,) = get_args(returned)
        choices = get_args(returned) if isinstance(returned, UnionType) else [returned]
        yield f"\nReturns {'; or '.join(map(fields, choices))}."
        if ops := schema["properties"].get("ops"):
            yield "\n| `op` | Fields | Meaning |\n|---|---|---|"
            for op in ops["items"]["anyOf"]:
                names = [
                    f"`{name}{'' if name in op['required'] else '?'}`" for name in op["properties"] if name != "op"
                ]
                yield f"| {kind(op['properties']['op'])} | {', '.join(names)} | {op.get('description', '')} |"


def commands(group=main, parent=None):
    parent = parent or click.Context(main, info_name="video-context", terminal_width=110)
    for name, command in group.commands.items():
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from commands(command, context)
        else:
            yield f"\n## {context.command_path.partition(' ')[2]}\n\n```\n{command.get_help(context)}\n```"


def pages():
    for name, lines in (("tool-contract.md", tools()), ("commands.md", commands())):
        yield HERE / name, "\n".join([(HERE / name).read_text("utf-8").partition(MARK)[0] + MARK, *lines]) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, "utf-8")
