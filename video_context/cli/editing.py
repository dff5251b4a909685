"""The commands for cutting: three that do a whole job, and one for each step of an edit."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, get_args

import click

from video_context.cli import display, display_edits, options, progress
from video_context.core.errors import VideoContextError
from video_context.edit import results as edit_results
from video_context.edit.operations import Recipe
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


def _whole_job(command: options.Command) -> options.Command:
    decorators: list[Callable[[Any], Any]] = [
        click.option(
            "-o",
            "--output",
            type=click.Path(path_type=Path),
            help="A media file to render, or an .otio, .fcpxml, .xml or .edl file.",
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


def _ingested(library: Library, sources: tuple[str, ...], **wishes: Any) -> list[str]:
    states = progress.follow(library, [library.ingest_video(source, **wishes) for source in sources])
    for state in states:
        if state.stage == "error" or (state.batch and state.batch.failed):
            display.problems(state)
            sys.exit(1)
        if not state.cached:
            display.problems(state)
    return [state.video_id for state in states]


def _cut(
    plan: Callable[[Library, str, bool], edit_results.Plan],
    output: Path | None,
    preset: Any,
    captions: bool,
    burn_captions: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    if not output and not dry_run:
        raise click.UsageError("Give -o OUT, or --dry-run.")
    from video_context.edit import interchange
    from video_context.export import files

    library = Library()
    planned = progress.retry_while_measuring(lambda: plan(library, output.stem if output else "Untitled", dry_run))
    if dry_run or not output:
        display.show(planned, as_json)
        return
    click.echo(display_edits.summary(planned), err=True)
    display_edits.warn(planned)
    if output.suffix.lower() in interchange.SUFFIXES:
        if (captions or burn_captions) and output.suffix.lower() != ".srt":
            files.check_free([output], overwrite=None)  # before the captions, so that a refusal leaves nothing
            written = progress.retry_while_measuring(
                lambda: library.export_edit(planned.edit_id, str(output.with_suffix(".srt")))
            )
            click.echo(written.file_path, err=True)
            display.note(written.note)
        display.show(progress.retry_while_measuring(lambda: library.export_edit(planned.edit_id, str(output))), as_json)
    else:
        _render(
            library,
            planned.edit_id,
            output,
            as_json,
            preset=preset,
            captions="burn" if burn_captions else "beside" if captions else "none",
        )


def _render(library: Library, edit: str, output: Path, as_json: bool, **wishes: Any) -> None:
    state = progress.follow_render(
        library, progress.retry_while_measuring(lambda: library.render_edit(edit, str(output), **wishes))
    )
    if state.error:
        raise VideoContextError(state.error.code, state.error.detail)
    display.show(state, as_json)


@commands.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--keep-fillers", is_flag=True, help="Cut silences only, which needs no second hearing.")
@_whole_job
def tighten(sources: tuple[str, ...], keep_fillers: bool, **job: Any) -> None:
    """Join files or a folder of takes, without their silences and fillers."""
    recipe: Recipe = "silences" if keep_fillers else "tighten"
    _cut(
        lambda library, name, dry: library.quick_edit(
            name, _ingested(library, sources, visual=False, embed=False), recipe, dry_run=dry
        ),
        **job,
    )


@commands.command()
@click.argument("video")
@click.argument("start")
@click.argument("end")
@_whole_job
def clip(video: str, start: str, end: str, **job: Any) -> None:
    """Cut one span out of a VIDEO."""
    captioned = job["captions"] or job["burn_captions"]

    def plan(library: Library, name: str, dry: bool) -> edit_results.Plan:
        source = _ingested(library, (video,), visual=False, embed=False)[0] if captioned else library.register(video)
        return library.quick_edit(name, [(source, start, end)], dry_run=dry)

    _cut(plan, **job)


@commands.command()
@click.argument("query")
@click.argument("sources", nargs=-1)
@options.from_operation("plan_cuts", "collection", "margin_seconds")
@_whole_job
def supercut(
    query: str, sources: tuple[str, ...], collection: str | None, margin_seconds: float | None, **job: Any
) -> None:
    """Join every moment that matches a QUERY, in the library or in SOURCES."""

    def plan(library: Library, name: str, dry: bool) -> edit_results.Plan:
        within = _ingested(library, sources, visual=False) or None
        return library.quick_edit(name, (), "supercut", [query], within, collection, margin_seconds, dry)

    _cut(plan, **job)


@commands.group()
def edit() -> None:
    """Build an edit step by step."""


@edit.command()
@click.argument("name")
@click.argument("videos", nargs=-1)
@options.as_json
def create(name: str, videos: tuple[str, ...], as_json: bool) -> None:
    """Start an edit, with these VIDEOS whole."""
    display.show(Library().create_edit(name, videos), as_json)


@edit.command()
@click.argument("edit_id", metavar="[EDIT]", required=False)
@options.from_operation("get_edit", "offset")
@options.as_json
def show(edit_id: str | None, offset: int, as_json: bool) -> None:
    """Show an EDIT, by id or name, or list them all."""
    display.show(Library().get_edit(edit_id, offset), as_json)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.argument("file", type=click.File("rb"), default="-")
@options.from_operation("apply_edit_ops", "expected_revision", "idempotency_key")
@options.as_json
def apply(edit_id: str, file: IO[bytes], as_json: bool, **guards: Any) -> None:
    """Apply a JSON list of operations, from a FILE or stdin."""
    try:
        batch = json.load(file)
    except (ValueError, RecursionError) as error:
        raise VideoContextError("INVALID_ARGUMENT", f"The operations are not JSON: {error}.") from None
    display.show(Library().apply_edit_ops(edit_id, batch, **guards), as_json)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@options.from_operation("undo_edit", "redo", "expected_revision")
@options.as_json
def undo(edit_id: str, as_json: bool, **how: Any) -> None:
    """Undo or redo one step."""
    display.show(Library().undo_edit(edit_id, **how), as_json)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.argument("recipe", type=click.Choice(get_args(Recipe)))
@click.argument("words", nargs=-1)
@options.from_operation("plan_cuts", "apply", "video_id", "collection", "margin_seconds", "offset")
@_url
@options.as_json
def plan(edit_id: str, as_json: bool, **recipe: Any) -> None:
    """Plan cuts by a RECIPE, and with --apply make them."""
    library = Library()
    display.show(progress.retry_while_measuring(lambda: library.plan_cuts(edit_id, wait_seconds=1, **recipe)), as_json)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The new media file.")
@options.from_operation("render_edit", "preset", "captions")
@_url
@options.as_json
def render(edit_id: str, output: Path, as_json: bool, **wishes: Any) -> None:
    """Render an EDIT, and check the result. Ctrl-C cancels."""
    _render(Library(), edit_id, output, as_json, **wishes)


@edit.command()
@click.argument("edit_id", metavar="EDIT")
@click.option("-o", "--output", required=True, help="An .otio, .fcpxml, .xml, .edl or .srt file.")
@options.overwrite
@_url
@options.as_json
def export(edit_id: str, output: str, overwrite: bool, as_json: bool) -> None:
    """Hand an EDIT to another editor."""
    library = Library()
    display.show(progress.retry_while_measuring(lambda: library.export_edit(edit_id, output, overwrite)), as_json)
