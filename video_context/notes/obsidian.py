"""Notes as a folder that Obsidian opens."""

import hashlib
import re
from pathlib import Path
from urllib.parse import quote

from video_context.core import clock
from video_context.export import files
from video_context.export.prose import escape_markdown, safe_url
from video_context.notes.results import CheckedNote
from video_context.notes.staleness import NoteChecker
from video_context.store import annotations
from video_context.store.annotations import Subject
from video_context.store.database import Database
from video_context.store.notebook import Notebook


def write_vault(db: Database, notebook: Notebook, subjects: list[Subject], folder: Path, overwrite: bool) -> list[Path]:
    """Write a page for each video and each tag, with the cited frames, and return the pages' paths."""
    pages: dict[str, list[str]] = {}  # the blocks of Markdown, by path within the folder
    frames: dict[str, bytes] = {}
    tag_pages: dict[str, str] = {}  # by the tag's folded name, since some disks ignore case
    for note in map(NoteChecker(db, notebook).check, annotations.notes_in_order(notebook, subjects)):
        page = f"videos/{files.safe_name(note.title)} ({files.safe_name(note.video_id)}).md"
        tags = {tag: tag_pages.setdefault(tag.casefold(), _tag_page(tag)) for tag in note.tags}
        pages.setdefault(page, [f"# {escape_markdown(note.title)}"]).extend(_entry(note, tags))
        one_line = escape_markdown(" ".join(note.text.split()))
        mention = f"- {_link(note.title, page)}, {_time(note)} ({note.status}): {one_line}"
        for tag, tag_page in tags.items():
            pages.setdefault(tag_page, [f"# {escape_markdown(tag)}"]).append(mention)
        for frame in note.frames:
            frames[f"frames/{frame.sha256}.jpg"] = annotations.frame_path(notebook, frame.sha256).read_bytes()

    written = [folder / name for name in pages]
    files.check_free(written, overwrite)
    for name, jpeg in frames.items():
        files.save(folder / name, jpeg)
    for name, blocks in pages.items():
        files.save(folder / name, ("\n\n".join(blocks) + "\n").encode())
    return written


def _tag_page(tag: str) -> str:
    """Return the path of a tag's page. A tag that is no safe name gets a hash, so that no two share a page."""
    name = files.safe_name(tag)
    if name != tag:
        name += f" {hashlib.sha256(tag.casefold().encode()).hexdigest()[:4]}"
    return f"tags/{name}.md"


def _link(words: str, page: str) -> str:
    return f"[{escape_markdown(words)}](../{quote(page)})"


def _time(note: CheckedNote) -> str:
    span = f"{clock.stamp(note.start_seconds)}–{clock.stamp(note.end_seconds)}"
    return f"[{span}]({safe_url(note.url)})" if note.url else span


def _entry(note: CheckedNote, tags: dict[str, str]) -> list[str]:
    """Return the blocks of Markdown that show a note on its video's page."""
    heading = f"## {_time(note)} · {note.status}"
    if note.stale:
        heading += " · stale"
    if note.unchecked:
        heading += " · unchecked"
    blocks = [heading, "  \n".join(_escape_line(line) for line in note.text.split("\n"))]
    if note.quote:
        blocks.append(f"> “{escape_markdown(note.quote)}”")
    if note.stale:
        blocks.append(f"*{note.stale_reason}*")
    for frame in note.frames:
        blocks.append(f"![Frame at {clock.stamp(frame.timestamp_seconds)}](../frames/{frame.sha256}.jpg)")
    if tags:
        blocks.append("Tags: " + ", ".join(_link(tag, page) for tag, page in tags.items()))
    return blocks


def _escape_line(line: str) -> str:
    """Escape a line's Markdown, and also a start that would make it a list item or an underline."""
    escaped = re.sub(r"^(\d+)([.)])", r"\1\\\2", escape_markdown(line))
    return re.sub(r"^([-+=])", r"\\\1", escaped)
