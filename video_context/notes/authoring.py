"""Adding notes, with the frames that they cite, and purging them."""

import hashlib
import time
from typing import NamedTuple

from video_context.core import clock, limits, text
from video_context.core.errors import VideoContextError
from video_context.core.records import Span, Verdict
from video_context.export import files
from video_context.ingest.context import Context
from video_context.notes import quotes
from video_context.notes.results import AddedNote
from video_context.notes.staleness import NoteChecker
from video_context.notes.subjects import mark_written_about, written_about
from video_context.sources import naming
from video_context.store import annotations, notebook_entries, passages
from video_context.store.annotations import Subject, names_of
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import CitedFrame, Note
from video_context.store.video_record import Video

_SLACK_SECONDS = 1.0  # Transcripts show whole seconds, so callers round.


class NoteDraft(NamedTuple):
    """A note as its author gives it, before it is checked."""

    span: Span
    claim: str
    status: Verdict
    quote: str | None
    frame_times: list[float]  # in order
    tags: list[str]
    supersedes: str | None


def add_note(context: Context, video: Video, draft: NoteDraft) -> AddedNote:
    """Check a note's evidence against the video, and save it with the frames that it cites."""
    db = context.db
    notebook = context.notebook
    draft = _cleaned(draft)
    check_draft(video, draft)
    _check_frame_times(draft)
    transcript = video.transcript if video.transcript and video.transcript.resume_at is None else None
    transcript_digest = transcript.digest if transcript else None
    with db.reading():
        quoted_from = quotes.check_quote(db, video, draft.span, draft.quote) if draft.quote else None
        words_digest = quotes.words_digest(db, video, draft.span) if transcript else None
    note_id = _note_id(video, draft, transcript_digest, words_digest)
    cited = []
    if not annotations.note(notebook, note_id):
        cited = [_cite_frame(context, video, seconds) for seconds in draft.frame_times]
    with notebook.writing():
        note = annotations.note(notebook, note_id)
        is_new = note is None
        if note is None:
            _check_supersedes(notebook, video, draft.supersedes)
            start, end = draft.span
            note = Note(
                id=note_id,
                video_id=video.id,
                start=start,
                end=end,
                text=draft.claim,
                status=draft.status,
                quote=draft.quote,
                quoted_from=quoted_from,
                frames=cited,
                tags=draft.tags,
                supersedes=draft.supersedes,
                created_at=time.time(),
                source=video.source.locator,
                transcript=transcript_digest,
                words=words_digest,
            )
            annotations.add_note(notebook, mark_written_about(notebook, video), note)
    return AddedNote(**dict(NoteChecker(db, notebook).check(note)), created=is_new)


def _cleaned(draft: NoteDraft) -> NoteDraft:
    tags = {text.clean(tag).lstrip("# ") for tag in draft.tags} - {""}
    quote = text.clean(draft.quote or "") or None
    return draft._replace(claim=notebook_entries.clean_lines(draft.claim), quote=quote, tags=sorted(tags))


def _note_id(video: Video, draft: NoteDraft, transcript_digest: str | None, words_digest: str | None) -> str:
    """Derive the id from the note's content, which makes a retry harmless. These values and their order are fixed."""
    content = (
        video.id,
        draft.span,
        draft.claim,
        draft.status,
        draft.quote,
        draft.frame_times,
        draft.tags,
        draft.supersedes,
        transcript_digest,
        words_digest,
    )
    return f"note-{hashlib.sha256(ascii(content).encode()).hexdigest()[:12]}"


def check_draft(video: Video | None, draft: NoteDraft) -> None:
    """Raise if a note has no text, lies outside its video, or lacks the evidence that its status needs."""
    start, end = draft.span
    duration = video.about.duration if video and video.about.duration else limits.DURATION_SECONDS
    if not draft.claim:
        raise VideoContextError("INVALID_ARGUMENT", "The note has no text.")
    if end < start:
        raise VideoContextError("INVALID_ARGUMENT", "end is before start.")
    if start > duration or end > duration + _SLACK_SECONDS:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"The span is past the end, which is {clock.stamp(duration)} ({duration:g} s)."
        )
    if draft.status == "verified" and not (draft.quote or draft.frame_times):
        raise VideoContextError(
            "INVALID_ARGUMENT", "A verified note needs a quote or a frame.", "Give one, or call it a hypothesis."
        )


def _check_frame_times(draft: NoteDraft) -> None:
    """Check the times that were asked for. The frame that is saved for one may have begun long before it."""
    start, end = draft.span
    if not all(start - _SLACK_SECONDS <= seconds <= end + _SLACK_SECONDS for seconds in draft.frame_times):
        raise VideoContextError("INVALID_ARGUMENT", "Each cited frame must lie between start and end.")


def _check_supersedes(notebook: Notebook, video: Video, supersedes: str | None) -> None:
    if not supersedes:
        return
    earlier = annotations.note(notebook, supersedes)
    if not earlier or earlier.video_id not in [each.video_id for each in annotations.named(notebook, names_of(video))]:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"This video has no note {text.clean(supersedes)[:40]!r}.", "See list_notes."
        )
    if later := annotations.successor(notebook, supersedes):
        raise VideoContextError(
            "REVISION_CONFLICT", f"{later} has already superseded that note.", f"Revise {later} instead."
        )
    for subject in annotations.named(notebook, [earlier.video_id]):  # It may be of the file's earlier content.
        annotations.mark_changed(notebook, subject)


def _cite_frame(context: Context, video: Video, seconds: float) -> CitedFrame:
    from video_context.media import picture
    from video_context.sources import frame

    found = frame.find_frame(context.db, context.settings, video, seconds)
    return CitedFrame(seconds=round(found.time, 3), sha256=save_frame(context.notebook, picture.jpeg(found.image)))


def save_frame(notebook: Notebook, jpeg: bytes) -> str:
    """Keep a JPEG for the notes that cite it, and return its hash."""
    notebook.setting("identity")  # which makes its folder, and makes it private
    digest = hashlib.sha256(jpeg).hexdigest()
    files.save(annotations.frame_path(notebook, digest), jpeg, durable=True)
    return digest


def purge(context: Context, name: str) -> int:
    """Erase a video's notes, their frames and its corrections from both databases, and return how many there were."""
    subjects = written_about(context.db, context.notebook, name)
    video = naming.find(context.db, name, strict=False)
    # A path also finds the notes on the file's earlier contents, which stay if the name stands for one video.
    exact = [subject for subject in subjects if subject.video_id == (video.id if video else name)]
    count = _purge_subjects(context.notebook, exact if video or exact else subjects)
    context.sync()
    passages.compact(context.db)
    context.db.erase_deleted()
    return count


def _purge_subjects(notebook: Notebook, subjects: list[Subject]) -> int:
    with notebook.writing():
        cited_before = _cited_frames(notebook, [subject.key for subject in subjects])
        count = sum(annotations.purge(notebook, subject) for subject in subjects)
        unused = cited_before - _cited_frames(notebook, None)
    for digest in unused:
        annotations.frame_path(notebook, digest).unlink(missing_ok=True)
    if notebook.exists():
        notebook.erase_deleted()
    return count


def _cited_frames(notebook: Notebook, keys: list[int] | None) -> set[str]:
    return {frame.sha256 for note in annotations.notes(notebook, keys) for frame in note.frames}
