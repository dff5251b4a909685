"""What the notebook keeps of a video, so that wiping or evicting the cache loses nothing that a person chose."""

import zlib
from typing import Any, NamedTuple

from video_context.core.records import Metadata, Record, Screen, ScreenLine, Segment, Transcript
from video_context.store.notebook import Notebook
from video_context.store.video_record import Origin, Video


class RetainedVideo(NamedTuple):
    """What the notebook knows of a video, apart from its saved text."""

    video_id: str
    title: str
    source: Origin
    pinned: bool
    has_text: bool


class SavedText(Record):
    """All the text of a video that is pinned, or that could not be ingested again."""

    about: Metadata
    notes: dict[str, list[str]]
    transcript: Transcript | None
    segments: list[Segment]  # before any correction
    screen: Screen | None
    lines: list[ScreenLine]
    stage_versions: dict[str, int] = {}  # Text that was saved without them is of the first versions.


def _select(notebook: Notebook, clause: str, *values: Any) -> list[RetainedVideo]:
    sql = f"SELECT video_id, title, source, pinned, text IS NOT NULL FROM kept_videos WHERE {clause}"
    return [
        RetainedVideo(video_id, title, Origin.model_validate_json(source), bool(pinned), bool(has_text))
        for video_id, title, source, pinned, has_text in (notebook.query(sql, *values) if notebook.exists() else [])
    ]


def find(notebook: Notebook, video_id: str) -> RetainedVideo | None:
    """Return what the notebook retains under that id."""
    return next(iter(_select(notebook, "video_id = ?", video_id)), None)


def claiming(notebook: Notebook, content_id: str) -> list[RetainedVideo]:
    """Return the videos that have this id, or whose content suggests it."""
    return _select(notebook, "video_id = ?1 OR content_id = ?1", content_id)


def at(notebook: Notebook, locator: str) -> RetainedVideo | None:
    """Return the latest video that was seen at this file URI."""
    is_there = "source ->> 'locator' = ?1 OR ?1 IN (SELECT key FROM json_each(source, '$.copies'))"
    return next(iter(_select(notebook, f"({is_there}) ORDER BY rowid DESC LIMIT 1", locator)), None)


def with_text(notebook: Notebook) -> list[RetainedVideo]:
    """Return the videos whose text is saved."""
    return _select(notebook, "text IS NOT NULL")


def record(notebook: Notebook, video: Video, collections: list[str]) -> None:
    """Note the video's source and title, and add it to those collections. Its pin and its text stay as they are."""
    sql = """INSERT INTO kept_videos(video_id, content_id, title, source) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET content_id = ?2, title = ?3, source = ?4
        WHERE (content_id, title, source) != (?2, ?3, ?4)"""
    with notebook.writing():
        notebook.query(
            sql, video.id, video.source.content_id or video.id, video.about.title, video.source.model_dump_json()
        )
        notebook.many(
            "INSERT OR IGNORE INTO kept_collections VALUES (?, ?)", [(video.id, name) for name in collections]
        )


def set_pinned(notebook: Notebook, video_id: str, pinned: bool) -> None:
    """Record whether a video is pinned."""
    notebook.query("UPDATE kept_videos SET pinned = ? WHERE video_id = ?", pinned, video_id)


def set_text(notebook: Notebook, video_id: str, saved: SavedText | None) -> None:
    """Save a video's text, or with None drop it."""
    data = zlib.compress(saved.model_dump_json().encode()) if saved else None
    notebook.query("UPDATE kept_videos SET text = ? WHERE video_id = ?", data, video_id)


def saved_text(notebook: Notebook, video_id: str) -> SavedText | None:
    """Return a video's saved text, if there is any."""
    data = notebook.value("SELECT text FROM kept_videos WHERE video_id = ?", video_id)
    return SavedText.model_validate_json(zlib.decompress(data)) if data else None


def collections_of(notebook: Notebook, video_id: str) -> list[str]:
    """Return the names of the collections that a video was put into."""
    return [name for (name,) in notebook.query("SELECT name FROM kept_collections WHERE video_id = ?", video_id)]


def memberships(notebook: Notebook) -> list[tuple[str, str]]:
    """Return each video's id with the name of each collection that it is in."""
    return notebook.query("SELECT video_id, name FROM kept_collections") if notebook.exists() else []


def ids(notebook: Notebook, collection: str | None) -> set[str]:
    """Return the ids in the collection. Without one, return all that are in any or have their text saved."""
    found = {video_id for video_id, name in memberships(notebook) if collection in (None, name)}
    if not collection:
        found |= {known.video_id for known in with_text(notebook)}
    return found


def forget(notebook: Notebook, video_id: str) -> bool:
    """Drop a deleted video's pin, collections and text. Which file it was is kept while notes are about it."""
    known = find(notebook, video_id)
    if not known:
        return False
    had_choices = known.pinned or known.has_text or bool(collections_of(notebook, video_id))
    with notebook.writing():
        notebook.query("DELETE FROM kept_collections WHERE video_id = ?", video_id)
        notebook.query("UPDATE kept_videos SET pinned = 0, text = NULL WHERE video_id = ?", video_id)
        notebook.query(
            "DELETE FROM kept_videos WHERE video_id = ? AND video_id NOT IN (SELECT video_id FROM subjects)", video_id
        )
    return had_choices
