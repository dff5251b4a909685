"""The job queue. A subject, which is a video, a batch or a render, has one job of each kind: its latest."""

import json
import os
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from video_context.core.errors import VideoContextError
from video_context.core.results import Failure
from video_context.store.database import Database

EndState = Literal["done", "error", "cancelled"]

_DAY_SECONDS = 86_400
_MOST_COUNTED = 64  # more than there can be workers
_ACTIVE = "state IN ('queued', 'running')"
# The jobs of one subject run one after another, in the order in which they were queued.
_READY = f"""state = 'queued' AND slot IS ? AND NOT EXISTS (
    SELECT 1 FROM jobs earlier WHERE earlier.subject = jobs.subject AND earlier.id < jobs.id AND earlier.{_ACTIVE}
)"""
_SUBJECT_OR_MEMBER = """subject IN (
    WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT subject FROM family JOIN batch_items ON batch = id)
    SELECT id FROM family
)"""


class Job(NamedTuple):
    """One row of the queue."""

    id: int
    kind: str
    subject: str
    payload: str  # JSON, whose model the kind decides
    settings: str  # JSON: those of the caller
    retry_hint: str  # what to tell the user if the job is interrupted
    state: Literal["queued", "running"] | EndState
    batched: bool  # It gives way to jobs that were asked for by themselves.
    slot: int | None  # of the worker that runs it, or of the cluster that it is reserved for
    process: int | None
    activity: str  # what it is doing, such as "transcribing"
    progress: float
    queued_at: float
    error: Failure | None  # A job can be done and have one, if only a part of it failed.

    @property
    def active(self) -> bool:
        """Whether it is waiting or running."""
        return self.state in ("queued", "running")


def _select(db: Database, clause: str, *values: Any) -> list[Job]:
    rows = db.query(f"SELECT {', '.join(Job._fields)} FROM jobs {clause}", *values)
    return [Job._make([*columns, decode_error(error)]) for *columns, error in rows]


def encode_error(error: VideoContextError | None) -> str | None:
    """Return an error as it is stored."""
    return Failure.from_error(error).as_json() if error else None


def decode_error(stored: str | None) -> Failure | None:
    """Return a stored error."""
    return Failure.model_validate_json(stored) if stored else None


def find(db: Database, subject: str, kind: str) -> Job | None:
    """Return the subject's job of that kind."""
    return next(iter(_select(db, "WHERE subject = ? AND kind = ?", subject, kind)), None)


def for_subject(db: Database, subject: str) -> list[Job]:
    """Return the subject's jobs, in the order in which they were queued."""
    return _select(db, "WHERE subject = ? ORDER BY id", subject)


def live(db: Database, job_id: int) -> Job | None:
    """Return a running job as it stands now, or None once it has been cancelled."""
    return next(iter(_select(db, "WHERE id = ? AND state = 'running'", job_id)), None)


def running(db: Database) -> list[Job]:
    """Return the jobs that a worker has claimed and not ended."""
    return _select(db, "WHERE state = 'running'")


def active_of_kind(db: Database, kind: str) -> list[Job]:
    """Return the waiting and running jobs of that kind."""
    return _select(db, f"WHERE {_ACTIVE} AND kind = ?", kind)


def in_slot(db: Database, slot: int) -> list[Job]:
    """Return the active jobs that a slot runs or that are reserved for it."""
    return _select(db, f"WHERE {_ACTIVE} AND slot = ?", slot)


def failed_lately(db: Database) -> list[Job]:
    """Return the jobs that ended with an error within the last day, latest first."""
    return _select(db, "WHERE error IS NOT NULL AND ended_at > ? ORDER BY ended_at DESC", time.time() - _DAY_SECONDS)


def held_slots(db: Database) -> set[int]:
    """Return the slots that have an active job."""
    sql = f"SELECT DISTINCT slot FROM jobs INDEXED BY jobs_holding_slots WHERE slot IS NOT NULL AND {_ACTIVE}"
    return {slot for (slot,) in db.query(sql)}


def active_subjects(db: Database) -> dict[int, str]:
    """Return the subject of each active job, by the job's id."""
    return dict(db.query(f"SELECT id, subject FROM jobs WHERE {_ACTIVE}"))


def subjects_ended_since(db: Database, moment: float) -> set[str]:
    """Return the subjects that have a job that ended at or after that time."""
    return {subject for (subject,) in db.query("SELECT subject FROM jobs WHERE ended_at >= ?", moment)}


def videos_under_way(db: Database) -> set[int]:
    """Return the keys of the videos whose ingest or repair has not ended."""
    sql = f"""SELECT key FROM jobs CROSS JOIN videos ON videos.id = subject
        WHERE {_ACTIVE} AND kind IN ('ingest', 'repair')"""
    return {key for (key,) in db.query(sql)}


def any_active(db: Database) -> bool:
    """Tell whether any job is waiting or running."""
    return bool(db.query(f"SELECT 1 FROM jobs WHERE {_ACTIVE} LIMIT 1"))


def is_active(db: Database, job_id: int) -> bool:
    """Tell whether that job is waiting or running."""
    return bool(db.query(f"SELECT 1 FROM jobs WHERE id = ? AND {_ACTIVE}", job_id))


def is_under_way(db: Database, subject: str) -> bool:
    """Tell whether the subject has an active job or, if it is a batch, whether anything in it has."""
    # A running job is nearly always the subject's own, which spares listing a large batch at every poll.
    for (running_subject,) in db.query("SELECT subject FROM jobs WHERE state = 'running'"):
        if running_subject == subject or subject in batches_of(db, [running_subject]):
            return True
    return bool(db.query(f"SELECT 1 FROM jobs WHERE {_ACTIVE} AND {_SUBJECT_OR_MEMBER} LIMIT 1", subject))


def batches_of(db: Database, subjects: list[str]) -> list[str]:
    """Return the batches that are, or hold, any of the subjects."""
    sql = """WITH RECURSIVE above(id) AS (
            SELECT value FROM json_each(?) UNION SELECT batch FROM above JOIN batch_items ON subject = above.id
        ) SELECT id FROM batches WHERE id IN above"""
    return [batch for (batch,) in db.query(sql, json.dumps(subjects))]


def ready_count(db: Database, reserved_for: int | None = None) -> int:
    """Count the jobs that could be claimed now, up to more than there can be workers."""
    sql = f"SELECT count(*) FROM (SELECT 1 FROM jobs WHERE {_READY} LIMIT ?)"
    return int(db.value(sql, reserved_for, _MOST_COUNTED))


def add(
    db: Database, kind: str, subject: str, payload: str, settings: str, retry_hint: str, batched: bool, slot: int | None
) -> int:
    """Queue a job in place of the subject's last one of that kind, and return its id."""
    sql = """INSERT OR REPLACE INTO jobs(kind, subject, payload, settings, retry_hint, batched, slot, queued_at)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"""
    return int(db.value(sql, kind, subject, payload, settings, retry_hint, batched, slot, time.time()))


def set_payload(db: Database, job_id: int, payload: str) -> None:
    """Change what a job is asked to do. A running job reads that again before it ends."""
    db.query("UPDATE jobs SET payload = ? WHERE id = ?", payload, job_id)


def prioritize(db: Database, subject: str) -> None:
    """Move the subject's jobs ahead of those of batches."""
    db.query("UPDATE jobs SET batched = 0 WHERE subject = ? AND batched", subject)


def claim(db: Database, slot: int, reserved_for: int | None = None) -> Job | None:
    """Start the next job in that slot, and return it. One that was asked for by itself goes before a batch's."""
    if not ready_count(db, reserved_for):
        return None
    with db.writing():
        job_id = db.value(f"SELECT id FROM jobs WHERE {_READY} ORDER BY batched, id LIMIT 1", reserved_for)
        sql = "UPDATE jobs SET state = 'running', activity = 'starting', slot = ?, process = ? WHERE id = ?"
        db.query(sql, slot, os.getpid(), job_id)
        return live(db, job_id)


def report(db: Database, job_id: int, activity: str, progress: float) -> None:
    """Record what a running job is doing, and the share of it that is done."""
    sql = "UPDATE jobs SET activity = ?, progress = ? WHERE id = ? AND state = 'running'"
    db.query(sql, activity, progress, job_id)


def finish(db: Database, job_id: int, state: EndState, error: VideoContextError | None) -> None:
    """End a job, unless it has ended already."""
    sql = f"""UPDATE jobs SET state = ?1, progress = iif(?1 = 'done', 1, progress), error = ?2, ended_at = ?3
        WHERE id = ?4 AND {_ACTIVE}"""
    db.query(sql, state, encode_error(error), time.time(), job_id)


def cancel(db: Database, subject: str, why: VideoContextError, only_waiting: bool = False) -> None:
    """Cancel the subject's jobs and, if it is a batch, those of everything in it, or only those that still wait."""
    with db.writing():
        for job in _select(db, f"WHERE {_ACTIVE} AND {_SUBJECT_OR_MEMBER}", subject):
            if not only_waiting or job.state == "queued" or job.subject == subject:
                finish(db, job.id, "cancelled", why)


def forget_error(db: Database, job_id: int) -> None:
    """Mark an ended job as a success, once what it failed at has been made good."""
    db.query(f"UPDATE jobs SET state = 'done', progress = 1, error = NULL WHERE id = ? AND NOT {_ACTIVE}", job_id)


def delete_all(db: Database, subject: str) -> None:
    """Remove the subject's jobs. A running one notices that, and stops."""
    db.query("DELETE FROM jobs WHERE subject = ?", subject)


def rewrite_errors(db: Database, rewrite: Callable[[str], str], subject: str | None = None) -> bool:
    """Pass the stored messages, of one subject or of all, through the function. Return whether any changed."""
    changed = False
    for table in ("jobs", "batch_items"):
        where = "error IS NOT NULL" if subject is None else "error IS NOT NULL AND subject = ?"
        values = [] if subject is None else [subject]
        key = "id" if table == "jobs" else "batch, position"
        for old, *place in db.query(f"SELECT error ->> 'detail', {key} FROM {table} WHERE {where}", *values):
            new = rewrite(old)
            if new != old:
                marks = ", ".join("?" * len(place))
                sql = f"UPDATE {table} SET error = json_set(error, '$.detail', ?) WHERE ({key}) = ({marks})"
                db.query(sql, new, *place)
                changed = True
    return changed
