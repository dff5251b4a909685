"""Scoring passages of text by their words and by their meaning, each with its neighbours, and combining the two."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from video_context.search import arrays, phrase_search
from video_context.search.arrays import Array
from video_context.search.catalog import Catalog
from video_context.search.lookup import Lookup
from video_context.search.query import Query
from video_context.search.ranker import Effort, RankedRow
from video_context.search.results import Matched
from video_context.search.spaces import Calibration, Cosines

logger = logging.getLogger(__name__)

_EPSILON = 1e-6
_LITERAL_BONUS = 10  # more than any score, which puts the rows that hold the query as typed first
_LOGGED_ROWS = 10
_LOGGED_CHARACTERS = 60


@dataclass(frozen=True)
class RankingParameters:
    """The tuned numbers of the text ranking, which docs/search.md explains. Cosines are in `spaces.Calibration`."""

    # An answer is rarely all in one passage, so each is scored with its neighbours.
    radius_passages: int = 8  # on each side
    words_reach: int = 50  # words over which a neighbour's weight in BM25 falls by a factor of e
    meaning_reach: int = 40  # the same, for its cosine
    forward_reach_share: float = 0.6  # of those, since an answer tends to follow the words that announce it

    # Words.
    bm25_saturation: float = 1.2  # k1
    bm25_length_penalty: float = 0.3  # b
    near_coverage_gain: int = 2  # A term is fully covered once its neighbourhood holds half an occurrence.
    misreading_weight: float = 0.6  # of the word itself
    rare_rows: int = 50  # A word in more rows than this is not looked for with a letter wrong.
    quoted_radius_passages: int = 3  # within which further quoted phrases must stand from the first

    # Shortlists.
    block_bits: int = 2  # The first, rough pass by words takes blocks of four passages.
    rough_surplus: int = 3  # times as many rows are kept from that pass, since it is rough
    least_bits_divisor: int = 3  # A small scope rescores only this fraction of `Effort.by_bits`,
    rows_per_rescored: int = 300  # and one more for every so many of its rows.

    # Meaning.
    full_words: int = 15  # A shorter piece of running text counts for less, since its vector says less.
    meaning_power: int = 4  # an even power, which makes the closest neighbour count most

    # Combining the two.
    words_share: float = 0.42  # of the score; the rest is meaning
    rank_weight: float = 0.3  # of the reciprocal rank, beside the score relative to the best
    rank_offset: int = 20
    own_weight: float = 0.15  # of what a passage holds itself, beside its neighbourhood
    yield_below_share: float = 0.6  # A passage with less than this of a neighbour's own evidence gives way to it,
    yield_steps: tuple[int, ...] = (-2, -1, 1, 2)  # if that is so many passages away.
    nearly_all_share: float = 0.7  # of a query's weight, above which a short text is probably the one that was meant
    nearly_all_gain: int = 2  # for each share above that

    # Whether nothing matches well.
    judged_rows: int = 5  # the best rows, of which one must match well
    coverage_weight: float = 0.4  # of the share of the query's words that is covered, beside the cosine
    enough_coverage: float = 0.4  # for a row that has no vector
    short_text_allowance: float = 0.15  # for a line or a note, which has no neighbours to add to its cosine


PARAMETERS = RankingParameters()


class Shortlist(NamedTuple):
    """The rows that one effort finds, best first."""

    rows: list[RankedRow]
    weak: bool
    literal_count: int = 0  # So many of the first rows hold the query as typed.
    complete: bool = True  # More effort would find no other row with the query's words.


class _Term(NamedTuple):
    rows: Array
    weight: float  # with its rarity
    is_content: bool


class _WordScores(NamedTuple):
    """How some rows match by words. The coverages are shares of the weight of the query's content terms."""

    bm25: Array  # over each row's neighbourhood
    own_coverage: Array  # in the row itself
    near_coverage: Array  # in the row or near it


class _MeaningScores(NamedTuple):
    """How some rows match by meaning. Both are zero for a row that has no usable vector."""

    smoothed: Array  # over each row's neighbourhood
    own_cosine: Array

    @property
    def has_vector(self) -> Array:
        return np.asarray(self.own_cosine != 0)


class Scorer:
    """Scores rows against one query. What does not depend on the effort is computed once."""

    def __init__(self, lookup: Lookup, query: Query, cosines: Cosines | None, calibration: Calibration) -> None:
        self._lookup = lookup
        self._catalog = lookup.catalog
        self._query = query
        self._cosines = cosines
        self._calibration = calibration
        self._allowed = _rows_with_quoted_phrases(lookup, query) if query.required else lookup.allowed

    def shortlist(self, effort: Effort) -> Shortlist:
        """Gather candidates by words and by meaning, as many as the effort allows, and put them in order."""
        if not self._allowed.any():
            return Shortlist([], weak=True)
        rows, complete = self._candidates(effort)
        if not len(rows):
            return Shortlist([], weak=True)

        words = self._score_words(rows)
        meaning = self._score_meaning(rows)
        is_short_text = ~self._catalog.is_running_text[self._catalog.shard_of(rows)]
        is_literal = np.isin(rows, self._literal_rows) | bool(self._query.required)
        score = self._combine(rows, words, meaning, is_short_text)
        by_words = (words.own_coverage > 0) | is_literal
        order = np.argsort(-np.where(is_literal, score + _LITERAL_BONUS, score), kind="stable")
        order = order[by_words[order] | meaning.has_vector[order]]

        weak = not is_literal.any() and self._is_weak(order[: PARAMETERS.judged_rows], words, meaning, is_short_text)
        related = self._calibration.related
        if not weak:  # Beside good hits, the merely nearest passages are noise.
            order = order[by_words[order] | (meaning.smoothed[order] > related)]
        by_meaning = meaning.own_cosine > related
        matched = map(_matched, by_words[order].tolist(), by_meaning[order].tolist(), strict=True)
        ranked = list(map(RankedRow, rows[order].tolist(), matched, strict=True))
        literal_count = int(np.count_nonzero(is_literal))
        logger.debug("Of %d candidates %d match, and %d hold the query as typed.", len(rows), len(order), literal_count)
        if logger.isEnabledFor(logging.DEBUG):
            self._log_scores(rows, order[:_LOGGED_ROWS], score, words, meaning)
        return Shortlist(ranked, weak, literal_count, complete)

    def _log_scores(self, rows: Array, best: Array, score: Array, words: _WordScores, meaning: _MeaningScores) -> None:
        """Log the parts of the scores of the best rows, which are given as indexes into the scores."""
        passages = self._lookup.passages(rows[best])
        for index in best:
            logger.debug(
                "%r scores %.3f. It has %.0f%% of the query's words, and a cosine of %.3f, or %.3f in its context.",
                passages[rows[index]].text[:_LOGGED_CHARACTERS],
                score[index],
                100 * words.own_coverage[index],
                meaning.own_cosine[index],
                meaning.smoothed[index],
            )

    @cached_property
    def _literal_rows(self) -> Array:
        if not self._query.whole:
            return arrays.as_rows()
        return phrase_search.find_some_rows(self._lookup, self._query.whole, self._allowed)

    @cached_property
    def _weighted_terms(self) -> tuple[list[_Term], float]:
        return _weigh_terms(self._lookup, self._query)

    def _candidates(self, effort: Effort) -> tuple[Array, bool]:
        """Return the rows to score, and whether they are all that have any of the query's words."""
        rows = np.union1d(self._candidates_by_words(effort.by_words), self._literal_rows)
        rows = rows[self._catalog.end[rows] >= 0]  # A hidden passage ends before zero.
        complete = len(rows) <= effort.by_words
        found = [rows[arrays.highest(self._score_words(rows).bm25, effort.by_words)], self._literal_rows]
        if self._cosines:
            found.append(self._candidates_by_meaning(self._cosines, effort))
        if self._query.required:
            quoting = np.flatnonzero(self._allowed)
            complete = complete and len(quoting) <= effort.by_words
            found.append(quoting[: effort.by_words])
        return arrays.union(found), complete

    def _candidates_by_words(self, count: int) -> Array:
        """Return the rows whose own words, or whose block's, weigh most, and the rows beside those."""
        catalog = self._catalog
        terms, _ = self._weighted_terms
        own = np.zeros(catalog.size, np.float32)
        blocks = np.zeros((catalog.size >> PARAMETERS.block_bits) + 2, np.float32)
        for term in terms:
            own[term.rows] += term.weight
            blocks[term.rows >> PARAMETERS.block_bits] += term.weight
        rows = np.flatnonzero((own > 0) & self._allowed)
        block = rows >> PARAMETERS.block_bits
        rough = own[rows] + blocks[block] + (blocks[block - 1] + blocks[block + 1]) / 2
        best = np.union1d(arrays.highest(own[rows], count), arrays.highest(rough, PARAMETERS.rough_surplus * count))
        neighbours, _ = catalog.around(rows[best], 1)
        beside = np.unique(neighbours)
        return np.asarray(beside[self._allowed[beside]])

    def _candidates_by_meaning(self, cosines: Cosines, effort: Effort) -> Array:
        eligible = cosines.eligible(self._allowed)
        count = effort.by_bits // PARAMETERS.least_bits_divisor
        count += int(np.count_nonzero(eligible)) // PARAMETERS.rows_per_rescored
        rows = cosines.read_nearest(eligible, min(effort.by_bits, count))
        # Only these rows' own cosines count here, so that a shortlist does not depend on what was read before it.
        values = np.zeros_like(cosines.values)
        values[rows] = cosines.values[rows]
        return np.asarray(rows[arrays.highest(self._smooth(values, rows), effort.by_meaning)])

    def _score_words(self, rows: Array) -> _WordScores:
        catalog = self._catalog
        terms, full_weight = self._weighted_terms
        k1 = PARAMETERS.bm25_saturation
        b = PARAMETERS.bm25_length_penalty
        neighbours, nearness = _neighbourhood(catalog, rows, PARAMETERS.words_reach)
        usual_length = (1 + PARAMETERS.forward_reach_share) * PARAMETERS.words_reach
        length = (nearness * catalog.words[neighbours]).sum(axis=1) / usual_length
        saturation = k1 * (1 - b + b * length)

        bm25, own, near = np.zeros((3, len(rows)))
        holds = np.zeros(catalog.size, bool)
        for term in terms:
            holds[term.rows] = True
            frequency = np.einsum("ij,ij->i", nearness, holds[neighbours].astype(np.float32))
            bm25 += term.weight * frequency * (k1 + 1) / (frequency + saturation)
            if term.is_content:
                own[holds[rows]] += term.weight
                near += term.weight * np.minimum(1, PARAMETERS.near_coverage_gain * frequency)
            holds[term.rows] = False
        return _WordScores(bm25, own / full_weight, near / full_weight)

    def _score_meaning(self, rows: Array) -> _MeaningScores:
        if not self._cosines:
            return _MeaningScores(np.zeros(len(rows)), np.zeros(len(rows)))
        neighbours, _ = self._catalog.around(rows, PARAMETERS.radius_passages)
        self._cosines.read(np.unique(neighbours))
        return _MeaningScores(self._smooth(self._cosines.values, rows), self._cosines.values[rows])

    def _smooth(self, cosines: Array, rows: Array) -> Array:
        """Return a weighted norm of the cosines in each row's neighbourhood."""
        catalog = self._catalog
        neighbours, nearness = _neighbourhood(catalog, rows, PARAMETERS.meaning_reach)
        fullness = np.minimum(catalog.words[neighbours], PARAMETERS.full_words) / np.float32(PARAMETERS.full_words)
        fullness[~catalog.is_running_text[catalog.shard_of(rows)]] = 1  # A note or a slide's line is short by nature.
        powers = np.square(np.maximum(cosines[neighbours], 0)) ** (PARAMETERS.meaning_power // 2)
        return np.asarray((nearness * fullness * powers).sum(axis=1) ** (1 / PARAMETERS.meaning_power))

    def _combine(self, rows: Array, words: _WordScores, meaning: _MeaningScores, is_short_text: Array) -> Array:
        share = PARAMETERS.words_share
        by_words = _relative_to_best(words.bm25)
        # A passage without a usable vector is judged by its words alone, and is not penalised for that.
        stand_in = by_words * np.minimum(1, words.own_coverage / PARAMETERS.nearly_all_share)
        by_meaning = np.where(meaning.has_vector, _relative_to_best(meaning.smoothed), stand_in)
        score = share * _with_reciprocal_rank(by_words) + (1 - share) * _with_reciprocal_rank(by_meaning)

        closeness = np.square(np.maximum(meaning.own_cosine, 0) / max(meaning.own_cosine.max(), _EPSILON))
        evidence = share * words.own_coverage / (words.own_coverage.max() or 1) + (1 - share) * closeness
        score += PARAMETERS.own_weight * evidence
        _yield_to_matches(self._catalog, rows, score, evidence)
        if len(self._query.content) > 1:
            surplus = np.maximum(0, words.own_coverage[is_short_text] - PARAMETERS.nearly_all_share)
            score[is_short_text] += surplus * PARAMETERS.nearly_all_gain
        return np.asarray(score)

    def _is_weak(self, best: Array, words: _WordScores, meaning: _MeaningScores, is_short_text: Array) -> bool:
        """Tell whether none of the best rows, which are given as indexes into the scores, matches well."""
        coverage = words.near_coverage[best]
        strength = meaning.smoothed[best] + PARAMETERS.coverage_weight * coverage
        strength[is_short_text[best] & (coverage > 0)] += PARAMETERS.short_text_allowance
        threshold = self._calibration.weak_below
        matches_well = np.where(meaning.has_vector[best], strength >= threshold, coverage >= PARAMETERS.enough_coverage)
        logger.debug(
            "Of the best rows, %d match well. By meaning and words together they reach %.3f, where %.3f is needed.",
            np.count_nonzero(matches_well),
            strength.max(initial=0),
            threshold,
        )
        return not matches_well.any()


def _rows_with_quoted_phrases(lookup: Lookup, query: Query) -> Array:
    """Return a mask of the rows where the first quoted phrase starts, and that have the others near."""
    rows, *others = (
        np.unique(arrays.as_rows(found.row for found in phrase_search.find_all(lookup, phrase)))
        for phrase in query.required
    )
    for other in others:
        neighbours, _ = lookup.catalog.around(rows, PARAMETERS.quoted_radius_passages)
        rows = rows[np.isin(neighbours, other).any(axis=1)]
    mask = np.zeros(lookup.catalog.size, bool)
    mask[rows] = True
    return mask


def _weigh_terms(lookup: Lookup, query: Query) -> tuple[list[_Term], float]:
    """Return the query's terms that occur, and the weight of a passage that held every content term."""
    library_size = lookup.library_size
    scope_size = int(np.count_nonzero(lookup.allowed))
    has_misreadings = bool((lookup.shards & lookup.catalog.has_misreadings).any())
    other_forms = phrase_search.rows_with_other_forms(lookup, query.whole) if query.whole else {}
    found = []
    full_weight = 0.0
    for term, weight in query.weights.items():
        is_content = term in query.content
        rows = lookup.with_term(term)
        if len(other_forms.get(term, ())):
            rows = np.union1d(rows, other_forms[term])
        # A word that is common in the scope says little there, however rare it is elsewhere.
        rarity = _rarity(len(rows), library_size)
        weight *= (rarity + _rarity(int(np.count_nonzero(lookup.allowed[rows])), scope_size)) / 2
        if is_content:
            full_weight += weight
        if len(rows):
            found.append(_Term(rows, weight, is_content))
        if has_misreadings and term in query.words:
            misread = _misread_rows(lookup, query, term, rows)
            if len(misread):
                logger.debug("The term %r is in %d rows, and misread in %d more.", term, len(rows), len(misread))
                share = PARAMETERS.misreading_weight * _rarity(len(rows) + len(misread), library_size) / rarity
                found.append(_Term(misread, weight * share, is_content))
    return found, full_weight or 1.0


def _misread_rows(lookup: Lookup, query: Query, term: str, correct_rows: Array) -> Array:
    """Return the other rows that have the term's word glued to its neighbour or, if it is rare, one letter off."""
    found = [lookup.with_spelling(glued) for glued in query.glued.get(term, [])]
    if len(correct_rows) < PARAMETERS.rare_rows:
        found.append(lookup.with_misreading(query.words[term]))
    rows = arrays.union(found)
    return np.setdiff1d(rows, correct_rows) if len(rows) else rows


def _rarity(count: int, among: int) -> float:
    """Return BM25's inverse document frequency of a term that is in `count` rows."""
    return float(np.log(1 + (max(among - count, 0) + 0.5) / (count + 0.5)))


def _neighbourhood(catalog: Catalog, rows: Array, reach: int) -> tuple[Array, Array]:
    """Return each row's neighbours, and a weight for each that falls with its distance in words."""
    neighbours, real = catalog.around(rows, PARAMETERS.radius_passages)
    distance = (catalog.middle[neighbours] - catalog.middle[rows, None]).astype(np.float32)
    usual_reach = np.where(distance > 0, PARAMETERS.forward_reach_share * reach, reach)
    own_reach = catalog.neighbour_reach_words[catalog.shard_of(rows)][:, None]
    scale = np.where(np.isnan(own_reach), usual_reach, own_reach).astype(np.float32)
    nearness = np.exp(-np.abs(distance) / scale)
    nearness[~real] = 0
    return neighbours, nearness


def _relative_to_best(scores: Array) -> Array:
    return np.asarray(scores / (scores.max() or 1))


def _with_reciprocal_rank(relative: Array) -> Array:
    ranks = np.searchsorted(np.sort(-relative), -relative)
    reciprocal = PARAMETERS.rank_weight * PARAMETERS.rank_offset / (PARAMETERS.rank_offset + ranks)
    return np.where(relative > 0, relative + reciprocal, relative)


def _yield_to_matches(catalog: Catalog, rows: Array, score: Array, evidence: Array) -> None:
    """Raise each passage's score above that of a neighbour that scores mostly through it, so a hit shows the match."""
    shards = catalog.shard_of(rows)
    for step in PARAMETERS.yield_steps:
        other = np.searchsorted(rows, rows + step).clip(0, len(rows) - 1)
        is_neighbour = (rows[other] == rows + step) & (shards[other] == shards)
        yields = is_neighbour & (evidence < PARAMETERS.yield_below_share * evidence[other])
        np.maximum.at(score, other[yields], score[yields] + _EPSILON)


def _matched(by_words: bool, by_meaning: bool) -> Matched:
    if not by_words:
        return "meaning"
    return "both" if by_meaning else "words"
