"""Exporting notes in the format that the output's name asks for."""

from pathlib import Path

from video_context.core import clock, text
from video_context.core.errors import VideoContextError
from video_context.export import files, plain
from video_context.export.results import ExportedFiles
from video_context.notes import json_lines, obsidian
from video_context.notes.staleness import NoteChecker
from video_context.notes.subjects import written_about
from video_context.store import annotations
from video_context.store.annotations import Subject
from video_context.store.database import Database
from video_context.store.notebook import Notebook

_LONGEST_SUFFIX = 5  # characters, with the dot; a folder may be called "v1.2" or "talks.archive"


def export_notes(db: Database, notebook: Notebook, name: str | None, path: Path, overwrite: bool) -> ExportedFiles:
    """Write the notes of one video, or of all, to a .jsonl file, a .csv file or a folder."""
    subjects = written_about(db, notebook, name)
    suffix = path.suffix.lower()
    written = [path]
    if suffix == ".jsonl":
        files.check_free([path], overwrite)
        files.save(path, json_lines.as_json_lines(notebook, subjects))
    elif suffix == ".csv":
        files.check_free([path], overwrite)
        files.save(path, _as_csv(db, notebook, subjects))
    elif suffix[1:2].isalpha() and len(suffix) <= _LONGEST_SUFFIX and not path.is_dir():
        raise VideoContextError(
            "INVALID_ARGUMENT", f"Notes are not exported as {suffix}.", "Give a .jsonl or .csv file, or a folder."
        )
    else:
        written = obsidian.write_vault(db, notebook, subjects, path, overwrite)
    return ExportedFiles(files=[text.readable(each) for each in written], skipped=[])


def _as_csv(db: Database, notebook: Notebook, subjects: list[Subject]) -> bytes:
    header = ["note_id", "video_id", "title", "time", "start_seconds", "end_seconds", "status", "stale"]
    header += ["unchecked", "text", "quote", "tags", "url", "created_at"]
    rows = []
    for note in map(NoteChecker(db, notebook).check, annotations.notes_in_order(notebook, subjects)):
        cells = note.model_dump() | {"time": clock.stamp(note.start_seconds), "tags": ", ".join(note.tags)}
        rows.append([cells[name] for name in header])
    return plain.table(header, rows).encode()
