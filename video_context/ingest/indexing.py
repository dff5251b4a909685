"""Turning what the stages extract into passages, terms and vectors in the index.

A `PassageStage` stores its text with `store_passages`, and the vectors stage then embeds that. A stage with vectors
in a space of its own also calls `store_vectors`.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from video_context.core import grouping, text
from video_context.core.records import Kind, Passage, Progress, ScreenLine, Segment
from video_context.core.words import terms
from video_context.extractors.embedding import Vectors
from video_context.store import passages, vector_encoding
from video_context.store.database import Database
from video_context.store.passages import TEXT_SPACE, IndexEntry

logger = logging.getLogger(__name__)

EmbedTexts = Callable[[list[str]], Vectors]

_TEXTS_AT_ONCE = 256  # between two reports of progress


@dataclass(frozen=True)
class IndexingParameters:
    """The tuned numbers that decide which passages count as English, and which screen lines as prose."""

    # One short passage says little about its language, so it is guessed for a block of them, with a margin.
    language_block_passages: int = 20
    language_margin_passages: int = 5
    # Code and labels have fewer words, or a smaller share of letters and spaces, and their vectors mislead.
    prose_words: int = 3
    prose_letter_share: float = 0.85


PARAMETERS = IndexingParameters()


class EncodedVectors(NamedTuple):
    """A shard's vectors, as `passages.set_vectors` takes them."""

    vectors: dict[int, bytes]  # by passage id
    bits: bytes  # a row for each passage, all zero where it has no vector


def store_passages(
    db: Database,
    video: int,
    kind: Kind,
    found: Sequence[Passage],
    language: str | None = None,
    spaces: Sequence[str] = (TEXT_SPACE,),
) -> None:
    """Replace a video's passages of one kind, inside the caller's transaction. They come in order of time.

    Their words can be searched at once. `language` is the code of their language, if that is known, and `spaces` are
    those in which they are to have vectors.
    """
    english = _is_english([passage.text for passage in found], default=language in (None, "en"))
    passages.clear(db, video, kind)
    passages.append(db, video, kind, [entry(passage, english) for passage in found], spaces)


def store_vectors(db: Database, video: int, kind: Kind, space: str, model: str, vectors: Vectors) -> None:
    """Replace the vectors of a video's passages of one kind in one space, inside the caller's transaction.

    `vectors` has a row for each stored passage, in order. A row of zeros leaves its passage without a vector.
    """
    ids = list(passages.of_video(db, video, kind))
    by_id = {key: vector_encoding.as_int8(vector) for key, vector in zip(ids, vectors, strict=True) if vector.any()}
    passages.set_vectors(db, video, kind, model, *_with_bits(ids, by_id), space)


def texts_to_embed(stored: dict[int, Passage], kind: Kind) -> list[str]:
    """Return the texts of those of a shard's passages that `embed` gives a vector."""
    return [stored[key].text for key in _worth_embedding(stored, kind)]


def entry(passage: Passage, english: bool) -> IndexEntry:
    """Return the index entry of a passage, which is also found by its speaker's name."""
    listed = terms.index_terms(f"{passage.speaker or ''} {passage.text}")
    return IndexEntry(passage, listed, text.word_count(passage.text), english and text.is_latin(passage.text))


def speech(segments: list[Segment], language: str | None) -> list[IndexEntry]:
    """Group a transcript's segments into passages, and return their index entries."""
    found = grouping.from_speech(segments)
    block = PARAMETERS.language_block_passages
    margin = PARAMETERS.language_margin_passages
    entries = []
    for at in range(0, len(found), block):
        nearby = [passage.text for passage in found[max(0, at - margin) : at + block + margin]]
        english = _is_english(nearby, default=language in (None, "en"))
        entries += [entry(passage, english) for passage in found[at : at + block]]
    return entries


def screen(lines: list[ScreenLine], language: str | None) -> list[IndexEntry]:
    """Return an index entry for each screen line. A line that only describes a keyframe is hidden from search."""
    english = language in (None, "en") or _is_english([line.text for line in lines], default=False)
    return [_screen_entry(line, english) for line in lines]


def embed(stored: dict[int, Passage], kind: Kind, embed_texts: EmbedTexts, progress: Progress) -> EncodedVectors:
    """Return the text vectors of one shard's passages, which are given by id. Nothing is stored."""
    wanted = _worth_embedding(stored, kind)
    vectors: dict[int, bytes] = {}
    for at in range(0, len(wanted), _TEXTS_AT_ONCE):
        progress(at / len(wanted))
        keys = wanted[at : at + _TEXTS_AT_ONCE]
        for key, vector in zip(keys, embed_texts([stored[key].text for key in keys]), strict=True):
            vectors[key] = vector_encoding.as_int8(vector)
    return _with_bits(list(stored), vectors)


def reusing(known: dict[str, bytes], embed_texts: EmbedTexts, texts: list[str]) -> Vectors:
    """Return a vector for each text, running the model only on those that have no stored vector in `known`."""
    new = [each for each in texts if each not in known]
    made = dict(zip(new, embed_texts(new), strict=True)) if new else {}
    vectors = [made[each] if each in made else vector_encoding.from_int8(known[each]) for each in texts]
    return np.array(vectors, np.float32)


def _with_bits(ids: list[int], vectors: dict[int, bytes]) -> EncodedVectors:
    # The bits come from the int8 form, so that they are the same when a stored vector is reused.
    bits = {key: vector_encoding.as_bits(vector_encoding.from_int8(vector)) for key, vector in vectors.items()}
    blank = bytes(len(next(iter(bits.values()), b"")))
    return EncodedVectors(vectors, b"".join(bits.get(key, blank) for key in ids))


def _screen_entry(line: ScreenLine, english: bool) -> IndexEntry:
    end = passages.HIDDEN_END
    listed = ""
    if line.searchable:
        end = max(placement.end for placement in line.placements)
        listed = terms.index_terms(line.text, spellings=True)
    passage = Passage(line.placements[0].start, end, line.text)
    english = english and text.is_latin(line.text)
    return IndexEntry(passage, listed, text.word_count(line.text), english, line.confidence)


def _is_english(texts: list[str], default: bool) -> bool:
    language = text.guess_language(" ".join(texts))
    return default if language is None else language == "en"


def _worth_embedding(stored: dict[int, Passage], kind: Kind) -> list[int]:
    """Return the ids to embed. Code and labels on screen are left to their words, unless nothing else is shown."""
    searchable = [key for key, passage in stored.items() if passage.end >= 0 and passage.text]
    if kind != "screen":
        return searchable
    prose = [key for key in searchable if _is_prose(stored[key].text)]
    chosen = prose or searchable
    logger.debug("Of %d screen lines, %d are prose, and %d get a vector.", len(searchable), len(prose), len(chosen))
    return chosen


def _is_prose(line: str) -> bool:
    letters = sum(character.isalpha() or character == " " for character in line)
    return text.word_count(line) >= PARAMETERS.prose_words and letters >= PARAMETERS.prose_letter_share * len(line)
