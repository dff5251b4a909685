"""Timed events: whatever a stage finds at a time, with an optional label, score and box."""

from collections.abc import Iterable

from video_context.core.records import Event, Span
from video_context.store import passages
from video_context.store.database import Database

_NO_BOX = (None, None, None, None)


def add(db: Database, video: int, kind: str, events: Iterable[Event]) -> None:
    """Store events of one kind."""
    rows = [
        (video, kind, event.start, event.end, event.label, event.score, event.track, *(event.box or _NO_BOX))
        for event in events
    ]
    columns = "video, kind, start, end, label, score, track, x0, y0, x1, y1"
    db.many(f"INSERT INTO events({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    passages.count_bytes(db, video)


def clear(db: Database, video: int, kind: str) -> None:
    """Remove the video's events of that kind."""
    db.query("DELETE FROM events WHERE video = ? AND kind = ?", video, kind)


def within(db: Database, video: int, kind: str, span: Span) -> list[Event]:
    """Return the events of that kind that touch the span, in order of their start."""
    sql = """SELECT start, end, label, score, track, x0, y0, x1, y1 FROM events
        WHERE video = ? AND kind = ? AND end >= ? AND start < ? ORDER BY start, rowid"""
    return [
        Event(start, end, label, score, None if x0 is None else (x0, y0, x1, y1), track)
        for start, end, label, score, track, x0, y0, x1, y1 in db.query(sql, video, kind, *span)
    ]
