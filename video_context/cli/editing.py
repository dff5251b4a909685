"""The commands for editing: three that make and deliver an edit in one go, and one for each step of an edit."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, get_args

import click

from video_context.cli import display, display_edits, options, progress
from video_context.core.arguments import CaptionMode, Preset
from video_context.core.errors import VideoContextError
from video_context.edit import delivery
from video_context.edit.interchange.writer_table import FORMATS, OUTPUT_DESCRIPTION
from video_context.edit.recipe_table import Recipe
from video_context.edit.results import CutPlan, EditExport
from video_context.library import Library
from video_context.sources import urls

commands = click.Group()


def _remember_urls(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> None:
    for url in filter(None, map(urls.as_url, given)):
        urls.remember(urls.video_id(url), url)


_url = click.option(
    "--url",
    multiple=True,
    expose_value=False,
    callback=_remember_urls,
    help="The whole URL of a source, where the stored one lacks a part that may be secret.",
)


def _one_command_options[Command: Callable[..., Any]](command: Command) -> Command:
    decorators: list[Callable[[Any], Any]] = [
        click.option(
            "-o",
            "--output",
            type=click.Path(path_type=Path),
            help=f"A media file to render, or a file for another editor: {', '.join(FORMATS)}.",
        ),
        options.from_operation("render_edit", "preset"),
        click.option("--captions", is_flag=True, help="Write an .srt file beside the output."),
        click.option("--burn-captions", is_flag=True, help="Draw the captions into the picture."),
        click.option("--dry-run", is_flag=True, help="Only print the plan."),
        options.as_json,
    ]
    for decorate in reversed(decorators):
        command = decorate(command)
    return command


def _ingest_all(library: Library, sources: tuple[str, ...], **arguments: Any) -> list[str]:
    """Ingest the sources with progress bars, and return their ids. Exits if any of them fails."""
    states = progress.follow(library, [library.ingest_video(source, **arguments) for source in sources])
    for state in states:
        if state.stage == "error" or (state.batch and state.batch.failed):
            display.problems(state)
            sys.exit(1)
        if not state.cached:
            display.problems(state)
    return [state.video_id for state in states]


def _run_one_command_edit(
    make_edit: Callable[[Library, str, bool], CutPlan],
    output: Path | None,
    preset: Preset,
    captions: bool,
    burn_captions: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Make an edit and show its plan, or render or export it. `make_edit` takes the library, a name and `dry_run`."""
    if not output and not dry_run:
        raise click.UsageError("Give -o OUT, or --dry-run.")
    library = progress.open_library()
    name = output.stem if output else "Untitled"
    planned = progress.retry_while_measuring(lambda: make_edit(library, name, dry_run))
    if dry_run or not output:
        display.show(planned, as_json)
        return
    click.echo(display_edits.summary(planned), err=True)
    display_edits.warn(planned)

    caption_mode = _caption_mode(captions, burn_captions)
    if not delivery.is_export(output):
        _render(library, planned.edit_id, output, as_json, preset=preset, captions=caption_mode)
        return
    if captions_file := delivery.captions_to_export(output, caption_mode):
        written = _export(library, planned.edit_id, captions_file)
        click.echo(written.file_path, err=True)
        display.note(written.note)
    display.show(_export(library, planned.edit_id, output), as_json)


def _caption_mode(beside: bool, burn: bool) -> CaptionMode:
    if burn:
        return "burn"
    return "beside" if beside else "none"


def _export(library: Library, edit_id: str, output: Path | str, overwrite: bool = False) -> EditExport:
    return progress.retry_while_measuring(lambda: library.export_edit(edit_id, str(output), overwrite))


def _render(library: Library, edit: str, output: Path, as_json: bool, **arguments: Any) -> None:
    state = progress.follow_render(
        library, progress.retry_while_measuring(lambda: library.render_edit(edit, str(output), **arguments))
    )
    if state.error:
        raise state.error.as_error()
    display.show(state, as_json)


@commands.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--keep-fillers", is_flag=True, help="Cut only silences. This is faster: Whisper need not run again.")
@_one_command_options
def tighten(sources: tuple[str, ...], keep_fillers: bool, **job: Any) -> None:
    """Join files or a folder of takes, without their silences and fillers."""
    recipe: Recipe = "silences" if keep_fillers else "tighten"

    def make_edit(library: Library, name: str, dry_run: bool) -> CutPlan:
        return library.quick_edit(name, _ingest_all(library, sources, visual=False), recipe, dry_run=dry_run)

    _run_one_command_edit(make_edit, **job)


@commands.command()
@click.argument("video")
@click.argument("start")
@click.argument("end")
@_one_command_options
def clip(video: str, start: str, end: str, **job: Any) -> None:
    """Cut one span out of a VIDEO."""
    captioned = job["captions"] or job["burn_captions"]

    def make_edit(library: Library, name: str, dry_run: bool) -> CutPlan:
        source = _ingest_all(library, (video,), visual=False)[0] if captioned else library.register(video)
        return library.quick_edit(name, [(source, start, end)], dry_run=dry_run)

    _run_one_command_edit(make_edit, **job)


@commands.command()
@click.argument("query")
@click.argument("sources", nargs=-1)
@options.from_operation("plan_cuts", "collection")
@click.option("--margin-seconds", type=float, help="Keep this much before and after each match; 1 by default.")
@_one_command_options
def supercut(
    query: str, sources: tuple[str, ...], collection: str | None, margin_seconds: float | None, **job: Any
) -> None:
    """Join every moment that matches a QUERY, in the library or in SOURCES."""

    def make_edit(library: Library, name: str, dry_run: bool) -> CutPlan:
        within = _ingest_all(library, sources, visual=False) or None
        return library.quick_edit(name, (), "supercut", [query], within, collection, margin_seconds, dry_run)

    _run_one_command_edit(make_edit, **job)


@commands.group()
def edit() -> None:
    """Build an edit step by step."""


@edit.command()
@click.argument("name")
@click.argument("videos", nargs=-1)
@options.as_json
def create(name: str, videos: tuple[str, ...], as_json: bool) -> None:
    """Start an edit that holds these VIDEOS whole."""
    display.show(progress.open_library().create_edit(name, videos), as_json)


@edit.command()
@click.argument("edit_id", metavar="[EDIT]", required=False)
@options.from_operation("get_edit", "offset")
@options.as_json
def show(edit_id: str | None, offset: int, as_json: bool) -> None:
    """Show an EDIT, by id or name, or list them all."""
    display.show(progress.open_library().get_edit(edit_id, offset), as_json)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.argument("file", type=click.File("rb"), default="-")
@options.from_operation("apply_edit_ops", "expected_revision", "idempotency_key")
@options.as_json
def apply(edit_id: str, file: IO[bytes], as_json: bool, **arguments: Any) -> None:
    """Apply a JSON list of operations, from a FILE or stdin.

    For example: [{"op": "add", "video_id": "talk.mp4", "start": 5, "end": 9}]. docs/tool-contract.md lists every
    operation, under apply_edit_ops.
    """
    try:
        batch = json.load(file)
    except (ValueError, RecursionError) as error:
        raise VideoContextError("INVALID_ARGUMENT", f"The operations are not JSON: {error}.") from None
    display.show(progress.open_library().apply_edit_ops(edit_id, batch, **arguments), as_json)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@options.from_operation("undo_edit", "redo", "expected_revision")
@options.as_json
def undo(edit_id: str, as_json: bool, **arguments: Any) -> None:
    """Undo or redo one step."""
    display.show(progress.open_library().undo_edit(edit_id, **arguments), as_json)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.argument("recipe", type=click.Choice(get_args(Recipe)))
@click.argument("words", nargs=-1)
@options.from_operation("plan_cuts", "apply", "video_id", "collection", "margin_seconds", "offset")
@_url
@options.as_json
def plan(edit_id: str, as_json: bool, **arguments: Any) -> None:
    """Plan cuts with a RECIPE. --apply also makes them."""
    library = progress.open_library()
    display.show(
        progress.retry_while_measuring(lambda: library.plan_cuts(edit_id, wait_seconds=1, **arguments)), as_json
    )


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The new media file.")
@options.from_operation("render_edit", "preset", "captions")
@_url
@options.as_json
def render(edit_id: str, output: Path, as_json: bool, **arguments: Any) -> None:
    """Render an EDIT, and check the result. Ctrl-C cancels."""
    _render(progress.open_library(), edit_id, output, as_json, **arguments)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.option("-o", "--output", required=True, help=OUTPUT_DESCRIPTION)
@options.overwrite
@_url
@options.as_json
def export(edit_id: str, output: str, overwrite: bool, as_json: bool) -> None:
    """Export an EDIT for another editor."""
    display.show(_export(progress.open_library(), edit_id, output, overwrite), as_json)
