"""The operations on notes and corrections."""

import time
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, ValidationError

from video_context.core import arguments as a
from video_context.core import clock, paging, text
from video_context.core.errors import VideoContextError
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.core.records import Verdict
from video_context.export.results import ExportedFiles
from video_context.ingest.context import Context
from video_context.notes.results import (
    AddedNote,
    CheckedNote,
    CorrectedSegment,
    CorrectionCount,
    CorrectionEntry,
    CorrectionList,
    Count,
    NoteList,
)
from video_context.notes.staleness import NoteChecker
from video_context.notes.subjects import written_about
from video_context.sources import local, naming
from video_context.store import (
    annotations,
    content,
    notebook_entries,
    passages,
    videos,
)
from video_context.store.annotations import Subject
from video_context.store.notebook_entries import Correction


@operation("notes")
def add_note(
    context: Context,
    video_id: a.VideoName,
    start: a.Time,
    end: a.Time,
    text: Annotated[str, Field(max_length=4000, description="A claim, or a description of what is seen.")],
    status: Annotated[Verdict, Field(description="verified needs a quote or a frame.")] = "hypothesis",
    quote: Annotated[str | None, Field(max_length=2000, description="Words said or shown in the span.")] = None,
    frames: Annotated[
        Sequence[a.Timestamp], Field(max_length=8, description="Times of frames to save as evidence.")
    ] = (),
    tags: Annotated[Sequence[a.Tag], Field(max_length=20, description="People, places and things.")] = (),
    supersedes: Annotated[str | None, Field(description="The id of the note that this one revises.")] = None,
) -> AddedNote:
    """Record a finding about a span, for good. A quote that is not really there is refused. Notes are searched
    with everything else, so describing silent footage makes it findable."""
    from video_context.notes import writing

    video, span = context.use_video(video_id), (clock.parse(start), clock.parse(end))
    moments = sorted(set(map(clock.parse, frames)))
    return writing.add_note(
        context.db,
        context.notebook,
        video,
        span,
        text,
        status,
        quote,
        moments,
        list(tags),
        supersedes,
        context.settings,
    )


@operation("notes", read_only=True)
def list_notes(
    context: Context,
    video_id: Annotated[a.Name | None, Field(description="Only this video's.")] = None,
    start: a.Start = None,
    end: a.End = None,
    status: Annotated[Verdict | None, Field(description="Only those with this status.")] = None,
    tag: Annotated[str | None, Field(description="Only those with this tag.")] = None,
    history: Annotated[bool, Field(description="Include superseded notes.")] = False,
    offset: a.Offset = 0,
) -> Paged[NoteList]:
    """List notes with their evidence. A stale one rests on a file or transcript that has changed since."""
    from video_context.store import annotations

    low, high = clock.parse_range(start, end)
    found = [
        note
        for note in annotations.notes_in_order(context.notebook, _written_about(context, video_id), history)
        if note.end >= low and note.start < high and status in (None, note.status)
        if not tag or tag.lstrip("#").casefold() in map(str.casefold, note.tags)
    ]
    checker = NoteChecker(context.db, context.notebook)
    checked: list[CheckedNote] = []

    def first(count: int) -> NoteList:
        checked.extend(map(checker.check, found[offset + len(checked) : offset + count]))
        shown = checked[:count]
        return NoteList(count=len(found), notes=shown, next_offset=paging.next_offset(offset, len(shown), len(found)))

    return Paged(max(0, len(found) - offset), first)


@operation("notes")
def correct_transcript(
    context: Context,
    video_id: a.VideoName,
    find: Annotated[str | None, Field(max_length=500, description="The misheard words.")] = None,
    replace: Annotated[str | None, Field(max_length=500, description="What was really said.")] = None,
    speaker: Annotated[a.Tag | None, Field(description="The name of whoever speaks in the span.")] = None,
    was_speaker: Annotated[a.Tag | None, Field(description="Rename only this speaker.")] = None,
    start: a.Start = None,
    end: a.End = None,
) -> CorrectionCount:
    """Replace misheard words or name a speaker, in a span or across the video. Search and exports use it at once,
    and the original stays on record."""
    from video_context.notes import corrections

    video, (low, high) = context.use_video(video_id), clock.parse_range(start, end)
    try:
        correction = Correction(
            start=low,
            end=None if end is None else high,
            find=text.clean(find or "") or None,
            replace=replace and text.clean(replace),
            speaker=text.clean(speaker or "") or None,
            was_speaker=was_speaker and text.clean(was_speaker),
            collections=videos.collections_of(context.db, video.key),
            created_at=time.time(),
        )
    except ValidationError as error:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"That is no correction: {notebook_entries.reason(error)}."
        ) from None
    changed = corrections.record_correction(context.db, context.notebook, video, correction)
    context.sync()
    return CorrectionCount(video_id=video.id, changed=changed)


@operation(read_only=True)
def list_corrections(context: Context, video_id: a.VideoName) -> CorrectionList:
    """A video's corrections, the original beside each segment that they changed, and its collections' glossary."""
    from video_context.ingest import corrector

    db, video = context.db, context.use_video(video_id)
    now = {segment.start: segment for segment in content.segments(db, video.key)}
    pairs = [(old, now.get(old.start, old._replace(text=""))) for old in content.originals(db, video.key)]
    return CorrectionList(
        video_id=video.id,
        corrections=[
            CorrectionEntry(start_seconds=c.start, end_seconds=c.end, find=c.find, replace=c.replace, speaker=c.speaker)
            for c in annotations.corrections(context.notebook, video.id)
        ],
        changes=[
            CorrectedSegment(start_seconds=old.start, end_seconds=old.end, original=old.spoken, corrected=new.spoken)
            for old, new in pairs
            if old.spoken != new.spoken
        ],
        glossary=corrector.glossary(
            annotations.corrections(context.notebook, None), videos.collections_of(db, video.key)
        ),
    )


@operation(preparation="none")
def cited_frame(context: Context, sha256: str) -> bytes:
    """The JPEG that a note cites."""
    if not (sha256.isalnum() and local.exists(path := annotations.frame_path(context.notebook, sha256))):
        raise VideoContextError("FILE_NOT_FOUND", "No note cites that frame.")
    return path.read_bytes()


@operation()
def export_notes(
    context: Context, output: a.PathName, video_id: a.Name | None = None, overwrite: bool = False
) -> ExportedFiles:
    """To a `.jsonl` file with their history and the corrections, a `.csv` file, or a folder that Obsidian opens."""
    from video_context.export import files
    from video_context.notes import exchange, vault

    path, subjects = local.as_path(output), _written_about(context, video_id)
    suffix, written = path.suffix.lower(), [path]
    if suffix == ".jsonl":
        files.check_free(written, overwrite)
        files.save(path, exchange.as_json_lines(context.notebook, subjects))
    elif suffix == ".csv":
        files.check_free(written, overwrite)
        files.save(path, exchange.as_csv(context.db, context.notebook, subjects))
    elif suffix[1:2].isalpha() and len(suffix) <= 5 and not path.is_dir():
        raise VideoContextError(
            "INVALID_ARGUMENT", f"Notes are not exported as {suffix}.", "Give a .jsonl or .csv file, or a folder."
        )
    else:
        written = vault.as_vault(context.db, context.notebook, subjects, path, overwrite)
    return ExportedFiles(files=list(map(text.readable, written)), skipped=[])


@operation()
def import_notes(context: Context, path: a.PathName) -> Count:
    """Add what a `.jsonl` export holds and this notebook lacks."""
    from video_context.notes import exchange

    count = exchange.read_json_lines(context.db, context.notebook, local.as_path(path))
    return Count(what="imported", count=count)


@operation()
def purge_notes(context: Context, video_id: a.VideoName) -> Count:
    """Remove a video's notes, their frames and its corrections, for good."""
    from video_context.notes import writing

    subjects, video = _written_about(context, video_id), naming.find(context.db, video_id, strict=False)
    exact = [subject for subject in subjects if subject.video_id == (video.id if video else video_id)]
    count = writing.purge(context.notebook, exact if video or exact else subjects)
    context.sync()
    passages.compact(context.db)
    context.db.erase_deleted()
    return Count(what="purged", count=count)


def _written_about(context: Context, name: str | None) -> list[Subject]:
    from video_context.store import annotations

    return annotations.subjects(context.notebook) if name is None else written_about(context.db, context.notebook, name)
