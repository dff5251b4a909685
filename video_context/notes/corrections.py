"""Applying corrections to a transcript. They are kept as rules, so that they apply again after a new ingest."""

import math
from bisect import bisect_right
from itertools import accumulate

import regex

from video_context import text
from video_context.records import Segment, Word
from video_context.speech import segments as shaping
from video_context.store.notebook import Correction

_LETTER = rf"[\w--[{text.UNSPACED}]]"
_GLOSSARY_CHARACTERS = 300  # Whisper's prompt is short.
_TERM_WORDS = 4


def pattern(words: str) -> regex.Pattern[str]:
    """Whole words, in any case, whatever punctuation stands between them."""
    pieces = [regex.escape(piece).replace("'", "['’]") for piece in words.replace("’", "'").split()]
    opening, closing = (regex.match(_LETTER, edge, regex.V1) is not None for edge in (words[0], words[-1]))
    body = r"[\s,.;:!?-]*\s[\s\"“]*".join(pieces)
    return regex.compile(f"(?<!{_LETTER})" * opening + body + f"(?!{_LETTER})" * closing, regex.IGNORECASE | regex.V1)


def apply(said: list[Segment], correction: Correction) -> tuple[list[Segment], int]:
    """The same segments at the same starts, one of which may end up empty, and how many places changed."""
    low, high = correction.start, math.inf if correction.end is None else correction.end
    said, changes = list(said), 0
    inside = [at for at, s in enumerate(said) if s.start < high and (s.end > low or s.start >= low)]
    if correction.find and inside:
        changes += _replace(said, inside, correction, low, high)
    for at in inside if correction.speaker else []:
        segment = said[at]
        if low <= (segment.start + segment.end) / 2 <= high and correction.was_speaker in (None, segment.speaker):
            changes += segment.speaker != correction.speaker
            said[at] = segment._replace(speaker=correction.speaker)
    return said, changes


def _replace(said: list[Segment], inside: list[int], correction: Correction, low: float, high: float) -> int:
    """A match may run from one cue into the next. Its replacement goes into the first."""
    assert correction.find and correction.replace is not None
    inside = [at for at in inside if said[at].text]
    offsets = list(accumulate((len(said[at].text) + 1 for at in inside), initial=0))
    whole, changes = " ".join(said[at].text for at in inside), 0
    # "Smith" is not corrected inside the "John Smith" that it would become.
    done = [m.span() for m in regex.finditer(regex.escape(correction.replace), whole)] if correction.replace else []
    for match in reversed(list(pattern(correction.find).finditer(whole))):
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
