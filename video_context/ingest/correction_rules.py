"""Applying corrections to a transcript. They are kept as rules, so that they apply again after a new ingest."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

import regex

from video_context.core import text
from video_context.core.records import Segment, Word
from video_context.core.segments import timed_words
from video_context.store.notebook_entries import Correction

_LETTER = rf"[\w--[{text.UNSPACED}]]"
_IS_LETTER = regex.compile(_LETTER, regex.V1)
_TOKEN = regex.compile(rf"{_LETTER}+|[{text.UNSPACED}]", regex.V1)
_GLOSSARY_CHARACTERS = 300  # Whisper's prompt is short.
_TERM_WORDS = 4  # A longer replacement is a sentence rather than a term.


def _matches(words: str, whole: str) -> Iterator[regex.Match[str]]:
    """Yield the places where the words stand whole, in any case and whatever punctuation lies between them."""
    pieces = [regex.escape(piece).replace("'", "['’]") for piece in words.replace("’", "'").split()]
    # The edges are checked here, because a pattern that holds them takes ten times as long to compile.
    pattern = regex.compile(r"[\s,.;:!?-]*\s[\s\"“]*".join(pieces), regex.IGNORECASE | regex.V1)
    starts_with_letter = _IS_LETTER.match(words[0])
    ends_with_letter = _IS_LETTER.match(words[-1])
    position = 0
    while match := pattern.search(whole, position):
        start, end = match.span()
        starts_inside_word = starts_with_letter and start > 0 and _IS_LETTER.match(whole, start - 1)
        ends_inside_word = ends_with_letter and _IS_LETTER.match(whole, end)
        if starts_inside_word or ends_inside_word:
            position = start + 1
        else:
            position = end
            yield match


class Corrector:
    """Applies rules to a transcript, each in time that depends on where its words stand, not on the whole length."""

    def __init__(self, segments: list[Segment]) -> None:
        self.segments = list(segments)  # the same segments at the same starts, some of which may end up empty
        self._starts = [segment.start for segment in segments]
        self._latest_ends = list(accumulate((segment.end for segment in segments), max))
        self._segments_by_token: defaultdict[str, set[int]] = defaultdict(set)  # the segments that have held each token
        self._index(range(len(segments)))

    def apply(self, correction: Correction) -> int:
        """Apply one rule, and return in how many places it changed the transcript."""
        low = correction.start
        high = math.inf if correction.end is None else correction.end
        span = range(bisect_left(self._latest_ends, low), bisect_left(self._starts, high))
        changes = 0
        if correction.find:
            for run in self._runs_to_search(correction, span):
                inside = [at for at in run if self.segments[at].end > low or self.segments[at].start >= low]
                changes += _replace(self.segments, inside, correction, low, high)
                self._index(inside)
        if correction.speaker:
            for at in span:
                segment = self.segments[at]
                is_chosen = low <= (segment.start + segment.end) / 2 <= high and correction.was_speaker in (
                    None,
                    segment.speaker,
                )
                if is_chosen and segment.speaker != correction.speaker:
                    self.segments[at] = segment._replace(speaker=correction.speaker)
                    changes += 1
        return changes

    def _index(self, positions: Iterable[int]) -> None:
        for at in positions:
            for token in _TOKEN.findall(self.segments[at].text.casefold()):
                self._segments_by_token[token].add(at)

    def _runs_to_search(self, correction: Correction, span: range) -> list[range]:
        """Return the segments that hold the rule's rarest word, with as many around them as a match could reach."""
        tokens = _TOKEN.findall((correction.find or "").casefold())
        if not tokens:
            return [span]
        reach = len(f"{correction.find} {correction.replace}".split())
        runs: list[range] = []
        for at in sorted(at for at in min((self._segments_by_token[token] for token in tokens), key=len) if at in span):
            first = self._walk(at, -1, reach, span)
            last = self._walk(at, 1, reach, span)
            if runs and first <= runs[-1].stop:
                first = runs.pop().start
            runs.append(range(first, last + 1))
        return runs

    def _walk(self, at: int, step: int, words: int, span: range) -> int:
        """Return the index reached by stepping from a segment, within the span, until that many words are passed."""
        while words > 0 and at + step in span:
            at += step
            words -= len(self.segments[at].text.split())
        return at


def apply(segments: list[Segment], correction: Correction) -> tuple[list[Segment], int]:
    """Return the corrected segments, and how many places changed."""
    corrector = Corrector(segments)
    changes = corrector.apply(correction)
    return corrector.segments, changes


def _replace(segments: list[Segment], inside: list[int], correction: Correction, low: float, high: float) -> int:
    """Replace the matches in place and count them. One may run over several cues; its replacement goes in the first."""
    assert correction.find and correction.replace is not None
    inside = [at for at in inside if segments[at].text]
    offsets = list(accumulate((len(segments[at].text) + 1 for at in inside), initial=0))
    whole = " ".join(segments[at].text for at in inside)
    changes = 0
    # "Smith" is not corrected inside the "John Smith" that it would become.
    already_right = list(_places(correction.replace, whole))
    for match in reversed(list(_matches(correction.find, whole))):
        if _lies_within(match, already_right):
            continue
        first, last = (bisect_right(offsets, position) - 1 for position in (match.start(), match.end() - 1))
        spoken = _word_at(segments[inside[first]], match.start() - offsets[first])
        if spoken and not (spoken.start < high and spoken.end > low):
            continue
        for index in range(first, last + 1):
            start = max(0, match.start() - offsets[index])
            end = match.end() - offsets[index]
            replacement = correction.replace if index == first else ""
            segments[inside[index]] = _spliced(segments[inside[index]], start, end, replacement)
        changes += 1
    return changes


def _lies_within(match: regex.Match[str], places: list[tuple[int, int]]) -> bool:
    """Tell whether a match lies within one of the places, which are in order and do not overlap."""
    index = bisect_right(places, (match.start(), math.inf)) - 1
    if index < 0:
        return False
    _, end = places[index]
    return match.end() <= end


def _places(words: str, whole: str) -> Iterator[tuple[int, int]]:
    start = whole.find(words) if words else -1
    while start >= 0:
        yield start, start + len(words)
        start = whole.find(words, start + len(words))


def _word_at(segment: Segment, character: int) -> Word | None:
    index = bisect_right(list(accumulate(len(word.text) for word in segment.words)), character)
    return segment.words[index] if index < len(segment.words) else None


def _spliced(segment: Segment, start: int, end: int, replacement: str) -> Segment:
    """Replace a range of a segment's characters. The new words take over the time of those that they replace."""
    changed = " ".join((segment.text[:start] + replacement + segment.text[end:]).split())
    if not segment.words or not changed:
        return segment._replace(text=changed, words=())
    edges = list(accumulate((len(word.text) for word in segment.words), initial=0))
    first = bisect_right(edges, start) - 1
    last = min(bisect_right(edges, end - 1), len(segment.words)) - 1
    middle = (segment.text[edges[first] : start] + replacement + segment.text[end : edges[last + 1]]).rstrip()
    middle = regex.sub(" +", " ", middle)
    fresh = timed_words(Segment(segment.words[first].start, segment.words[last].end, middle)) if middle else ()
    words = [*segment.words[:first], *fresh, *segment.words[last + 1 :]]
    words[0] = words[0]._replace(text=words[0].text.lstrip())
    return segment._replace(text="".join(word.text for word in words), words=tuple(words))


def glossary(corrections: list[Correction], collections: list[str]) -> list[str]:
    """Return the terms that were corrected in those collections, latest first, as many as fit Whisper's prompt."""
    terms = [
        each.replace for each in reversed(corrections) if each.replace and set(each.collections) & set(collections)
    ]
    terms = [term for term in dict.fromkeys(terms) if text.word_count(term) <= _TERM_WORDS]
    return terms[: bisect_right(list(accumulate(len(term) + 2 for term in terms)), _GLOSSARY_CHARACTERS)]
