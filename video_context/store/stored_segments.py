"""The segments of transcripts, with their word times and what they were before any correction."""

import json
import math
from collections.abc import Iterator

from video_context.core.records import Segment, Span, Word
from video_context.store import stage_results
from video_context.store.database import Database

_PAGE_ROWS = 2000


def clear_segments(db: Database, video: int) -> None:
    """Remove a video's transcript."""
    db.query("DELETE FROM segments WHERE video = ?", video)


def _row(segment: Segment) -> tuple[str, str | None, str | None]:
    words = [
        (round(1000 * (word.start - segment.start)), round(1000 * (word.end - word.start)), len(word.text))
        for word in segment.words
    ]
    return segment.text, segment.speaker, json.dumps(words, separators=(",", ":")) if words else None


def _segment(start: float, end: float, text: str, speaker: str | None, packed: str | None) -> Segment:
    return Segment(start, end, text, speaker, tuple(_unpacked(start, text, packed)) if packed else ())


def add_segments(db: Database, video: int, segments: list[Segment]) -> None:
    """Add segments to a video's transcript."""
    db.many(
        "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, NULL)", [(video, s.start, s.end, *_row(s)) for s in segments]
    )


def segments(
    db: Database, video: int, start: float = 0, end: float = math.inf, words: bool = False
) -> Iterator[Segment]:
    """Yield the segments that start in the range, after the one that is still being spoken at `start`."""
    before = db.query(
        "SELECT start, end FROM segments WHERE video = ? AND start <= ? ORDER BY start DESC LIMIT 1", video, start
    )
    for earlier_start, earlier_end in before:
        if earlier_end > start:
            start = earlier_start
    sql = """SELECT start, end, text, speaker, iif(?, words, NULL) FROM segments
        WHERE video = ? AND start >= ? AND start < ? AND text != '' ORDER BY start LIMIT ?"""
    while rows := db.query(sql, words, video, start, end, _PAGE_ROWS):
        yield from (_segment(*row) for row in rows)
        start = math.nextafter(rows[-1][0], math.inf)


def count_segments(db: Database, video: int, start: float, end: float) -> int:
    """Return how many segments `segments` yields for that range at most."""
    sql = "SELECT count(*) FROM segments WHERE video = ? AND start >= ? AND start < ?"
    return int(db.value(sql, video, start, end)) + 1


def originals(db: Database, video: int) -> list[Segment]:
    """Return the transcript as it was before any correction."""
    rows = db.query(
        "SELECT start, end, original, text, speaker, words FROM segments WHERE video = ? ORDER BY start", video
    )
    return [_segment(start, end, *(json.loads(original) if original else now)) for start, end, original, *now in rows]


def corrected(db: Database, video: int) -> list[Segment]:
    """Return the transcript as it stands, with the segments that a correction has emptied."""
    sql = "SELECT start, end, text, speaker, words FROM segments WHERE video = ? ORDER BY start"
    return [_segment(*row) for row in db.query(sql, video)]


def set_corrected(db: Database, video: int, before: list[Segment], after: list[Segment]) -> bool:
    """Store the corrected segments beside their originals. Return whether any text or speaker is now different."""
    now = db.query("SELECT text, speaker FROM segments WHERE video = ? ORDER BY start", video)
    rows = [
        (*_row(new), None if new == old else json.dumps(_row(old)), video, new.start)
        for old, new, stored in zip(before, after, now, strict=True)
        if stored != (new.text, new.speaker)
    ]
    db.many("UPDATE segments SET text = ?, speaker = ?, words = ?, original = ? WHERE video = ? AND start = ?", rows)
    if rows:  # A segment that is rebuilt from its original may have lost the times of its words.
        stage_results.forget(db, video, "words")
    return bool(rows)


def lacks_word_times(db: Database, video: int) -> bool:
    """Tell whether any segment has no times for its words."""
    return bool(db.query("SELECT 1 FROM segments WHERE video = ? AND words IS NULL AND text != '' LIMIT 1", video))


def set_words(db: Database, video: int, timed: list[Segment]) -> None:
    """Store the word times of those segments, unless their text has changed meanwhile."""
    sql = "UPDATE segments SET words = ? WHERE video = ? AND start = ? AND text = ?"
    db.many(sql, [(_row(segment)[2], video, segment.start, segment.text) for segment in timed])


def _unpacked(start: float, text: str, packed: str) -> Iterator[Word]:
    at = 0
    for offset, length, characters in json.loads(packed):
        yield Word(
            round(start + offset / 1000, 3), round(start + (offset + length) / 1000, 3), text[at : at + characters]
        )
        at += characters


def last_segment(db: Database, video: int) -> Span | None:
    """Return the span of the last segment, if there is one."""
    rows = db.query("SELECT start, end FROM segments WHERE video = ? ORDER BY start DESC LIMIT 1", video)
    return rows[0] if rows else None
