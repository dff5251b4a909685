"""One search's view of the index: which rows hold a term, a near spelling of it, or a phrase."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from video_context.core.records import Passage
from video_context.core.words import phrases, terms
from video_context.core.words.phrases import Phrase, Slot
from video_context.core.words.terms import BACKWARD, FORWARD, FUZZY_LETTERS, STOP_WORDS, Token
from video_context.search.catalog import Array, Catalog, Scope
from video_context.store import passages
from video_context.store.database import Database

_ENOUGH_ROWS = 100
_SPELLINGS_SCANNED = 2000
_PHRASE_PAUSE_SECONDS = 30  # words further apart than this are not one phrase
_ROWS_AT_ONCE = 2000
_NUMBER_CONTEXT_WORDS = 3  # as in "and two hundred"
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

    def holding_other_forms(self, phrase: Phrase) -> dict[str, Array]:
        """For terms of the phrase, the rows that have them in another written form."""
        found = defaultdict(list)
        for reading, inside in self._readings(phrase):
            for term, others in dict.fromkeys((term, tuple(others)) for term, others in reading.other_terms()):
                rows = reduce(_in_both, map(self.holding, others))
                found[term].append(rows[inside[rows]])
        return {term: _in_any(rows) for term, rows in found.items()}

    def _readings(self, phrase: Phrase) -> list[tuple[Phrase, Array]]:
        """The phrase as each language of the library writes it, with the rows to which that applies."""
        found: dict[tuple[Slot, ...], tuple[Phrase, Array]] = {}
        for language, inside in self.catalog.languages(self.db).items():
            reading = phrase if language == phrase.language else (phrases.phrase(phrase.text, language) or phrase)
            if reading.slots in found:
                reading, others = found[reading.slots]
                inside = inside | others
            found[reading.slots] = reading, inside
        return list(found.values())

    def some_holding(self, phrase: Phrase, allowed: Array) -> Array:
        """Rows where the phrase starts: enough to rank, and found without reading where its stop words are."""
        return _in_any([self._some_holding(reading, allowed & inside) for reading, inside in self._readings(phrase)])

    def _some_holding(self, phrase: Phrase, allowed: Array) -> Array:
        keys = [slot.key_tokens() for slot in set(phrase.slots)]
        telling = sorted((self._with_any(each) for each in keys if not _has_stop_word(each)), key=len)
        rows = np.zeros(0, np.int64)
        if telling:
            rows = telling[0] if phrase.most_words == 1 else np.union1d(telling[0], np.maximum(telling[0] - 1, 0))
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
        return np.unique(np.array([found.row for found in self._verified(phrase, rows[allowed[rows]])], np.int64))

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
        """The passages of those rows, in a dictionary that is the caller's to keep."""
        if len(self._passages) > 10 * _ROWS_AT_ONCE:
            self._passages.clear()
        wanted = set(rows.tolist())
        if missing := [row for row in wanted if row not in self._passages]:
            ids = self.catalog.ids(np.array(missing, np.int64)).tolist()
            found = passages.fetch(self.db, ids)
            self._passages.update(zip(missing, map(found.__getitem__, ids), strict=True))
        return {row: self._passages[row] for row in wanted}

    def occurrences(self, phrase: Phrase, among: Array | None = None) -> list[Occurrence]:
        """Every one that starts in an allowed row, or in one of the given rows, in order."""
        found: list[Occurrence] = []
        for reading, inside in self._readings(phrase):
            rows = self._may_start(reading) if among is None else among
            found += self._verified(reading, rows[inside[rows]])
        return sorted(found)

    def _verified(self, phrase: Phrase, rows: Array) -> Iterator[Occurrence]:
        # A number's last word may be followed by one that makes it another number.
        has_number = any(slot.spelt for slot in phrase.slots)
        reach = phrase.most_words - 1 + (_NUMBER_CONTEXT_WORDS if has_number else 0)
        for at in range(0, len(rows), _ROWS_AT_ONCE):
            runs = self._runs(rows[at : at + _ROWS_AT_ONCE], reach)
            earlier = {run[0]: run[0] - 1 for run in runs if has_number and self._follows_on(run[0])}
            found = self.passages(np.array([*earlier.values(), *(row for run in runs for row in run)], np.int64))
            canonical = {row: terms.canonical(passage.text) for row, passage in found.items()}
            for run in runs:
                before = f"{canonical[earlier[run[0]]]} " if run[0] in earlier else ""
                joined = before + " ".join(filter(None, map(canonical.__getitem__, run)))
                position = len(before)
                word = 0
                for match in phrase.pattern.finditer(joined, len(before)):
                    if match.start() >= len(before) + len(canonical[run[0]]):
                        break
                    word += joined.count(" ", position, match.start())
                    position = match.start()
                    yield Occurrence(run[0], word, match[0].count(" ") + 1)

    def _follows_on(self, row: int) -> bool:
        """Whether a row's speech goes straight on from the row before."""
        catalog = self.catalog
        shard = int(catalog.offsets.searchsorted(row, side="right")) - 1
        is_speech = catalog.shard_ids[shard] & 3 == passages.KINDS.index("speech")
        return bool(is_speech and row > catalog.offsets[shard] and catalog.start[row] - catalog.end[row - 1] < 1)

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
        rows = self._with_any(phrase.slots[0].first_tokens())
        rows = rows[self.allowed[rows]]
        later = [slot.key_tokens() for slot in dict.fromkeys(phrase.slots[1:])]
        if " " in phrase.slots[0].typed or phrase.slots[0].spelt:
            later.append(phrase.slots[0].key_tokens())
        later.sort(key=lambda keys: (_has_stop_word(keys), -min(len("".join(token)) for token in keys)))
        catalog = self.catalog
        for keys in later[:_ANCHOR_WORDS]:
            others = self._with_any(keys)
            at = np.searchsorted(others, rows)
            rows, nearest = rows[at < len(others)], others[at[at < len(others)]]
            between = (
                catalog.middle[nearest] - catalog.middle[rows] - (catalog.words[nearest] / 2 + catalog.words[rows] / 2)
            )
            rows = rows[between < 2 * phrase.most_words]
        return np.asarray(rows)

    def _with_any(self, tokens: set[Token]) -> Array:
        return _in_any([self._with_token(token) for token in tokens])

    def _with_token(self, token: Token) -> Array:
        whole = self.holding(terms.stem("".join(token)))
        return np.union1d(whole, self.holding(terms.stem(token[0]))) if len(token) > 1 else whole


def _has_stop_word(tokens: set[Token]) -> bool:
    return any(token[0] in STOP_WORDS for token in tokens)


def _in_any(rows: list[Array]) -> Array:
    """The union of sorted sets of rows."""
    return rows[0] if len(rows) == 1 else np.unique(np.concatenate(rows))


def _in_both(first: Array, second: Array) -> Array:
    return np.intersect1d(first, second, assume_unique=True)
