"""Shaping any transcript, from captions or from Whisper, into short segments and whole words with times."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import regex

from video_context.core import text
from video_context.core.records import Segment, Span, Word
from video_context.core.spans import gaps


@dataclass(frozen=True)
class SegmentParameters:
    """Where a segment ends, if no sentence does."""

    max_characters: int = 400  # so that a page or a snippet always has room for a whole segment
    long_characters: int = 200  # A segment ends with the word that passes this, which leaves room for any word.
    long_words: int = 30  # It also ends at this many words, as speech without punctuation would not.
    pause_seconds: float = 1.5  # A longer pause ends it, so that its time leads to its words.


PARAMETERS = SegmentParameters()

# As many whole words as fit in a long segment, or that many characters of one longer word.
_TEXT_PART = regex.compile(
    rf"\S(?:.{{0,{PARAMETERS.long_characters - 2}}}\S)?(?=\s|$)|\S{{{PARAMETERS.long_characters}}}"
)
_UNIT_SIGN = regex.compile(r"\s[%\p{Sc}]\p{P}*")  # which French sets apart from its number
_WORD = regex.compile(rf"\s*(?:[{text.UNSPACED}\p{{M}}]{{1,3}}\p{{P}}*|[^\s{text.UNSPACED}]+)")


def tidy(segments: Iterable[Segment], after: float = -1) -> list[Segment]:
    """Split long segments and sort them all, so that each starts at least a millisecond after the one before.

    A start then names one segment. `after` is the start of the stored segment that these follow, if any.
    """
    result = []
    start = after
    for segment in sorted((part for whole in segments for part in _split(whole)), key=lambda part: part.start):
        start = round(max(segment.start, start + 0.001, 0), 3)
        result.append(segment._replace(start=start, end=round(max(segment.end, start), 3)))
    return result


def _split(segment: Segment) -> Iterator[Segment]:
    if len(segment.text) <= PARAMETERS.max_characters:
        yield segment
    elif segment.words and all(len(word.text) < PARAMETERS.long_characters for word in segment.words):
        yield from sentences(segment.words, segment.speaker)
    else:
        seconds_per_character = max(0, segment.end - segment.start) / len(segment.text)
        start = segment.start
        for part in _TEXT_PART.findall(segment.text):
            end = start + seconds_per_character * len(part)
            yield Segment(start, end, part, segment.speaker)
            start = end


def sentences(words: Iterable[Word], speaker: str | None = None) -> Iterator[Segment]:
    """Group timed words into segments, each of which ends with a sentence, at a pause, or when it grows long."""
    run: list[Word] = []
    run_text = ""
    for word in words:
        if run and _starts_segment(word, run[-1], run_text):
            yield _from_words(run, speaker)
            run = []
            run_text = ""
        run.append(word)
        run_text += word.text
    if run:
        yield _from_words(run, speaker)


def _starts_segment(word: Word, previous: Word, text_so_far: str) -> bool:
    if len(text_so_far) + len(word.text) <= PARAMETERS.max_characters and _continues(previous.text, word.text):
        return False
    return (
        text.word_count(text_so_far) >= PARAMETERS.long_words
        or len(text_so_far) > PARAMETERS.long_characters
        or text.ends_sentence(text_so_far)
        or word.start - previous.end > PARAMETERS.pause_seconds
    )


def _from_words(run: list[Word], speaker: str | None) -> Segment:
    words = (run[0]._replace(text=run[0].text.lstrip()), *run[1:])
    return Segment(words[0].start, words[-1].end, "".join(word.text for word in words), speaker, words)


def _continues(before: str, piece: str) -> bool:
    """Tell whether a piece is the rest of a word. Whisper gives "3.5", "e-mail" and "l'été" in pieces."""
    if piece[0].isspace():
        return before[-1].isdigit() and _UNIT_SIGN.fullmatch(piece) is not None
    if piece.isascii():
        return True
    if any(map(text.is_unspaced, before[-1] + piece)):
        return False
    return not (piece[0].isupper() and text.ends_sentence(before))


def joined_pieces(pieces: Iterable[Word]) -> list[Word]:
    """Return the words, with the pieces of each joined into one."""
    words: list[Word] = []
    for piece in pieces:
        if words and _continues(words[-1].text, piece.text):
            words[-1] = Word(words[-1].start, piece.end, words[-1].text + piece.text)
        else:
            words.append(piece)
    return words


def with_whole_words(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Yield the segments, with any word that is split between two moved to the second. No segment's start changes."""
    previous = None
    for segment in segments:
        if previous and previous.speaker == segment.speaker and text.splits_word(previous.text, segment.text):
            kept, _, moved = previous.text.rpartition(" ")
            words = segment.words
            if words:
                words = (words[0]._replace(text=moved + words[0].text), *words[1:])
            segment = segment._replace(text=moved + segment.text, words=words)
            previous = _shortened_to(previous, kept) if kept else None
        if previous:
            yield previous
        previous = segment
    if previous:
        yield previous


def _shortened_to(segment: Segment, opening: str) -> Segment:
    offsets = accumulate((len(word.text) for word in segment.words), initial=0)
    words = (
        word._replace(text=word.text[: len(opening) - offset])
        for word, offset in zip(segment.words, offsets, strict=False)
        if offset < len(opening)
    )
    return segment._replace(text=opening, words=tuple(words))


def timed_words(segment: Segment) -> Iterator[Word]:
    """Yield the segment's words or pieces of words. Those without times of their own share their cue's by length."""
    for timed in segment.words or (Word(segment.start, segment.end, segment.text),):
        spelling = timed.text
        if spelling.isascii() and spelling.strip() and " " not in spelling[1:]:  # one word, as most of Whisper's are
            yield timed
            continue
        pieces = _WORD.findall(spelling)
        seconds = timed.end - timed.start
        offsets = accumulate(map(len, pieces), initial=0)
        edges = [round(timed.start + seconds * offset / len(spelling), 3) for offset in offsets]
        yield from map(Word, edges[:-1], edges[1:], pieces, strict=True)


def whole_words(segment: Segment) -> list[Word]:
    """Return each word of a segment, with its own time or its share of the cue's."""
    return joined_pieces(timed_words(segment))


def trimmed(word: Word, pauses: list[Span]) -> Word:
    """Trim the word to its longest stretch between the sorted pauses, since an aligner gives each pause to a word."""
    span = (word.start, word.end)
    near = pauses[max(0, bisect_left(pauses, (word.start,)) - 1) : bisect_left(pauses, (word.end,))]
    start, end = max(gaps(near, span, 0), key=lambda part: part[1] - part[0], default=span)
    return Word(round(start, 3), round(end, 3), word.text)
