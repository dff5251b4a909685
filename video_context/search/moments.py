"""From ranked rows or exact occurrences to moments, with each step left to the retriever of the row's kind."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

from video_context.core.records import Kind, Span
from video_context.core.words.phrases import Phrase
from video_context.search import arrays, phrase_search
from video_context.search.lookup import Lookup
from video_context.search.phrase_search import Occurrence
from video_context.search.ranker import RankedRow
from video_context.search.retriever import Mention, Moment, Retriever, RowGroup

_ROWS_AT_ONCE = 50  # of a ranking: few, since reading past its end starts a wider one
_ITEMS_AT_ONCE = 2000  # that a retriever is given, which bounds the passages held in memory

Retrievers = Mapping[Kind, Retriever]


class RankedPage(NamedTuple):
    """A page of ranked moments."""

    moments: list[Moment]
    has_more: bool


class MentionPage(NamedTuple):
    """A page of exact mentions, and how many there are in all."""

    moments: list[Moment]
    counts: Counter[tuple[Kind, int]]  # by kind and owner


class _SortableMention(NamedTuple):
    """Its fields are in the order that mentions are listed by."""

    in_notebook: bool
    owner: int
    start: float
    occurrence: Occurrence
    kind: Kind
    span: Span


def map_by_kind[Item, Output](
    retrievers: Retrievers,
    kinds: Sequence[Kind],
    items: Sequence[Item],
    handle: Callable[[Retriever, list[Item]], Sequence[Output]],
) -> list[Output]:
    """Hand the items of each kind to its retriever, in batches, and return the outputs in the order of the items."""
    places = defaultdict(list)
    for place, kind in enumerate(kinds):
        places[kind].append(place)
    outputs: dict[int, Output] = {}
    for kind, all_places in places.items():
        for at in range(0, len(all_places), _ITEMS_AT_ONCE):
            batch = all_places[at : at + _ITEMS_AT_ONCE]
            outputs.update(zip(batch, handle(retrievers[kind], [items[place] for place in batch]), strict=True))
    return [outputs[place] for place in range(len(items))]


def ranked(
    lookup: Lookup, retrievers: Retrievers, rows: Iterable[RankedRow], phrase: Phrase | None, offset: int, limit: int
) -> RankedPage:
    """Return a page of the moments that ranked rows make. `phrase` is the query as typed, if any row holds it."""
    groups, has_more = _first_groups(lookup, retrievers, rows, offset + limit)
    groups = groups[offset:]
    kinds = [group.kind for group in groups]
    excerpts = map_by_kind(retrievers, kinds, groups, lambda retriever, some: retriever.excerpts(lookup, some, phrase))
    moments = [
        Moment(group.kind, group.owner, excerpt, group.matched, again_at=[start for start, _ in group.spans[1:]])
        for group, excerpt in zip(groups, excerpts, strict=True)
    ]
    return RankedPage(moments, has_more)


def mentions(lookup: Lookup, retrievers: Retrievers, phrase: Phrase, offset: int, limit: int) -> MentionPage:
    """Return a page of a phrase's occurrences, by video and then by time, with those in the notebook last."""
    found = _all_mentions(lookup, retrievers, phrase)
    page = sorted(found)[offset : offset + limit]
    excerpts = map_by_kind(
        retrievers,
        [each.kind for each in page],
        [Mention(each.occurrence, each.span) for each in page],
        lambda retriever, some: retriever.mention_excerpts(lookup, some),
    )
    moments = [
        Moment(each.kind, each.owner, excerpt, "words", again_at=[])
        for each, excerpt in zip(page, excerpts, strict=True)
    ]
    return MentionPage(moments, Counter((each.kind, each.owner) for each in found))


def _first_groups(
    lookup: Lookup, retrievers: Retrievers, ranked_rows: Iterable[RankedRow], count: int
) -> tuple[list[RowGroup], bool]:
    """Return the first `count` groups of rows that each show one moment, and whether there is another."""
    groups: list[RowGroup] = []
    by_shard: dict[tuple[Kind, int], list[RowGroup]] = defaultdict(list)
    for batch in batched(ranked_rows, _ROWS_AT_ONCE, strict=False):
        numbers = [each.row for each in batch]
        rows = arrays.as_rows(numbers)
        kinds = lookup.catalog.kinds_of(rows)
        owners = lookup.catalog.owners_of(rows)
        all_spans = map_by_kind(
            retrievers, kinds, numbers, lambda retriever, some: retriever.spans(lookup, arrays.as_rows(some))
        )
        for (row, matched), kind, owner, spans in zip(batch, kinds, owners, all_spans, strict=True):
            better = by_shard[kind, owner]
            if not spans or any(retrievers[kind].merge(group, row, spans[0], matched) for group in better):
                continue
            if len(groups) == count:
                return groups, True
            group = RowGroup(kind, owner, [row], spans, matched)
            groups.append(group)
            better.append(group)
    return groups, False


def _all_mentions(lookup: Lookup, retrievers: Retrievers, phrase: Phrase) -> list[_SortableMention]:
    occurrences = phrase_search.find_all(lookup, phrase)
    rows = arrays.as_rows(occurrence.row for occurrence in occurrences)
    kinds = lookup.catalog.kinds_of(rows)
    owners = lookup.catalog.owners_of(rows)
    all_spans = map_by_kind(
        retrievers, kinds, occurrences, lambda retriever, some: retriever.mention_spans(lookup, some)
    )
    return [
        _SortableMention(retrievers[kind].traits.in_notebook, owner, float(start), occurrence, kind, (start, end))
        for occurrence, kind, owner, spans in zip(occurrences, kinds, owners, all_spans, strict=True)
        for start, end in spans
    ]
