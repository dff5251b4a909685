"""Notes as an Obsidian vault, and as JSON Lines that import again."""

import base64
import hashlib
import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

from pydantic import ValidationError

from video_context import clock, results, text
from video_context.errors import VideoContextError
from video_context.export import files
from video_context.export.prose import plain, safe_url
from video_context.notes import ledger
from video_context.records import Stored
from video_context.store import notebook
from video_context.store.database import Database
from video_context.store.notebook import Correction, Note, Notebook, Subject


class _Line(Stored):
    """Each line stands alone, with its video and its frames."""

    video_id: str
    title: str
    locator: str
    link: str | None
    note: Note | None = None
    correction: Correction | None = None
    images: list[str] = []


def as_json_lines(book: Notebook, subjects: list[Subject]) -> bytes:
    known = {
        s.video_id: {"video_id": s.video_id, "title": s.title, "locator": s.locator, "link": s.link} for s in subjects
    }
    lines = []
    for note in notebook.notes(book, [subject.key for subject in subjects]):
        images = [
            base64.b64encode(notebook.frame_path(book, each.sha256).read_bytes()).decode() for each in note.frames
        ]
        lines.append(_Line.model_validate({**known[note.video_id], "note": note, "images": images}))
    for video_id, facts in known.items():
        lines += [_Line.model_validate({**facts, "correction": each}) for each in notebook.corrections(book, video_id)]
    return "".join(line.model_dump_json(exclude_defaults=True) + "\n" for line in lines).encode()


def read_json_lines(book: Notebook, path: Path) -> int:
    """All or nothing. Returns how many were new."""
    try:
        rows = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    except OSError as error:
        raise VideoContextError("FILE_NOT_FOUND", f"{text.readable(path)} cannot be read: {error.strerror}.") from error
    added = 0
    with book.writing():
        for number, row in enumerate(rows, 1):
            try:
                added += bool(row.strip()) and _imported(book, _Line.model_validate_json(row))
            except ValueError as error:
                why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                raise VideoContextError(
                    "INVALID_ARGUMENT", f"Line {number} cannot be imported ({why}). Nothing was."
                ) from None
    return added


def _imported(book: Notebook, line: _Line) -> bool:
    note, images = line.note, [base64.b64decode(image) for image in line.images]
    if not note and not line.correction:
        raise ValueError("it holds neither a note nor a correction")
    if note and (note.video_id, [each.sha256 for each in note.frames]) != (
        line.video_id,
        [hashlib.sha256(image).hexdigest() for image in images],
    ):
        raise ValueError("its video or frames are not those that the note cites")
    if notebook.note(book, note.id) if note else line.correction in notebook.corrections(book, line.video_id):
        return False
    if note and note.supersedes and (other := notebook.successor(book, note.supersedes)):
        raise ValueError(f"{other} already supersedes the same note")
    for image in images:
        ledger.save_frame(book, image)
    known = next(iter(notebook.named(book, [line.video_id])), None)
    key = notebook.revise(book, *(known[1:6] if known else (line.video_id, line.title, line.locator, line.link, None)))
    if note:
        notebook.add_note(book, key, note)
    elif line.correction:
        notebook.add_correction(book, key, line.correction)
    return True


def as_vault(db: Database, book: Notebook, subjects: list[Subject], folder: Path, overwrite: bool) -> list[Path]:
    present, pages, contents = ledger.presenter(db, book), defaultdict[str, list[str]](list), dict[str, bytes]()
    tag_pages: dict[str, str] = {}  # by the tag's folded name, since some disks ignore case
    for note in map(present, ledger.listed(book, subjects)):
        page = f"videos/{files.safe_name(note.title)} ({files.safe_name(note.video_id)}).md"
        for tag in note.tags:
            name = files.safe_name(tag)
            unique = name if name == tag else f"{name} {hashlib.sha256(tag.casefold().encode()).hexdigest()[:4]}"
            tag_pages.setdefault(tag.casefold(), f"tags/{unique}.md")
        tags = {tag: tag_pages[tag.casefold()] for tag in note.tags}
        pages[page] += [f"# {plain(note.title)}"] * (not pages[page]) + _entry(note, tags)
        for tag, target in tags.items():
            pages[target] += [f"# {plain(tag)}"] * (not pages[target])
            pages[target].append(
                f"- {_link(note.title, page)}, {_time(note)} ({note.status}): {plain(' '.join(note.text.split()))}"
            )
        contents |= {
            f"frames/{each.sha256}.jpg": notebook.frame_path(book, each.sha256).read_bytes() for each in note.frames
        }
    contents |= {name: ("\n\n".join(blocks) + "\n").encode() for name, blocks in pages.items()}
    files.check_free([folder / name for name in pages], overwrite)
    for name, data in contents.items():
        files.save(folder / name, data)
    return [folder / name for name in pages]


def _link(words: str, page: str) -> str:
    return f"[{plain(words)}](../{quote(page)})"


def _time(note: results.Note) -> str:
    span = f"{clock.stamp(note.start_seconds)}–{clock.stamp(note.end_seconds)}"
    return f"[{span}]({safe_url(note.url)})" if note.url else span


def _entry(note: results.Note, tags: dict[str, str]) -> list[str]:
    lines = [
        re.sub(r"^(\d+)([.)])|^([-+=])", lambda m: f"{m[1] or ''}\\{m[2] or m[3]}", plain(line))
        for line in note.text.split("\n")
    ]
    return [
        f"## {_time(note)} · {note.status}{' · stale' * note.stale}",
        "  \n".join(lines),
        *[f"> “{plain(note.quote or '')}”"] * bool(note.quote),
        *[f"*{note.stale_reason}*"] * note.stale,
        *(f"![Frame at {clock.stamp(each.timestamp_seconds)}](../frames/{each.sha256}.jpg)" for each in note.frames),
        *["Tags: " + ", ".join(_link(tag, page) for tag, page in tags.items())] * bool(tags),
    ]
