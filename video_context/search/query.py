"""What a user typed, as terms to weigh and phrases to require. Any string is a query."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from video_context.core.words import terms
from video_context.core.words.phrases import Phrase, phrase
from video_context.core.words.terms import STOP_WORDS

_QUOTED = re.compile(r'["“„«「]([^"“”„«»「」]+)["”“»」]')
_MOST_TERMS = 96  # bounds the work for a pasted page; the first terms are enough to find it
_NEIGHBOUR_WEIGHT = 0.3
_CHARACTER_WEIGHT = 0.3  # one character of an unspaced script says less than a pair


@dataclass(frozen=True)
class Query:
    text: str
    weights: dict[str, float]
    content: list[str]  # the terms that a full answer would hold
    words: dict[str, str]  # the spelling behind each stem
    glued: dict[str, list[str]]  # each stem's word run together with a neighbour, as when OCR loses a space
    required: list[Phrase]
    whole: Phrase | None


def quotations(text: str) -> list[str]:
    return _QUOTED.findall(text)


def parse(text: str) -> Query:
    tokens = terms.tokens(text)
    spaced = [token for token in tokens if not terms.is_character(token)]
    parts = [part for token in spaced for part in token]
    pairs = terms.pairs(tokens)
    characters = [token[0] for token in tokens if terms.is_character(token)]
    meaningful = [part for part in parts if part not in STOP_WORDS]
    words = {terms.stem(word): word for word in (meaningful if meaningful or characters else parts)}
    content = list(dict.fromkeys([*words, *(pairs or characters)]))[:_MOST_TERMS]
    joined = {
        terms.stem(word): word
        for token in spaced
        if len(token) > 1 and token[0] not in STOP_WORDS and (word := "".join(token))
    }
    weights = dict.fromkeys(terms.neighbours(tokens)[:_MOST_TERMS], _NEIGHBOUR_WEIGHT)
    weights |= dict.fromkeys(characters[:_MOST_TERMS], _CHARACTER_WEIGHT)
    weights |= dict.fromkeys([*content, *list(joined)[:_MOST_TERMS]], 1.0)
    required = [found for quoted in quotations(text) if (found := phrase(quoted))]
    glued = defaultdict(list)
    for first, second in pairwise(spaced[:_MOST_TERMS]):
        for word in (first[-1], second[0]):
            glued[terms.stem(word)].append(first[-1] + second[0])
    return Query(text, weights, content, words | joined, dict(glued), required, phrase(text))
