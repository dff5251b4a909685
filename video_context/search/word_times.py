"""When the words of a passage are said: to the word where the transcript has word times, and otherwise to the cue."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from video_context.core import text
from video_context.core.records import Span, Word
from video_context.core.segments import whole_words
from video_context.core.words import terms
from video_context.search.lookup import Lookup
from video_context.search.phrase_search import Occurrence
from video_context.store import stored_segments

_ROWS_KEPT = 64  # Occurrences come in order, so only the latest rows are asked for again.


class _Timing(NamedTuple):
    start: float
    end: float
    lead_in: float  # where its cue starts if that is a sentence, and otherwise its own start


class WordTimes:
    """Looks up the times of occurrences in speech. Each passage is read once, however many of them it has."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._timings = lru_cache(_ROWS_KEPT)(self._read)

    def span(self, occurrence: Occurrence) -> Span:
        """Return from when to when an occurrence's words are said."""
        first = self._at(occurrence.row, occurrence.word)
        last = self._at(occurrence.row, occurrence.word + occurrence.length - 1)
        return first.start, last.end

    def lead_in(self, occurrence: Occurrence) -> float:
        """Return where to start playing, so as to hear the words at once but not cut into their sentence."""
        return self._at(occurrence.row, occurrence.word).lead_in

    def _at(self, row: int, word: int) -> _Timing:
        """Return the timing of a word, counted from the start of a row and on into the next."""
        timings, is_last = self._timings(row)
        while word >= len(timings) and not is_last:
            word -= len(timings)
            row += 1
            timings, is_last = self._timings(row)
        return timings[min(word, len(timings) - 1)]

    def _read(self, row: int) -> tuple[list[_Timing], bool]:
        """Return a timing for each canonical word of a row, and whether the row is its video's last."""
        catalog = self._lookup.catalog
        shard = catalog.shard_of(row)
        is_last = bool(row + 1 == catalog.offsets[shard + 1])
        found = self._lookup.passages(np.array([row] if is_last else [row, row + 1]))
        video = int(catalog.owners[shard])
        end = math.inf if is_last else found[row + 1].start
        timings = []
        for segment in stored_segments.segments(self._lookup.db, video, found[row].start, end, words=True):
            is_sentence = text.ends_sentence(segment.text)
            words = whole_words(segment) if segment.words else [Word(segment.start, segment.end, segment.text)]
            for word in words:
                timing = _Timing(word.start, word.end, segment.start if is_sentence else word.start)
                timings += [timing] * _word_count(word.text)
        if is_last and not timings:
            timings.append(_Timing(found[row].start, found[row].end, found[row].start))
        return timings, is_last


@lru_cache(1 << 14)
def _word_count(piece: str) -> int:
    return len(terms.canonical(piece).split())
