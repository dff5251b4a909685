"""Connections and transactions. Several processes, each with several threads, share one file."""

import logging
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from video_context.core.errors import NOT_WRITABLE, VideoContextError, disk_full, unless_disk_full
from video_context.core.records import Progress
from video_context.store.migrations import MIGRATIONS

logger = logging.getLogger(__name__)

_BUSY_MILLISECONDS = 40_000  # inside the 50 s that a call may take
_UPKEEP_BUSY_MILLISECONDS = 5
_SHARED_MEMORY_BYTES = 32_768  # the least that SQLite needs beside a database in WAL mode
_KEPT_LOG_BYTES = 1 << 22  # A longer write-ahead log is truncated after a checkpoint.


class Database:
    """The index's SQLite file, with a connection for each thread. `Notebook` overrides the class attributes."""

    file_name = "index.sqlite"
    variable = "VCM_CACHE_DIR"
    when_damaged = "Remove it, and ingest the videos again. Notes, pins and collections are kept elsewhere."
    synchronous = "normal"
    migrations = MIGRATIONS

    def __init__(self, root: Path, inspect_only: bool = False) -> None:
        """The file is opened on first use. With `inspect_only` it is never changed, and so never migrated."""
        self.root = root
        self.path = root / self.file_name
        # Called with the share that is done, from 0 to 1, while a file of an older format is migrated.
        self.on_migration_progress: Progress | None = None
        self._inspect_only = inspect_only
        self._local = threading.local()
        self._connections: list[tuple[threading.Thread, apsw.Connection]] = []
        self._opening = threading.Lock()

    def query(self, sql: str, *values: Any) -> list[Any]:
        """Run a statement and return all of its rows."""
        with self._translating_errors():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        """Run a statement and return the first column of its first row, or None if it has no rows."""
        rows = self.query(sql, *values)
        return rows[0][0] if rows else None

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement once for each row of values."""
        with self._translating_errors():
            self._connection.executemany(sql, rows)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        connection = self._connection
        if connection.in_transaction:
            yield
            return
        self.query(begin)
        try:
            yield
            self.query("COMMIT")
        finally:
            if connection.in_transaction:
                self.query("ROLLBACK")

    def reading(self) -> AbstractContextManager[None]:
        """Return a transaction in which every query sees the same state, whatever others write meanwhile."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[None]:
        """Return a transaction that holds the write lock. Inside another transaction, it joins that one."""
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def unless_busy(self) -> Iterator[None]:
        """Run upkeep that must not wait for a writer. If it fails, the rest of the block is skipped in silence."""
        before = self._connection.pragma("busy_timeout")
        self._connection.set_busy_timeout(_UPKEEP_BUSY_MILLISECONDS)
        try:
            with suppress(VideoContextError):
                yield
        finally:
            self._connection.set_busy_timeout(before)

    def setting(self, key: str) -> Any:
        """Return the value that is stored under a key, or None."""
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def remember(self, key: str, value: object) -> None:
        """Store a value under a key. Nothing is written if it is there already."""
        if self.setting(key) != value:
            self.query("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def exists(self) -> bool:
        """Tell whether the database has been created, without creating it. Raise OSError if it is inaccessible."""
        try:
            self.path.stat()  # Path.exists returns False on a permission error, as if there were no database.
        except FileNotFoundError, NotADirectoryError:
            return False
        return bool(self.value("PRAGMA user_version") > 0)

    def needs_migration(self) -> bool:
        """Tell whether the file is of an earlier format, which it stays only when it is opened for inspection."""
        return bool(self.value("PRAGMA user_version") < len(self.migrations))

    def verify(self, seconds: float) -> bool:
        """Check the file, and raise if it is damaged. Return False if the check did not end in the time given."""
        timer = threading.Timer(seconds, self._connection.interrupt)
        timer.start()
        try:
            with self._translating_errors():
                verdict = self.value("PRAGMA quick_check(1)")
                if verdict != "ok":
                    raise apsw.CorruptError(" ".join(verdict.split()))
        except apsw.InterruptError:
            return False
        finally:
            timer.cancel()
        return True

    def size(self) -> int:
        """Return the size of the database in bytes, without its log."""
        return int(self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))

    def shrink(self) -> None:
        """Give the space of deleted rows back to the disk."""
        self.query("PRAGMA incremental_vacuum")
        with self.unless_busy():
            self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def erase_deleted(self) -> None:
        """Rewrite the file, so that nothing that was deleted can be read from it or from its log."""
        self.query("VACUUM")
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close every thread's connection. The next query opens a new one."""
        with self._opening:
            for _, connection in self._connections:
                connection.close()
            self._connections = []
            self._local = threading.local()

    @property
    def _connection(self) -> apsw.Connection:
        if not hasattr(self._local, "connection"):
            with self._opening, self._translating_errors():
                self._connections = [(thread, each) for thread, each in self._connections if thread.is_alive()]
                self._local.connection = self._open()
                self._connections.append((threading.current_thread(), self._local.connection))
        connection: apsw.Connection = self._local.connection
        return connection

    def _open(self) -> apsw.Connection:
        if self._inspect_only or self._is_read_only():
            return self._open_read_only()
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = _connect(self.path.as_uri(), apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE)
        if self._version(connection) < len(self.migrations):
            self._migrate(connection)
        connection.pragma("foreign_keys", True)
        connection.pragma("synchronous", self.synchronous)
        connection.pragma("journal_size_limit", _KEPT_LOG_BYTES)
        return connection

    def _is_read_only(self) -> bool:
        return self.path.is_file() and not (os.access(self.path, os.W_OK) and os.access(self.root, os.W_OK))

    def _open_read_only(self) -> apsw.Connection:
        # With no log beside it the file is whole, and opening it as immutable creates none.
        has_log = self.path.with_name(f"{self.file_name}-wal").exists()
        connection = _connect(self.path.as_uri() + ("" if has_log else "?immutable=1"), apsw.SQLITE_OPEN_READONLY)
        if self._version(connection) == len(self.migrations) or self._inspect_only:
            return connection
        # An older format that cannot be migrated in place is migrated in a temporary copy.
        copy = _connect("", apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE)
        with copy.backup("main", connection, "main") as backup:
            backup.step()
        connection.close()
        self._run_migrations(copy)
        copy.pragma("query_only", True)
        return copy

    def _version(self, connection: apsw.Connection) -> int:
        version = int(connection.pragma("user_version"))
        if version > len(self.migrations):
            raise VideoContextError(
                "CACHE_WRITE_FAILED",
                f"{self.path} was written by a newer video-context (format {version}) and is left as it is.",
                f"Upgrade video-context, or point {self.variable} elsewhere.",
            )
        return version

    def _migrate(self, connection: apsw.Connection) -> None:
        from filelock import FileLock

        with FileLock(self.path.with_suffix(".lock")):  # SQLite's own waiting does not cover the switch to WAL.
            connection.pragma("auto_vacuum", "incremental")
            connection.pragma("journal_mode", "wal")
            self._run_migrations(connection)

    def _run_migrations(self, connection: apsw.Connection) -> None:
        """Take the file to the latest format. Each format is one transaction, so an interruption loses nothing."""
        version = self._version(connection)
        pending = [_split_statements(script) for script in self.migrations[version:]]
        is_upgrade = version > 0 and bool(pending)
        if is_upgrade:
            logger.info("Upgrading %s from format %d to format %d.", self.path, version, len(self.migrations))
        report = self.on_migration_progress if is_upgrade else None
        total = sum(map(len, pending))
        done = 0
        for target, statements in enumerate(pending, version + 1):
            connection.execute("BEGIN IMMEDIATE")
            try:
                for statement in statements:
                    if report:
                        report(done / total)
                    connection.execute(statement).fetchall()
                    done += 1
                # The pages of dropped tables would count against the cache's quota.
                connection.execute("PRAGMA incremental_vacuum").fetchall()
                connection.execute(f"PRAGMA user_version = {target}; COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
        if report:
            report(1)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turn the errors of SQLite and of the file system into errors with a code and a hint."""
        try:
            yield
        except apsw.FullError as error:
            raise disk_full() from error
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise VideoContextError(
                "CACHE_WRITE_FAILED", f"{self.path} is damaged ({error}).", self.when_damaged
            ) from error
        except apsw.BusyError as error:
            raise VideoContextError(
                "CACHE_WRITE_FAILED", f"Another program keeps {self.path} busy.", "Close it."
            ) from error
        except (apsw.ReadOnlyError, apsw.CantOpenError, apsw.IOError, apsw.PermissionsError, OSError) as error:
            with suppress(OSError):  # SQLite calls it an I/O error when there is no room for its shared memory.
                if shutil.disk_usage(self.root).free < _SHARED_MEMORY_BYTES and os.access(self.root, os.W_OK):
                    raise disk_full() from error
            hint = f"Check that the disk has room. {NOT_WRITABLE.replace(Database.variable, self.variable)}"
            refusal = VideoContextError("CACHE_WRITE_FAILED", f"{self.path} cannot be written ({error}).", hint)
            raise unless_disk_full(error, refusal) from error


def _split_statements(script: str) -> list[str]:
    """Split SQL at the semicolons that end statements, and not at those in comments, strings or triggers."""
    statements = []
    current = ""
    for piece in script.split(";"):
        current += f"{piece};"
        if apsw.complete(current):
            statements.append(current)
            current = ""
    if current:
        statements.append(current)
    return statements


def _connect(uri: str, flags: int) -> apsw.Connection:
    connection = apsw.Connection(uri, flags | apsw.SQLITE_OPEN_URI)
    connection.set_busy_timeout(_BUSY_MILLISECONDS)
    connection.enable_load_extension(True)
    connection.load_extension(_vector_extension())
    connection.enable_load_extension(False)
    return connection


def _vector_extension() -> str:
    from importlib.util import find_spec

    spec = find_spec("sqlite_vec")  # Importing the package would import numpy.
    assert spec and spec.origin
    return str(Path(spec.origin).with_name("vec0"))


def extensions() -> str:
    """Try out the SQLite extensions that the index needs, and return their names and versions."""
    connection = _connect(":memory:", apsw.SQLITE_OPEN_READWRITE)
    connection.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
    return f"SQLite {apsw.sqlite_lib_version()}, FTS5, sqlite-vec {connection.execute('SELECT vec_version()').get}"
