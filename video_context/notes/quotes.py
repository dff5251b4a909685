"""Checking a quotation against what is said and shown in a video."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rapidfuzz import fuzz

from video_context.core import clock, grouping, segments, text
from video_context.core.errors import VideoContextError
from video_context.core.reading_order import reading_order
from video_context.core.records import Box, Segment, Span, Word
from video_context.core.words import phrases, terms
from video_context.store import screen_text, stored_segments
from video_context.store.database import Database
from video_context.store.notebook_entries import Note
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class QuoteParameters:
    """How near its span a quote must be, and how the closest wording is found for one that is not there."""

    slack_seconds: float = 1.0  # Transcripts show whole seconds.
    fastest_speech: float = 30  # characters a second, which bounds when a word of an untimed cue can be said
    lines_at_once: int = 4  # of screen text, which a quote may run over
    passage_characters: int = 60  # A quote may run over one more passage for each this many characters.
    near_bonus: float = 4  # points in 100, by which wording within the span is preferred


PARAMETERS = QuoteParameters()
_LOOKBACK_SECONDS = 30  # for a segment that starts before a span. Notes store digests that depend on it.

Where = Literal["speech", "screen"]


class Wording(NamedTuple):
    """Some text of a video, with when and where it occurs."""

    text: str
    start: float
    end: float
    where: Where


def _spoken_text(db: Database, video: Video, span: Span, whole_cues: bool) -> str:
    """Return the words that may be said in the span: by their times where they have any, or else by their cue's."""
    start, end = span
    low = start - PARAMETERS.slack_seconds
    high = end + PARAMETERS.slack_seconds
    parts = []
    for segment in stored_segments.segments(db, video.key, max(0, start - _LOOKBACK_SECONDS), high, words=True):
        if segment.words:
            words = list(segment.words)
        elif segment.end <= start or segment.start >= high - PARAMETERS.slack_seconds / 2:
            continue
        elif whole_cues:
            words = [Word(segment.start, segment.end, segment.text)]
        else:
            words = list(_possible_times(segment))
        parts.append("".join(word.text for word in words if word.end > low and word.start < high).strip())
    return text.join(parts)


def _possible_times(cue: Segment) -> Iterator[Word]:
    """Yield each word from the earliest to the latest that it can be said, given the words before and after it."""
    seconds = min(cue.end - cue.start, len(cue.text) / PARAMETERS.fastest_speech)
    for word in segments.timed_words(cue._replace(end=cue.start + seconds)):
        yield word._replace(end=word.end + cue.end - cue.start - seconds)


def words_digest(db: Database, video: Video, span: Span) -> str:
    """Return a digest of the segments that touch the span, by which a note notices a later correction there."""
    start, end = span
    nearby = stored_segments.segments(db, video.key, max(0, start - _LOOKBACK_SECONDS), end + 0.001)
    words = " ".join(segment.text for segment in nearby if segment.end >= start)
    return hashlib.sha256(words.encode()).hexdigest()[:16]


def _screen_texts(db: Database, video: Video, span: Span) -> Iterator[str]:
    """Yield the text of each state of the screen within the span."""
    start, _ = span
    placed = screen_text.placements(db, video.key, span)
    for time in sorted({max(at.start, start) for _, at in placed}):
        lines: list[tuple[str, Box]] = [(line, at.box) for line, at in placed if at.start <= time < at.end]
        yield " ".join(line for line, _ in reading_order(lines, lambda item: item[1]))


def _quoted_from(db: Database, video: Video, span: Span, quote: str, whole_cues: bool) -> Where | None:
    phrase = phrases.phrase(quote, video.transcript.written_in if video.transcript else "en")
    if not phrase:
        return None
    if phrase.pattern.search(terms.canonical(_spoken_text(db, video, span, whole_cues))):
        return "speech"
    if any(phrase.pattern.search(terms.canonical(state)) for state in _screen_texts(db, video, span)):
        return "screen"
    return None


def quote_holds(db: Database, video: Video | None, note: Note) -> bool | None:
    """Tell whether a note's quote is in its span. Returns None if the index lacks the text that it was taken from."""
    if not video:
        return None
    # Stored and imported notes may date from format 1, in which any cue that touched the span counted whole.
    if _quoted_from(db, video, (note.start, note.end), note.quote or "", whole_cues=True):
        return True
    if note.quoted_from == "screen":
        return False if video.screen else None
    is_transcribed = video.transcript and video.transcript.resume_at is None
    return False if is_transcribed else None


def check_quote(db: Database, video: Video, span: Span, quote: str) -> Where:
    """Return whether the quote is said or shown in the span. If neither, raise with the closest wording as the hint."""
    if not phrases.phrase(quote):
        raise VideoContextError("INVALID_ARGUMENT", "The quote has no words.")
    if where := _quoted_from(db, video, span, quote, whole_cues=False):
        return where
    start, end = span
    problem = f"That quote is not said or shown between {clock.stamp(start)} and {clock.stamp(end)}."
    found = closest_wording(db, video, quote, span)
    if not found:
        raise VideoContextError("INVALID_ARGUMENT", problem, "The video has no text; cite a frame instead.")
    place = f"{found.where}, start={found.start:g}, end={found.end:g} ({clock.stamp(found.start)})"
    raise VideoContextError("INVALID_ARGUMENT", problem, f'The closest wording is "{found.text}" in {place}.')


def closest_wording(db: Database, video: Video, quote: str, near: Span) -> Wording | None:
    """Return the text of the video that is most like the quote, preferring that near the span. None if it has none."""
    wanted = quote.lower()
    near_start, near_end = near

    def similarity(run: list[Wording]) -> tuple[float, float]:
        whole = " ".join(part.text for part in run).lower()
        score = fuzz.partial_ratio(wanted, whole) if len(whole) >= len(wanted) else fuzz.ratio(wanted, whole)
        if run[0].start <= near_end and run[-1].end >= near_start:
            score += PARAMETERS.near_bonus
        return score, -abs(run[0].start - near_start)

    runs = _candidate_runs(db, video, len(quote))
    if not runs:
        return None
    best = max(runs, key=similarity)
    score, _ = similarity(best)
    logger.debug(
        "Of %d runs of text, that at %.1f s is closest to the quote, scoring %.0f.", len(runs), best[0].start, score
    )
    return _matching_part(best, wanted)


def _candidate_runs(db: Database, video: Video, quote_length: int) -> list[list[Wording]]:
    """Return every run of neighbouring passages of speech, or of lines on one screen, that could hold the quote."""
    passages = grouping.from_speech(stored_segments.segments(db, video.key))
    spoken = [Wording(each.text, each.start, each.end, "speech") for each in passages]
    reach = 2 + quote_length // PARAMETERS.passage_characters
    runs = [spoken[at : at + reach] for at in range(len(spoken))]
    screens = defaultdict(list)
    for line, placement in screen_text.placements(db, video.key):
        screens[placement.start].append(Wording(line, placement.start, placement.end, "screen"))
    for lines in screens.values():
        runs += [lines[at : at + PARAMETERS.lines_at_once] for at in range(len(lines))]
    return runs


def _matching_part(run: list[Wording], wanted: str) -> Wording:
    """Return the whole words of a run that match best, with the times of the parts that hold them."""
    whole = " ".join(part.text for part in run)
    match = fuzz.partial_ratio_alignment(wanted, whole.lower())
    assert match
    start = whole.rfind(" ", 0, match.dest_start + 1) + 1
    end = f"{whole} ".find(" ", max(0, match.dest_end - 1))
    covered = []
    position = 0
    for part in run:
        if position < end and position + len(part.text) > start:
            covered.append(part)
        position += len(part.text) + 1
    covered = covered or run[:1]
    return Wording(text.shortened(whole[start:end], 1000), covered[0].start, covered[-1].end, run[0].where)
