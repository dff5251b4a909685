"""Whether what a note rests on has changed since it was written."""

from datetime import UTC, datetime

from video_context.core import paths, text
from video_context.core.errors import VideoContextError
from video_context.notes import quotes
from video_context.notes.quotes import words_digest
from video_context.notes.results import CheckedNote, CitedFrameFile
from video_context.notes.subjects import without_secrets
from video_context.sources import local, naming, urls
from video_context.store import annotations, videos
from video_context.store.annotations import Subject
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import Note


def source_changed(db: Database, subject: Subject) -> bool:
    """Tell whether the subject's file now holds another video. A file that is gone has not changed."""
    if video := videos.find(db, subject.video_id):
        return naming.source_state(db, video) == "changed"
    if not subject.locator.startswith("file:"):
        return False
    path = paths.from_uri(subject.locator)
    if paths.stamp(path) in (None, subject.stamp):
        return False
    try:
        return local.identify(path).id != subject.video_id
    except VideoContextError:
        return False


def why_stale(db: Database, note: Note, source_has_changed: bool) -> str | None:
    """Return a sentence on what has changed since the note was written, or None if nothing has."""
    if source_has_changed:
        return "The file has been replaced since this note was checked."
    video = videos.find(db, note.video_id)
    if not video or not video.transcript or video.transcript.resume_at is not None:
        return None
    if note.transcript not in (None, video.transcript.digest):
        return "The transcript has changed since this note was checked."
    if note.words not in (None, words_digest(db, video, (note.start, note.end))):
        return "The words in its span have been corrected since this note was checked."
    return None


class NoteChecker:
    """Checks notes against the library as it is now. Each video's file is looked at once."""

    def __init__(self, db: Database, notebook: Notebook) -> None:
        self._db = db
        self._notebook = notebook
        self._subjects: dict[str, tuple[Subject, bool]] = {}  # by video id, with whether the file has changed

    def check(self, note: Note) -> CheckedNote:
        """Return the note as users see it, with its link and with whether its evidence still holds."""
        db = self._db
        notebook = self._notebook
        if note.video_id not in self._subjects:
            subject = annotations.named(notebook, [note.video_id])[0]
            self._subjects[note.video_id] = subject, source_changed(db, subject)
        subject, file_has_changed = self._subjects[note.video_id]
        video = videos.find(db, note.video_id)
        why = why_stale(db, note, file_has_changed)
        status = note.status
        unchecked = False
        if note.quote and not why:
            holds = quotes.quote_holds(db, video, note)
            if holds is None:
                unchecked = annotations.is_imported(notebook, note.id)
            elif not holds:
                why = "Its quote is not said or shown in its span."
                if status == "verified":
                    status = "hypothesis"
        link = naming.link(video) if video else _link_without_index(subject, file_has_changed)
        return CheckedNote(
            note_id=note.id,
            video_id=note.video_id,
            title=without_secrets(subject).title,
            start_seconds=note.start,
            end_seconds=note.end,
            text=note.text,
            status=status,
            unchecked=unchecked,
            stale=why is not None,
            stale_reason=why,
            quote=note.quote,
            quoted_from=note.quoted_from,
            frames=[
                CitedFrameFile(
                    timestamp_seconds=each.seconds,
                    sha256=each.sha256,
                    path=text.readable(annotations.frame_path(notebook, each.sha256)),
                )
                for each in note.frames
            ],
            tags=note.tags,
            url=link and urls.link_at(link, note.start),
            supersedes=note.supersedes,
            superseded_by=annotations.successor(notebook, note.id),
            created_at=datetime.fromtimestamp(note.created_at, UTC).isoformat(timespec="seconds"),
        )


def _link_without_index(subject: Subject, file_has_changed: bool) -> str | None:
    subject = without_secrets(subject)
    if subject.link:
        return subject.link
    if subject.locator.startswith("file:"):
        return None if file_has_changed else text.clean(subject.locator)
    if urls.is_whole(subject.locator, subject.video_id) and urls.linkable(subject.locator):
        return subject.locator
    return None
