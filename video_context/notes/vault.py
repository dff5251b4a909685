"""Notes as a folder that Obsidian opens."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

from video_context.core import clock
from video_context.export import files
from video_context.export.prose import plain, safe_url
from video_context.notes.results import CheckedNote
from video_context.notes.staleness import NoteChecker
from video_context.store import annotations
from video_context.store.annotations import Subject
from video_context.store.database import Database
from video_context.store.notebook import Notebook


def as_vault(db: Database, notebook: Notebook, subjects: list[Subject], folder: Path, overwrite: bool) -> list[Path]:
    present, pages, contents = NoteChecker(db, notebook).check, defaultdict[str, list[str]](list), dict[str, bytes]()
    tag_pages: dict[str, str] = {}  # by the tag's folded name, since some disks ignore case
    for note in map(present, annotations.notes_in_order(notebook, subjects)):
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
            f"frames/{each.sha256}.jpg": annotations.frame_path(notebook, each.sha256).read_bytes()
            for each in note.frames
        }
    contents |= {name: ("\n\n".join(blocks) + "\n").encode() for name, blocks in pages.items()}
    files.check_free([folder / name for name in pages], overwrite)
    for name, data in contents.items():
        files.save(folder / name, data)
    return [folder / name for name in pages]


def _link(words: str, page: str) -> str:
    return f"[{plain(words)}](../{quote(page)})"


def _time(note: CheckedNote) -> str:
    span = f"{clock.stamp(note.start_seconds)}–{clock.stamp(note.end_seconds)}"
    return f"[{span}]({safe_url(note.url)})" if note.url else span


def _entry(note: CheckedNote, tags: dict[str, str]) -> list[str]:
    lines = [
        re.sub(r"^(\d+)([.)])|^([-+=])", lambda m: f"{m[1] or ''}\\{m[2] or m[3]}", plain(line))
        for line in note.text.split("\n")
    ]
    return [
        f"## {_time(note)} · {note.status}{' · stale' if note.stale else ''}{' · unchecked' if note.unchecked else ''}",
        "  \n".join(lines),
        *[f"> “{plain(note.quote or '')}”"] * bool(note.quote),
        *[f"*{note.stale_reason}*"] * note.stale,
        *(f"![Frame at {clock.stamp(each.timestamp_seconds)}](../frames/{each.sha256}.jpg)" for each in note.frames),
        *["Tags: " + ", ".join(_link(tag, page) for tag, page in tags.items())] * bool(tags),
    ]
