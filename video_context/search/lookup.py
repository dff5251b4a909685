"""One search's view of the index: the rows that it may return, their passages, and the terms that they hold."""

from collections.abc import Collection
from functools import cached_property

from rapidfuzz.distance import Levenshtein

from video_context.core.records import Kind, Passage
from video_context.core.words.terms import BACKWARD, FORWARD, FUZZY_LETTERS
from video_context.search import arrays
from video_context.search.arrays import Array
from video_context.search.catalog import Catalog
from video_context.search.scope import Scope
from video_context.store import passages, search_index
from video_context.store.database import Database

_MOST_PASSAGES_KEPT = 20_000
_SPELLINGS_SCANNED = 2000  # for each half of a word


class Lookup:
    """Reads the passages of some kinds within a scope. It is valid inside the transaction that its catalog matches."""

    def __init__(self, db: Database, catalog: Catalog, scope: Scope, kinds: Collection[Kind]) -> None:
        self.db = db
        self.catalog = catalog
        self.scope = scope
        self._kinds = frozenset(kinds)
        self._passages: dict[int, Passage] = {}

    def restricted_to(self, kinds: Collection[Kind]) -> Lookup:
        """Return a lookup in the same scope that covers only those kinds."""
        return self if self._kinds == frozenset(kinds) else Lookup(self.db, self.catalog, self.scope, kinds)

    @cached_property
    def shards(self) -> Array:
        """A mask of the shards that are searched."""
        return self.catalog.shards_in(self.scope) & self.catalog.shards_of_kinds(self._kinds)

    @cached_property
    def allowed(self) -> Array:
        """A mask of the rows that are searched."""
        return self.catalog.rows_within(self.shards, self.scope.start, self.scope.end)

    @cached_property
    def library_size(self) -> int:
        """The number of rows of these kinds in the whole library, whatever the scope."""
        return self.catalog.row_count(self.catalog.shards_of_kinds(self._kinds))

    def with_term(self, term: str) -> Array:
        """Return the rows of the whole library that hold a term, in order."""
        return self.catalog.rows_with_term(self.db, term)

    def with_misreading(self, word: str) -> Array:
        """Return the rows that hold the word with one letter wrong, among those indexed with their spellings."""
        if len(word) < FUZZY_LETTERS or word.isdigit():
            return arrays.as_rows()
        near = set()
        # With one letter wrong, either the first half or the last half is right.
        for prefix, spelling in ((FORWARD, word), (BACKWARD, word[::-1])):
            for term in search_index.terms_starting(self.db, prefix + spelling[: len(word) // 2], _SPELLINGS_SCANNED):
                if Levenshtein.distance(term.removeprefix(prefix), spelling, score_cutoff=1) == 1:
                    near.add(term)
        return arrays.union([self.with_term(term) for term in near])

    def with_spelling(self, word: str) -> Array:
        """Return the rows that hold exactly that word, among those indexed with their spellings."""
        return self.with_term(FORWARD + word)

    def passages(self, rows: Array) -> dict[int, Passage]:
        """Return the passages of those rows, by row, in a dictionary that is the caller's to keep."""
        if len(self._passages) > _MOST_PASSAGES_KEPT:
            self._passages.clear()
        wanted = set(rows.tolist())
        if missing := [row for row in wanted if row not in self._passages]:
            ids = self.catalog.ids(arrays.as_rows(missing)).tolist()
            found = passages.fetch(self.db, ids)
            self._passages.update(zip(missing, map(found.__getitem__, ids), strict=True))
        return {row: self._passages[row] for row in wanted}
