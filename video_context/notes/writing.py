"""Adding notes, with the frames that they cite, and purging them."""

import hashlib
import time

from video_context.core import clock, limits, text
from video_context.core.errors import VideoContextError
from video_context.core.records import Span, Verdict
from video_context.core.settings import Settings
from video_context.export import files
from video_context.notes import quotes
from video_context.notes.results import AddedNote
from video_context.notes.staleness import NoteChecker
from video_context.notes.subjects import mark_written_about
from video_context.store import annotations, notebook_entries
from video_context.store.annotations import Subject, names_of
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import CitedFrame, Note
from video_context.store.video_record import Video

_SLACK_SECONDS = 1.0


def add_note(
    db: Database,
    notebook: Notebook,
    video: Video,
    span: Span,
    claim: str,
    status: Verdict,
    quote: str | None,
    moments: list[float],
    tags: list[str],
    supersedes: str | None,
    settings: Settings,
) -> AddedNote:
    claim, quote = notebook_entries.clean_lines(claim), text.clean(quote or "") or None
    tags = sorted({tag for tag in (text.clean(each).lstrip("# ") for each in tags) if tag})
    check(video, span, claim, status, quote, moments)
    said = video.transcript if video.transcript and video.transcript.resume_at is None else None
    with db.reading():
        quoted_from = quotes.check_quote(db, video, span, quote) if quote else None
        words = quotes.words_digest(db, video, span) if said else None
    # The id follows from what is said, which makes a retry harmless.
    facts = (video.id, span, claim, status, quote, moments, tags, supersedes, said and said.digest, words)
    note_id = f"note-{hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]}"
    cited = [] if annotations.note(notebook, note_id) else [_cite(db, notebook, settings, video, at) for at in moments]
    with notebook.writing():
        if fresh := not (written := annotations.note(notebook, note_id)):
            _check_revision(notebook, video, supersedes)
            written = Note(
                id=note_id,
                video_id=video.id,
                start=span[0],
                end=span[1],
                text=claim,
                status=status,
                quote=quote,
                quoted_from=quoted_from,
                frames=cited,
                tags=tags,
                supersedes=supersedes,
                created_at=time.time(),
                source=video.source.locator,
                transcript=said.digest if said else None,
                words=words,
            )
            annotations.add_note(notebook, mark_written_about(notebook, video), written)
    assert written
    return AddedNote(**dict(NoteChecker(db, notebook).check(written)), created=fresh)


def check(
    video: Video | None, span: Span, claim: str, status: Verdict, quote: str | None, moments: list[float]
) -> None:
    problem, duration = None, (video and video.about.duration) or limits.DURATION_SECONDS
    if not claim:
        problem = "The note has no text."
    elif span[1] < span[0]:
        problem = "end is before start."
    elif span[0] > duration or span[1] > duration + _SLACK_SECONDS:
        problem = f"The span is past the end, which is {clock.stamp(duration)} ({duration:g} s)."
    elif status == "verified" and not (quote or moments):
        problem = "A verified note needs a quote or a frame. Give one, or call it a hypothesis."
    elif any(not span[0] - _SLACK_SECONDS <= moment <= span[1] + _SLACK_SECONDS for moment in moments):
        problem = "Each cited frame must lie between start and end."
    if problem:
        raise VideoContextError("INVALID_ARGUMENT", problem)


def _check_revision(notebook: Notebook, video: Video, supersedes: str | None) -> None:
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


def _cite(db: Database, notebook: Notebook, settings: Settings, video: Video, seconds: float) -> CitedFrame:
    from video_context.media import picture
    from video_context.sources import frame

    found = frame.find_frame(db, settings, video, seconds)
    return CitedFrame(seconds=round(found.time, 3), sha256=save_frame(notebook, picture.jpeg(found.image)))


def save_frame(notebook: Notebook, jpeg: bytes) -> str:
    notebook.setting("identity")  # which makes its folder, and makes it private
    digest = hashlib.sha256(jpeg).hexdigest()
    files.save(annotations.frame_path(notebook, digest), jpeg, durable=True)
    return digest


def purge(notebook: Notebook, subjects: list[Subject]) -> int:
    with notebook.writing():
        doomed = {
            frame.sha256 for note in annotations.notes(notebook, [s.key for s in subjects]) for frame in note.frames
        }
        count = sum(annotations.purge(notebook, subject) for subject in subjects)
        doomed -= {frame.sha256 for note in annotations.notes(notebook, None) for frame in note.frames}
    for digest in doomed:
        annotations.frame_path(notebook, digest).unlink(missing_ok=True)
    if notebook.exists():
        notebook.erase_deleted()
    return count
