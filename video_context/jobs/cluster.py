"""Running jobs with a Dask cluster. The calling process drives them, and is the only one that writes the index."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar
from uuid import uuid4

from video_context.core import extras
from video_context.core.errors import VideoContextError, as_coded
from video_context.jobs import workers
from video_context.store import job_queue
from video_context.store.database import Database

logger = logging.getLogger(__name__)

Returned = TypeVar("Returned")

_MOST_JOBS = 256
_SPARE_JOBS = 2  # beyond the cluster's threads, so that none idles while a result is stored
_CONNECT_SECONDS = 15
_POLL_SECONDS = 0.05
_TASK_POLL_SECONDS = 0.5


class Cluster:
    """A connection to a Dask scheduler."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def thread_count(self) -> int:
        """Return how many tasks the cluster can run at once, as it is now."""
        return int(sum(self._client.nthreads().values()))

    def call(
        self, name: str, function: Callable[[], Returned], machine: str | None, keep_alive: Callable[[], None]
    ) -> tuple[Returned, str]:
        """Run a function on the cluster, and return its result with the address of the machine that ran it.

        It runs on `machine` for as long as that is there. If a machine dies, another one runs the function again.
        `keep_alive` is called meanwhile, and may raise to give up.
        """
        from distributed import KilledWorker

        task = partial(_with_address, function)
        future = self._client.submit(task, key=f"{name}-{uuid4().hex}", workers=machine)
        try:
            while not future.done():
                keep_alive()
                with suppress(TimeoutError):
                    future.exception(timeout=_TASK_POLL_SECONDS)
                if machine and not future.done() and machine not in self._client.nthreads():
                    logger.debug("The machine %s has left, so another one runs %s.", machine, name)
                    return self.call(name, function, None, keep_alive)
            result: tuple[Returned, str] = future.result()
            return result
        except (KilledWorker, CancelledError) as error:
            raise VideoContextError(
                "INGEST_INTERRUPTED", f"The cluster lost the task ({error}).", "Try again."
            ) from None
        finally:
            future.release()

    def notify(self, function: Callable[[], None], machines: set[str]) -> None:
        """Run a quick function on each of those machines that is still there, even if it is busy."""
        with suppress(OSError, CancelledError):
            present = sorted(machines & self._client.nthreads().keys())
            if present:
                self._client.run(function, workers=present, on_error="ignore")


def _with_address(function: Callable[[], Returned]) -> tuple[Returned, str]:
    from distributed import get_worker

    return function(), get_worker().address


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
                    why = VideoContextError("INGEST_INTERRUPTED", "The job was stopped.", job.retry_hint)
                    job_queue.finish(db, job.id, "cancelled", why)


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
