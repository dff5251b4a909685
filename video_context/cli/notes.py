"""The commands for notes and corrections."""

from typing import Any

import click

from video_context.cli import display, options, progress

commands = click.Group()


@commands.command()
@click.argument("video")
@click.argument("start")
@click.argument("end")
@click.argument("text")
@options.from_operation("add_note", "status", "quote", "frames", "tags", "supersedes")
@options.as_json
def note(video: str, as_json: bool, **note: Any) -> None:
    """Record a finding about a span of a VIDEO."""
    display.show(progress.open_library().add_note(video, **note), as_json)


@commands.command()
@click.argument("video", required=False)
@options.from_operation("list_notes", "start", "end", "status", "tag", "history", "offset")
@options.as_json
def notes(video: str | None, as_json: bool, **filters: Any) -> None:
    """List the notes on a VIDEO, or all."""
    display.show(progress.open_library().list_notes(video, **filters), as_json)


@commands.command()
@click.argument("video", required=False)
@click.option("-o", "--output", required=True, help="A .jsonl or .csv file, or a folder for Obsidian.")
@options.overwrite
@options.as_json
def export_notes(video: str | None, output: str, overwrite: bool, as_json: bool) -> None:
    """Export the notes on a VIDEO, or all."""
    display.show(progress.open_library().export_notes(output, video, overwrite), as_json)


@commands.command()
@click.argument("file")
@options.as_json
def import_notes(file: str, as_json: bool) -> None:
    """Add the notes and corrections of a .jsonl FILE."""
    display.show(progress.open_library().import_notes(file), as_json)


@commands.command()
@click.argument("video")
@click.confirmation_option(prompt="Remove its notes and corrections for good?")
@options.as_json
def purge_notes(video: str, as_json: bool) -> None:
    """Remove a VIDEO's notes and corrections for good."""
    display.show(progress.open_library().purge_notes(video), as_json)


@commands.command()
@click.argument("video")
@click.argument("find", required=False)
@click.argument("replace", required=False)
@options.from_operation("correct_transcript", "speaker", "was_speaker", "start", "end")
@options.as_json
def correct(video: str, as_json: bool, **correction: Any) -> None:
    """Replace misheard words in a VIDEO's transcript, or name a speaker."""
    display.show(progress.open_library().correct_transcript(video, **correction), as_json)


@commands.command()
@click.argument("video")
@options.as_json
def corrections(video: str, as_json: bool) -> None:
    """Show a VIDEO's corrections beside the original words."""
    display.show(progress.open_library().list_corrections(video), as_json)
