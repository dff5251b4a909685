"""Scoring passages by their words and by their meaning, each with its surroundings, and fusing the two."""

from typing import Literal, NamedTuple

import numpy as np

from video_context.extractors.embedding import Vectors
from video_context.ingest import indexing
from video_context.search.catalog import Array, Catalog
from video_context.search.lookup import Lookup
from video_context.search.query import Query
from video_context.store import passages

# docs/search.md explains these, which were tuned on half of the benchmark's queries.
_RADIUS = 8  # passages on each side
_WORDS_REACH, _MEANING_REACH, _SCREEN_REACH = 50, 40, 6  # words over which a neighbour's weight falls by e
_AHEAD = 0.6  # of that reach, since an answer tends to follow the words that announce it
_K1, _B = 1.2, 0.3  # BM25's saturation and length penalty
_FULL_WORDS = 15  # a shorter passage's vector counts for less
_POWER = 4  # makes the closest neighbour count most
_WORDS_SHARE = 0.42
_RANK_WEIGHT, _RANK_OFFSET = 0.3, 20
_MISSPELT_WEIGHT = 0.6
_RARE_ROWS = 50  # a commoner word is not looked for under other spellings
_BLOCK_BITS = 2  # four passages, for the first rough pass
_CACHED_ROWS = 1 << 15  # as many as stay in the processor's cache
_OWN_WEIGHT = 0.15  # of what a passage holds itself, beside its neighbourhood
_OUTSHONE = 0.6  # of a neighbour's evidence
_RELATED = 0.3  # cosine
_WEAK_BELOW = 0.673  # of similarity, plus some of the share of the query that is covered
_TERSE = 0.15  # allowed to a line or a note, which has no neighbours to add to its similarity
_COVERAGE = 0.4
_NEARLY_ALL = 0.7  # of a query's weight, above which a line is probably the very one that was typed

Matched = Literal["words", "meaning", "both"]


class Effort(NamedTuple):
    by_words: int
    by_bits: int
    by_meaning: int


USUAL = Effort(by_words=200, by_bits=2000, by_meaning=150)


class Meaning(NamedTuple):
    vector: Vectors
    english_only: bool


class Ranking(NamedTuple):
    rows: list[int]
    matched: list[Matched]
    weak: bool
    literal: bool = False  # some row holds the query as typed
    complete: bool = True  # more effort would find no other row with the query's words


class _Term(NamedTuple):
    rows: Array
    weight: float  # with its rarity
    content: bool


def rank(lookup: Lookup, query: Query, meaning: Meaning | None, effort: Effort = USUAL) -> Ranking:
    catalog = lookup.catalog
    required = _holding_phrases(lookup, query)
    allowed = lookup.allowed if required is None else required
    if not allowed.any():
        return Ranking([], [], weak=True)
    weighed, full_weight = _terms(lookup, query)
    literal = lookup.some_holding(query.whole, allowed) if query.whole else np.zeros(0, np.int64)
    rows = np.union1d(_shortlist_by_words(catalog, weighed, allowed, effort.by_words), literal)
    rows = rows[catalog.end[rows] >= 0]
    complete = len(rows) <= effort.by_words and (required is None or required.sum() <= effort.by_words)
    words = _by_words(catalog, weighed, rows)[0]
    rows = np.union1d(rows[_top(words, effort.by_words)], literal)
    cosines = _Cosines(lookup, meaning) if meaning and len(catalog.embedded) else None
    if cosines:
        rows = np.union1d(rows, cosines.shortlist(allowed, effort))
    if required is not None:
        rows = np.union1d(rows, np.flatnonzero(required)[: effort.by_words])
    if not len(rows):
        return Ranking([], [], weak=True)

    words, own, near = _by_words(catalog, weighed, rows)
    own, near = own / full_weight, near / full_weight
    sense, own_cosine = cosines.scores(rows) if cosines else (np.zeros(len(rows)), np.zeros(len(rows)))
    has_vector = own_cosine != 0
    # A passage without a usable vector is judged by its words alone, and is not penalised for that.
    relative = words / (words.max() or 1)
    relative_sense = np.where(has_vector, sense / (sense.max() or 1), relative * np.minimum(1, own / _NEARLY_ALL))
    score = _WORDS_SHARE * _with_rank(relative) + (1 - _WORDS_SHARE) * _with_rank(relative_sense)
    closeness = np.square(np.maximum(own_cosine, 0) / max(own_cosine.max(), 1e-6))
    evidence = _WORDS_SHARE * own / (own.max() or 1) + (1 - _WORDS_SHARE) * closeness
    score = _moved_to_matches(catalog, rows, score + _OWN_WEIGHT * evidence, evidence)
    if len(query.content) > 1:
        score += ~catalog.is_kind(rows, "speech") * np.maximum(0, own - _NEARLY_ALL) * 2
    exact = np.isin(rows, literal) | (required is not None)
    order = np.argsort(-(score + 10 * exact), kind="stable")
    order = order[(own[order] > 0) | has_vector[order] | exact[order]]
    best = order[:5]
    weak = not exact.any() and _is_weak(
        near[best], sense[best], has_vector[best], ~catalog.is_kind(rows[best], "speech")
    )
    by_words, by_meaning = (own > 0) | exact, own_cosine > _RELATED
    if not weak:  # Beside good hits, the merely nearest passages are noise.
        order = order[by_words[order] | (sense[order] > _RELATED)]
    matched: list[Matched] = ["meaning" if not by_words[i] else "both" if by_meaning[i] else "words" for i in order]
    return Ranking(rows[order].tolist(), matched, weak, bool(exact.any()), bool(complete))


def _moved_to_matches(catalog: Catalog, rows: Array, score: Array, evidence: Array) -> Array:
    """A passage that scores mostly through a neighbour gives way to it, so that a hit shows what matched."""
    shards = catalog.shard_of(rows)
    for step in (-2, -1, 1, 2):
        at = np.searchsorted(rows, rows + step).clip(0, len(rows) - 1)
        outshone = (rows[at] == rows + step) & (shards[at] == shards) & (evidence < _OUTSHONE * evidence[at])
        np.maximum.at(score, at[outshone], score[outshone] + 1e-6)
    return score


def _is_weak(coverage: Array, sense: Array, has_vector: Array, terse: Array) -> bool:
    by_both = sense + _COVERAGE * coverage + _TERSE * (terse & (coverage > 0)) >= _WEAK_BELOW
    return not np.where(has_vector, by_both, coverage >= _COVERAGE).any()


def _top(scores: Array, count: int) -> Array:
    return np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))


def _with_rank(relative: Array) -> Array:
    ranks = np.searchsorted(np.sort(-relative), -relative)
    return np.asarray(relative + (relative > 0) * _RANK_WEIGHT * _RANK_OFFSET / (_RANK_OFFSET + ranks))


def _holding_phrases(lookup: Lookup, query: Query) -> Array | None:
    """Rows where the first quoted phrase starts, with any others near."""
    rows = None
    for phrase in query.required:
        found = np.unique(np.array([occurrence.row for occurrence in lookup.occurrences(phrase)], np.int64))
        rows = found if rows is None else rows[np.isin(lookup.catalog.around(rows, 3)[0], found).any(axis=1)]
    if rows is None:
        return None
    mask = np.zeros(lookup.catalog.size, bool)
    mask[rows] = True
    return mask


def _terms(lookup: Lookup, query: Query) -> tuple[list[_Term], float]:
    """The terms that occur, and the weight of a passage that held every content term."""
    size, inside = lookup.catalog.size, int(np.count_nonzero(lookup.allowed))

    def rarity(count: int, among: int) -> float:
        return float(np.log(1 + (among - count + 0.5) / (count + 0.5)))

    other_forms = lookup.holding_other_forms(query.whole) if query.whole else {}
    found, full_weight = [], 0.0
    for term, weight in query.weights.items():
        rows, content = lookup.holding(term), term in query.content
        if len(other_forms.get(term, ())):
            rows = np.union1d(rows, other_forms[term])
        misspelt = rows[:0]
        if term in query.words and lookup.has_screen:
            misspelt = lookup.misspelling(query.words[term] * (len(rows) < _RARE_ROWS), query.glued.get(term, []))
        # A word that is common in the scope says little there, however rare it is elsewhere.
        weight *= (rarity(len(rows), size) + rarity(int(lookup.allowed[rows].sum()), inside)) / 2
        full_weight += weight * content
        found += [_Term(rows, weight, content)] if len(rows) else []
        if len(misspelt := np.setdiff1d(misspelt, rows)):
            share = _MISSPELT_WEIGHT * rarity(len(rows) + len(misspelt), size) / rarity(len(rows), size)
            found.append(_Term(misspelt, weight * share, content))
    return found, full_weight or 1.0


def _shortlist_by_words(catalog: Catalog, weighed: list[_Term], allowed: Array, count: int) -> Array:
    """Rows whose own words, or whose block's, weigh most."""
    own = np.zeros(catalog.size, np.float32)
    blocks = np.zeros((catalog.size >> _BLOCK_BITS) + 2, np.float32)
    for term in weighed:
        own[term.rows] += term.weight
        blocks[term.rows >> _BLOCK_BITS] += term.weight
    rows = np.flatnonzero((own > 0) & allowed)
    block = rows >> _BLOCK_BITS
    rough = own[rows] + blocks[block] + (blocks[block - 1] + blocks[block + 1]) / 2
    best = rows[np.union1d(_top(own[rows], count), _top(rough, 3 * count))]
    beside = np.unique(catalog.around(best, 1)[0])
    return np.asarray(beside[allowed[beside]])


def _neighbourhood(catalog: Catalog, rows: Array, reach: int) -> tuple[Array, Array]:
    neighbours, real = catalog.around(rows, _RADIUS)
    distance = (catalog.middle[neighbours] - catalog.middle[rows, None]).astype(np.float32)
    on_screen = catalog.is_kind(rows, "screen")[:, None]
    scale = np.where(on_screen, _SCREEN_REACH, np.where(distance > 0, _AHEAD * reach, reach)).astype(np.float32)
    return neighbours, real * np.exp(-np.abs(distance) / scale)


def _by_words(catalog: Catalog, weighed: list[_Term], rows: Array) -> tuple[Array, Array, Array]:
    """BM25 over each row's neighbourhood; the weight of the content terms in the row; and of those near it."""
    neighbours, nearness = _neighbourhood(catalog, rows, _WORDS_REACH)
    length = (nearness * catalog.words[neighbours]).sum(axis=1) / ((1 + _AHEAD) * _WORDS_REACH)
    saturation = _K1 * (1 - _B + _B * length)
    score, own, near = np.zeros((3, len(rows)))
    holds = np.zeros(catalog.size, bool)
    for term in weighed:
        holds[term.rows] = True
        frequency = np.einsum("ij,ij->i", nearness, holds[neighbours].astype(np.float32))
        score += term.weight * frequency * (_K1 + 1) / (frequency + saturation)
        if term.content:
            own += term.weight * holds[rows]
            near += term.weight * np.minimum(1, 2 * frequency)
        holds[term.rows] = False
    return score, own, near


def _hamming(bits: Array, vector: Vectors) -> Array:
    words, distance = np.frombuffer(indexing.as_bits(vector), np.uint64), np.zeros(bits.shape[1], np.uint16)
    for at in range(0, len(distance), _CACHED_ROWS):
        for column, word in zip(bits, words, strict=True):
            distance[at : at + _CACHED_ROWS] += np.bitwise_count(column[at : at + _CACHED_ROWS] ^ word)
    return distance


class _Cosines:
    """The query's similarity to passages: estimated from sign bits for all, and exact for those that matter."""

    def __init__(self, lookup: Lookup, meaning: Meaning) -> None:
        self._lookup, self._catalog, self._meaning = lookup, lookup.catalog, meaning
        self._values = np.zeros(self._catalog.size, np.float32)
        self._unread = np.zeros(self._catalog.size, bool)
        self._unread[self._catalog.embedded] = self._catalog.embedded_english if meaning.english_only else True

    def shortlist(self, allowed: Array, effort: Effort) -> Array:
        catalog = self._catalog
        eligible = (allowed & self._unread)[catalog.embedded]
        count = int(np.count_nonzero(eligible))
        wanted = min(effort.by_bits, effort.by_bits // 3 + count // 300)
        if count > wanted:
            first, last = int(eligible.argmax()), len(eligible) - int(eligible[::-1].argmax())
            distance = _hamming(catalog.bits[:, first:last], self._meaning.vector)
            distance[~eligible[first:last]] = 2**15
            # A sample bounds the cut, which spares a partition of the whole library.
            stride = 1 + count // 50_000
            bound = np.partition(distance[::stride], at := min(2 * wanted // stride, len(distance) // stride - 1))[at]
            near = np.flatnonzero(distance <= min(bound, 2**15 - 1))
            rows = catalog.embedded[first + np.sort(near[np.argsort(distance[near], kind="stable")[:wanted]])]
        else:
            rows = catalog.embedded[eligible]
        self._read(rows)
        return np.asarray(rows[_top(self._smoothed(rows), effort.by_meaning)])

    def scores(self, rows: Array) -> tuple[Array, Array]:
        self._read(np.unique(self._catalog.around(rows, _RADIUS)[0]))
        return self._smoothed(rows), self._values[rows]

    def _read(self, rows: Array) -> None:
        rows = rows[self._unread[rows]]
        self._unread[rows] = False
        vector = indexing.as_int8(self._meaning.vector)
        self._values[rows] = passages.similarities(self._lookup.db, vector, self._catalog.ids(rows).tolist())

    def _smoothed(self, rows: Array) -> Array:
        neighbours, nearness = _neighbourhood(self._catalog, rows, _MEANING_REACH)
        fullness = np.minimum(self._catalog.words[neighbours], _FULL_WORDS) / np.float32(_FULL_WORDS)
        fullness[~self._catalog.is_kind(rows, "speech")] = 1  # A note or a slide's line is short by nature.
        squared = np.square(np.maximum(self._values[neighbours], 0))
        return np.asarray((nearness * fullness * squared ** (_POWER // 2)).sum(axis=1) ** (1 / _POWER))
