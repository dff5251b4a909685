"""Running one claimed job with the handler of its kind, and recording how it ended."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from video_context.core import text
from video_context.core.errors import Code, VideoContextError, as_coded
from video_context.core.settings import Settings
from video_context.jobs import payloads
from video_context.jobs.payloads import Payload
from video_context.jobs.reporter import Cancelled, Reporter
from video_context.store import job_queue, quota
from video_context.store.database import Database
from video_context.store.notebook import Notebook

if TYPE_CHECKING:
    from video_context.jobs.cluster import Cluster

logger = logging.getLogger(__name__)

_PROBLEM_CHARACTERS = 1500


@dataclass(frozen=True)
class RunningJob:
    """What a handler works with."""

    db: Database
    notebook: Notebook
    settings: Settings
    job: job_queue.Job
    reporter: Reporter
    folder: Path  # for the job's own files; it goes when the job ends
    cluster: Cluster | None  # where its heavy work is done, if not in this process


# For each kind's payload, the function that does the job and ends it with `job_queue.finish`, or raises.
Handlers = Mapping[type[Payload], Callable[[RunningJob, Any], None]]


def run(db: Database, job: job_queue.Job, handlers: Handlers, cluster: Cluster | None = None) -> None:
    """Run a job that this process has claimed. Whatever its handler raises becomes the job's error."""
    settings = payloads.settings_of(job)
    payload_type = next(each for each in handlers if each.kind == job.kind)
    folder = quota.work_folder(db, job.id)
    # The process that drives a cluster is the user's own, so no watchdog may end it.
    reporter = Reporter(db, job, None if cluster else settings.stall_seconds)
    with closing(reporter), closing(Notebook(settings.data_root, index=db)) as notebook:
        logger.debug("Starting the %s job of %s.", job.kind, job.subject)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            running = RunningJob(db, notebook, settings, job, reporter, folder, cluster)
            handlers[payload_type](running, payload_type.from_job(job))
        except Cancelled:
            logger.debug("The %s job of %s was cancelled.", job.kind, job.subject)
            with suppress(VideoContextError):  # It has not ended yet if its video has gone, or has become a batch.
                job_queue.finish(db, job.id, "cancelled", stopped(job))
        except Exception as error:
            code = payload_type.error_code
            if isinstance(error, OSError) and code == "INTERNAL_ERROR":
                code = "CACHE_WRITE_FAILED"
            job_queue.finish(db, job.id, "error", storable_error(error, code))
    with suppress(VideoContextError):
        quota.remove_work_folder(db, job.id)
        if not job_queue.ready_count(db):  # Jobs that were cancelled while they waited have left their folders.
            quota.sweep(db)


def storable_error(error: Exception, otherwise: Code) -> VideoContextError:
    """Return the error with a code, and short and clean enough to store. An unexpected one is logged whole."""
    if not isinstance(error, VideoContextError):
        logger.error("A job met an unexpected error.", exc_info=error)
    coded = as_coded(error, otherwise)
    problem = text.clean(coded.problem)[:_PROBLEM_CHARACTERS]
    return type(coded)(coded.code, problem, text.clean(coded.hint or ""), coded.retryable)


def stopped(job: job_queue.Job) -> VideoContextError:
    """Return the error of a job that was stopped before its end."""
    return VideoContextError("INGEST_INTERRUPTED", "The job was stopped.", job.retry_hint)
