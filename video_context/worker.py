"""The worker process, and the handler of each kind of job. It runs jobs with its models warm, and exits when idle."""

import faulthandler
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from video_context.core import logs
from video_context.edit import render_job
from video_context.ingest import handlers
from video_context.jobs import payloads, runner, workers
from video_context.store import job_queue
from video_context.store.database import Database

HANDLERS: runner.Handlers = {**handlers.HANDLERS, render_job.RenderPayload: render_job.run}

IDLE_SECONDS = 30
_POLL_SECONDS = 0.02
_LOCK_SECONDS = 2  # Others hold the lock for a moment to test it. Any longer, and the slot has a worker.
_NICENESS = 5  # Searches come first.


def main(root: Path, slot: int) -> None:
    """Serve the queue of the library under that folder, unless the slot already has a worker."""
    faulthandler.enable()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    db = Database(root)
    while db.path.exists():
        try:
            held = workers.lock(root, slot, _LOCK_SECONDS).acquire()
        except TimeoutError:
            return
        with held:
            workers.fail_orphaned_jobs(db, slot)
            _serve(db, slot)
            # Left in place, the mark would make this process pass for a new worker while it exits.
            with suppress(OSError):
                workers.starting_mark(root, slot).unlink()
        if not db.path.exists() or not job_queue.ready_count(db):  # A job queued just now counted on this worker.
            return


def _serve(db: Database, slot: int) -> None:
    identity = db.path.stat().st_ino
    last_busy = time.monotonic()
    while time.monotonic() - last_busy < IDLE_SECONDS:
        if not db.path.exists() or db.path.stat().st_ino != identity:
            os._exit(0)  # The cache was removed, and with it the lock that makes this worker the slot's.
        if job := job_queue.claim(db, slot):
            _run(db, job)
            last_busy = time.monotonic()
        else:
            time.sleep(_POLL_SECONDS)


def _run(db: Database, job: job_queue.Job) -> None:
    logs.set_verbose(payloads.is_verbose(job))
    runner.run(db, job, HANDLERS)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
