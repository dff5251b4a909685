"""Batches, and the sources in each."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from video_context.core.errors import VideoContextError
from video_context.core.results import Failure
from video_context.store import job_queue
from video_context.store.database import Database


class BatchItem(NamedTuple):
    """One source of a batch, with the state of its ingest."""

    source: str
    subject: str | None  # None if the source was refused
    skipped: bool  # It was indexed before.
    state: Literal["queued", "running"] | job_queue.EndState
    activity: str
    progress: float
    error: Failure | None

    @property
    def active(self) -> bool:
        """Whether its ingest is waiting or running."""
        return self.state in ("queued", "running")


def open_batch(db: Database, batch: str, collection: str) -> None:
    """Create a batch with no items, in place of any earlier one with that id."""
    db.query("DELETE FROM batches WHERE id = ?", batch)
    db.query("INSERT INTO batches VALUES (?, ?)", batch, collection)


def delete_batch(db: Database, batch: str) -> None:
    """Remove a batch and its own job. Its videos stay."""
    db.query("DELETE FROM batches WHERE id = ?", batch)
    job_queue.delete_all(db, batch)


def batch_collection(db: Database, batch: str) -> str | None:
    """Return the collection that a batch's videos join, or None if there is no such batch."""
    name: str | None = db.value("SELECT collection FROM batches WHERE id = ?", batch)
    return name


def add_item(
    db: Database,
    batch: str,
    position: int,
    source: str,
    subject: str | None,
    skipped: bool,
    error: VideoContextError | None,
) -> None:
    """Record one source of a batch: with the subject that it became, or with the reason why it was refused."""
    sql = (
        "INSERT OR REPLACE INTO batch_items(batch, position, source, subject, skipped, error) VALUES (?, ?, ?, ?, ?, ?)"
    )
    db.query(sql, batch, position, source, subject, skipped, job_queue.encode_error(error))


def items(db: Database, batch: str) -> list[BatchItem]:
    """Return a batch's items in order. A playlist inside it counts as its videos, once those are listed."""
    sql = """WITH RECURSIVE family(id) AS (
            SELECT ? UNION
            SELECT b.id FROM family f JOIN batch_items i ON i.batch = f.id JOIN batches b ON b.id = i.subject
        )
        SELECT i.source, i.subject, skipped, coalesce(state, iif(i.error IS NULL, 'done', 'error')),
            coalesce(activity, ''), coalesce(progress, 1), coalesce(i.error, j.error)
        FROM batch_items i LEFT JOIN jobs j ON j.subject = i.subject AND kind IN ('ingest', 'batch')
        WHERE batch IN family AND (i.subject IS NULL OR i.subject NOT IN family OR state != 'done')
        ORDER BY batch, position"""
    return [BatchItem._make([*columns, job_queue.decode_error(error)]) for *columns, error in db.query(sql, batch)]


def rewrite_sources(db: Database, rewrite: Callable[[str], str]) -> bool:
    """Pass the name of every item's source through the function. Return whether any changed."""
    changed = False
    for (old,) in db.query("SELECT DISTINCT source FROM batch_items"):
        new = rewrite(old)
        if new != old:
            db.query("UPDATE batch_items SET source = ? WHERE source = ?", new, old)
            changed = True
    return changed
