"""The commands that add videos to the library, and look after it."""

import sys
from contextlib import nullcontext
from typing import Any

import click

from video_context.cli import display, options, progress
from video_context.ingest.results import IngestStatus

commands = click.Group()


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


def _has_failed(state: IngestStatus) -> bool:
    return bool(state.error or (state.batch and state.batch.failed))


@commands.command()
@click.argument("sources", nargs=-1)
@options.from_operation("ingest_video", *_INGEST_OPTIONS)
@click.option(
    "--audio-track",
    multiple=True,
    metavar="N",
    help="Use this audio track, counted from 1. Give it again, or as 1,2, for several.",
)
@options.cluster
@options.as_json
def ingest(
    sources: tuple[str, ...], audio_track: tuple[str, ...], cluster: str | None, as_json: bool, **choices: Any
) -> None:
    """Index files, folders, URLs and playlists. With `-`, read their names from stdin, one on each line."""
    names = [name for name in sources if name != "-"]
    if "-" in sources or not (sources or sys.stdin.isatty()):
        listed = sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape")
        names += [line.strip() for line in listed.splitlines() if line.strip() and not line.startswith("#")]
    if not names:
        raise click.UsageError("Give at least one file, folder or URL.")
    choices["audio_track"] = [number for given in audio_track for number in given.split(",")] or None
    library = progress.open_library()
    with library.on_cluster(cluster) if cluster else nullcontext():
        (state,) = progress.follow(library, [library.ingest_video(names if len(names) > 1 else names[0], **choices)])
    display.show(state, as_json)
    sys.exit(_has_failed(state))


@commands.command("list")
@options.from_operation("list_videos", "collection", "limit", "offset")
@options.as_json
def list_(as_json: bool, **page: Any) -> None:
    """List the videos in the library."""
    display.show(progress.open_library().list_videos(**page), as_json)


@commands.command()
@click.argument("video")
@options.from_operation("get_ingest_status", "wait_seconds")
@options.as_json
def status(video: str, wait_seconds: float, as_json: bool) -> None:
    """Show how far the ingest of a VIDEO or batch has come."""
    display.show(state := progress.open_library().get_ingest_status(video, wait_seconds), as_json)
    sys.exit(state.stage == "error")


@commands.command()
@click.argument("video")
@click.option("--off", is_flag=True, help="Let it be evicted again.")
@options.as_json
def pin(video: str, off: bool, as_json: bool) -> None:
    """Keep a VIDEO from being evicted."""
    display.show(progress.open_library().pin_video(video, not off), as_json)


@commands.command()
@click.argument("video")
@options.as_json
def delete(video: str, as_json: bool) -> None:
    """Remove a VIDEO's index. The source is never touched."""
    display.show(progress.open_library().delete_video(video), as_json)


@commands.command()
@options.from_operation("prune_cache", "dry_run")
@options.as_json
def prune(dry_run: bool, as_json: bool) -> None:
    """Show, or with --no-dry-run evict, what exceeds the quota."""
    display.show(progress.open_library().prune_cache(dry_run), as_json)


@commands.command()
@click.argument("video")
@options.from_operation("repair_embeddings", "force")
@options.as_json
def repair(video: str, force: bool, as_json: bool) -> None:
    """Make a VIDEO searchable by meaning, from its stored text."""
    library = progress.open_library()
    (state,) = progress.follow(library, [library.repair_embeddings(video, force)])
    display.show(state, as_json)
    sys.exit(_has_failed(state))
