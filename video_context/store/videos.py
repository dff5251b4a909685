"""Videos, their names, collections and files."""

import json
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from video_context.core.errors import VideoContextError
from video_context.core.records import Metadata, Record
from video_context.store import passages
from video_context.store.database import Database
from video_context.store.video_record import Origin, Video

EXPORTS = "exports"  # inside a video's folder
_COLUMNS = list(Video.__annotations__)
_JSON = {"source", "about", "transcript", "screen", "notes"}
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM videos"
_IN_COLLECTION = "key IN (SELECT video FROM collections WHERE name = ?1)"


def _select(db: Database, clause: str, *values: Any) -> list[Video]:
    found = []
    for row in db.query(f"{_SELECT} {clause}", *values):
        fields = {c: json.loads(v) if c in _JSON and v else v for c, v in zip(_COLUMNS, row, strict=True)}
        fields["source"] = Origin.model_validate(fields["source"]).at_hand()
        found.append(Video.model_validate(fields))
    return found


def find(db: Database, name: str) -> Video | None:
    """Return the video with that id or alias."""
    found = _select(db, "WHERE id = ?1 OR key = (SELECT video FROM aliases WHERE name = ?1) ORDER BY id != ?1", name)
    return found[0] if found else None


def by_key(db: Database, key: int) -> Video | None:
    """Return the video as it is stored now, or None if it has been deleted."""
    return next(iter(_select(db, "WHERE key = ?", key)), None)


def current(db: Database, video: Video) -> Video:
    """Read a video's record again, or raise if it has been deleted meanwhile."""
    found = by_key(db, video.key)
    if not found:
        raise VideoContextError("INGEST_INTERRUPTED", "The video was deleted just now.", "Ingest it again.")
    return found


def by_keys(db: Database, keys: Iterable[int]) -> dict[int, Video]:
    """Return the videos that have those keys, by key."""
    found = _select(db, "WHERE key IN (SELECT value FROM json_each(?))", json.dumps(list(keys)))
    return {video.key: video for video in found}


def titles(db: Database, keys: list[int]) -> dict[int, tuple[str, str]]:
    """Return the id and the title of each of those videos, by key."""
    sql = "SELECT key, id, about ->> 'title' FROM videos WHERE key IN (SELECT value FROM json_each(?))"
    return {key: (video_id, title) for key, video_id, title in db.query(sql, json.dumps(keys))}


def page(db: Database, collection: str | None, offset: int = 0, limit: int = -1) -> list[Video]:
    """Return the videos of a collection, or all, newest first. Reading them does not disturb that order."""
    where = _IN_COLLECTION if collection else "?1 IS NULL"
    return _select(db, f"WHERE {where} ORDER BY key DESC LIMIT ?2 OFFSET ?3", collection or None, limit, offset)


def count(db: Database, collection: str | None = None) -> int:
    """Count the videos of a collection, or all."""
    return len(members(db, collection)) if collection else int(db.value("SELECT count(*) FROM videos"))


def least_recently_used(db: Database) -> list[Video]:
    """Return all videos, the least recently used first."""
    return _select(db, "ORDER BY accessed_at")


def not_embedded_with(db: Database, model: str) -> list[Video]:
    """Return the videos whose vectors are of another model."""
    return _select(db, "WHERE embed_model != ?", model)


def add(db: Database, video_id: str, source: Origin, about: Metadata) -> Video:
    """Add a video of which nothing is indexed yet."""
    sql = "INSERT INTO videos(id, source, about, accessed_at) VALUES (?, ?, ?, ?)"
    forget_eviction(db, video_id)
    db.query(sql, video_id, source.model_dump_json(), about.model_dump_json(), time.time())
    return _select(db, "WHERE id = ?", video_id)[0]


def forget_eviction(db: Database, video_id: str) -> None:
    """Stop reporting a video as evicted."""
    db.query("DELETE FROM evictions WHERE video_id = ?", video_id)


def _encoded(value: Any) -> Any:
    if isinstance(value, Record):
        return value.model_dump_json()
    return json.dumps(value) if isinstance(value, dict) else value


def update(db: Database, video: Video, **changes: Any) -> Video:
    """Store those fields of a video, and return it with them."""
    assignments = ", ".join(f"{column} = ?" for column in changes)
    db.query(f"UPDATE videos SET {assignments} WHERE key = ?", *map(_encoded, changes.values()), video.key)
    return video.model_copy(update=changes)


def set_notes(db: Database, video: Video, topic: str, notes: list[str]) -> Video:
    """Replace the notes that the video's status shows on one topic, such as a stage."""
    return update(db, video, notes=video.notes | {topic: list(dict.fromkeys(notes))})


def touch(db: Database, keys: list[int]) -> None:
    """Count the videos as used now."""
    db.query(
        "UPDATE videos SET accessed_at = ? WHERE key IN (SELECT value FROM json_each(?))", time.time(), json.dumps(keys)
    )


def alias_after(db: Database, key: int, prefix: str) -> str | None:
    """Return the rest of the video's alias that has this prefix, if it has one."""
    name = db.value("SELECT name FROM aliases WHERE video = ? AND name LIKE ? || '%'", key, prefix)
    return str(name).removeprefix(prefix) if name else None


def alias(db: Database, video: Video, *names: str) -> None:
    """Make those names lead to the video."""
    db.many("INSERT OR REPLACE INTO aliases VALUES (?, ?)", [(name, video.key) for name in names])


def unalias(db: Database, video: Video, *prefixes: str) -> list[str]:
    """Remove the video's aliases that begin so, and return them."""
    sql = "DELETE FROM aliases WHERE video = ? AND name LIKE ? || '%' RETURNING name"
    return [name for prefix in prefixes for (name,) in db.query(sql, video.key, prefix)]


def ids(db: Database) -> set[str]:
    """Return the id of every video."""
    return {name for (name,) in db.query("SELECT id FROM videos")}


def absent(db: Database, video_ids: set[str]) -> set[str]:
    """Return those of the ids that the index lacks."""
    sql = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM videos)"
    return {name for (name,) in db.query(sql, json.dumps(list(video_ids)))}


def with_notes(db: Database, names: list[str]) -> list[str]:
    """Return those of the ids whose ingest left a note."""
    sql = """SELECT videos.id FROM json_each(?) named CROSS JOIN videos ON videos.id = named.value
        WHERE EXISTS (SELECT 1 FROM json_each(notes) stage WHERE json_array_length(stage.value) > 0)"""
    return list(dict.fromkeys(name for (name,) in db.query(sql, json.dumps(names))))


def partly_indexed(db: Database) -> set[int]:
    """Return the keys of the videos whose ingest failed, and left their speech or screen missing or incomplete."""
    sql = """SELECT key FROM jobs INDEXED BY failed_jobs CROSS JOIN videos ON videos.id = subject
        WHERE error IS NOT NULL AND kind = 'ingest' AND error ->> 'code' != 'EMBED_FAILED' AND (
        transcript IS NULL OR screen IS NULL OR transcript ->> 'resume_at' IS NOT NULL
        OR transcript ->> 'unchecked_gaps' OR transcript ->> 'outdated' OR screen ->> 'outdated'
    )"""
    return {key for (key,) in db.query(sql)}


def holds_anything(db: Database) -> bool:
    """Tell whether any video takes up space."""
    return bool(db.query("SELECT 1 FROM videos WHERE index_bytes + file_bytes > 0 LIMIT 1"))


def collect(db: Database, video: Video, collection: str) -> None:
    """Add a video to a collection."""
    db.query("INSERT OR IGNORE INTO collections VALUES (?, ?)", collection, video.key)


def members(db: Database, collection: str) -> list[int]:
    """Return the keys of a collection's videos."""
    return [key for (key,) in db.query("SELECT video FROM collections WHERE name = ?", collection)]


def collections_of(db: Database, key: int) -> list[str]:
    """Return the names of the collections that a video is in."""
    return [name for (name,) in db.query("SELECT name FROM collections WHERE video = ?", key)]


def collections(db: Database) -> dict[str, int]:
    """Return the number of videos in each collection, by its name."""
    return dict(db.query("SELECT name, count(*) FROM collections GROUP BY name"))


def merge(db: Database, duplicate: Video, original: Video) -> None:
    """Make every name of the duplicate lead to the original."""
    for table in ("aliases", "collections"):
        db.query(f"UPDATE OR IGNORE {table} SET video = ? WHERE video = ?", original.key, duplicate.key)
    db.query("UPDATE batch_items SET subject = ? WHERE subject = ?", original.id, duplicate.id)
    db.query("UPDATE videos SET pinned = max(pinned, ?) WHERE key = ?", duplicate.pinned, original.key)
    forget(db, duplicate)
    alias(db, original, duplicate.id)


def forget(db: Database, video: Video) -> None:
    """Remove the rows, inside the caller's transaction. The folder goes afterwards, or with the next sweep."""
    passages.clear_video(db, video.key)
    db.query("DELETE FROM videos WHERE key = ?", video.key)


def delete(db: Database, video: Video) -> None:
    """Remove the rows and cancel the job, inside the caller's transaction. The folder goes once that commits."""
    if by_keys(db, [video.key]):
        forget(db, video)
        db.query("DELETE FROM jobs WHERE subject = ?", video.id)


def folder(db: Database, key: int) -> Path:
    """Return the folder of a video's keyframes and cached exports."""
    return db.root / "videos" / str(key)  # Named by number, so that no title or id can steer a path.


def keyframe_file(db: Database, video: Video) -> Path | None:
    """Return the file that holds a video's keyframes, if it has any."""
    return folder(db, video.key) / video.screen.file if video.screen and video.screen.file else None


def tidy_files(db: Database, key: int) -> None:
    """Remove keyframes that were replaced, and count what is left."""
    with db.writing():
        in_use = db.value("SELECT screen ->> 'file' FROM videos WHERE key = ?", key)
        total = 0
        for path in folder(db, key).rglob("*"):
            with suppress(OSError):
                if path.name.startswith("keyframes-") and path.name != in_use:
                    path.unlink()
                elif path.is_file():
                    total += path.stat().st_size
        db.query("UPDATE videos SET file_bytes = ? WHERE key = ?", total, key)


def discard_exports(db: Database, key: int) -> None:
    """Remove a video's cached exports, which a change to its transcript outdates."""
    shutil.rmtree(folder(db, key) / EXPORTS, ignore_errors=True)


def keys(db: Database) -> set[int]:
    """Return the key of every video."""
    return {key for (key,) in db.query("SELECT key FROM videos INDEXED BY videos_by_use")}


def used_bytes(db: Database) -> int:
    """Return the size of the index and of the videos' files, which is what the quota counts."""
    return db.size() + int(db.value("SELECT total(file_bytes) FROM videos"))
