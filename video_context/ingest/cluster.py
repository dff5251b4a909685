"""Running the extractors on a Dask cluster. The calling process drives the jobs, and is the only writer."""

import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from video_context.core import extras
from video_context.core import settings as configuration
from video_context.core.errors import VideoContextError, as_coded
from video_context.core.records import Transcript
from video_context.extractors.embedding import Vectors
from video_context.extractors.speech.acquisition import Update
from video_context.extractors.speech.listener import SpeechOptions
from video_context.ingest import pipeline
from video_context.ingest.extraction import KEYFRAMES, Description, Extraction, Seen
from video_context.jobs import workers
from video_context.store import job_queue
from video_context.store.database import Database

_FIRST_SLOT = 100  # clear of the local workers'
_MOST_JOBS = 256
_CONNECT_SECONDS = 15
_POLL_SECONDS = 0.05
# What decides the result travels with the task. Folders, programs and cookies are each machine's own.
_SHARED_SETTINGS = {
    "max_video_height",
    "asr_model",
    "ocr_backend",
    "ocr_language",
    "embed_backend",
    "allow_private_urls",
}


@contextmanager
def driving(db: Database, address: str) -> Iterator[int]:
    """Runs the jobs that are reserved for the slot which it yields."""
    if not extras.is_installed("distributed"):
        raise VideoContextError(
            "BINARY_MISSING",
            'Dask comes with the `cluster` extra: `uv sync --extra cluster`, or `pip install ".[cluster]"`.',
        )
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise VideoContextError("NETWORK", f"No Dask scheduler answers at {address} ({error}).") from None
        for slot in count(_FIRST_SLOT):
            with suppress(TimeoutError):
                stack.enter_context(workers.lock(db.root, slot, 0))
                break
        workers.fail_orphaned_jobs(db, slot)
        leaving = threading.Event()
        pool = stack.enter_context(ThreadPoolExecutor(_MOST_JOBS + 1))
        dispatcher = pool.submit(_dispatch, db, slot, client, pool, leaving)
        try:
            yield slot
        finally:
            leaving.set()
            dispatcher.result()
            _stop(db, slot, job_queue.STOPPED)


def _stop(db: Database, slot: int, why: VideoContextError) -> None:
    with db.writing():
        for job in job_queue.in_slot(db, slot):
            job_queue.finish(db, job.id, "error", why)


def _dispatch(db: Database, slot: int, client: Any, pool: ThreadPoolExecutor, leaving: threading.Event) -> None:
    """Keeps a few more jobs going than the cluster has threads, however it grows or shrinks."""
    running: list[Any] = []
    while not leaving.wait(_POLL_SECONDS):
        running = [each for each in running if not each.done()]
        try:
            room = min(_MOST_JOBS, 2 + sum(client.nthreads().values())) if job_queue.queued_count(db, slot) else 0
            while len(running) < room and (job := job_queue.claim(db, slot, reserved_for=slot)):
                running.append(pool.submit(pipeline.run, db, job, partial(_Remote, client=client)))
        except Exception as error:
            _stop(db, slot, as_coded(error, "NETWORK"))


class _Outcome(NamedTuple):
    result: Any
    description: Description | None
    keyframes: bytes | None


class _Unheard:
    def progress(self, share: float) -> None: ...

    def downloading(self, share: float) -> None: ...

    def fetching(self, model: str, share: float) -> None: ...


def _task(source: Path | str, shared: dict[str, Any], method: str, *arguments: Any) -> _Outcome:
    with tempfile.TemporaryDirectory(prefix="video-context-") as name:
        extraction = Extraction(source, Path(name), configuration.load(**shared), _Unheard())
        result = getattr(extraction, method)(*arguments)
        result, keyframes = list(result) if isinstance(result, Iterator) else result, Path(name, KEYFRAMES)
        return _Outcome(
            result,
            None if method == "embed" else extraction.describe(),
            keyframes.read_bytes() if keyframes.exists() else None,
        )


@dataclass
class _Remote(Extraction):
    """Each stage is one task, which the scheduler gives to another worker if the first one dies."""

    client: Any
    _description: Description | None = None

    def describe(self) -> Description:
        return self._description or self._call("describe")

    def speech(self, options: SpeechOptions, unfinished: Transcript | None) -> Iterator[Update]:
        yield from self._call("speech", options, unfinished)

    def screen(self, language: str | None) -> Seen:
        return self._call("screen", language)  # type: ignore[no-any-return]

    def embed(self, model: str | None, texts: list[str]) -> Vectors:
        return self._call("embed", model, texts)  # type: ignore[no-any-return]

    def _call(self, method: str, *arguments: Any) -> Any:
        from distributed import KilledWorker

        shared = self.settings.model_dump(include=_SHARED_SETTINGS)
        future = self.client.submit(
            partial(_task, self.source, shared, method, *arguments), key=f"{method}-{uuid4().hex}"
        )
        try:
            while not future.done():
                self.observer.progress(0)  # which raises once the job is cancelled
                with suppress(TimeoutError):
                    future.exception(timeout=0.5)
            outcome: _Outcome = future.result()
        except (KilledWorker, CancelledError) as error:
            raise VideoContextError(
                "INGEST_INTERRUPTED", f"The cluster lost the task ({error}).", "Ingest again."
            ) from None
        finally:
            future.release()
        if outcome.description and (not self._description or outcome.description.about.duration):
            self._description = outcome.description
        if outcome.keyframes:
            (self.folder / KEYFRAMES).write_bytes(outcome.keyframes)
        return outcome.result
