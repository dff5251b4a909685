"""Transcripts, placements of screen text and keyframe times."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from video_context.records import Placement, Reading, Segment, Span, Word, merge_spans
from video_context.store.database import Database
from video_context.store.passages import id_range

_PAGE_ROWS = 2000
_OBSCURED_SECONDS = 2  # A line that is unreadable for no longer, as under a pointer, has not left.


def clear_segments(db: Database, video: int) -> None:
    db.query("DELETE FROM segments WHERE video = ?", video)


def add_segments(db: Database, video: int, segments: list[Segment]) -> None:
    def packed(segment: Segment) -> str | None:
        words = [
            (round(1000 * (word.start - segment.start)), round(1000 * (word.end - word.start)), len(word.text))
            for word in segment.words
        ]
        return json.dumps(words, separators=(",", ":")) if words else None

    db.many("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?)", [(video, *s[:4], packed(s)) for s in segments])


def segments(
    db: Database, video: int, start: float = 0, end: float = math.inf, words: bool = False
) -> Iterator[Segment]:
    """Those that start in the range, and the one still being spoken at `start`, unless another starts just then."""
    before = db.query(
        "SELECT start, end FROM segments WHERE video = ? AND start <= ? ORDER BY start DESC LIMIT 1", video, start
    )
    if before and before[0][1] > start:
        start = before[0][0]
    sql = "SELECT start, end, text, speaker, words FROM segments WHERE video = ? AND start >= ? AND start < ?"
    while rows := db.query(f"{sql} ORDER BY start LIMIT ?", video, start, end, _PAGE_ROWS):
        for begins, ends, text, speaker, packed in rows:
            yield Segment(
                begins, ends, text, speaker, tuple(_unpacked(begins, text, packed)) if words and packed else ()
            )
        start = math.nextafter(rows[-1][0], math.inf)


def _unpacked(start: float, text: str, packed: str) -> Iterator[Word]:
    at = 0
    for offset, length, characters in json.loads(packed):
        yield Word(
            round(start + offset / 1000, 3), round(start + (offset + length) / 1000, 3), text[at : at + characters]
        )
        at += characters


def last_segment(db: Database, video: int) -> Span | None:
    rows = db.query("SELECT start, end FROM segments WHERE video = ? ORDER BY start DESC LIMIT 1", video)
    return rows[0] if rows else None


def add_placements(db: Database, first: int, lines: Iterable[list[Placement]]) -> None:
    rows = [(passage, p.start, p.end, *p.box) for passage, placements in enumerate(lines, first) for p in placements]
    db.many("INSERT OR IGNORE INTO placements VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def visible_spans(db: Database, lines: Iterable[int]) -> dict[int, list[Span]]:
    """When each line was on screen, wherever it stood."""
    spans = defaultdict(list)
    sql = "SELECT passage, start, end FROM json_each(?) CROSS JOIN placements ON passage = value"
    for passage, start, end in db.query(sql, json.dumps(list(lines))):
        spans[passage].append((start, end))
    return {passage: merge_spans(found, _OBSCURED_SECONDS) for passage, found in spans.items()}


def on_screen(db: Database, video: int, time: float) -> list[Reading]:
    sql = """SELECT text, confidence, x0, y0, x1, y1 FROM placements p CROSS JOIN passages ON id = passage
        WHERE passage BETWEEN ?1 AND ?2 AND p.start <= ?3 AND p.end > ?3"""
    return [Reading(row[0], row[2:], row[1]) for row in db.query(sql, *id_range(video, "screen"), time)]


def placements(db: Database, video: int) -> list[tuple[str, Placement]]:
    """Of every searchable line, in order of time."""
    sql = """SELECT text, p.start, p.end, x0, y0, x1, y1 FROM placements p CROSS JOIN passages ON id = passage
        WHERE passage BETWEEN ? AND ? AND passages.end >= 0 ORDER BY p.start, passage"""
    return [(row[0], Placement(row[1], row[2], row[3:])) for row in db.query(sql, *id_range(video, "screen"))]


def set_keyframes(db: Database, video: int, times: list[float]) -> None:
    db.query("DELETE FROM keyframes WHERE video = ?", video)
    db.many("INSERT OR IGNORE INTO keyframes VALUES (?, ?)", [(video, time) for time in times])


def keyframes(db: Database, video: int) -> list[float]:
    return [time for (time,) in db.query("SELECT time FROM keyframes WHERE video = ? ORDER BY time", video)]


def keyframe_at(db: Database, video: int, time: float) -> float | None:
    """The one that was on screen then, or the first."""
    sql = """SELECT coalesce((SELECT max(time) FROM keyframes WHERE video = ?1 AND time <= ?2),
        (SELECT min(time) FROM keyframes WHERE video = ?1))"""
    found: float | None = db.value(sql, video, time)
    return found
