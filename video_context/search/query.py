"""What a user typed, as terms to weigh and phrases to require. Any string is a query."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from video_context.core.words import terms
from video_context.core.words.phrases import Phrase, phrase
from video_context.core.words.terms import STOP_WORDS, Token

_QUOTED = re.compile(r'["“„«「]([^"“”„«»「」]+)["”“»」]')
_MOST_TERMS = 96  # bounds the work for a pasted page; the first terms are enough to find it


@dataclass(frozen=True)
class QueryParameters:
    """The weights of a query's lesser terms. A content word weighs 1."""

    word_pair_weight: float = 0.3  # Two successive words add to what each of them already counts for.
    character_weight: float = 0.3  # One character of an unspaced script says less than a pair.


PARAMETERS = QueryParameters()


@dataclass(frozen=True)
class Query:
    """A parsed query."""

    text: str
    weights: dict[str, float]  # by term
    content: list[str]  # the terms that a full answer would hold
    words: dict[str, str]  # the spelling behind each stem
    glued: dict[str, list[str]]  # each stem's word run together with a neighbour, as when OCR loses a space
    required: list[Phrase]  # those in quotation marks
    whole: Phrase | None  # all of it as one phrase, or None if it has no letters or digits


def quotations(text: str) -> list[str]:
    """Return the parts of the text that stand in quotation marks."""
    return _QUOTED.findall(text)


def parse(text: str) -> Query:
    """Parse a query. Stop words count only if it has nothing else."""
    tokens = terms.tokens(text)
    spaced = [token for token in tokens if not terms.is_character(token)]
    characters = [token[0] for token in tokens if terms.is_character(token)]
    parts = [part for token in spaced for part in token]
    meaningful = [part for part in parts if part not in STOP_WORDS]
    words = {terms.stem(word): word for word in (meaningful if meaningful or characters else parts)}
    content = list(dict.fromkeys([*words, *(terms.pairs(tokens) or characters)]))[:_MOST_TERMS]
    compounds = ["".join(token) for token in spaced if len(token) > 1 and token[0] not in STOP_WORDS]
    joined = {terms.stem(word): word for word in compounds}

    weights = dict.fromkeys(terms.neighbours(tokens)[:_MOST_TERMS], PARAMETERS.word_pair_weight)
    weights |= dict.fromkeys(characters[:_MOST_TERMS], PARAMETERS.character_weight)
    weights |= dict.fromkeys([*content, *list(joined)[:_MOST_TERMS]], 1.0)
    required = list(filter(None, map(phrase, quotations(text))))
    return Query(text, weights, content, words | joined, _glued_words(spaced), required, phrase(text))


def _glued_words(tokens: list[Token]) -> dict[str, list[str]]:
    glued = defaultdict(list)
    for first, second in pairwise(tokens[:_MOST_TERMS]):
        for word in (first[-1], second[0]):
            glued[terms.stem(word)].append(first[-1] + second[0])
    return dict(glued)
