"""A file that holds some disk space back, because SQLite needs room even to open a database or delete from it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LEAST_BYTES = 1_000_000
_MOST_BYTES = 64_000_000
_SHARE = 8  # The database is this many times its size.
_WORKING_BYTES = 100_000  # left free for the next small write


@contextmanager
def released(database: Path) -> Iterator[None]:
    """Give the space up if the disk is full, and afterwards take what there is of it again."""
    path = database.with_name("reserve")
    with suppress(OSError):
        if shutil.disk_usage(database.parent).free < _wanted_bytes(database):
            path.unlink()
    try:
        yield
    finally:
        with suppress(OSError):
            held = path.stat().st_size if path.exists() else 0
            size = min(_wanted_bytes(database), held + shutil.disk_usage(database.parent).free - _WORKING_BYTES)
            if size > 1.25 * held:
                path.write_bytes(os.urandom(size))  # Zeros take no space on a disk that compresses.


def _wanted_bytes(database: Path) -> int:
    return min(_MOST_BYTES, max(_LEAST_BYTES, database.stat().st_size // _SHARE))
