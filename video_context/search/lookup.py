"""One search's view of the index: which rows hold a term, a near spelling of it, or a phrase."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from video_context.records import Passage
from video_context.search import terms
from video_context.search.catalog import Array, Catalog, Scope
from video_context.search.query import Phrase
from video_context.search.terms import BACKWARD, FORWARD, FUZZY_LETTERS, STOP_WORDS, Token
from video_context.store import passages
from video_context.store.database import Database

_ENOUGH_ROWS = 100
_SPELLINGS_SCANNED = 2000
_PHRASE_PAUSE_SECONDS = 30  # words further apart than this are not one phrase
_ROWS_AT_ONCE = 2000
_ANCHOR_WORDS = 4  # more would narrow the candidates no further


class Occurrence(NamedTuple):
    row: int
    word: int  # its place among the canonical words of that row
    length: int


class Lookup:
    def __init__(self, db: Database, catalog: Catalog, scope: Scope) -> None:
        self.db, self.catalog, self.scope = db, catalog, scope
        self.allowed = catalog.allowed(scope)
        self.has_screen = bool(catalog.shards_in(scope._replace(kind="screen")).any())
        self._passages: dict[int, Passage] = {}

    def holding(self, term: str) -> Array:
        """Rows of the whole library, in order."""
        rows = self.catalog.postings.get(term)
        if rows is None:
            rows = self.catalog.rows(np.fromstring(passages.postings(self.db, term), np.int64, sep=","))
            self.catalog.remember(term, rows)
        return rows

    def some_holding(self, phrase: Phrase, allowed: Array) -> Array:
        """Rows where the phrase starts: enough to rank, and found without reading where its stop words are."""
        telling = sorted(
            (self._with_token(token) for token in set(phrase.tokens) if token[0] not in STOP_WORDS), key=len
        )
        rows = np.zeros(0, np.int64)
        if telling:
            rows = telling[0] if len(phrase.tokens) == 1 else np.union1d(telling[0], np.maximum(telling[0] - 1, 0))
            rows = rows[allowed[rows]]
        for others in telling[1:]:
            rows = rows[np.searchsorted(others, rows + 1, side="right") > np.searchsorted(others, rows)]
        if not telling or len(rows) > _ENOUGH_ROWS:
            ends = np.array([allowed.argmax(), len(allowed) - 1 - allowed[::-1].argmax()])
            words = [terms.stem(token[0]) for token in phrase.tokens] + terms.neighbours(phrase.tokens)
            found = np.array(
                passages.holding_all(self.db, words, self.catalog.ids(ends).tolist(), _ENOUGH_ROWS), np.int64
            )
            rows = np.union1d(rows[:_ENOUGH_ROWS], self.catalog.rows(found))
        return np.unique(np.array([found.row for found in self.verified(phrase, rows[allowed[rows]])], np.int64))

    def misspelling(self, word: str, glued: list[str]) -> Array:
        """Screen lines with the word glued to another, or one letter off. Then one of its halves is right."""
        halves = ((FORWARD, word), (BACKWARD, word[::-1])) if len(word) >= FUZZY_LETTERS and not word.isdigit() else ()
        near = {
            term
            for prefix, spelling in halves
            for term in passages.terms_starting(self.db, prefix + spelling[: len(word) // 2], _SPELLINGS_SCANNED)
            if Levenshtein.distance(term[1:], spelling, score_cutoff=1) == 1
        }
        return reduce(np.union1d, map(self.holding, near | {FORWARD + each for each in glued}), np.zeros(0, np.int64))

    def passages(self, rows: Array) -> dict[int, Passage]:
        if len(self._passages) > 10 * _ROWS_AT_ONCE:
            self._passages.clear()
        missing = np.array([row for row in np.unique(rows).tolist() if row not in self._passages], np.int64)
        ids = self.catalog.ids(missing).tolist()
        found = passages.fetch(self.db, ids)
        self._passages.update(zip(missing.tolist(), map(found.__getitem__, ids), strict=True))
        return self._passages

    def occurrences(self, phrase: Phrase) -> Iterator[Occurrence]:
        """Every one that starts in an allowed row, in order."""
        yield from self.verified(phrase, self._may_start(phrase))

    def verified(self, phrase: Phrase, rows: Array) -> Iterator[Occurrence]:
        reach = len(phrase.tokens) - 1
        for at in range(0, len(rows), _ROWS_AT_ONCE):
            runs = self._runs(rows[at : at + _ROWS_AT_ONCE], reach)
            found = self.passages(np.array([row for run in runs for row in run], np.int64))
            canonical = {row: terms.canonical(found[row].text) for row in {row for run in runs for row in run}}
            for run in runs:
                joined = " ".join(filter(None, map(canonical.__getitem__, run)))
                for match in phrase.pattern.finditer(joined):
                    if match.start() >= len(canonical[run[0]]):
                        break
                    yield Occurrence(run[0], joined.count(" ", 0, match.start()), match[0].count(" ") + 1)

    def _runs(self, rows: Array, reach: int) -> list[list[int]]:
        """Each row with those that follow on from it, as far as a phrase of `reach` more words could go."""
        catalog = self.catalog
        stops = np.where(catalog.is_kind(rows, "note"), 0, catalog.offsets[catalog.shard_of(rows) + 1]).tolist()
        runs = []
        for row, stop, on_screen in zip(rows.tolist(), stops, catalog.is_kind(rows, "screen").tolist(), strict=True):
            run, words = [row], 0
            while words < reach and (following := run[-1] + 1) < stop and catalog.end[following] >= 0:
                if catalog.start[following] >= catalog.end[run[-1]] + (0 if on_screen else _PHRASE_PAUSE_SECONDS):
                    break
                run.append(following)
                words += int(catalog.words[following])
            runs.append(run)
        return runs

    def _may_start(self, phrase: Phrase) -> Array:
        """Rows that hold the first word, with the telling words there or close after."""
        rows = self._with_token(phrase.tokens[0])
        rows = rows[self.allowed[rows]]
        telling = sorted(
            set(phrase.tokens[1:]), key=lambda token: (token[0] in STOP_WORDS, -len("".join(token)), token)
        )
        catalog = self.catalog
        for token in telling[:_ANCHOR_WORDS]:
            others = self._with_token(token)
            at = np.searchsorted(others, rows)
            rows, nearest = rows[at < len(others)], others[at[at < len(others)]]
            between = (
                catalog.middle[nearest] - catalog.middle[rows] - (catalog.words[nearest] / 2 + catalog.words[rows] / 2)
            )
            rows = rows[between < 2 * len(phrase.tokens)]
        return np.asarray(rows)

    def _with_token(self, token: Token) -> Array:
        whole = self.holding(terms.stem("".join(token)))
        return np.union1d(whole, self.holding(terms.stem(token[0]))) if len(token) > 1 else whole
