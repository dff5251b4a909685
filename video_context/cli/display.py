"""Results as a person reads them. Text from a video is only ever styled from outside, never parsed as markup."""

from functools import singledispatch
from pathlib import Path

import click

from video_context.core import clock, text
from video_context.core.results import Result, TimeRange
from video_context.export.results import ExportedFiles
from video_context.ingest.results import Capabilities, IngestStart, IngestStatus
from video_context.models.results import Diagnosis
from video_context.notes.results import CheckedNote, CorrectionCount, CorrectionList, Count, NoteList
from video_context.search.results import SearchResults
from video_context.videos.results import (
    Deletion,
    Facts,
    Filmstrip,
    FrameView,
    ListedVideo,
    Overview,
    Pruning,
    VideoList,
)

_KINDS = {"speech": ("said ", "green"), "screen": ("shown", "magenta"), "note": ("note ", "yellow")}


def show(result: Result, as_json: bool) -> None:
    """Print a result, as JSON or as text."""
    if as_json:
        click.echo(result.as_json().encode())
    else:
        show_text(result)


def deliver(data: bytes, output: Path | None, overwrite: bool) -> None:
    """Write bytes to the output file, or to stdout if there is none."""
    from video_context.export import files

    if output:
        if data.startswith(b"\xff\xd8") and output.suffix.lower() not in (".jpg", ".jpeg"):
            raise click.UsageError("The picture is a JPEG, so -o must end in .jpg.")
        files.check_free([output], overwrite)
        files.save(output, data)
    else:
        click.echo(data, nl=False)


def note(message: str | None) -> None:
    """Print a remark to stderr, if there is one."""
    if message:
        click.secho(message, fg="yellow", err=True)


def more_from(offset: int | None) -> None:
    """Say how to see the rest of a list, if it goes on."""
    note(f"There are more: --offset {offset}" if offset else None)


def _dim(words: str) -> str:
    return click.style(words, dim=True)


def _time(seconds: float) -> str:
    return click.style(clock.stamp(seconds), fg="cyan")


def _span(stretch: TimeRange) -> str:
    return f"{_time(stretch.start_seconds)}–{_time(stretch.end_seconds)}"


def _verdict(status: str, stale: bool) -> str:
    return f"{status}, stale" if stale else status


def table(header: list[str], rows: list[list[str]]) -> None:
    """Print rows in aligned columns. Only the last column may hold wide characters.

    rich's tables are too slow for the thousands of rows that an edit can have.
    """
    widths = [max(len(click.unstyle(cell)) for cell in column) for column in zip(header, *rows, strict=True)]
    for row in ([_dim(cell) for cell in header], *rows):
        cells = (cell + " " * (width - len(click.unstyle(cell))) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(cells).rstrip())


@singledispatch
def show_text(result: Result) -> None:
    """Print a result for a person. Each type of result registers its own function."""
    raise NotImplementedError(type(result))


@show_text.register
def _(found: SearchResults) -> None:
    if found.weak:  # before the hits, so that nobody takes them for answers
        note(found.note)
    for hit in found.hits:
        where = " · ".join(filter(None, [hit.title, hit.chapter]))
        label, colour = _KINDS.get(hit.kind, (hit.kind, "blue"))
        kind = click.style(label, fg=colour)
        if hit.status:
            kind += f" {_verdict(hit.status, hit.stale)}"
        click.echo(
            f"{_time(hit.timestamp_seconds)}  {kind}  {click.style(where, bold=True)}  {_dim(hit.url or hit.video_id)}"
        )
        snippet = f"{hit.speaker}: {hit.snippet}" if hit.speaker else hit.snippet
        for line in snippet.split("\n"):
            click.echo(f"    {line}")
    if found.counts:
        click.echo()
        table(["MENTIONS", "ID", "TITLE"], [[str(each.count), each.video_id, each.title] for each in found.counts])
    if found.total is not None:
        click.echo(text.counted(found.total, "mention"))
    if not found.weak:
        note(found.note)
    if found.total is None:
        note(found.semantic_search.note)
    else:
        more_from(found.next_offset)


def _abilities(stored: Capabilities) -> None:
    transcript = stored.transcript
    speech = text.counted(transcript.segment_count, "segment")
    if origin := ", ".join(filter(None, [transcript.source, transcript.detail, transcript.language])):
        speech += f" ({origin})"
    keyframes = text.counted(stored.frames.count, "keyframe")
    click.echo(f"  speech   {speech}")
    click.echo(f"  screen   {keyframes}, {text.counted(stored.ocr.block_count, 'line')} of text")
    if stored.semantic_search.available:
        click.echo("  search   by words and by meaning")
    elif transcript.segment_count or stored.ocr.block_count:
        click.echo("  search   by words only")


@show_text.register
def _(state: IngestStatus) -> None:
    stage = f"{state.stage}, {state.progress_pct}%" if state.running else state.stage
    if isinstance(state, IngestStart) and state.cached:
        stage += ", already indexed"
    click.echo(f"{state.video_id}  {click.style(state.title, bold=True)}  {stage}")
    if state.capabilities and state.stage != "error":
        _abilities(state.capabilities)
    if batch := state.batch:
        skipped = f" ({batch.skipped} already indexed)" if batch.skipped else ""
        click.echo(f"  {batch.done} of {batch.total} done{skipped}, {batch.failed} failed")
        click.echo(f"  collection: {batch.collection}")
    problems(state)


def problems(state: IngestStatus) -> None:
    """Print an ingest's notes and errors to stderr."""
    for message in state.notes:
        note(f"  {message}")
    for entry in state.batch.failures if state.batch else []:
        if entry.error and entry.error != state.error:
            note(f"  {entry.source}: {entry.error.code}: {entry.error.detail}")
    if state.error and not any(state.error.detail in message for message in state.notes):
        click.secho(f"{state.error.code}: {state.error.detail}", fg="red", err=True)


@show_text.register
def _(timeline: Overview) -> None:
    length = clock.stamp(timeline.duration_seconds or 0)
    click.secho(timeline.title, bold=True)
    click.echo(
        "  " + " · ".join(filter(None, [timeline.creator, timeline.published_at, length, timeline.source.locator]))
    )
    _abilities(timeline.capabilities)
    for chapter in timeline.chapters:
        click.echo(f"{_time(chapter.start_seconds)}  {chapter.title}")
    for entry in timeline.outline:
        click.echo(f"{_time(entry.start_seconds)}  {entry.text}")
    for known in timeline.known:
        click.echo(f"{_span(known)}  {_verdict(known.status, known.stale)}: {known.text}")
    if timeline.uncovered:
        click.echo("No text covers " + ", ".join(map(_span, timeline.uncovered)))
    for message in timeline.notes:
        note(message)


@show_text.register
def _(frame: FrameView) -> None:
    click.echo(_dim(f"{frame.width}×{frame.height} at {clock.precise(frame.frame_timestamp_seconds)}"), err=True)
    for line in frame.ocr:
        click.echo(line.text)
    note(frame.note)


def _videos(listed: list[ListedVideo]) -> None:
    rows = [
        [
            v.video_id,
            clock.stamp(v.duration_seconds or 0),
            f"{v.retained_mb:.1f}",
            f"{v.stage}, pinned" if v.pinned else v.stage,
            v.title,
        ]
        for v in listed
    ]
    if rows:
        table(["ID", "LENGTH", "MB", "STATUS", "TITLE"], rows)


@show_text.register
def _(video: ListedVideo) -> None:
    _videos([video])


@show_text.register
def _(listing: VideoList) -> None:
    _videos(listing.videos)
    for absent in listing.evicted:
        state = "its text is kept" if absent.text_kept else "ingest it again"
        click.echo(_dim(f"{absent.video_id}  not in the cache, {state}: {absent.locator}"))
    click.echo(f"{text.counted(listing.count, 'video')}, {listing.cache_gb:.2f} of {listing.budget_gb:g} GB")
    if listing.collections:
        click.echo("collections: " + ", ".join(f"{name} ({count})" for name, count in listing.collections.items()))
    more_from(listing.next_offset)


@show_text.register
def _(deletion: Deletion) -> None:
    click.echo(f"{deletion.video_id} {'is deleted' if deletion.deleted else 'is not in the library'}")


@show_text.register
def _(pruning: Pruning) -> None:
    _videos(pruning.candidates)
    verb = "Would evict" if pruning.dry_run else "Evicted"
    counted = text.counted(len(pruning.candidates), "video")
    click.echo(f"{verb} {counted}: {pruning.before_gb:.3f} GB to {pruning.after_gb:.3f} GB")
    if pruning.dry_run and pruning.candidates:
        note("To do it: video-context prune --no-dry-run")
    note(pruning.note)


@show_text.register
def _(export: ExportedFiles) -> None:
    click.echo("\n".join(export.files))
    note(f"No transcript: {', '.join(export.skipped)}" if export.skipped else None)


@show_text.register
def _(diagnosis: Diagnosis) -> None:
    colours = {"ok": "green", "warning": "yellow", "error": "red"}
    for check in diagnosis.checks:
        click.echo(f"{click.style(f'{check.status:8}', fg=colours[check.status])}{check.name:15}{check.detail}")
        if check.fix:
            click.echo(f"{'':23}{click.style(check.fix, bold=check.status != 'ok')}")
    if diagnosis.models:
        click.echo()
        table(["ROLE", "MODEL", "STATE", "PATH"], [[m.role, m.name, m.state, m.path] for m in diagnosis.models])


@show_text.register
def _(found: Facts) -> None:
    for fact in found.facts:
        fields = {name: value for name, value in fact.as_dict().items() if name not in TimeRange.model_fields}
        more = "  ".join(f"{name}={value}" for name, value in fields.items())
        click.echo(f"{clock.precise(fact.start_seconds)}  {clock.precise(fact.end_seconds)}  {more}".rstrip())
    if not found.facts and not found.note:
        note(f"No {found.kind} was found.")
    note(found.note)
    more_from(found.next_offset)


@show_text.register
def _(strip: Filmstrip) -> None:
    click.echo(" ".join(map(_time, strip.tiles)))
    note(strip.note)


@show_text.register
def _(written: CheckedNote) -> None:
    marks: list[str] = [written.status]
    if written.stale:
        marks.append("stale")
    if written.unchecked:
        marks.append("unchecked")
    if written.superseded_by:
        marks.append("superseded")
    marks += [f"#{tag}" for tag in written.tags]
    click.echo(f"{_span(written)}  {click.style(written.title, bold=True)}  {' '.join(marks)}  {_dim(written.note_id)}")
    lines = written.text.split("\n")
    if written.quote:
        lines.append(f"“{written.quote}”")
    lines += [frame.path for frame in written.frames]
    for line in lines:
        click.echo(f"    {line}")
    note(written.stale_reason)


@show_text.register
def _(listing: NoteList) -> None:
    for written in listing.notes:
        show_text(written)
    click.echo(text.counted(listing.count, "note"))
    more_from(listing.next_offset)


@show_text.register
def _(done: CorrectionCount) -> None:
    click.echo(f"{done.changed} changed")


@show_text.register
def _(record: CorrectionList) -> None:
    for change in record.changes:
        click.echo(f"{_time(change.start_seconds)}  {_dim(change.original)}\n         {change.corrected}")
    click.echo(
        f"{text.counted(len(record.corrections), 'correction')}. Glossary: {', '.join(record.glossary) or 'none'}"
    )


@show_text.register
def _(counted: Count) -> None:
    click.echo(f"{counted.count} {counted.what}")
