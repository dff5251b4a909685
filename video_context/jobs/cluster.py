"""Calling a function on a Dask cluster."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

from video_context.core.errors import VideoContextError

logger = logging.getLogger(__name__)

_TASK_POLL_SECONDS = 0.5


class Cluster:
    """A connection to a Dask scheduler."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def thread_count(self) -> int:
        """Return how many tasks the cluster can run at once, as it is now."""
        return int(sum(self._client.nthreads().values()))

    def call[Returned](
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

    def notify(self, function: Callable[[], None], machines: set[str] | None) -> None:
        """Run a quick function on those machines, or on all, even if they are busy. It skips any that have left."""
        with suppress(OSError, CancelledError):
            present = [each for each in self._client.nthreads() if machines is None or each in machines]
            if present:
                self._client.run(function, workers=present, on_error="ignore")


def _with_address[Returned](function: Callable[[], Returned]) -> tuple[Returned, str]:
    from distributed import get_worker

    return function(), get_worker().address
