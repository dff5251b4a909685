"""A running job's line to the database: progress, cancellation, and writes that only a live job may make."""

import faulthandler
import time
from collections.abc import Iterator
from contextlib import contextmanager

from video_context.store import job_queue
from video_context.store.database import Database

_REPORT_SECONDS = 0.25


class Cancelled(BaseException):
    """Not an Exception, so that it passes through every library's handlers."""


class Reporter:
    def __init__(self, db: Database, job: job_queue.Job, stall_seconds: float | None) -> None:
        self._db, self._job, self._stall_seconds = db, job, stall_seconds
        self._stage, self._range, self._reached, self._reported = "starting", (0.0, 0.0), 0.0, 0.0
        self._watch()

    def begin(self, stage: str, until: float) -> None:
        self._stage, self._range = stage, (self._reached, max(until, self._reached))
        self._report(stage, now=True)

    def progress(self, share: float) -> None:
        low, high = self._range
        self._reached = max(self._reached, low + (high - low) * min(share, 1))
        self._report(self._stage)

    def downloading(self, share: float) -> None:
        self._report(f"downloading {share:.0%}")

    def fetching(self, model: str, share: float) -> None:
        self._report(f"fetching {model} {share:.0%}")

    @contextmanager
    def writing(self) -> Iterator[job_queue.Job]:
        with self._db.writing():
            if not (job := job_queue.live(self._db, self._job.id)):
                raise Cancelled
            yield job

    def _report(self, stage: str, now: bool = False) -> None:
        if now or time.monotonic() - self._reported >= _REPORT_SECONDS:
            self._reported = time.monotonic()
            self._watch()
            if not self._db.path.exists() or not job_queue.live(self._db, self._job.id):
                raise Cancelled
            with self._db.unless_busy():
                job_queue.report(self._db, self._job.id, stage, self._reached)

    def _watch(self) -> None:
        """Ends the process if no report follows in time. It works even while native code holds the interpreter."""
        if self._stall_seconds:
            faulthandler.dump_traceback_later(self._stall_seconds, exit=True)

    def close(self) -> None:
        if self._stall_seconds:
            faulthandler.cancel_dump_traceback_later()
