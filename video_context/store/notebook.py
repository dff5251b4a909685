"""The second database, for what people and agents wrote. Nothing evicts it, and each commit reaches the disk."""

from pathlib import Path

import apsw

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.store.database import Database


class Notebook(Database):
    """The database of notes, corrections and edits, and of what must outlast the cache about each video."""

    file_name = "notebook.sqlite"
    variable = "VCM_DATA_DIR"
    when_damaged = "Restore it from a backup; it holds notes, corrections and edits, so do not delete it."
    synchronous = "full"
    migrations = [
        """
        CREATE TABLE meta(key TEXT PRIMARY KEY, value) WITHOUT ROWID;
        INSERT INTO meta VALUES ('identity', hex(randomblob(8))), ('revision', 0);

        -- A video that something was written about, described well enough to outlive its index.
        CREATE TABLE subjects(
            key INTEGER PRIMARY KEY AUTOINCREMENT, video_id TEXT NOT NULL UNIQUE, title TEXT NOT NULL,
            locator TEXT NOT NULL, link TEXT, stamp TEXT, revision INTEGER NOT NULL
        );
        CREATE TABLE notes(
            number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
            subject INTEGER NOT NULL REFERENCES subjects, supersedes TEXT UNIQUE,
            body TEXT NOT NULL                      -- JSON: Note below
        );
        CREATE INDEX notes_by_subject ON notes(subject);
        CREATE TRIGGER notes_are_final BEFORE UPDATE ON notes BEGIN SELECT raise(ABORT, 'append only'); END;
        CREATE TABLE corrections(
            number INTEGER PRIMARY KEY AUTOINCREMENT, subject INTEGER NOT NULL REFERENCES subjects,
            body TEXT NOT NULL                      -- JSON: Correction below
        );
        CREATE INDEX corrections_by_subject ON corrections(subject);

        CREATE TABLE edits(id TEXT PRIMARY KEY, name TEXT NOT NULL, created_at REAL NOT NULL) WITHOUT ROWID;
        CREATE TABLE edit_steps(
            edit TEXT REFERENCES edits ON DELETE CASCADE, revision INTEGER,
            key TEXT,                               -- the caller's idempotency key
            body TEXT NOT NULL,                     -- JSON: edit/edit_log.py
            PRIMARY KEY(edit, revision), UNIQUE(edit, key)
        );
        """,
        """
        -- An import may bring a quote that this library has not yet been able to check.
        ALTER TABLE notes ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;

        -- What must outlast the cache: which file an id stands for, pins, collections, and text that is at risk.
        CREATE TABLE kept_videos(
            video_id TEXT PRIMARY KEY, content_id TEXT NOT NULL, title TEXT NOT NULL,
            source TEXT NOT NULL,                   -- JSON: Origin in video_record.py
            pinned INTEGER NOT NULL DEFAULT 0,
            text BLOB                               -- compressed JSON: SavedText in retained.py
        );
        CREATE INDEX kept_videos_by_content ON kept_videos(content_id);
        CREATE TABLE kept_collections(
            video_id TEXT REFERENCES kept_videos ON DELETE CASCADE, name TEXT, PRIMARY KEY(video_id, name)
        ) WITHOUT ROWID;
        INSERT INTO kept_videos(video_id, content_id, title, source)
            SELECT video_id, video_id, title,
                json_object('kind', 'local', 'provider', 'file', 'locator', locator, 'stamp', stamp)
            FROM subjects WHERE locator LIKE 'file:%';
        """,
    ]

    def __init__(self, root: Path, inspect_only: bool = False, index: Database | None = None) -> None:
        """The index remembers where its notebook is, so that one on an absent disk is not replaced by a new one."""
        super().__init__(root, inspect_only)
        self._index = index

    def exists(self) -> bool:
        """Tell whether the notebook has been created. Raises if the index knows of one whose folder is missing."""
        self._check_present()
        return super().exists()

    def register(self) -> None:
        """Tell the index where the notebook is."""
        if self._index and not self._inspect_only and self.path.is_file():
            with self._index.unless_busy():
                self._index.remember("notebook_folder", self.root.as_uri())

    def _check_present(self) -> None:
        if not self._index or self.root.is_dir() or not self._index.exists():
            return
        if self._index.setting("notebook_folder") == self.root.as_uri():
            raise VideoContextError(
                "CACHE_WRITE_FAILED",
                f"{text.readable(self.root)} is missing, and held this library's notes and edits.",
                "Connect its disk, or point VCM_DATA_DIR at where it is now. To start without them, create that "
                "folder empty.",
            )

    def _open(self) -> apsw.Connection:
        self._check_present()
        connection = super()._open()
        self.register()
        return connection
