"""Notes and corrections as JSON Lines, which can be imported into another notebook."""

import base64
import hashlib
import json
import re
from pathlib import Path

from pydantic import ValidationError

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Record
from video_context.notes import authoring, quotes, staleness
from video_context.notes.subjects import without_secrets
from video_context.sources import naming
from video_context.store import annotations, notebook_entries, videos
from video_context.store.annotations import Subject
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import Correction, Identifier, Line, Note

_JPEG_START = b"\xff\xd8"


class _Entry(Record):
    """One line of the file. It stands alone, with its video and its frames."""

    video_id: Identifier
    title: Line
    locator: Line
    link: Line | None
    note: Note | None = None
    correction: Correction | None = None
    images: list[str] = []


def as_json_lines(notebook: Notebook, subjects: list[Subject]) -> bytes:
    """Return the subjects' notes, superseded ones included, and then their corrections."""
    known = {
        subject.video_id: _Entry.model_construct(
            video_id=subject.video_id, title=subject.title, locator=text.clean(subject.locator), link=subject.link
        )
        for subject in map(without_secrets, subjects)
    }
    lines = []
    for note in annotations.notes(notebook, [subject.key for subject in subjects]):
        images = [
            base64.b64encode(annotations.frame_path(notebook, each.sha256).read_bytes()).decode()
            for each in note.frames
        ]
        lines.append(
            known[note.video_id].model_copy(update={"note": _without_secrets_in_source(note), "images": images})
        )
    for video_id, line in known.items():
        lines += [line.model_copy(update={"correction": each}) for each in annotations.corrections(notebook, video_id)]
    return "".join(line.model_dump_json(exclude_defaults=True) + "\n" for line in lines).encode()


def _without_secrets_in_source(note: Note) -> Note:
    if note.source.startswith("file:"):
        return note
    return note.model_copy(update={"source": naming.display_name(note.source)})


def read_json_lines(db: Database, notebook: Notebook, path: Path) -> int:
    """Import a file whole or not at all, and return how many of its notes and corrections were new."""
    try:
        data = path.read_bytes()
        rows = re.split("\r\n|\r|\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise VideoContextError("FILE_NOT_FOUND", f"{text.readable(path)} cannot be read: {error.strerror}.") from error
    except ValueError:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"{text.readable(path)} is not Unicode.", "Save it as UTF-8."
        ) from None
    importer = _Importer(db, notebook)
    with notebook.writing():
        for number, row in enumerate(rows, 1):
            try:
                if row.strip():
                    importer.add(_Entry.model_validate_json(row))
            except ValidationError as error:
                raise _import_error(number, notebook_entries.first_problem(error)) from None
            except ValueError as error:
                raise _import_error(number, str(error)) from None
            except VideoContextError as error:
                if error.code != "INVALID_ARGUMENT":
                    raise
                raise _import_error(number, error.detail.rstrip(".")) from None
        for image in importer.images:
            authoring.save_frame(notebook, image)
    return importer.count


def _import_error(line: int, why: str) -> VideoContextError:
    return VideoContextError("INVALID_ARGUMENT", f"Line {line} cannot be imported ({why}). Nothing was imported.")


class _Importer:
    """Adds the lines of one file, inside the caller's transaction, and collects the frames to save after them."""

    def __init__(self, db: Database, notebook: Notebook) -> None:
        self._db = db
        self._notebook = notebook
        self._subjects: dict[str, int] = {}
        self._corrections: dict[str, set[str]] = {}  # by video, as JSON
        self.images: list[bytes] = []
        self.count = 0

    def add(self, line: _Entry) -> None:
        """Add a line's note or correction, unless the notebook has it."""
        if bool(line.note) == bool(line.correction):
            raise ValueError("it must hold either a note or a correction")
        if line.note and not annotations.note(self._notebook, line.note.id):
            self._add_note(line, line.note)
        elif line.correction:
            self._add_correction(line, line.correction)

    def _add_note(self, line: _Entry, note: Note) -> None:
        images = [base64.b64decode(image) for image in line.images]
        digests = [hashlib.sha256(image).hexdigest() for image in images if image.startswith(_JPEG_START)]
        if note.video_id != line.video_id or digests != [frame.sha256 for frame in note.frames]:
            raise ValueError("its video or frames are not those that the note cites")
        other = annotations.successor(self._notebook, note.supersedes) if note.supersedes else None
        if other:
            raise ValueError(f"{other} already supersedes the same note")
        video = videos.find(self._db, note.video_id)
        span = note.start, note.end
        frame_times = [frame.seconds for frame in note.frames]
        draft = authoring.NoteDraft(span, note.text, note.status, note.quote, frame_times, note.tags, note.supersedes)
        authoring.check_draft(video, draft)
        # A note that rests on another transcript than ours is stale here, which its quote may explain.
        is_current = not staleness.why_stale(self._db, note, source_has_changed=False)
        if video and note.quote and is_current and quotes.quote_holds(self._db, video, note) is False:
            quotes.check_quote(self._db, video, span, note.quote)
        annotations.add_note(self._notebook, self._subject(line), _without_secrets_in_source(note), imported=True)
        self.images += images
        self.count += 1

    def _add_correction(self, line: _Entry, correction: Correction) -> None:
        if line.video_id not in self._corrections:
            stored = annotations.corrections(self._notebook, line.video_id)
            self._corrections[line.video_id] = {each.model_dump_json() for each in stored}
        known = self._corrections[line.video_id]
        body = correction.model_dump_json()
        if body not in known:
            known.add(body)
            annotations.add_correction(self._notebook, self._subject(line), correction)
            self.count += 1

    def _subject(self, line: _Entry) -> int:
        if line.video_id not in self._subjects:
            if not line.locator.startswith(("file:", "http://", "https://")):
                raise ValueError("its locator is neither a file nor an http or https URL")
            new = without_secrets(Subject(0, line.video_id, line.title, line.locator, line.link, None, 0))
            subject = next(iter(annotations.named(self._notebook, [line.video_id])), new)
            self._subjects[line.video_id] = annotations.mark_changed(self._notebook, subject)
        return self._subjects[line.video_id]
