"""Driving jobs whose stages run on a Dask cluster. The calling process is the only one that writes the index."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

from video_context.core import extras
from video_context.core.errors import VideoContextError, as_coded
from video_context.jobs import runner, workers
from video_context.jobs.cluster import Cluster
from video_context.store import job_queue
from video_context.store.database import Database

_MOST_JOBS = 256


_SPARE_JOBS = 2  # beyond the cluster's threads, so that none idles while a result is stored


_CONNECT_SECONDS = 15


_POLL_SECONDS = 0.05


JobRunner = Callable[[job_queue.Job, Cluster], None]


@contextmanager
def driving(db: Database, address: str, run_job: JobRunner) -> Iterator[int]:
    """Connect to a scheduler, and yield a slot. The jobs that are reserved for it run until the block is left."""
    if not extras.is_installed("distributed"):
        hint = 'Run `uv sync --extra cluster`, or `pip install ".[cluster]"`.'
        raise VideoContextError("BINARY_MISSING", "Dask comes with the `cluster` extra.", hint)
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise VideoContextError("NETWORK", f"No Dask scheduler answers at {address} ({error}).") from None
        for slot in count(workers.FIRST_RESERVED_SLOT):
            with suppress(TimeoutError):
                stack.enter_context(workers.lock(db.root, slot, 0))
                break
        workers.fail_orphaned_jobs(db, slot)
        leaving = threading.Event()
        pool = stack.enter_context(ThreadPoolExecutor(_MOST_JOBS + 1))
        dispatcher = pool.submit(_dispatch, db, slot, Cluster(client), run_job, pool, leaving)
        try:
            yield slot
        finally:
            leaving.set()
            dispatcher.result()
            with db.writing():
                for job in job_queue.in_slot(db, slot):
                    job_queue.finish(db, job.id, "cancelled", runner.stopped(job))


def _dispatch(
    db: Database, slot: int, cluster: Cluster, run_job: JobRunner, pool: ThreadPoolExecutor, leaving: threading.Event
) -> None:
    """Keep a few more jobs going than the cluster has threads, however it grows or shrinks."""
    running: list[Future[None]] = []
    while not leaving.wait(_POLL_SECONDS):
        running = [each for each in running if not each.done()]
        try:
            if not job_queue.ready_count(db, slot):
                continue
            room = min(_MOST_JOBS, cluster.thread_count() + _SPARE_JOBS)
            while len(running) < room and (job := job_queue.claim(db, slot, reserved_for=slot)):
                running.append(pool.submit(run_job, job, cluster))
        except Exception as error:
            with db.writing():
                for job in job_queue.in_slot(db, slot):
                    job_queue.finish(db, job.id, "error", as_coded(error, "NETWORK"))
