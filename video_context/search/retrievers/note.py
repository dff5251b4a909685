"""Notes: each stands alone, lives in the notebook, and is checked against its evidence when it is found."""

from video_context.core import text
from video_context.notes.results import CheckedNote
from video_context.notes.staleness import NoteChecker
from video_context.search.results import Hit, Matched
from video_context.search.retriever import SNIPPET_BYTES, Moment, Retriever, VideoTitle
from video_context.search.traits import Traits
from video_context.store import annotations
from video_context.store.database import Database
from video_context.store.notebook import Notebook


class NoteRetriever(Retriever):
    """Finds notes, also those of videos that have left the index. A passage's `ref` is its note's id."""

    traits = Traits(in_notebook=True)

    def hits(self, db: Database, notebook: Notebook, moments: list[Moment]) -> list[Hit | None]:
        """Return each note as the notebook has it now, or None if it has just been purged."""
        checker = NoteChecker(db, notebook)
        hits = []
        for moment in moments:
            note = annotations.note(notebook, moment.excerpt.passage.ref or "")
            hits.append(self._hit(checker.check(note), moment.matched) if note else None)
        return hits

    def video_names(self, db: Database, notebook: Notebook, owners: list[int]) -> dict[int, VideoTitle]:
        """Return each video as the notebook names it."""
        subjects = annotations.by_keys(notebook, owners)
        return {key: VideoTitle(subject.video_id, subject.title) for key, subject in subjects.items()}

    def _hit(self, note: CheckedNote, matched: Matched) -> Hit:
        return Hit(
            timestamp_seconds=note.start_seconds,
            kind=self.kind,
            snippet=text.shortened(note.text, SNIPPET_BYTES),
            matched=matched,
            **note.model_dump(include={"video_id", "title", "end_seconds", "url", "note_id", "status", "stale"}),
        )


RETRIEVER = NoteRetriever
