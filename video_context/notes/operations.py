"""The operations on notes and corrections."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import clock
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.core.records import Verdict
from video_context.export.results import ExportedFiles
from video_context.ingest.context import Context
from video_context.notes.results import AddedNote, CorrectionCount, CorrectionList, Count, NoteList
from video_context.sources import local
from video_context.store import videos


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
    """Save a permanent note about a span. A quote that is not said or shown there is refused. Notes are searchable,
    so describing silent footage makes it findable.
    """
    from video_context.notes import authoring

    video = context.use_video(video_id)
    span = clock.parse(start), clock.parse(end)
    frame_times = sorted(set(map(clock.parse, frames)))
    draft = authoring.NoteDraft(span, text, status, quote, frame_times, list(tags), supersedes)
    return authoring.add_note(context, video, draft)


@operation("notes", read_only=True)
def list_notes(
    context: Context,
    video_id: Annotated[a.Name | None, Field(description="Only notes on this video.")] = None,
    start: a.Start = None,
    end: a.End = None,
    status: Annotated[Verdict | None, Field(description="Only notes with this status.")] = None,
    tag: Annotated[str | None, Field(description="Only notes with this tag.")] = None,
    history: Annotated[bool, Field(description="Include superseded notes.")] = False,
    offset: a.Offset = 0,
) -> Paged[NoteList]:
    """List notes with their evidence. A note is stale if its file or transcript has changed since it was written."""
    from video_context.notes import selection

    wanted = selection.NoteFilter(clock.parse_range(start, end), status, tag, with_superseded=history)
    return selection.list_notes(context.db, context.notebook, video_id, wanted, offset)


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
    """Replace misheard words or name a speaker, in a span or across the video. Search and exports use the change at
    once, and the original is kept.
    """
    from video_context.notes import corrections

    video = context.use_video(video_id)
    low, high = clock.parse_range(start, end)
    collections = videos.collections_of(context.db, video.key)
    correction = corrections.new_correction(
        low, None if end is None else high, find, replace, speaker, was_speaker, collections
    )
    changed = corrections.record_correction(context.db, context.notebook, video, correction)
    context.sync()
    return CorrectionCount(video_id=video.id, changed=changed)


@operation(read_only=True)
def list_corrections(context: Context, video_id: a.VideoName) -> CorrectionList:
    """List a video's corrections, each changed segment beside its original, and its collections' glossary."""
    from video_context.notes import corrections

    return corrections.list_corrections(context.db, context.notebook, context.use_video(video_id))


@operation(preparation="none")
def cited_frame(context: Context, sha256: str) -> bytes:
    """Return the JPEG that a note cites, by its hash."""
    from video_context.notes import selection

    return selection.read_cited_frame(context.notebook, sha256)


@operation()
def export_notes(
    context: Context, output: a.PathName, video_id: a.Name | None = None, overwrite: bool = False
) -> ExportedFiles:
    """Export notes to a `.csv` file, an Obsidian folder, or a `.jsonl` file that also has history and corrections."""
    from video_context.notes import note_export

    return note_export.export_notes(context.db, context.notebook, video_id, local.as_path(output), overwrite)


@operation()
def import_notes(context: Context, path: a.PathName) -> Count:
    """Add the notes and corrections of a `.jsonl` export that this library lacks."""
    from video_context.notes import json_lines

    count = json_lines.read_json_lines(context.db, context.notebook, local.as_path(path))
    return Count(what="imported", count=count)


@operation()
def purge_notes(context: Context, video_id: a.VideoName) -> Count:
    """Permanently remove a video's notes, their frames and its corrections."""
    from video_context.notes import authoring

    return Count(what="purged", count=authoring.purge(context, video_id))
