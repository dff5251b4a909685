"""Notes and corrections, and the videos that they are about, as the notebook holds them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from video_context.core import text
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import Correction, Note, read_correction, read_note
from video_context.store.video_record import Video

_CORRECTIONS_OF = "FROM corrections WHERE subject = (SELECT key FROM subjects WHERE video_id = ?)"


class Subject(NamedTuple):
    """A video that something was written about, described well enough to outlive its index."""

    key: int
    video_id: str
    title: str
    locator: str
    link: str | None
    stamp: str | None
    revision: int


def notebook_state(notebook: Notebook) -> tuple[str, int]:
    """Return the notebook's random identity, and a revision that grows with each change to notes or corrections."""
    return (notebook.setting("identity"), notebook.setting("revision")) if notebook.exists() else ("", 0)


def subjects(notebook: Notebook, clause: str = "1", *values: Any) -> list[Subject]:
    """Return the subjects for which an SQL condition holds, by default all of them."""
    sql = f"SELECT {', '.join(Subject._fields)} FROM subjects WHERE {clause} ORDER BY key"
    found = [Subject(*row) for row in notebook.query(sql, *values)] if notebook.exists() else []
    return [subject._replace(title=text.clean(subject.title)) for subject in found]


def named(notebook: Notebook, names: list[str]) -> list[Subject]:
    """Return the subjects with any of those ids or locators. A locator also finds a file's earlier contents."""
    return subjects(
        notebook,
        "video_id IN (SELECT value FROM json_each(?1)) OR locator IN (SELECT value FROM json_each(?1))",
        json.dumps(names),
    )


def changed_since(notebook: Notebook, revision: int) -> list[Subject]:
    """Return the subjects whose notes or corrections changed after that revision of the notebook."""
    return subjects(notebook, "revision > ?", revision)


def by_keys(notebook: Notebook, keys: list[int]) -> dict[int, Subject]:
    """Return the subjects with those keys, by key."""
    return {each.key: each for each in subjects(notebook, "key IN (SELECT value FROM json_each(?))", json.dumps(keys))}


def revise(notebook: Notebook, video_id: str, title: str, locator: str, link: str | None, stamp: str | None) -> int:
    """Add or update a subject and mark it as changed, inside the caller's transaction. Returns its key."""
    revision = notebook.value("UPDATE meta SET value = value + 1 WHERE key = 'revision' RETURNING value")
    sql = """INSERT INTO subjects VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT(video_id)
        DO UPDATE SET title = ?2, locator = ?3, link = ?4, stamp = ?5, revision = ?6 RETURNING key"""
    return int(notebook.value(sql, video_id, title, locator, link, stamp, revision))


def notes(notebook: Notebook, keys: list[int] | None) -> list[Note]:
    """Return the notes of those subjects, or of all, in the order of writing and with the superseded ones."""
    sql = "SELECT body FROM notes WHERE ?1 IS NULL OR subject IN (SELECT value FROM json_each(?1)) ORDER BY number"
    if not notebook.exists():
        return []
    rows = notebook.query(sql, None if keys is None else json.dumps(keys))
    return [read_note(body) for (body,) in rows]


def note(notebook: Notebook, note_id: str) -> Note | None:
    """Return the note with that id, if there is one."""
    body = notebook.value("SELECT body FROM notes WHERE id = ?", note_id) if notebook.exists() else None
    return read_note(body) if body else None


def successor(notebook: Notebook, note_id: str) -> str | None:
    """Return the id of the note that supersedes this one, if any does."""
    found: str | None = notebook.value("SELECT id FROM notes WHERE supersedes = ?", note_id)
    return found


def add_note(notebook: Notebook, subject: int, written: Note, imported: bool = False) -> None:
    """Record a note under the subject with that key."""
    sql = "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)"
    notebook.query(sql, written.id, subject, written.supersedes, written.model_dump_json(), imported)


def is_imported(notebook: Notebook, note_id: str) -> bool:
    """Tell whether a note came from a file, rather than being checked here as it was written."""
    return bool(notebook.value("SELECT imported FROM notes WHERE id = ?", note_id))


def corrections(notebook: Notebook, video_id: str | None, after: int = 0) -> list[Correction]:
    """Return the valid corrections in order: all of them, or one video's after the one with that number."""
    if not notebook.exists():
        return []
    if video_id is None:
        rows = notebook.query("SELECT body FROM corrections ORDER BY number")
    else:
        rows = notebook.query(f"SELECT body {_CORRECTIONS_OF} AND number > ? ORDER BY number", video_id, after)
    stored = [read_correction(body) for (body,) in rows]
    return [correction for correction in stored if correction]


def correction_numbers(notebook: Notebook, video_id: str) -> tuple[int, int]:
    """Return the numbers of a video's first and last correction, or zeros. A purge removes them all at once."""
    if not notebook.exists():
        return 0, 0
    first, last = (notebook.value(f"SELECT {end}(number) {_CORRECTIONS_OF}", video_id) or 0 for end in ("min", "max"))
    return first, last


def invalid_rows(notebook: Notebook) -> tuple[int, int]:
    """Return how many notes are repaired as they are read, and how many corrections are ignored."""
    mended = sum(read_note(body).model_dump_json() != body for (body,) in notebook.query("SELECT body FROM notes"))
    ignored = sum(not read_correction(body) for (body,) in notebook.query("SELECT body FROM corrections"))
    return mended, ignored


def add_correction(notebook: Notebook, subject: int, correction: Correction) -> None:
    """Record a correction under the subject with that key."""
    notebook.query("INSERT INTO corrections VALUES (NULL, ?, ?)", subject, correction.model_dump_json())


def mark_changed(notebook: Notebook, subject: Subject) -> int:
    """Mark a subject as changed, so that every index reads its notes and corrections again. Returns its key."""
    return revise(notebook, subject.video_id, subject.title, subject.locator, subject.link, subject.stamp)


def purge(notebook: Notebook, subject: Subject) -> int:
    """Delete a subject's notes and corrections, and return how many there were."""
    mark_changed(notebook, subject)
    for (note_id,) in notebook.query("SELECT id FROM notes WHERE subject = ?", subject.key):
        _remove_from_edits(notebook, note_id)
    return sum(
        len(notebook.query(f"DELETE FROM {table} WHERE subject = ? RETURNING 1", subject.key))
        for table in ("notes", "corrections")
    )


def _remove_from_edits(notebook: Notebook, note_id: str) -> None:
    """Erase a note's text from the edits, where a clip that was made from the note has it as its reason."""
    for row, body in notebook.query("SELECT rowid, body FROM edit_steps WHERE instr(body, ?)", note_id):
        step = json.loads(body)
        for op in step.get("batch", []):
            if op.get("note_id") == note_id:
                op.pop("reason", None)
        notebook.query("UPDATE edit_steps SET body = ? WHERE rowid = ?", json.dumps(step), row)


def frame_path(notebook: Notebook, sha256: str) -> Path:
    """Return where the JPEG with that hash is kept for the notes that cite it."""
    return notebook.root / "frames" / f"{sha256}.jpg"


def names_of(video: Video) -> list[str]:
    """Return the names under which the notebook may know a video, for `named`."""
    if video.source.kind == "local":
        return [video.id, video.source.locator]
    return [video.id]


def notes_in_order(notebook: Notebook, subjects: list[Subject] | None, history: bool = False) -> list[Note]:
    """Return the notes of those subjects, or of all, by video and time. `history` includes superseded ones."""
    written = notes(notebook, None if subjects is None else [subject.key for subject in subjects])
    chosen = written if history else [note for note in written if not successor(notebook, note.id)]
    return sorted(chosen, key=lambda note: (note.video_id, note.start))
