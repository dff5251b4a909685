"""Starting workers, and noticing the dead. Each worker holds the lock of one slot, which dies with it."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from video_context.errors import VideoContextError, failing_as
from video_context.settings import usable_cores
from video_context.store import jobs, quota
from video_context.store.database import Database

if TYPE_CHECKING:
    from filelock import BaseFileLock

START_SECONDS = 2  # that a new worker has to take its slot
_LOG_BYTES = 1_000_000
_TEND_SECONDS = 0.5  # Testing the locks at every poll would slow the job that is polled.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin on cores that the models need.
    # With small pages, faulting in large buffers is a third of Whisper's encoding time. One heap keeps the peak level.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1",
}
_tended: WeakKeyDictionary[Database, float] = WeakKeyDictionary()


def slots() -> int:
    """Each job uses every core. A second one fills the gaps, and lets a short video pass a long one."""
    return min(8, max(2, usable_cores() // 4))


def lock(root: Path, name: int | str, seconds: float) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(root / "workers" / f"{name}.lock", timeout=seconds)


def log_path(root: Path, slot: int) -> Path:
    return root / "workers" / f"{slot}.log"


def tend(db: Database, if_due: bool = False) -> None:
    """Fail the jobs of dead workers, and start as many workers as the queue needs."""
    if (if_due and time.monotonic() - _tended.get(db, 0) < _TEND_SECONDS) or not jobs.any_active(db):
        return
    _tended[db] = time.monotonic()
    # One process at a time, or one that is only testing a lock would pass for a worker.
    with failing_as("CACHE_WRITE_FAILED", OSError), suppress(TimeoutError), lock(db.root, "tending", 5):
        busy, vacant = jobs.held_slots(db), []
        for slot in sorted({*range(slots()), *busy}):
            with suppress(TimeoutError), lock(db.root, slot, 0):
                if slot in busy:
                    bury(db, slot)
                vacant += [slot] * (slot < slots())
        idle = sum(slot not in busy and slot not in vacant for slot in range(slots()))
        for slot in vacant[: max(0, jobs.queued_count(db) - idle)]:
            _start(db.root, slot)


def bury(db: Database, slot: int) -> None:
    """For a caller that holds the slot's lock."""
    with db.writing():
        for job in jobs.in_slot(db, slot):
            detail = (
                f"The worker ended during '{job.stage}': it was killed, crashed, or made no progress for "
                f"VCM_STALL_SECONDS. Ingest again to resume. If that fails too, see {log_path(db.root, slot)}."
            )
            jobs.finish(db, job.id, "error", VideoContextError("INGEST_INTERRUPTED", detail))
    quota.sweep(db)


def starting_mark(root: Path, slot: int) -> Path:
    return root / "workers" / f"{slot}.starting"


def _start(root: Path, slot: int) -> None:
    mark, log = starting_mark(root, slot), log_path(root, slot)
    with suppress(FileNotFoundError):
        if abs(time.time() - mark.stat().st_mtime) < START_SECONDS:
            return
    mark.touch()
    detached: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        detached = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    with log.open("ab" if log.exists() and log.stat().st_size < _LOG_BYTES else "wb") as output:
        command = [sys.executable, "-P", "-m", "video_context.ingest.worker", str(root), str(slot)]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=root.anchor, env=_ENVIRONMENT | os.environ, **streams, **detached)
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie
