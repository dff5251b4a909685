"""Turning transcripts and screen lines into what the index holds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from video_context.core import grouping, text
from video_context.core.records import Kind, Passage, Progress, ScreenLine, Segment
from video_context.core.words import terms
from video_context.extractors.embedding import Vectors
from video_context.store.passages import Indexed

HIDDEN = -1.0  # the end of a line that only describes a keyframe; no range of time includes it
_BATCH = 256  # texts between two reports of progress
_PROSE_WORDS = 3


class Embedded(NamedTuple):
    vectors: dict[int, bytes]
    bits: bytes  # a row for each passage, all zero where it has no vector


def speech(segments: list[Segment], language: str | None) -> list[Indexed]:
    found = grouping.from_speech(segments)
    # Over the neighbours too, since one short passage says little about its language.
    stretches = ([passage.text for passage in found[max(0, at - 5) : at + 25]] for at in range(0, len(found), 20))
    english = [_is_english(stretch, unsure=language in (None, "en")) for stretch in stretches]
    return [entry(passage, english[index // 20]) for index, passage in enumerate(found)]


def entry(passage: Passage, english: bool) -> Indexed:
    listed = terms.index_terms(f"{passage.speaker or ''} {passage.text}")
    return Indexed(passage, listed, text.word_count(passage.text), english and text.is_latin(passage.text))


def screen(lines: list[ScreenLine], language: str | None) -> list[Indexed]:
    english = language in (None, "en") or _is_english([line.text for line in lines], unsure=False)
    return [
        Indexed(
            Passage(
                line.placements[0].start, max(p.end for p in line.placements) if line.searchable else HIDDEN, line.text
            ),
            terms.index_terms(line.text, spellings=True) if line.searchable else "",
            text.word_count(line.text),
            english and text.is_latin(line.text),
            line.confidence,
        )
        for line in lines
    ]


def _is_english(texts: list[str], unsure: bool) -> bool:
    language = text.guess_language(" ".join(texts))
    return language == "en" or (language is None and unsure)


def embed(
    stored: dict[int, Passage], kind: Kind, vectors_of: Callable[[list[str]], Vectors], progress: Progress
) -> Embedded:
    """Code and labels are left to their words, unless they are all that the screen shows."""
    searchable = [key for key, passage in stored.items() if passage.end >= 0]
    wanted = [key for key in searchable if kind != "screen" or _is_prose(stored[key].text)] or searchable
    vectors: dict[int, bytes] = {}
    bits: dict[int, bytes] = {}
    for at in range(0, len(wanted), _BATCH):
        progress(at / len(wanted))
        keys = wanted[at : at + _BATCH]
        for key, vector in zip(keys, vectors_of([stored[key].text for key in keys]), strict=True):
            vectors[key] = as_int8(vector)
            bits[key] = as_bits(np.frombuffer(vectors[key], np.int8).astype(np.float32))  # the same when it is reused
    blank = bytes(len(next(iter(bits.values()), b"")))
    return Embedded(vectors, b"".join(bits.get(key, blank) for key in stored))


def texts_to_embed(stored: dict[int, Passage], kind: Kind) -> list[str]:
    searchable = [passage.text for passage in stored.values() if passage.end >= 0]
    return [each for each in searchable if kind != "screen" or _is_prose(each)] or searchable


def reusing(known: dict[str, bytes], vectors_of: Callable[[list[str]], Vectors], texts: list[str]) -> Vectors:
    fresh = [each for each in texts if each not in known]
    made = dict(zip(fresh, vectors_of(fresh), strict=True)) if fresh else {}
    return np.array([made[each] if each in made else np.frombuffer(known[each], np.int8) for each in texts], np.float32)


def _is_prose(line: str) -> bool:
    plain = sum(character.isalpha() or character == " " for character in line)
    return text.word_count(line) >= _PROSE_WORDS and plain >= 0.85 * len(line)


def as_int8(vector: Vectors) -> bytes:
    """Scaled to fill the range, which leaves its cosines as they were."""
    return bytes(np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())


def as_bits(vector: Vectors) -> bytes:
    """Padded to whole machine words."""
    return np.packbits(np.pad(vector > 0, (0, -len(vector) % 64))).tobytes()
