"""From the names and filters of a search to the videos and notes that it covers."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from video_context.core.records import Kind, Span
from video_context.notes.subjects import written_about
from video_context.sources import naming
from video_context.store import annotations, batch_items, quota, retained, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook


class Scope(NamedTuple):
    """The part of the library that a search covers. None stands for every video, or every kind."""

    videos: list[int] | None
    kind: Kind | None
    start: float
    end: float
    subjects: list[int] | None = None  # the notebook's subjects whose notes go with those videos
    find_absent: Callable[[], set[str]] = set  # returns the ids of videos that belong here, and have left the index

    def starts_within(self, span: Span) -> bool:
        """Tell whether a span starts inside the scope's range of time."""
        start, _ = span
        return self.start <= start < self.end


def resolve_scope(
    db: Database, notebook: Notebook, names: list[str] | None, collection: str | None, kind: Kind | None, span: Span
) -> Scope:
    """Return the scope that a search's arguments describe. A name can be that of a video or of a batch."""
    subjects = []
    if names is not None and notebook.exists():  # Notes outlive their video's index.
        absent = [name for name in names if not naming.find_batch(db, name) and not naming.find(db, name, strict=False)]
        subjects = [subject for name in absent for subject in written_about(db, notebook, name)]
        names = [name for name in names if name not in absent]
    find_absent = partial(_absent, db, notebook, names, collection, {subject.video_id for subject in subjects})
    if collection and not videos.members(db, collection) and retained.ids(notebook, collection):
        # The collection exists, but none of its videos is in the index.
        return Scope([], kind, *span, [], find_absent)
    keys = naming.videos_in(db, names, collection)
    if keys and notebook.exists():
        subjects += annotations.named(
            notebook, [name for video in videos.by_keys(db, keys).values() for name in annotations.names_of(video)]
        )
    return Scope(keys, kind, *span, [subject.key for subject in subjects], find_absent)


def _absent(
    db: Database, notebook: Notebook, names: list[str] | None, collection: str | None, with_notes: set[str]
) -> set[str]:
    """Return the ids of the videos in the scope that were evicted, or lost with the cache."""
    found = videos.absent(db, retained.ids(notebook, collection))
    if not collection:
        found |= quota.evicted_ids(db)
    if names is None:
        return found
    batches = filter(None, (naming.find_batch(db, name) for name in names))
    return with_notes | (found & {item.subject for batch in batches for item in batch_items.items(db, batch)})
