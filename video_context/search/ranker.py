"""What a ranker is given, and what it returns. A ranker orders the rows of all the kinds that name it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from video_context.core.settings import Settings
from video_context.search.lookup import Lookup
from video_context.search.query import Query
from video_context.search.results import Matched


class Effort(NamedTuple):
    """How many candidates each step of a ranking keeps."""

    by_words: int
    by_bits: int
    by_meaning: int

    def times(self, factor: int) -> Effort:
        """Return an effort that keeps that many times as many."""
        return Effort(self.by_words * factor, self.by_bits * factor, self.by_meaning * factor)


USUAL_EFFORT = Effort(by_words=200, by_bits=2000, by_meaning=150)


class RankedRow(NamedTuple):
    """A row of the catalog, and how it matched."""

    row: int
    matched: Matched


@dataclass(frozen=True)
class Ranking:
    """A ranker's answer. The default is that of one which found nothing."""

    # Best first. They are read once, and only as far as a page needs, so their order must not depend on how far.
    rows: Iterable[RankedRow] = ()
    weak: bool = True  # Nothing matches well.
    literal_count: int = 0  # So many of the first rows hold the query as typed.
    used_vectors: bool = False
    note: str | None = None  # why vectors were not used, or not for every video


class Ranker(Protocol):
    """Orders rows by how well they answer a query. Its scores are its own, since only its order is fused."""

    def rank(self, lookup: Lookup, query: Query, settings: Settings, effort: Effort) -> Ranking:
        """Rank the rows of `lookup.allowed`, which has only the kinds that name this ranker."""
