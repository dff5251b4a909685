"""Applying corrections to a transcript. They are kept as rules, so that they apply again after a new ingest."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

import regex

from video_context.core import segments as shaping
from video_context.core import text
from video_context.core.records import Segment, Word
from video_context.store.notebook_entries import Correction

_LETTER = rf"[\w--[{text.UNSPACED}]]"
_IS_LETTER = regex.compile(_LETTER, regex.V1)
_TOKEN = regex.compile(rf"{_LETTER}+|[{text.UNSPACED}]", regex.V1)
_GLOSSARY_CHARACTERS = 300  # Whisper's prompt is short.
_TERM_WORDS = 4


def _matches(words: str, whole: str) -> Iterator[regex.Match[str]]:
    """Whole words, in any case, whatever punctuation stands between them."""
    pieces = [regex.escape(piece).replace("'", "['’]") for piece in words.replace("’", "'").split()]
    # The edges are checked here, because a pattern that holds them takes ten times as long to compile.
    pattern = regex.compile(r"[\s,.;:!?-]*\s[\s\"“]*".join(pieces), regex.IGNORECASE | regex.V1)
    opens, closes = _IS_LETTER.match(words[0]), _IS_LETTER.match(words[-1])
    position = 0
    while match := pattern.search(whole, position):
        start, end = match.span()
        if (opens and start and _IS_LETTER.match(whole, start - 1)) or (closes and _IS_LETTER.match(whole, end)):
            position = start + 1
        else:
            position = end
            yield match


class Corrector:
    """Applies rules to a transcript, each in time that depends on where its words stand, not on the whole length."""

    def __init__(self, said: list[Segment]) -> None:
        self.said = list(said)  # the same segments at the same starts, some of which may end up empty
        self._starts = [segment.start for segment in said]
        self._latest_ends = list(accumulate((segment.end for segment in said), max))
        self._holding: defaultdict[str, set[int]] = defaultdict(set)
        self._index(range(len(said)))

    def apply(self, correction: Correction) -> int:
        """Returns how many places changed."""
        said, changes = self.said, 0
        low, high = correction.start, math.inf if correction.end is None else correction.end
        span = range(bisect_left(self._latest_ends, low), bisect_left(self._starts, high))
        for run in self._runs_to_search(correction, span) if correction.find else []:
            inside = [at for at in run if said[at].end > low or said[at].start >= low]
            changes += _replace(said, inside, correction, low, high)
            self._index(inside)
        for at in span if correction.speaker else []:
            segment = said[at]
            if low <= (segment.start + segment.end) / 2 <= high and correction.was_speaker in (None, segment.speaker):
                changes += segment.speaker != correction.speaker
                said[at] = segment._replace(speaker=correction.speaker)
        return changes

    def _index(self, positions: Iterable[int]) -> None:
        for at in positions:
            for token in _TOKEN.findall(self.said[at].text.casefold()):
                self._holding[token].add(at)

    def _runs_to_search(self, correction: Correction, span: range) -> list[range]:
        """The segments that hold the rule's rarest word, with as many around them as a match could reach."""
        tokens = _TOKEN.findall((correction.find or "").casefold())
        if not tokens:
            return [span]
        reach = len(f"{correction.find} {correction.replace}".split())
        runs: list[range] = []
        for at in sorted(at for at in min((self._holding[token] for token in tokens), key=len) if at in span):
            first, last = self._beyond(at, -1, reach, span), self._beyond(at, 1, reach, span)
            if runs and first <= runs[-1].stop:
                first = runs.pop().start
            runs.append(range(first, last + 1))
        return runs

    def _beyond(self, at: int, step: int, words: int, span: range) -> int:
        while words > 0 and at + step in span:
            at += step
            words -= len(self.said[at].text.split())
        return at


def apply(said: list[Segment], correction: Correction) -> tuple[list[Segment], int]:
    """The corrected segments, and how many places changed."""
    corrector = Corrector(said)
    changes = corrector.apply(correction)
    return corrector.said, changes


def _replace(said: list[Segment], inside: list[int], correction: Correction, low: float, high: float) -> int:
    """A match may run from one cue into the next. Its replacement goes into the first."""
    assert correction.find and correction.replace is not None
    inside = [at for at in inside if said[at].text]
    offsets = list(accumulate((len(said[at].text) + 1 for at in inside), initial=0))
    whole, changes = " ".join(said[at].text for at in inside), 0
    # "Smith" is not corrected inside the "John Smith" that it would become.
    done = list(_places(correction.replace, whole))
    for match in reversed(list(_matches(correction.find, whole))):
        around = done[max(0, bisect_right(done, (match.start(), math.inf)) - 1) :][:1]
        if any(start <= match.start() and match.end() <= end for start, end in around):
            continue
        first, last = (bisect_right(offsets, position) - 1 for position in (match.start(), match.end() - 1))
        spoken = _word_at(said[inside[first]], match.start() - offsets[first])
        if spoken and not (spoken.start < high and spoken.end > low):
            continue
        for index in range(first, last + 1):
            start, end = max(0, match.start() - offsets[index]), match.end() - offsets[index]
            said[inside[index]] = _spliced(said[inside[index]], start, end, correction.replace * (index == first))
        changes += 1
    return changes


def _places(words: str, whole: str) -> Iterator[tuple[int, int]]:
    start = whole.find(words) if words else -1
    while start >= 0:
        yield start, start + len(words)
        start = whole.find(words, start + len(words))


def _word_at(segment: Segment, character: int) -> Word | None:
    index = bisect_right(list(accumulate(len(word.text) for word in segment.words)), character)
    return segment.words[index] if index < len(segment.words) else None


def _spliced(segment: Segment, start: int, end: int, replacement: str) -> Segment:
    """The new words take over the time of those that they replace."""
    changed = " ".join((segment.text[:start] + replacement + segment.text[end:]).split())
    if not segment.words or not changed:
        return segment._replace(text=changed, words=())
    edges = list(accumulate((len(word.text) for word in segment.words), initial=0))
    first, last = bisect_right(edges, start) - 1, min(bisect_right(edges, end - 1), len(segment.words)) - 1
    middle = (segment.text[edges[first] : start] + replacement + segment.text[end : edges[last + 1]]).rstrip()
    middle = regex.sub(" +", " ", middle)
    fresh = shaping.timed_words(Segment(segment.words[first].start, segment.words[last].end, middle)) if middle else ()
    words = [*segment.words[:first], *fresh, *segment.words[last + 1 :]]
    words[0] = words[0]._replace(text=words[0].text.lstrip())
    return segment._replace(text="".join(word.text for word in words), words=tuple(words))


def glossary(every: list[Correction], collections: list[str]) -> list[str]:
    """The terms that were put right in those collections, latest first."""
    terms = [each.replace for each in reversed(every) if each.replace and set(each.collections) & set(collections)]
    terms = [term for term in dict.fromkeys(terms) if text.word_count(term) <= _TERM_WORDS]
    return terms[: bisect_right(list(accumulate(len(term) + 2 for term in terms)), _GLOSSARY_CHARACTERS)]
