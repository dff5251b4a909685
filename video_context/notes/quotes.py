"""Checking a quotation against what is said and shown, and whether what a note rests on has changed since."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rapidfuzz import fuzz

from video_context.core import clock, grouping, segments, text
from video_context.core.errors import VideoContextError
from video_context.core.layout import reading_order
from video_context.core.records import Box, Segment, Span, Word
from video_context.core.words import phrases, terms
from video_context.store import content
from video_context.store.database import Database
from video_context.store.notebook_entries import Note
from video_context.store.video_record import Video

_SLACK_SECONDS = 1.0  # Transcripts show whole seconds.
_LINES_AT_ONCE = 4
_FASTEST_SPEECH = 30  # characters a second

Where = Literal["speech", "screen"]


class _Wording(NamedTuple):
    text: str
    span: Span
    where: Where


def spoken(db: Database, video: Video, span: Span, whole_cues: bool) -> str:
    """The words that may be said in the span: by their times where they have any, and otherwise by their cue's."""
    low, high = span[0] - _SLACK_SECONDS, span[1] + _SLACK_SECONDS
    parts = []
    for segment in content.segments(db, video.key, max(0, span[0] - 30), high, words=True):
        if segment.words:
            words = list(segment.words)
        elif segment.end <= span[0] or segment.start >= high - _SLACK_SECONDS / 2:
            continue
        elif whole_cues:
            words = [Word(segment.start, segment.end, segment.text)]
        else:
            words = list(_possible_times(segment))
        parts.append("".join(word.text for word in words if word.end > low and word.start < high).strip())
    return text.join(parts)


def _possible_times(cue: Segment) -> Iterator[Word]:
    """Each word from the earliest to the latest that it can be said, given the words before and after it."""
    seconds = min(cue.end - cue.start, len(cue.text) / _FASTEST_SPEECH)
    for word in segments.timed_words(cue._replace(end=cue.start + seconds)):
        yield word._replace(end=word.end + cue.end - cue.start - seconds)


def words_digest(db: Database, video: Video, span: Span) -> str:
    said = [s.text for s in content.segments(db, video.key, max(0, span[0] - 30), span[1] + 0.001) if s.end >= span[0]]
    return hashlib.sha256(" ".join(said).encode()).hexdigest()[:16]


def _shown(db: Database, video: Video, span: Span) -> Iterator[str]:
    """The text of each state of the screen within the span."""
    placed = content.placements(db, video.key, span)
    for time in sorted({max(at.start, span[0]) for _, at in placed}):
        lines: list[tuple[str, Box]] = [(line, at.box) for line, at in placed if at.start <= time < at.end]
        yield " ".join(line for line, _ in reading_order(lines, lambda item: item[1]))


def _quoted_from(db: Database, video: Video, span: Span, quote: str, whole_cues: bool) -> Where | None:
    if not (phrase := phrases.phrase(quote, video.transcript.written_in if video.transcript else "en")):
        return None
    if phrase.pattern.search(terms.canonical(spoken(db, video, span, whole_cues))):
        return "speech"
    if any(phrase.pattern.search(terms.canonical(state)) for state in _shown(db, video, span)):
        return "screen"
    return None


def quote_holds(db: Database, video: Video | None, note: Note) -> bool | None:
    """Whether a note's quote is in its span, or None where the index lacks the text that it was taken from."""
    if not video:
        return None
    # Stored and imported notes may date from format 1, in which any cue that touched the span counted whole.
    if _quoted_from(db, video, (note.start, note.end), note.quote or "", whole_cues=True):
        return True
    transcribed = video.transcript and video.transcript.resume_at is None
    return False if (video.screen if note.quoted_from == "screen" else transcribed) else None


def check_quote(db: Database, video: Video, span: Span, quote: str) -> Where:
    if not phrases.phrase(quote):
        raise VideoContextError("INVALID_ARGUMENT", "The quote has no words.")
    if where := _quoted_from(db, video, span, quote, whole_cues=False):
        return where
    problem = f"That quote is not said or shown between {clock.stamp(span[0])} and {clock.stamp(span[1])}."
    if not (found := closest(db, video, quote, span)):
        raise VideoContextError("INVALID_ARGUMENT", f"{problem} The video has no text; cite a frame instead.")
    place = f"{found.where}, start={found.span[0]:g}, end={found.span[1]:g} ({clock.stamp(found.span[0])})"
    raise VideoContextError("INVALID_ARGUMENT", f'{problem} The closest wording is "{found.text}" in {place}.')


def closest(db: Database, video: Video, quote: str, near: Span) -> _Wording | None:
    said = grouping.from_speech(content.segments(db, video.key))
    reach = 2 + len(quote) // 60
    runs = [[_Wording(p.text, (p.start, p.end), "speech") for p in said[at : at + reach]] for at in range(len(said))]
    states = defaultdict(list)
    for line, at in content.placements(db, video.key):
        states[at.start].append(_Wording(line, at[:2], "screen"))
    runs += [lines[at : at + _LINES_AT_ONCE] for lines in states.values() for at in range(len(lines))]
    wanted = quote.lower()

    def likeness(run: list[_Wording]) -> tuple[float, float]:
        whole = " ".join(part.text for part in run).lower()
        score = fuzz.partial_ratio(wanted, whole) if len(whole) >= len(wanted) else fuzz.ratio(wanted, whole)
        return score + 4 * (run[0].span[0] <= near[1] and run[-1].span[1] >= near[0]), -abs(run[0].span[0] - near[0])

    if not runs:
        return None
    best = max(runs, key=likeness)
    whole = " ".join(part.text for part in best)
    match = fuzz.partial_ratio_alignment(wanted, whole.lower())
    assert match
    start, end = whole.rfind(" ", 0, match.dest_start + 1) + 1, f"{whole} ".find(" ", max(0, match.dest_end - 1))
    covered, position = [], 0
    for part in best:
        covered += [part.span] * (position < end and position + len(part.text) > start)
        position += len(part.text) + 1
    covered = covered or [best[0].span]
    return _Wording(text.shortened(whole[start:end], 1000), (covered[0][0], covered[-1][1]), best[0].where)
