"""Where and when each line of screen text stood, and the times of the keyframes."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable

from video_context.core.records import OcrLine, Placement, ScreenLine, Span
from video_context.core.spans import merge_spans
from video_context.store.database import Database
from video_context.store.passages import id_range

_OBSCURED_SECONDS = 2  # A line that is unreadable for no longer, as under a pointer, has not left.


def add_placements(db: Database, first: int, lines: Iterable[list[Placement]]) -> None:
    """Store where and when each line stood. `first` is the passage id of the first line."""
    rows = [(passage, p.start, p.end, *p.box) for passage, placements in enumerate(lines, first) for p in placements]
    db.many("INSERT OR IGNORE INTO placements VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def visible_spans(db: Database, lines: Iterable[int]) -> dict[int, list[Span]]:
    """Return when each line was on screen, wherever it stood."""
    spans = defaultdict(list)
    sql = "SELECT passage, start, end FROM json_each(?) CROSS JOIN placements ON passage = value"
    for passage, start, end in db.query(sql, json.dumps(list(lines))):
        spans[passage].append((start, end))
    return {passage: merge_spans(found, _OBSCURED_SECONDS) for passage, found in spans.items()}


def on_screen(db: Database, video: int, time: float) -> list[OcrLine]:
    """Return the lines that are on screen at that time."""
    sql = """SELECT text, confidence, x0, y0, x1, y1 FROM placements p CROSS JOIN passages ON id = passage
        WHERE passage BETWEEN ?1 AND ?2 AND p.start <= ?3 AND p.end > ?3"""
    rows = db.query(sql, *id_range(db, video, "screen"), time)
    return [OcrLine(text, tuple(box), confidence) for text, confidence, *box in rows]


def placements(db: Database, video: int, span: Span = (0, math.inf)) -> list[tuple[str, Placement]]:
    """Return each searchable line that is shown within the span, with its placement, in order of time."""
    sql = """SELECT text, p.start, p.end, x0, y0, x1, y1 FROM placements p CROSS JOIN passages ON id = passage
        WHERE passage BETWEEN ? AND ? AND passages.end >= 0 AND (p.end > ?3 OR p.start >= ?3) AND p.start <= ?4
        ORDER BY p.start, passage"""
    rows = db.query(sql, *id_range(db, video, "screen"), *span)
    return [(text, Placement(start, end, tuple(box))) for text, start, end, *box in rows]


def screen_lines(db: Database, video: int) -> list[ScreenLine]:
    """Return all of a video's lines, also those that only describe a keyframe."""
    sql = """SELECT passage, text, confidence, passages.end >= 0, p.start, p.end, x0, y0, x1, y1
        FROM placements p CROSS JOIN passages ON id = passage WHERE passage BETWEEN ? AND ? ORDER BY passage, p.start"""
    lines: dict[int, ScreenLine] = {}
    for passage, words, confidence, searchable, start, end, *box in db.query(sql, *id_range(db, video, "screen")):
        line = lines.setdefault(passage, ScreenLine(words, confidence, [], bool(searchable)))
        line.placements.append(Placement(start, end, tuple(box)))
    return list(lines.values())


def set_keyframes(db: Database, video: int, times: list[float]) -> None:
    """Replace the times of a video's keyframes."""
    db.query("DELETE FROM keyframes WHERE video = ?", video)
    db.many("INSERT OR IGNORE INTO keyframes VALUES (?, ?)", [(video, time) for time in times])


def keyframes(db: Database, video: int) -> list[float]:
    """Return the times of a video's keyframes, in order."""
    return [time for (time,) in db.query("SELECT time FROM keyframes WHERE video = ? ORDER BY time", video)]


def keyframe_at(db: Database, video: int, time: float) -> float | None:
    """Return the time of the keyframe that was on screen then, or of the first."""
    sql = """SELECT coalesce((SELECT max(time) FROM keyframes WHERE video = ?1 AND time <= ?2),
        (SELECT min(time) FROM keyframes WHERE video = ?1))"""
    found: float | None = db.value(sql, video, time)
    return found
