"""The second database, for what people and agents wrote. Nothing evicts it, and each commit reaches the disk."""

import json
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

from video_context.records import Stored, Verdict
from video_context.store.database import Database


class Notebook(Database):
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
            body TEXT NOT NULL,                     -- JSON: edit/log.py
            PRIMARY KEY(edit, revision), UNIQUE(edit, key)
        );
        """
    ]


class Subject(NamedTuple):
    key: int
    video_id: str
    title: str
    locator: str
    link: str | None
    stamp: str | None
    revision: int


class CitedFrame(Stored):
    seconds: float
    sha256: str


class Note(Stored):
    id: str
    video_id: str
    start: float
    end: float
    text: str
    status: Verdict
    quote: str | None
    quoted_from: Literal["speech", "screen"] | None
    frames: list[CitedFrame]
    tags: list[str]
    supersedes: str | None
    created_at: float
    source: str  # the locator that it was checked against
    transcript: str | None  # the digest of the whole transcript as it was ingested
    words: str | None  # the digest of the words in its span, with corrections


class Correction(Stored):
    start: float
    end: float | None
    find: str | None
    replace: str | None
    speaker: str | None
    was_speaker: str | None
    collections: list[str]
    created_at: float


def state(book: Notebook) -> tuple[str, int]:
    return (book.setting("identity"), book.setting("revision")) if book.exists() else ("", 0)


def subjects(book: Notebook, clause: str = "1", *values: Any) -> list[Subject]:
    sql = f"SELECT {', '.join(Subject._fields)} FROM subjects WHERE {clause} ORDER BY key"
    return [Subject(*row) for row in book.query(sql, *values)] if book.exists() else []


def named(book: Notebook, names: list[str]) -> list[Subject]:
    """By id, and by locator, which finds what was written about a file's earlier contents too."""
    return subjects(
        book,
        "video_id IN (SELECT value FROM json_each(?1)) OR locator IN (SELECT value FROM json_each(?1))",
        json.dumps(names),
    )


def changed_since(book: Notebook, revision: int) -> list[Subject]:
    return subjects(book, "revision > ?", revision)


def by_keys(book: Notebook, keys: list[int]) -> dict[int, Subject]:
    return {each.key: each for each in subjects(book, "key IN (SELECT value FROM json_each(?))", json.dumps(keys))}


def revise(book: Notebook, video_id: str, title: str, locator: str, link: str | None, stamp: str | None) -> int:
    """Marks the subject as changed, inside the caller's transaction. Returns its key."""
    revision = book.value("UPDATE meta SET value = value + 1 WHERE key = 'revision' RETURNING value")
    sql = """INSERT INTO subjects VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT(video_id)
        DO UPDATE SET title = ?2, locator = ?3, link = ?4, stamp = ?5, revision = ?6 RETURNING key"""
    return int(book.value(sql, video_id, title, locator, link, stamp, revision))


def notes(book: Notebook, keys: list[int] | None) -> list[Note]:
    """In the order in which they were written, superseded ones included."""
    sql = "SELECT body FROM notes WHERE ?1 IS NULL OR subject IN (SELECT value FROM json_each(?1)) ORDER BY number"
    rows = book.query(sql, None if keys is None else json.dumps(keys)) if book.exists() else []
    return [Note.model_validate_json(body) for (body,) in rows]


def current(written: list[Note]) -> list[Note]:
    superseded = {note.supersedes for note in written}
    return sorted((note for note in written if note.id not in superseded), key=lambda note: note.start)


def note(book: Notebook, note_id: str) -> Note | None:
    body = book.value("SELECT body FROM notes WHERE id = ?", note_id) if book.exists() else None
    return Note.model_validate_json(body) if body else None


def successor(book: Notebook, note_id: str) -> str | None:
    found: str | None = book.value("SELECT id FROM notes WHERE supersedes = ?", note_id)
    return found


def add_note(book: Notebook, subject: int, written: Note) -> None:
    book.query(
        "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?)",
        written.id,
        subject,
        written.supersedes,
        written.model_dump_json(),
    )


def corrections(book: Notebook, video_id: str | None) -> list[Correction]:
    sql = (
        "SELECT body FROM corrections JOIN subjects ON key = subject WHERE ?1 IS NULL OR video_id = ?1 ORDER BY number"
    )
    return [Correction.model_validate_json(body) for (body,) in book.query(sql, video_id)] if book.exists() else []


def add_correction(book: Notebook, subject: int, correction: Correction) -> None:
    book.query("INSERT INTO corrections VALUES (NULL, ?, ?)", subject, correction.model_dump_json())


def purge(book: Notebook, subject: Subject) -> int:
    """Returns how many notes and corrections there were."""
    revise(book, *subject[1:6])
    return sum(
        len(book.query(f"DELETE FROM {table} WHERE subject = ? RETURNING 1", subject.key))
        for table in ("notes", "corrections")
    )


def frame_path(book: Notebook, sha256: str) -> Path:
    return book.root / "frames" / f"{sha256}.jpg"


def add_edit(book: Notebook, edit: str, name: str) -> None:
    book.query("INSERT OR IGNORE INTO edits VALUES (?, ?, ?)", edit, name, time.time())


def edits(book: Notebook) -> dict[str, str]:
    """Their names by id, newest first."""
    return dict(book.query("SELECT id, name FROM edits ORDER BY created_at DESC")) if book.exists() else {}


def steps(book: Notebook, edit: str) -> list[tuple[str | None, str]]:
    return book.query("SELECT key, body FROM edit_steps WHERE edit = ? ORDER BY revision", edit)


def add_step(book: Notebook, edit: str, revision: int, key: str | None, body: str) -> None:
    book.query("INSERT INTO edit_steps VALUES (?, ?, ?, ?)", edit, revision, key, body)
