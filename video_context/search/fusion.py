"""Merging the rankings of several rankers into one. Their scores cannot be compared, so only ranks count."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from video_context.search.ranker import RankedRow, Ranking
from video_context.search.results import Matched

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FusionParameters:
    """The numbers of reciprocal rank fusion."""

    rank_offset: int = 60  # the customary value, which keeps one first place from outweighing agreement
    fused_rows: int = 100  # of each ranking. Further ones take turns, so that they are read only if a page needs them.


PARAMETERS = FusionParameters()


def fuse(rankings: list[Ranking]) -> Ranking:
    """Merge rankings. Rows that hold the query as typed stay first, and ties go to the earlier ranking.

    If any ranking is not weak, the weak ones add only their matches by words, and after the others' rows.
    """
    if len(rankings) == 1:
        return rankings[0]
    strong = [ranking for ranking in rankings if not ranking.weak]
    logger.debug("Fusing %d rankings, of which %d match well.", len(rankings), len(strong))
    rows: Iterable[RankedRow] = _merged(strong or rankings)
    if strong:
        weak_rows = chain.from_iterable(ranking.rows for ranking in rankings if ranking.weak)
        rows = chain(rows, (each for each in weak_rows if each.matched != "meaning"))
    return Ranking(
        rows=without_repeats(rows),
        weak=not strong,
        literal_count=sum(ranking.literal_count for ranking in rankings),
        used_vectors=any(ranking.used_vectors for ranking in rankings),
        note=" ".join(ranking.note for ranking in rankings if ranking.note) or None,
    )


def without_repeats(rows: Iterable[RankedRow]) -> Iterator[RankedRow]:
    """Yield each row the first time that it comes."""
    seen: set[int] = set()
    for each in rows:
        if each.row not in seen:
            seen.add(each.row)
            yield each


def _merged(rankings: list[Ranking]) -> Iterator[RankedRow]:
    streams = [iter(ranking.rows) for ranking in rankings]
    scores: dict[int, float] = defaultdict(float)
    matched: dict[int, Matched] = {}
    literal: set[int] = set()
    for ranking, stream in zip(rankings, streams, strict=True):
        for rank, each in enumerate(islice(stream, PARAMETERS.fused_rows)):
            scores[each.row] += 1 / (PARAMETERS.rank_offset + rank)
            if matched.setdefault(each.row, each.matched) != each.matched:
                matched[each.row] = "both"
            if rank < ranking.literal_count:
                literal.add(each.row)
    for row in sorted(scores, key=lambda row: (row not in literal, -scores[row])):
        yield RankedRow(row, matched[row])
    for turn in zip_longest(*streams):
        yield from filter(None, turn)
