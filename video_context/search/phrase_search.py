"""Finding a phrase word for word, in any of its written forms, and also where it goes on in the next passage.

The full-text index has no word positions. It narrows the rows down, and the phrase's pattern then checks their text.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from video_context.core.words import phrases, terms
from video_context.core.words.phrases import Phrase, Slot
from video_context.core.words.terms import STOP_WORDS, Token
from video_context.search import arrays
from video_context.search.arrays import Array
from video_context.search.catalog import Catalog
from video_context.search.lookup import Lookup
from video_context.store import search_index

_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class PhraseParameters:
    """The tuned numbers of phrase search."""

    sample_rows: int = 100  # candidates that are checked for a ranking, which does not need every occurrence
    anchor_words: int = 4  # whose postings narrow the candidates; more would narrow them no further
    anchor_slack: int = 2  # times the phrase's length in words, within which each of those must follow its start
    number_context_words: int = 3  # that can make a number another one, as in "and two hundred"
    number_gap_seconds: float = 1  # After a shorter pause, a number may go on from the passage before.


PARAMETERS = PhraseParameters()


class Occurrence(NamedTuple):
    """Where a phrase starts, and how long it is. It may go on in the rows that follow."""

    row: int
    word: int  # its place among the canonical words of that row
    length: int  # in canonical words


class _Variant(NamedTuple):
    """A phrase as some languages write it, since each has its own number words."""

    phrase: Phrase
    rows: Array  # a mask of the rows in those languages


def find_all(lookup: Lookup, phrase: Phrase, among: Array | None = None) -> list[Occurrence]:
    """Return, in order, every occurrence that starts in an allowed row, or in one of the rows given."""
    found: list[Occurrence] = []
    for variant in _variants(lookup, phrase):
        rows = _possible_starts(lookup, variant.phrase) if among is None else among
        found += _occurrences_in(lookup, variant.phrase, rows[variant.rows[rows]])
    return sorted(found)


def find_some_rows(lookup: Lookup, phrase: Phrase, allowed: Array) -> Array:
    """Return enough of the rows where the phrase starts to rank them, without reading the postings of stop words."""
    variants = _variants(lookup, phrase)
    return arrays.union([_some_rows(lookup, variant.phrase, allowed & variant.rows) for variant in variants])


def rows_with_other_forms(lookup: Lookup, phrase: Phrase) -> dict[str, Array]:
    """Return, for terms of the phrase, the rows that have them in another written form, such as digits for words."""
    found = defaultdict(list)
    for variant in _variants(lookup, phrase):
        for term, others in dict.fromkeys((term, tuple(others)) for term, others in variant.phrase.other_terms()):
            rows = reduce(arrays.intersection, map(lookup.with_term, others))
            found[term].append(rows[variant.rows[rows]])
    return {term: arrays.union(rows) for term, rows in found.items()}


def _variants(lookup: Lookup, phrase: Phrase) -> list[_Variant]:
    found: dict[tuple[Slot, ...], _Variant] = {}
    for language, rows in lookup.catalog.languages(lookup.db).items():
        written = phrase
        if language != phrase.language:
            written = phrases.phrase(phrase.text, language) or phrase
        if same := found.get(written.slots):
            found[written.slots] = _Variant(same.phrase, same.rows | rows)
        else:
            found[written.slots] = _Variant(written, rows)
    return list(found.values())


def _some_rows(lookup: Lookup, phrase: Phrase, allowed: Array) -> Array:
    keys = [slot.key_tokens() for slot in set(phrase.slots)]
    postings = sorted((_with_any_token(lookup, tokens) for tokens in keys if not _has_stop_word(tokens)), key=len)
    rows = arrays.as_rows()
    if postings:
        rows, *commoner = postings
        if phrase.most_words > 1:  # It may start in the row before that of its rarest word.
            rows = np.union1d(rows, np.maximum(rows - 1, 0))
        rows = rows[allowed[rows]]
        for others in commoner:  # Each must be in the row or in the next.
            rows = rows[np.searchsorted(others, rows + 1, side="right") > np.searchsorted(others, rows)]

    most = PARAMETERS.sample_rows
    if not postings or len(rows) > most:
        words = [terms.stem(token[0]) for token in phrase.tokens] + terms.neighbours(phrase.tokens)
        ids = []
        for first, last in lookup.catalog.id_ranges(allowed):
            ids += search_index.passages_with_all(lookup.db, words, first, last, most)
        rows = np.union1d(rows[:most], lookup.catalog.rows(np.array(ids, np.int64)))
    return np.unique(arrays.as_rows(found.row for found in _occurrences_in(lookup, phrase, rows[allowed[rows]])))


def _possible_starts(lookup: Lookup, phrase: Phrase) -> Array:
    """Return the allowed rows that hold the first word, and have the most telling words there or close after."""
    catalog = lookup.catalog
    first, *later = phrase.slots
    rows = _with_any_token(lookup, first.first_tokens())
    rows = rows[lookup.allowed[rows]]
    anchors = [slot.key_tokens() for slot in dict.fromkeys(later)]
    if " " in first.typed or first.spelt:
        anchors.append(first.key_tokens())
    # Long words come first and stop words last, since rare words narrow the rows most.
    anchors.sort(key=lambda tokens: (_has_stop_word(tokens), -min(len("".join(token)) for token in tokens)))
    for tokens in anchors[: PARAMETERS.anchor_words]:
        others = _with_any_token(lookup, tokens)
        places = np.searchsorted(others, rows)
        is_followed = places < len(others)
        rows = rows[is_followed]
        following = others[places[is_followed]]
        halves = catalog.words[following] / 2 + catalog.words[rows] / 2
        words_between = catalog.middle[following] - catalog.middle[rows] - halves
        rows = rows[words_between < PARAMETERS.anchor_slack * phrase.most_words]
    return np.asarray(rows)


def _occurrences_in(lookup: Lookup, phrase: Phrase, rows: Array) -> Iterator[Occurrence]:
    """Match the phrase's pattern against the text of each row, and yield the occurrences that start there."""
    has_number = any(slot.spelt for slot in phrase.slots)
    reach = phrase.most_words - 1
    if has_number:
        reach += PARAMETERS.number_context_words
    for at in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[at : at + _ROWS_AT_ONCE]
        runs = _runs(lookup.catalog, some, reach)
        continuing = _continuing_rows(lookup.catalog, some) if has_number else set()
        needed = [row - 1 for row in continuing] + [row for run in runs for row in run]
        found = lookup.passages(arrays.as_rows(needed))
        canonical = {row: terms.canonical(passage.text) for row, passage in found.items()}
        for run in runs:
            row = run[0]
            before = f"{canonical[row - 1]} " if row in continuing else ""
            joined = before + " ".join(filter(None, map(canonical.__getitem__, run)))
            position = len(before)
            word = 0
            for match in phrase.pattern.finditer(joined, len(before)):
                if match.start() >= len(before) + len(canonical[row]):
                    break
                word += joined.count(" ", position, match.start())
                position = match.start()
                yield Occurrence(row, word, match[0].count(" ") + 1)


def _continuing_rows(catalog: Catalog, rows: Array) -> set[int]:
    """Return those of the rows whose running text goes straight on from the row before."""
    shards = catalog.shard_of(rows)
    rows = rows[catalog.is_running_text[shards] & (rows > catalog.offsets[shards])]
    return set(rows[catalog.start[rows] - catalog.end[rows - 1] < PARAMETERS.number_gap_seconds].tolist())


def _runs(catalog: Catalog, rows: Array, reach: int) -> list[list[int]]:
    """Return each row with those that follow on from it, as far as a phrase of `reach` more words could go."""
    shards = catalog.shard_of(rows)
    shard_ends = catalog.offsets[shards + 1].tolist()
    gaps = catalog.phrase_gap_seconds[shards].tolist()
    runs = []
    for row, shard_end, gap in zip(rows.tolist(), shard_ends, gaps, strict=True):
        run = [row]
        runs.append(run)
        if math.isnan(gap):
            continue
        words = 0
        for following in range(row + 1, shard_end):
            if words >= reach or not catalog.end[following] >= 0:  # A hidden passage ends before zero.
                break
            if catalog.start[following] >= catalog.end[following - 1] + gap:
                break
            run.append(following)
            words += int(catalog.words[following])
    return runs


def _with_any_token(lookup: Lookup, tokens: set[Token]) -> Array:
    return arrays.union([_with_token(lookup, token) for token in tokens])


def _with_token(lookup: Lookup, token: Token) -> Array:
    """Return the rows that hold a token as one word, or that hold its first part."""
    whole = lookup.with_term(terms.stem("".join(token)))
    return np.union1d(whole, lookup.with_term(terms.stem(token[0]))) if len(token) > 1 else whole


def _has_stop_word(tokens: set[Token]) -> bool:
    return any(token[0] in STOP_WORDS for token in tokens)
