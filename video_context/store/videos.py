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
    """By id or by any alias."""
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
    found = _select(db, "WHERE key IN (SELECT value FROM json_each(?))", json.dumps(list(keys)))
    return {video.key: video for video in found}


def titles(db: Database, keys: list[int]) -> dict[int, tuple[str, str]]:
    """The id and title of each."""
    sql = "SELECT key, id, about ->> 'title' FROM videos WHERE key IN (SELECT value FROM json_each(?))"
    return {row[0]: row[1:] for row in db.query(sql, json.dumps(keys))}


def page(db: Database, collection: str | None, offset: int = 0, limit: int = -1) -> list[Video]:
    """Newest first, an order that reading does not disturb."""
    where = _IN_COLLECTION if collection else "?1 IS NULL"
    return _select(db, f"WHERE {where} ORDER BY key DESC LIMIT ?2 OFFSET ?3", collection or None, limit, offset)


def count(db: Database, collection: str | None = None) -> int:
    return len(members(db, collection)) if collection else int(db.value("SELECT count(*) FROM videos"))


def least_recently_used(db: Database) -> list[Video]:
    return _select(db, "ORDER BY accessed_at")


def not_embedded_with(db: Database, model: str) -> list[Video]:
    return _select(db, "WHERE embed_model != ?", model)


def add(db: Database, video_id: str, source: Origin, about: Metadata) -> Video:
    sql = "INSERT INTO videos(id, source, about, accessed_at) VALUES (?, ?, ?, ?)"
    forget_eviction(db, video_id)
    db.query(sql, video_id, source.model_dump_json(), about.model_dump_json(), time.time())
    return _select(db, "WHERE id = ?", video_id)[0]


def forget_eviction(db: Database, video_id: str) -> None:
    db.query("DELETE FROM evictions WHERE video_id = ?", video_id)


def update(db: Database, video: Video, **changes: Any) -> Video:
    def encoded(value: Any) -> Any:
        return (
            value.model_dump_json()
            if isinstance(value, Record)
            else json.dumps(value)
            if isinstance(value, dict)
            else value
        )

    assignments = ", ".join(f"{column} = ?" for column in changes)
    db.query(f"UPDATE videos SET {assignments} WHERE key = ?", *map(encoded, changes.values()), video.key)
    return video.model_copy(update=changes)


def set_notes(db: Database, video: Video, topic: str, notes: list[str]) -> Video:
    """Replace the notes that the video's status shows on one topic, such as a stage."""
    return update(db, video, notes=video.notes | {topic: list(dict.fromkeys(notes))})


def touch(db: Database, keys: list[int]) -> None:
    db.query(
        "UPDATE videos SET accessed_at = ? WHERE key IN (SELECT value FROM json_each(?))", time.time(), json.dumps(keys)
    )


def alias_after(db: Database, key: int, prefix: str) -> str | None:
    """The rest of the video's alias that begins so."""
    name = db.value("SELECT name FROM aliases WHERE video = ? AND name LIKE ? || '%'", key, prefix)
    return str(name).removeprefix(prefix) if name else None


def alias(db: Database, video: Video, *names: str) -> None:
    db.many("INSERT OR REPLACE INTO aliases VALUES (?, ?)", [(name, video.key) for name in names])


def unalias(db: Database, video: Video, *prefixes: str) -> list[str]:
    """Remove the video's aliases that begin so, and return them."""
    sql = "DELETE FROM aliases WHERE video = ? AND name LIKE ? || '%' RETURNING name"
    return [name for prefix in prefixes for (name,) in db.query(sql, video.key, prefix)]


def ids(db: Database) -> set[str]:
    return {name for (name,) in db.query("SELECT id FROM videos")}


def absent(db: Database, video_ids: set[str]) -> set[str]:
    """Those of the ids that the index lacks."""
    sql = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM videos)"
    return {name for (name,) in db.query(sql, json.dumps(list(video_ids)))}


def with_notes(db: Database, names: list[str]) -> list[str]:
    """Those of the ids whose ingest left a note."""
    sql = """SELECT videos.id FROM json_each(?) named CROSS JOIN videos ON videos.id = named.value
        WHERE EXISTS (SELECT 1 FROM json_each(notes) stage WHERE json_array_length(stage.value) > 0)"""
    return list(dict.fromkeys(name for (name,) in db.query(sql, json.dumps(names))))


def partly_indexed(db: Database) -> set[int]:
    """Those whose last ingest failed, and left their speech or their screen missing or incomplete."""
    sql = """SELECT key FROM jobs INDEXED BY failed_jobs CROSS JOIN videos ON videos.id = subject
        WHERE error IS NOT NULL AND kind = 'ingest' AND error ->> 'code' != 'EMBED_FAILED' AND (
        transcript IS NULL OR screen IS NULL OR transcript ->> 'resume_at' IS NOT NULL
        OR transcript ->> 'unchecked_gaps' OR transcript ->> 'outdated' OR screen ->> 'outdated'
    )"""
    return {key for (key,) in db.query(sql)}


def holds_anything(db: Database) -> bool:
    return bool(db.query("SELECT 1 FROM videos WHERE index_bytes + file_bytes > 0 LIMIT 1"))


def collect(db: Database, video: Video, collection: str) -> None:
    db.query("INSERT OR IGNORE INTO collections VALUES (?, ?)", collection, video.key)


def members(db: Database, collection: str) -> list[int]:
    return [key for (key,) in db.query("SELECT video FROM collections WHERE name = ?", collection)]


def collections_of(db: Database, key: int) -> list[str]:
    return [name for (name,) in db.query("SELECT name FROM collections WHERE video = ?", key)]


def collections(db: Database) -> dict[str, int]:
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
    passages.clear(db, video.key, "speech")
    passages.clear(db, video.key, "screen")
    db.query("DELETE FROM videos WHERE key = ?", video.key)


def delete(db: Database, video: Video) -> None:
    """Remove the rows and cancel the job, inside the caller's transaction. The folder goes once that commits."""
    if by_keys(db, [video.key]):
        forget(db, video)
        db.query("DELETE FROM jobs WHERE subject = ?", video.id)


def folder(db: Database, key: int) -> Path:
    return db.root / "videos" / str(key)  # Named by number, so that no title or id can steer a path.


def keyframe_file(db: Database, video: Video) -> Path | None:
    return folder(db, video.key) / video.screen.file if video.screen and video.screen.file else None


def tidy_files(db: Database, key: int) -> None:
    """Remove keyframes that were replaced, and count what is left."""
    with db.writing():
        current, total = db.value("SELECT screen ->> 'file' FROM videos WHERE key = ?", key), 0
        for path in folder(db, key).rglob("*"):
            with suppress(OSError):
                if path.name.startswith("keyframes-") and path.name != current:
                    path.unlink()
                total += path.stat().st_size * path.is_file()
        db.query("UPDATE videos SET file_bytes = ? WHERE key = ?", total, key)


def discard_exports(db: Database, key: int) -> None:
    shutil.rmtree(folder(db, key) / EXPORTS, ignore_errors=True)


def keys(db: Database) -> set[int]:
    return {key for (key,) in db.query("SELECT key FROM videos INDEXED BY videos_by_use")}


def used_bytes(db: Database) -> int:
    return db.size() + int(db.value("SELECT total(file_bytes) FROM videos"))
