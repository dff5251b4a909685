"""The form in which every transcript is stored, wherever its words came from."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

import regex

from video_context.core import text
from video_context.core.records import Segment, Span, Word
from video_context.core.spans import gaps

LONGEST_SEGMENT = 400  # characters, so that a page or a snippet always has room for a whole one
_PAUSE_SECONDS = 1.5
_LONGEST_SENTENCE_WORDS = 30
_PART = regex.compile(rf"\S(?:.{{0,{LONGEST_SEGMENT // 2 - 2}}}\S)?(?=\s|$)|\S{{{LONGEST_SEGMENT // 2}}}")
_UNIT_SIGN = regex.compile(r"\s[%\p{Sc}]\p{P}*")  # which French sets apart from its number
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
        for part in _PART.findall(segment.text):
            yield Segment(start, start := start + pace * len(part), part, segment.speaker)


def sentences(words: Iterable[Word], speaker: str | None = None) -> Iterator[Segment]:
    run: list[Word] = []

    def finished() -> Segment:
        run[0] = run[0]._replace(text=run[0].text.lstrip())
        return Segment(run[0].start, run[-1].end, "".join(word.text for word in run), speaker, tuple(run))

    said = ""
    for word in words:
        if run and (len(said) + len(word.text) > LONGEST_SEGMENT or not _continues(run[-1].text, word.text)):
            long = text.word_count(said) >= _LONGEST_SENTENCE_WORDS or len(said) > LONGEST_SEGMENT / 2
            if long or text.ends_sentence(said) or word.start - run[-1].end > _PAUSE_SECONDS:
                yield finished()
                run = []
                said = ""
        run.append(word)
        said += word.text
    if run:
        yield finished()


def _continues(before: str, piece: str) -> bool:
    """Whether a piece is the rest of a word. Whisper gives "3.5", "e-mail" and "l'été" in pieces."""
    if piece[0].isspace():
        return before[-1].isdigit() and _UNIT_SIGN.fullmatch(piece) is not None
    if piece.isascii():
        return True
    if any(map(text.is_unspaced, before[-1] + piece)):
        return False
    return not (piece[0].isupper() and text.ends_sentence(before))


def joined_pieces(pieces: Iterable[Word]) -> list[Word]:
    """The pieces of each word as one."""
    words: list[Word] = []
    for piece in pieces:
        if words and _continues(words[-1].text, piece.text):
            words[-1] = Word(words[-1].start, piece.end, words[-1].text + piece.text)
        else:
            words.append(piece)
    return words


def with_whole_words(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Where a break between two segments falls inside a word, its first part moves on. No segment's start changes."""
    held = None
    for segment in segments:
        if held and held.speaker == segment.speaker and text.splits_word(held.text, segment.text):
            rest, _, part = held.text.rpartition(" ")
            words = segment.words
            if words:
                words = (words[0]._replace(text=part + words[0].text), *words[1:])
            segment = segment._replace(text=part + segment.text, words=words)
            held = _shortened_to(held, rest) if rest else None
        if held:
            yield held
        held = segment
    if held:
        yield held


def _shortened_to(segment: Segment, opening: str) -> Segment:
    offsets = accumulate((len(word.text) for word in segment.words), initial=0)
    words = (
        word._replace(text=word.text[: len(opening) - offset])
        for word, offset in zip(segment.words, offsets, strict=False)
        if offset < len(opening)
    )
    return segment._replace(text=opening, words=tuple(words))


def timed_words(segment: Segment) -> Iterator[Word]:
    """Where a cue has no word times, its words share it by their length."""
    for start, end, said in segment.words or (Word(*segment[:3]),):
        if said.isascii() and said.strip() and " " not in said[1:]:  # One word, as nearly all of Whisper's are.
            yield Word(start, end, said)
            continue
        pieces = _WORD.findall(said)
        edges = [round(start + (end - start) * at / len(said), 3) for at in accumulate(map(len, pieces), initial=0)]
        yield from map(Word, edges, edges[1:], pieces)


def whole_words(segment: Segment) -> list[Word]:
    """Each word of a segment, with its own time or its share of the cue's."""
    return joined_pieces(timed_words(segment))


def trimmed(word: Word, pauses: list[Span]) -> Word:
    """An aligner gives every pause to some word. Keep the word's longest stretch of sound."""
    near = pauses[max(0, bisect_left(pauses, (word.start,)) - 1) : bisect_left(pauses, (word.end,))]
    start, end = max(gaps(near, word[:2], 0), key=lambda part: part[1] - part[0], default=word[:2])
    return Word(round(start, 3), round(end, 3), word.text)
