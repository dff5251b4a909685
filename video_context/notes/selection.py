"""Choosing notes by time, status and tag, and reading the frames that they cite."""

from typing import NamedTuple

from video_context.core import paging
from video_context.core.errors import VideoContextError
from video_context.core.paging import Paged
from video_context.core.records import Span, Verdict
from video_context.notes.results import CheckedNote, NoteList
from video_context.notes.staleness import NoteChecker
from video_context.notes.subjects import written_about
from video_context.store import annotations
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import Note


class NoteFilter(NamedTuple):
    """Which notes to list. None lets any pass."""

    span: Span
    status: Verdict | None
    tag: str | None
    with_superseded: bool

    def matches(self, note: Note) -> bool:
        """Tell whether a note touches the span and has the status and the tag, in any case."""
        start, end = self.span
        if note.end < start or note.start >= end or self.status not in (None, note.status):
            return False
        return not self.tag or self.tag.lstrip("#").casefold() in map(str.casefold, note.tags)


def list_notes(db: Database, notebook: Notebook, name: str | None, wanted: NoteFilter, offset: int) -> Paged[NoteList]:
    """Return the matching notes of one video, or of all, from that offset. Only those that are shown are checked."""
    notes = annotations.notes_in_order(notebook, written_about(db, notebook, name), wanted.with_superseded)
    found = [note for note in notes if wanted.matches(note)]
    checker = NoteChecker(db, notebook)
    checked: list[CheckedNote] = []

    def first(count: int) -> NoteList:
        checked.extend(map(checker.check, found[offset + len(checked) : offset + count]))
        shown = checked[:count]
        return NoteList(count=len(found), notes=shown, next_offset=paging.next_offset(offset, len(shown), len(found)))

    return Paged(max(0, len(found) - offset), first)


def read_cited_frame(notebook: Notebook, sha256: str) -> bytes:
    """Return the JPEG with that hash. Only letters and digits pass, so that the hash cannot name another file."""
    path = annotations.frame_path(notebook, sha256)
    if not sha256.isalnum() or not path.exists():
        raise VideoContextError("FILE_NOT_FOUND", "No note cites that frame.")
    return path.read_bytes()
