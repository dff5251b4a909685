"""Measurements that a stage stores as one block of bytes, such as the sound's level over time."""

from video_context.store import passages
from video_context.store.database import Database


def read(db: Database, video: int, name: str) -> bytes | None:
    """Return the measurement of that name, or None if it has not been made."""
    data: bytes | None = db.value("SELECT data FROM signals WHERE video = ? AND name = ?", video, name)
    return data


def write(db: Database, video: int, name: str, data: bytes) -> None:
    """Store a measurement in place of any earlier one of that name."""
    db.query("INSERT OR REPLACE INTO signals VALUES (?, ?, ?)", video, name, data)
    passages.count_bytes(db, video)


def clear(db: Database, video: int, name: str) -> None:
    """Remove the measurement of that name."""
    db.query("DELETE FROM signals WHERE video = ? AND name = ?", video, name)
