"""From the names and filters of a search to the videos and notes that it covers."""

from video_context.notes import ledger
from video_context.records import Kind, Span
from video_context.search.catalog import Scope
from video_context.sources import naming
from video_context.store import notebook, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook


def of(
    db: Database, book: Notebook, names: list[str] | None, collection: str | None, kind: Kind | None, span: Span
) -> Scope:
    subjects = []
    if names is not None and book.exists():  # Notes outlive their video's index.
        absent = [name for name in names if not naming.find_batch(db, name) and not naming.find(db, name, strict=False)]
        subjects = [subject for name in absent for subject in ledger.about(db, book, name)]
        names = [name for name in names if name not in absent]
    keys = naming.videos_in(db, names, collection)
    if keys and book.exists():
        subjects += notebook.named(
            book, [name for video in videos.by_keys(db, keys).values() for name in ledger.names_of(video)]
        )
    return Scope(keys, kind, *span, [subject.key for subject in subjects])
