"""A passage among its neighbours, and the whole sentences that a hit shows of running text."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from video_context.core import text
from video_context.core.records import Passage
from video_context.core.words import terms
from video_context.search import arrays
from video_context.search.lookup import Lookup

_BEFORE_APOSTROPHE = re.compile(" (?=['’])")


@dataclass(frozen=True)
class SnippetParameters:
    """The tuned numbers that decide how far a snippet goes."""

    following_passages: int = 2  # the most that a snippet takes words from
    least_words: int = 12  # A shorter passage is shown with what follows it.
    sentence_words: int = 30  # searched for the end of a sentence, in captions that may have none
    pause_seconds: float = 5  # After a pause this long, a passage does not go on from the one before.


PARAMETERS = SnippetParameters()


@dataclass(frozen=True)
class PassageContext:
    """A passage, with the one before it and those after it, where its shard has them."""

    before: Passage | None
    passage: Passage
    after: list[Passage]

    @cached_property
    def word_count(self) -> int:
        """The number of the passage's canonical words, in which an occurrence is measured."""
        return _word_count(self.passage)


def contexts(lookup: Lookup, rows: list[int]) -> dict[int, PassageContext]:
    """Return the context of each of those rows, by row."""
    unique = np.unique(arrays.as_rows(rows))
    radius = PARAMETERS.following_passages
    neighbours, real = lookup.catalog.around(unique, radius)
    real[:, : radius - 1] = False  # Only one passage before is needed.
    found = lookup.passages(neighbours[real])
    result = {}
    for row, is_real in zip(unique.tolist(), real.tolist(), strict=True):
        before = found[row - 1] if is_real[radius - 1] else None
        after = [found[row + step] for step in range(1, radius + 1) if is_real[radius + step]]
        result[row] = PassageContext(before, found[row], after)
    return result


def whole_sentences(context: PassageContext, least_words: int = 0) -> tuple[str, float]:
    """Return a passage completed to whole sentences, and the end of the last passage that is shown whole.

    The snippet has at least `least_words` words from the passage's start, if the passages after it have enough.
    """
    last = context.passage
    pieces = [last.text]
    if context.before and _continues_sentence(context.before, last):
        pieces.insert(0, _sentence_opening(context.before, last))
    shown = context.word_count
    for following in context.after:
        if shown < least_words or (shown < PARAMETERS.least_words and _goes_on(last, following)):
            pieces.append(following.text)
            shown += _word_count(following)
            last = following
            continue
        if _continues_sentence(last, following):
            pieces.append(_sentence_ending(following))
        break
    # A stored passage may have a space inside an elision, which joining its parts again takes out.
    return text.join([part for piece in pieces for part in _BEFORE_APOSTROPHE.split(piece)]), last.end


def _sentence_opening(before: Passage, passage: Passage) -> str:
    """Return the words of `before` that open the passage's first sentence, or none if its start cannot be told."""
    words = before.text.split()[-PARAMETERS.sentence_words :]
    if ends := _sentence_ends(words):
        return " ".join(words[ends[-1] :])
    if passage.text[0].islower() and words[0].istitle():
        return " ".join(words)
    return ""


def _sentence_ending(following: Passage) -> str:
    """Return a passage's words through the first end of a sentence, or none if that does not come soon."""
    words = following.text.split()[: PARAMETERS.sentence_words]
    ends = _sentence_ends(words)
    return " ".join(words[: ends[0]]) if ends else ""


def _sentence_ends(words: list[str]) -> list[int]:
    return [count for count, word in enumerate(words, 1) if text.ends_sentence(word)]


def _goes_on(earlier: Passage, later: Passage) -> bool:
    return earlier.speaker == later.speaker and later.start - earlier.end < PARAMETERS.pause_seconds


def _continues_sentence(earlier: Passage, later: Passage) -> bool:
    return _goes_on(earlier, later) and not text.ends_sentence(earlier.text)


def _word_count(passage: Passage) -> int:
    return len(terms.canonical(passage.text).split())
