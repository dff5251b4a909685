"""What every kind of job has in common, and putting one into the queue."""

import json
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from video_context.core import logs
from video_context.core.errors import Code, failing_as
from video_context.core.records import Record
from video_context.core.settings import Settings
from video_context.jobs import workers
from video_context.store import job_queue, quota
from video_context.store.database import Database

_SOURCES_FILE = "sources.json"


class Payload(Record):
    """What one job is asked to do. Each kind of job has a subclass, and a handler that `worker.py` lists."""

    kind: ClassVar[str]
    retry_hint: ClassVar[str]  # what to tell the user if the job is interrupted
    error_code: ClassVar[Code] = "INTERNAL_ERROR"  # of a failure that has no code of its own

    @classmethod
    def from_job(cls, job: job_queue.Job) -> Self:
        """Read the payload of a job of this kind."""
        return cls.model_validate(json.loads(job.payload))

    def as_json(self) -> str:
        """Return the payload as it is stored."""
        return json.dumps(self.model_dump(mode="json"))


class Caller(NamedTuple):
    """Who asks for a job, which decides how and where it runs."""

    settings: Settings  # The job uses these, whatever environment its worker was started in.
    slot: int | None = None  # of the cluster that must run it; otherwise any worker may
    batched: bool = False  # It gives way to jobs that were asked for by themselves.


def enqueue(db: Database, subject: str, payload: Payload, caller: Caller) -> int:
    """Queue a job, inside the caller's transaction, and return its id."""
    settings = json.dumps({**dict(caller.settings), "verbose": logs.is_verbose()}, default=str)
    return job_queue.add(
        db, payload.kind, subject, payload.as_json(), settings, payload.retry_hint, caller.batched, caller.slot
    )


def settings_of(job: job_queue.Job) -> Settings:
    """Return the settings of a job's caller. They were validated there, and are not interpreted again."""
    values: dict[str, Any] = json.loads(job.settings)
    for name, value in values.items():
        if value and name.endswith(("_dir", "_file")):
            values[name] = Path(value)
    return Settings.model_construct(**values)


def caller_of(job: job_queue.Job) -> Caller:
    """Return how the jobs that follow from this one are to run: with its settings, and on its cluster if it has one."""
    return Caller(settings_of(job), job.slot if workers.is_reserved(job.slot) else None, job.batched)


def is_verbose(job: job_queue.Job) -> bool:
    """Tell whether the job's caller wants a trace of it."""
    return bool(json.loads(job.settings).get("verbose"))


def save_sources(db: Database, job_id: int, sources: list[str]) -> None:
    """Keep a job's paths and URLs in its private folder, which goes when it ends: a URL may hold credentials."""
    folder = quota.work_folder(db, job_id)
    with failing_as("CACHE_WRITE_FAILED", OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _SOURCES_FILE).write_text(json.dumps(sources))


def load_sources(db: Database, job_id: int) -> list[str]:
    """Return what `save_sources` has kept for the job, if anything."""
    path = quota.work_folder(db, job_id) / _SOURCES_FILE
    return list(json.loads(path.read_bytes())) if path.exists() else []
