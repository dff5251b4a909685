"""Starting workers, and noticing the dead. Each worker holds the lock of one slot, which dies with it."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from video_context.core import processes
from video_context.core.errors import VideoContextError, failing_as
from video_context.core.settings import usable_cores
from video_context.store import job_queue, quota
from video_context.store.database import Database

if TYPE_CHECKING:
    from filelock import BaseFileLock

_LONGEST_START_SECONDS = 120  # After this, a live process with the noted id is taken for a stranger that reuses it.
_POLL_SECONDS = 0.02
_LONGEST_WAIT_SECONDS = 47  # leaves the rest of a call room within a client's 50
FIRST_RESERVED_SLOT = 100  # Slots from here on belong to processes that drive a cluster.
_LOG_BYTES = 1_000_000
_CHECK_SECONDS = 0.5  # Testing the locks at every poll would slow the job that is polled.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin on cores that the models need.
    # With small pages, faulting in large buffers is a third of Whisper's encoding time. One heap keeps the peak level.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1",
}
_checked_at: WeakKeyDictionary[Database, float] = WeakKeyDictionary()


def slot_count() -> int:
    """Return how many workers may run. Each uses every core; a second lets a short video pass a long one."""
    return min(8, max(2, usable_cores() // 4))


def is_reserved(slot: int | None) -> bool:
    """Tell whether a slot runs only the jobs that are queued for it."""
    return slot is not None and slot >= FIRST_RESERVED_SLOT


def lock(root: Path, name: int | str, seconds: float) -> BaseFileLock:
    """Return the lock of a slot, or of another name. Taking it raises TimeoutError after that many seconds."""
    from filelock import FileLock

    return FileLock(root / "workers" / f"{name}.lock", timeout=seconds)


def log_path(root: Path, slot: int) -> Path:
    """Return the file to which a slot's workers write their log."""
    return root / "workers" / f"{slot}.log"


def ensure_workers(db: Database, if_due: bool = False) -> None:
    """Fail the jobs of dead workers, and start as many workers as the queue needs."""
    if (if_due and time.monotonic() - _checked_at.get(db, 0) < _CHECK_SECONDS) or not job_queue.any_active(db):
        return
    _checked_at[db] = time.monotonic()
    # One process at a time, or one that is only testing a lock would pass for a worker.
    with failing_as("CACHE_WRITE_FAILED", OSError), suppress(TimeoutError), lock(db.root, "starting-workers", 5):
        busy = job_queue.held_slots(db)
        vacant = []
        idle = 0
        for slot in sorted({*range(slot_count()), *busy}):
            locked = True
            with suppress(TimeoutError), lock(db.root, slot, 0):
                locked = False
                if slot in busy:
                    fail_orphaned_jobs(db, slot)
            if slot >= slot_count() or (locked and slot in busy):
                continue
            if locked or _is_starting(db.root, slot):
                idle += 1
            else:
                vacant.append(slot)
        for slot in vacant[: max(0, job_queue.ready_count(db) - idle)]:
            _start(db.root, slot)


def fail_orphaned_jobs(db: Database, slot: int) -> None:
    """Fail the jobs that a slot's last worker left. The caller must hold the slot's lock."""
    with db.writing():
        for job in job_queue.in_slot(db, slot):
            problem = (
                f"The worker ended during '{job.activity}': it was killed, crashed, or made no progress for "
                "VCM_STALL_SECONDS."
            )
            hint = f"{job.retry_hint} If that fails too, see {log_path(db.root, slot)}."
            job_queue.finish(db, job.id, "error", VideoContextError("INGEST_INTERRUPTED", problem, hint))
    quota.sweep(db)


def starting_mark(root: Path, slot: int) -> Path:
    """Return the file that holds the process id of a slot's latest worker, which may not have its lock yet."""
    return root / "workers" / f"{slot}.starting"


def _is_starting(root: Path, slot: int) -> bool:
    """Ask the process itself, since no fixed time is enough for Python to start on a busy machine."""
    mark = starting_mark(root, slot)
    try:
        age = abs(time.time() - mark.stat().st_mtime)
        return age < _LONGEST_START_SECONDS and processes.is_alive(int(mark.read_text()))
    except OSError, ValueError:
        return False


def _start(root: Path, slot: int) -> None:
    log = log_path(root, slot)
    command = [sys.executable, "-P", "-m", "video_context.worker", str(root), str(slot)]
    with log.open("ab" if log.exists() and log.stat().st_size < _LOG_BYTES else "wb") as output:
        process_id = processes.start_detached(command, Path(root.anchor), _ENVIRONMENT | os.environ, output)
    with suppress(OSError):  # On a full disk a second worker may start, find the slot locked, and exit.
        starting_mark(root, slot).write_text(str(process_id))


def wait_until(
    db: Database, has_ended: Callable[[], bool], seconds: float, poll_seconds: float = _POLL_SECONDS
) -> None:
    """Wait for a condition, for at most that long, and meanwhile see to it that the queue has its workers."""
    deadline = time.monotonic() + min(seconds, _LONGEST_WAIT_SECONDS)
    while True:
        ensure_workers(db, if_due=True)
        if time.monotonic() >= deadline or has_ended():
            return
        time.sleep(poll_seconds)
