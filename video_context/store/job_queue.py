"""The job queue and batches. A subject has one job, its latest."""

import json
import os
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from video_context.core.errors import Code, VideoContextError
from video_context.store.database import Database
from video_context.store.video_record import IngestFailure

STOPPED = VideoContextError("INGEST_INTERRUPTED", "The ingest was stopped.", "Ingest again to resume.")
RENDER_PREFIX = "render-"  # of a subject
_ACTIVE = "state IN ('queued', 'running')"


class Job(NamedTuple):
    id: int
    subject: str
    request: str
    state: Literal["queued", "running", "done", "error"]
    batched: bool
    slot: int | None
    process: int | None
    stage: str
    progress: float
    error_code: Code | None
    error_detail: str | None
    queued_at: float
    ended_at: float | None

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


class Item(NamedTuple):
    """One source of a batch, with the state of its job."""

    source: str
    subject: str | None
    skipped: bool
    state: str
    stage: str
    progress: float
    error_code: Code | None
    error_detail: str | None


def _select(db: Database, clause: str, *values: Any) -> list[Job]:
    return [Job(*row) for row in db.query(f"SELECT {', '.join(Job._fields)} FROM jobs {clause}", *values)]


def of(db: Database, subject: str) -> Job | None:
    return next(iter(_select(db, "WHERE subject = ?", subject)), None)


def running(db: Database) -> list[Job]:
    return _select(db, "WHERE state = 'running'")


def held_slots(db: Database) -> set[int]:
    sql = f"SELECT DISTINCT slot FROM jobs INDEXED BY jobs_holding_slots WHERE slot IS NOT NULL AND {_ACTIVE}"
    return {slot for (slot,) in db.query(sql)}


def in_slot(db: Database, slot: int) -> list[Job]:
    return _select(db, f"WHERE {_ACTIVE} AND slot = ?", slot)


def active(db: Database) -> dict[str, int]:
    return dict(db.query(f"SELECT subject, id FROM jobs WHERE {_ACTIVE}"))


def videos_under_way(db: Database) -> set[int]:
    return {
        key for (key,) in db.query(f"SELECT key FROM jobs CROSS JOIN videos ON videos.id = subject WHERE {_ACTIVE}")
    }


def any_active(db: Database) -> bool:
    return bool(db.query(f"SELECT 1 FROM jobs WHERE {_ACTIVE} LIMIT 1"))


_FAMILY = """subject IN (
    WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT subject FROM family JOIN batch_items ON batch = id)
    SELECT id FROM family
)"""


def _family(db: Database, subject: str) -> list[Job]:
    """The active jobs of a video, or of a batch and everything in it."""
    return _select(db, f"WHERE {_ACTIVE} AND {_FAMILY}", subject)


def is_under_way(db: Database, subject: str) -> bool:
    # A running job is nearly always the subject's own, which spares listing a large batch at every poll.
    for job in _select(db, "WHERE state = 'running'"):
        if job.subject == subject or subject in batches_of(db, [job.subject]):
            return True
    return bool(db.query(f"SELECT 1 FROM jobs WHERE {_ACTIVE} AND {_FAMILY} LIMIT 1", subject))


def stop(db: Database, subject: str, why: VideoContextError, only_waiting: bool = False) -> None:
    with db.writing():
        for job in _family(db, subject):
            if not only_waiting or job.state == "queued" or job.subject == subject:
                finish(db, job.id, "error", why)


def queued_count(db: Database, reserved_for: int | None = None) -> int:
    """Counted up to more than there can be workers."""
    sql = "SELECT count(*) FROM (SELECT 1 FROM jobs WHERE state = 'queued' AND slot IS ? LIMIT 64)"
    return int(db.value(sql, reserved_for))


def is_active(db: Database, job: int) -> bool:
    return bool(db.query(f"SELECT 1 FROM jobs WHERE id = ? AND {_ACTIVE}", job))


def failed(db: Database) -> list[Job]:
    """Within the last day, latest first."""
    return _select(db, "WHERE error_code IS NOT NULL AND ended_at > ? ORDER BY ended_at DESC", time.time() - 86_400)


def ended_since(db: Database, moment: float) -> set[str]:
    return {subject for (subject,) in db.query("SELECT subject FROM jobs WHERE ended_at >= ?", moment)}


def enqueue(db: Database, subject: str, request: str, batched: bool, slot: int | None) -> int:
    sql = "INSERT OR REPLACE INTO jobs(subject, request, batched, slot, queued_at) VALUES (?, ?, ?, ?, ?) RETURNING id"
    return int(db.value(sql, subject, request, batched, slot, time.time()))


def amend(db: Database, job: int, request: str, batched: bool) -> None:
    db.query("UPDATE jobs SET request = ?, batched = min(batched, ?) WHERE id = ?", request, batched, job)


def claim(db: Database, slot: int, reserved_for: int | None = None) -> Job | None:
    """The next job. One that was asked for by itself goes before the rest of a batch."""
    if not queued_count(db, reserved_for):
        return None
    with db.writing():
        for job in _select(db, "WHERE state = 'queued' AND slot IS ? ORDER BY batched, id LIMIT 1", reserved_for):
            sql = "UPDATE jobs SET state = 'running', stage = 'starting', slot = ?, process = ? WHERE id = ?"
            db.query(sql, slot, os.getpid(), job.id)
            return job
    return None


def live(db: Database, job: int) -> Job | None:
    """The job as it stands now, or None once it has been cancelled."""
    return next(iter(_select(db, "WHERE id = ? AND state = 'running'", job)), None)


def report(db: Database, job: int, stage: str, progress: float) -> None:
    db.query("UPDATE jobs SET stage = ?, progress = ? WHERE id = ? AND state = 'running'", stage, progress, job)


def finish(db: Database, job: int, state: Literal["done", "error"], error: VideoContextError | None) -> None:
    """End the job. An ingest's outcome is also kept with its video, since the video's next job replaces this one."""
    sql = f"""UPDATE jobs SET state = ?1, stage = ?1, progress = iif(?1 = 'done', 1, progress),
        error_code = ?2, error_detail = ?3, ended_at = ?4 WHERE id = ?5 AND {_ACTIVE}
        RETURNING subject, request ->> 'speech'"""
    failure = error and IngestFailure(stage=state, code=error.code, detail=error.detail).model_dump_json()
    with db.writing():
        for subject, is_ingest in db.query(sql, state, error and error.code, error and error.detail, time.time(), job):
            if is_ingest:
                db.query("UPDATE videos SET failure = ? WHERE id = ?", failure, subject)


def clear(db: Database, subject: str) -> None:
    db.query("DELETE FROM jobs WHERE subject = ?", subject)


def open_batch(db: Database, batch: str, collection: str) -> None:
    db.query("DELETE FROM batches WHERE id = ?", batch)
    db.query("INSERT INTO batches VALUES (?, ?)", batch, collection)


def delete_batch(db: Database, batch: str) -> None:
    db.query("DELETE FROM batches WHERE id = ?", batch)
    clear(db, batch)


def batch_collection(db: Database, batch: str) -> str | None:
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
    sql = "INSERT OR REPLACE INTO batch_items VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.query(sql, batch, position, source, subject, skipped, error and error.code, error and error.detail)


def items(db: Database, batch: str) -> list[Item]:
    """A playlist inside the batch counts as its videos."""
    sql = """WITH RECURSIVE family(id) AS (
            SELECT ? UNION
            SELECT b.id FROM family f JOIN batch_items i ON i.batch = f.id JOIN batches b ON b.id = i.subject
        )
        SELECT i.source, i.subject, skipped,
            coalesce(state, failure ->> 'stage', iif(i.error_code IS NULL, 'done', 'error')),
            coalesce(stage, failure ->> 'stage', iif(i.error_code IS NULL, 'done', 'error')), coalesce(progress, 1),
            coalesce(i.error_code, iif(state IS NULL, failure ->> 'code', j.error_code)),
            coalesce(i.error_detail, iif(state IS NULL, failure ->> 'detail', j.error_detail))
        FROM batch_items i LEFT JOIN jobs j ON j.subject = i.subject AND request ->> 'speech'
        LEFT JOIN videos ON videos.id = i.subject
        WHERE batch IN family AND (i.subject IS NULL OR i.subject NOT IN family OR state != 'done')
        ORDER BY batch, position"""
    return [Item(*row) for row in db.query(sql, batch)]


def batches_of(db: Database, subjects: list[str]) -> list[str]:
    """The batches that are, or hold, any of them."""
    sql = """WITH RECURSIVE above(id) AS (
            SELECT value FROM json_each(?) UNION SELECT batch FROM above JOIN batch_items ON subject = above.id
        ) SELECT id FROM batches WHERE id IN above"""
    return [batch for (batch,) in db.query(sql, json.dumps(subjects))]


def rewrite_urls(db: Database, source: Callable[[str], str], message: Callable[[str], str]) -> bool:
    """Pass every stored source name and error message through its function. Returns whether any changed."""
    changed = False
    columns = [("batch_items", "source", source), ("batch_items", "error_detail", message)]
    for table, column, rewrite in [*columns, ("jobs", "error_detail", message)]:
        for (old,) in db.query(f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL"):
            if (new := rewrite(old)) != old:
                db.query(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", new, old)
                changed = True
    return changed
