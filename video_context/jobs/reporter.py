"""How a running job reports its progress, and learns that it has been cancelled."""

import faulthandler
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from video_context.store import job_queue
from video_context.store.database import Database

logger = logging.getLogger(__name__)

_REPORT_SECONDS = 0.25


class Cancelled(BaseException):
    """The job has been cancelled. This is not an Exception, so that it passes through every library's handlers."""


class Reporter:
    """Writes one job's progress to the queue. Each of its methods raises Cancelled once the job is no longer wanted.

    If `stall_seconds` pass without a report, the whole process is ended.
    """

    def __init__(self, db: Database, job: job_queue.Job, stall_seconds: float | None) -> None:
        self._db = db
        self._job = job
        self._stall_seconds = stall_seconds
        self._activity = "starting"
        self._activity_range = (0.0, 0.0)  # the part of the whole job that the activity takes
        self._share_done = 0.0
        self._reported_at = 0.0
        self._restart_watchdog()

    @property
    def share_done(self) -> float:
        """How much of the whole job is done, from 0 to 1."""
        return self._share_done

    def begin(self, activity: str, until: float) -> None:
        """Start an activity that will take the job up to that share of the whole."""
        logger.debug("%s: %s.", self._job.subject, activity)
        self._activity = activity
        self._activity_range = (self._share_done, max(until, self._share_done))
        self._report(activity)

    def progress(self, share: float) -> None:
        """Report the share of the current activity that is done."""
        low, high = self._activity_range
        self._share_done = max(self._share_done, low + (high - low) * min(share, 1))
        self._report_if_due(self._activity)

    def downloading(self, share: float) -> None:
        """Report the share of the source that is downloaded."""
        self._report_if_due(f"downloading {share:.0%}")

    def fetching(self, model: str, share: float) -> None:
        """Report the share of a model that is downloaded."""
        self._report_if_due(f"fetching {model} {share:.0%}")

    @contextmanager
    def writing(self) -> Iterator[job_queue.Job]:
        """Begin a transaction that only a job that is still wanted may make, and yield the job as it stands."""
        with self._db.writing():
            job = job_queue.live(self._db, self._job.id)
            if not job:
                raise Cancelled
            yield job

    def close(self) -> None:
        """Stop the watchdog."""
        if self._stall_seconds:
            faulthandler.cancel_dump_traceback_later()

    def _report_if_due(self, activity: str) -> None:
        if time.monotonic() - self._reported_at >= _REPORT_SECONDS:
            self._report(activity)

    def _report(self, activity: str) -> None:
        self._reported_at = time.monotonic()
        self._restart_watchdog()
        if not self._db.path.exists() or not job_queue.live(self._db, self._job.id):
            raise Cancelled
        with self._db.unless_busy():
            job_queue.report(self._db, self._job.id, activity, self._share_done)

    def _restart_watchdog(self) -> None:
        # faulthandler's timer fires even while native code holds the interpreter.
        if self._stall_seconds:
            faulthandler.dump_traceback_later(self._stall_seconds, exit=True)
