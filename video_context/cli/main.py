"""The commands. Each calls the library, and prints what it returns."""

import io
import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, get_args

import click

from video_context.cli import display, editing, evidence, installation, options, progress
from video_context.core import arguments
from video_context.core.errors import VideoContextError, is_disk_full
from video_context.core.operations import DEFAULT_TOOL_GROUPS, ToolGroup
from video_context.ingest.results import IngestStatus
from video_context.library import Library

_INGEST_OPTIONS = (
    "whisper_fallback",
    "force",
    "visual",
    "embed",
    "language",
    "force_whisper",
    "collection",
    "use_glossary",
    "pin",
)


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
            # PYTHONUNBUFFERED is set. An unbuffered write to a full disk stops short, and raises nothing.
            sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
        try:
            return super().invoke(context)
        except OSError as error:
            if not is_disk_full(error):
                raise
            click.secho("INSUFFICIENT_DISK: The disk is full, so the output is incomplete.", fg="red", err=True)
            os._exit(1)  # A normal exit would try to write the rest again.
        except VideoContextError as error:
            click.secho(str(error), fg="red", err=True)
            sys.exit(1)
        except KeyboardInterrupt:
            display.note("Stopped. The same command resumes.")
            sys.exit(130)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="video-context")
def main() -> None:
    """Search what is said and shown in videos, and cite the exact moment.

    Wherever a VIDEO is named, its id, path or URL will do.
    """


def _has_failed(state: IngestStatus) -> bool:
    return bool(state.error or (state.batch and state.batch.failed))


@main.command()
@click.argument("query")
@click.argument("sources", nargs=-1)
@click.option("--exact", is_flag=True, help="List every occurrence in order, with counts.")
@click.option("--format", "form", type=click.Choice(["text", "csv"]), default="text", help="csv suits a spreadsheet.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the hits to this CSV file.")
@options.from_operation("search_videos", "limit", "offset", "collection", "kind", "start", "end")
@options.overwrite
@options.as_json
def search(
    query: str,
    sources: tuple[str, ...],
    exact: bool,
    form: str,
    output: Path | None,
    overwrite: bool,
    as_json: bool,
    limit: int,
    offset: int,
    **scope: Any,
) -> None:
    """Search the library, or only SOURCES, indexing those that are new."""
    library = Library()
    states = progress.follow(library, [library.ingest_video(source) for source in sources])
    for state in states:
        if not state.cached:
            display.problems(state)
    scope["video_id"] = [state.video_id for state in states] or None
    paged = any(
        click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        for name in ("limit", "offset")
    )
    if exact and not paged:
        found = library.mentions(query, **scope)
    else:
        found = library.search_videos(query, limit=limit, offset=offset, mode="exact" if exact else "hybrid", **scope)
    if form == "csv" or output:
        from video_context.search import hit_table

        display.deliver(hit_table.as_csv(found.hits).encode(), output, overwrite)
        display.note(found.note)
    else:
        display.show(found, as_json)
    sys.exit(any(state.stage == "error" for state in states))


@main.command()
@click.argument("sources", nargs=-1)
@options.from_operation("ingest_video", *_INGEST_OPTIONS)
@click.option(
    "--audio-track",
    multiple=True,
    metavar="N",
    help="Hear this audio track, counted from 1. Give it again, or as 1,2, for several.",
)
@click.option("--cluster", metavar="ADDRESS", help="Extract on the Dask cluster whose scheduler is there.")
@options.as_json
def ingest(
    sources: tuple[str, ...], audio_track: tuple[str, ...], cluster: str | None, as_json: bool, **wishes: Any
) -> None:
    """Index files, folders, URLs and playlists. With `-`, read their names from stdin, one on each line."""
    names = [name for name in sources if name != "-"]
    if "-" in sources or not (sources or sys.stdin.isatty()):
        listed = sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape")
        names += [line.strip() for line in listed.splitlines() if line.strip() and not line.startswith("#")]
    if not names:
        raise click.UsageError("Give at least one file, folder or URL.")
    wishes["audio_track"] = [number for given in audio_track for number in given.split(",")] or None
    library = Library()
    with library.on_cluster(cluster) if cluster else nullcontext():
        (state,) = progress.follow(library, [library.ingest_video(names if len(names) > 1 else names[0], **wishes)])
    display.show(state, as_json)
    sys.exit(_has_failed(state))


@main.command()
@click.argument("video", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(arguments.TranscriptFormat)),
    help="By default, that of -o's extension, or txt.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="The file to write; with --all, the folder.")
@click.option("--all", "every", is_flag=True, help="Export every video, with index.csv.")
@options.from_operation("list_videos", "collection")
@options.from_operation("get_transcript", "start", "end", "slides")
@options.overwrite
@options.as_json
def transcript(
    video: str | None,
    form: arguments.TranscriptFormat | None,
    output: Path | None,
    every: bool,
    collection: str | None,
    overwrite: bool,
    as_json: bool,
    **part: Any,
) -> None:
    """Export the complete transcript of a VIDEO, or of all."""
    library = Library()
    if every or collection:
        if video or not output or part["start"] or part["end"]:
            raise click.UsageError("--all and --collection take -o FOLDER, and no VIDEO, --start or --end.")
        display.show(library.export_library(output, form or "txt", collection, part["slides"], overwrite), as_json)
    elif not video:
        raise click.UsageError("Name a VIDEO, or give --all.")
    elif output:
        display.show(library.export_transcript(video, output, form, overwrite=overwrite, **part), as_json)
    elif as_json:
        display.show(library.get_transcript(video, format=form or "txt", **part), as_json)
    elif form == "docx" and sys.stdout.isatty():
        raise click.UsageError("docx is not text. Give -o FILE.")
    else:
        click.echo(library.render_transcript(video, form or "txt", **part), nl=False)


@main.command("list")
@options.from_operation("list_videos", "collection", "limit", "offset")
@options.as_json
def list_(as_json: bool, **page: Any) -> None:
    """List the videos in the library."""
    display.show(Library().list_videos(**page), as_json)


@main.command()
@click.argument("video")
@options.from_operation("get_ingest_status", "wait_seconds")
@options.as_json
def status(video: str, wait_seconds: float, as_json: bool) -> None:
    """Show how far the ingest of a VIDEO or batch has come."""
    display.show(state := Library().get_ingest_status(video, wait_seconds), as_json)
    sys.exit(state.stage == "error")


@main.command()
@click.argument("video")
@options.as_json
def timeline(video: str, as_json: bool) -> None:
    """Show a VIDEO's details, and its chapters or outline."""
    display.show(Library().get_video_timeline(video), as_json)


@main.command()
@click.argument("video")
@click.argument("time")
@click.option("--bbox", "--crop", type=float, nargs=4, metavar="X0 Y0 X1 Y1", help="Only this part, from 0 to 1.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save the picture to this .jpg file.")
@options.overwrite
@options.as_json
def frame(
    video: str, time: str, bbox: tuple[float, ...] | None, output: Path | None, overwrite: bool, as_json: bool
) -> None:
    """Print the text on screen at a TIME, and save the picture."""
    library, wanted = Library(), output is not None
    seen = library.crop_region(video, time, bbox, wanted) if bbox else library.peek_frame(video, time, wanted)
    if seen.image:
        display.deliver(seen.image, output, overwrite)
    display.show(seen, as_json)


@main.command()
@click.argument("video")
@click.option("--off", is_flag=True, help="Let it be evicted again.")
@options.as_json
def pin(video: str, off: bool, as_json: bool) -> None:
    """Keep a VIDEO from being evicted."""
    display.show(Library().pin_video(video, not off), as_json)


@main.command()
@click.argument("video")
@options.as_json
def delete(video: str, as_json: bool) -> None:
    """Remove a VIDEO's index. The source is never touched."""
    display.show(Library().delete_video(video), as_json)


@main.command()
@options.from_operation("prune_cache", "dry_run")
@options.as_json
def prune(dry_run: bool, as_json: bool) -> None:
    """Show, or with --no-dry-run evict, what exceeds the quota."""
    display.show(Library().prune_cache(dry_run), as_json)


@main.command()
@click.argument("video")
@options.from_operation("repair_embeddings", "force")
@options.as_json
def repair(video: str, force: bool, as_json: bool) -> None:
    """Make a VIDEO searchable by meaning, from its stored text."""
    library = Library()
    (state,) = progress.follow(library, [library.repair_embeddings(video, force)])
    display.show(state, as_json)
    sys.exit(_has_failed(state))


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@click.option("--open/--no-open", "browse", default=True, help="Open the page in a browser.")
def view(port: int, browse: bool) -> None:
    """Browse, search and watch the library on a local page."""
    import threading
    import webbrowser

    from video_context.web import app

    def listening(url: str) -> None:
        click.echo(url)
        if browse:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with suppress(KeyboardInterrupt):
        app.serve(Library(), port, listening)


def _tool_groups(_context: click.Context, _option: click.Parameter, given: str) -> list[ToolGroup]:
    choice = click.Choice(get_args(ToolGroup))
    return [choice.convert(name.strip(), _option, _context) for name in given.split(",")]


@main.command()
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


for _group in (installation, evidence, editing):
    for _command in _group.commands.commands.values():
        main.add_command(_command)
