"""The commands that set the installation up, check it, and run its MCP server."""

import sys
from pathlib import Path
from typing import get_args

import click

from video_context.cli import display, options, progress
from video_context.core.errors import VideoContextError
from video_context.core.operations import DEFAULT_TOOL_GROUPS, ToolGroup
from video_context.library import Library
from video_context.models.results import Check, Diagnosis

commands = click.Group()


@commands.command()
@click.option("--all", "everything", is_flag=True, help="Fetch Whisper too, so that everything works offline.")
@click.option("--update", is_flag=True, help="Move to this release's models, and remove older ones.")
@click.option(
    "--from",
    "folder",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Take any model file whose hash is pinned from this folder, rather than its hub.",
)
@click.option("--list", "only_list", is_flag=True, help="Only list the files to bring for --from.")
@options.as_json
def setup(everything: bool, update: bool, folder: Path | None, only_list: bool, as_json: bool) -> None:
    """Download and test the models now, rather than on first use."""
    if only_list:
        _list_model_files(as_json)
        return
    with progress.downloads() as fetching:
        diagnosis = Library().setup(everything, update, fetching, folder)
    display.show(diagnosis, as_json)
    sys.exit(not diagnosis.ok)


def _list_model_files(as_json: bool) -> None:
    listed = Library().model_files()
    if as_json:
        display.show(listed, as_json)
        return
    rows = []
    for file in listed.files:
        megabytes = f"{file.size_bytes / 1e6:.1f}" if file.size_bytes else "?"
        rows.append([file.model, "yes" if file.needed else "no", megabytes, file.sha256, file.url])
    display.table(["MODEL", "NEEDED", "MB", "SHA-256", "URL"], rows)


@commands.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Check the installation, and give the fix for each problem."""
    try:
        diagnosis = Library().doctor()
    except VideoContextError as error:
        diagnosis = Diagnosis(ok=False, checks=[Check.from_error("settings", error)], models=[])
    display.show(diagnosis, as_json)
    sys.exit(not diagnosis.ok)


def _tool_groups(_context: click.Context, _option: click.Parameter, given: str) -> list[ToolGroup]:
    choice = click.Choice(get_args(ToolGroup))
    return [choice.convert(name.strip(), _option, _context) for name in given.split(",")]


@commands.command()
@click.option(
    "--tools",
    "groups",
    metavar="GROUP,…",
    default=",".join(DEFAULT_TOOL_GROUPS),
    show_default=True,
    callback=_tool_groups,
    help="Show only the tools of these groups.",
)
def serve(groups: list[ToolGroup]) -> None:
    """Run the MCP server on stdio."""
    from video_context.mcp import server

    server.serve(groups)
