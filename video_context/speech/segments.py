"""The form in which every transcript is stored, wherever its words came from."""

import textwrap
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

import regex

from video_context import text
from video_context.records import Segment, Span, Word, merge_spans

LONGEST_SEGMENT = 400  # characters, so that a page or a snippet always has room for a whole one
_PAUSE_SECONDS = 1.5
_LONGEST_SENTENCE_WORDS = 30
_WORD = regex.compile(rf"\s*(?:[{text.UNSPACED}\p{{M}}]{{1,3}}\p{{P}}*|[^\s{text.UNSPACED}]+)")


def tidy(segments: Iterable[Segment], after: float = -1) -> list[Segment]:
    """Short segments whose starts rise by at least a millisecond, so that a start names one segment."""
    result = []
    for segment in sorted((part for whole in segments for part in _split(whole)), key=lambda s: s.start):
        after = round(max(segment.start, after + 0.001, 0), 3)
        result.append(segment._replace(start=after, end=round(max(segment.end, after), 3)))
    return result


def _split(segment: Segment) -> Iterator[Segment]:
    if len(segment.text) <= LONGEST_SEGMENT:
        yield segment
    elif segment.words and all(len(word.text) < LONGEST_SEGMENT / 2 for word in segment.words):
        yield from sentences(segment.words, segment.speaker)
    else:
        pace, start = max(0, segment.end - segment.start) / len(segment.text), segment.start
        for part in textwrap.wrap(segment.text, LONGEST_SEGMENT // 2, break_on_hyphens=False):
            yield Segment(start, start := start + pace * len(part), part, segment.speaker)


def sentences(words: Iterable[Word], speaker: str | None = None) -> Iterator[Segment]:
    run: list[Word] = []

    def finished() -> Segment:
        run[0] = run[0]._replace(text=run[0].text.lstrip())
        return Segment(run[0].start, run[-1].end, "".join(word.text for word in run), speaker, tuple(run))

    for word in words:
        # Not inside "3.5" or "e-mail", which arrive in pieces.
        if run and (word.text[0] == " " or not word.text.isascii()):
            said = "".join(w.text for w in run)
            long = text.word_count(said) >= _LONGEST_SENTENCE_WORDS or len(said) > LONGEST_SEGMENT / 2
            if long or text.ends_sentence(said) or word.start - run[-1].end > _PAUSE_SECONDS:
                yield finished()
                run = []
        run.append(word)
    if run:
        yield finished()


def timed_words(segment: Segment) -> Iterator[Word]:
    """Where a cue has no word times, its words share it by their length."""
    for start, end, said in segment.words or (Word(*segment[:3]),):
        pieces = _WORD.findall(said)
        edges = [round(start + (end - start) * at / len(said), 3) for at in accumulate(map(len, pieces), initial=0)]
        yield from map(Word, edges, edges[1:], pieces)


def whole_words(segment: Segment) -> list[Word]:
    """Whisper gives "3.5" or "e-mail" in pieces."""
    words: list[Word] = []
    for word in timed_words(segment):
        if words and word.text[0] != " " and word.text.isascii():
            word = Word(words[-1].start, word.end, words.pop().text + word.text)
        words.append(word)
    return words


def trimmed(word: Word, pauses: list[Span]) -> Word:
    """An aligner gives every pause to some word. Keep the word's longest stretch of sound."""
    near = pauses[max(0, bisect_left(pauses, (word.start,)) - 1) : bisect_left(pauses, (word.end,))]
    start, end = max(gaps(near, word[:2], 0), key=lambda part: part[1] - part[0], default=word[:2])
    return Word(round(start, 3), round(end, 3), word.text)


def gaps(covered: Iterable[Span], within: Span, longer_than: float) -> list[Span]:
    low, high = within
    spans = merge_spans([(max(start, low), min(end, high)) for start, end in covered if end >= low and start <= high])
    edges = [low, *(edge for span in spans for edge in span), high]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end - start > longer_than]
