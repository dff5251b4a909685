"""The commands that search, read and look."""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from video_context.cli import display, options, progress
from video_context.export.format_table import FORMATS, TranscriptFormat
from video_context.ingest.registry import FACT_KINDS

commands = click.Group()


@commands.command()
@click.argument("query")
@click.argument("sources", nargs=-1)
@click.option("--exact", is_flag=True, help="List every occurrence in order, with counts.")
@click.option(
    "--format", "file_format", type=click.Choice(["text", "csv"]), default="text", help="csv suits a spreadsheet."
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the hits to this CSV file.")
@options.from_operation("search_videos", "limit", "offset", "collection", "kind", "start", "end")
@options.overwrite
@options.as_json
def search(
    query: str,
    sources: tuple[str, ...],
    exact: bool,
    file_format: str,
    output: Path | None,
    overwrite: bool,
    as_json: bool,
    limit: int,
    offset: int,
    **scope: Any,
) -> None:
    """Search the library, or only SOURCES, indexing those that are new."""
    library = progress.open_library()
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
    if file_format == "csv" or output:
        from video_context.search import hit_table

        display.deliver(hit_table.as_csv(found.hits).encode(), output, overwrite)
        display.note(found.note)
    else:
        display.show(found, as_json)
    sys.exit(any(state.stage == "error" for state in states))


@commands.command()
@click.argument("video", required=False)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(list(FORMATS)),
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
    file_format: TranscriptFormat | None,
    output: Path | None,
    every: bool,
    collection: str | None,
    overwrite: bool,
    as_json: bool,
    **part: Any,
) -> None:
    """Export the complete transcript of a VIDEO, or of all."""
    library = progress.open_library()
    if every or collection:
        if video or not output or part["start"] or part["end"]:
            raise click.UsageError("--all and --collection take -o FOLDER, and no VIDEO, --start or --end.")
        display.show(
            library.export_library(output, file_format or "txt", collection, part["slides"], overwrite), as_json
        )
    elif not video:
        raise click.UsageError("Name a VIDEO, or give --all.")
    elif output:
        display.show(library.export_transcript(video, output, file_format, overwrite=overwrite, **part), as_json)
    elif as_json:
        display.show(library.get_transcript(video, format=file_format or "txt", **part), as_json)
    elif file_format and FORMATS[file_format].binary and sys.stdout.isatty():
        raise click.UsageError(f"{file_format} is not text. Give -o FILE.")
    else:
        click.echo(library.render_transcript(video, file_format or "txt", **part), nl=False)


@commands.command()
@click.argument("video")
@options.as_json
def timeline(video: str, as_json: bool) -> None:
    """Show a VIDEO's details, and its chapters or outline."""
    display.show(progress.open_library().get_video_timeline(video), as_json)


@commands.command()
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
    library = progress.open_library()
    with_image = output is not None
    shown = library.crop_region(video, time, bbox, with_image) if bbox else library.peek_frame(video, time, with_image)
    if shown.image:
        display.deliver(shown.image, output, overwrite)
    display.show(shown, as_json)


@commands.command()
@click.argument("video")
@click.argument("kind", type=click.Choice(list(FACT_KINDS)))
@options.from_operation("get_facts", "start", "end", "offset")
@options.cluster
@options.as_json
def facts(video: str, kind: str, cluster: str | None, as_json: bool, **part: Any) -> None:
    """List a VIDEO's measured facts, such as its scenes or silences."""
    library = progress.open_library()
    with library.on_cluster(cluster) if cluster else nullcontext():
        found = progress.retry_while_measuring(lambda: library.get_facts(video, kind, wait_seconds=1, **part))
    display.show(found, as_json)


@commands.command()
@click.argument("video")
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The .jpg file to write.")
@options.from_operation("get_filmstrip", "start", "end")
@options.overwrite
@options.as_json
def filmstrip(video: str, output: Path, overwrite: bool, as_json: bool, **part: Any) -> None:
    """Save a contact sheet of a VIDEO's distinct pictures."""
    strip = progress.open_library().get_filmstrip(video, **part)
    display.deliver(strip.image or b"", output, overwrite)
    display.show(strip, as_json)


@commands.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@click.option("--open/--no-open", "browse", default=True, help="Open it in a browser.")
def view(port: int, browse: bool) -> None:
    """Browse, search and watch the library in a local web UI."""
    import threading
    import webbrowser

    from video_context.web import app

    def listening(url: str) -> None:
        click.echo(url)
        if browse:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with suppress(KeyboardInterrupt):
        app.serve(progress.open_library(), port, listening)
