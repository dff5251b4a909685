"""A search from end to end: the query and its scope in, hits that can be cited out."""

from collections import Counter, defaultdict
from typing import Literal

from video_context.core import limits, paging, text
from video_context.core.paging import Paged
from video_context.core.records import Kind
from video_context.core.settings import Settings
from video_context.core.words import phrases
from video_context.search import coverage, fusion, moments, query_operators, retrievers
from video_context.search import query as queries
from video_context.search.catalog import CatalogCache
from video_context.search.lookup import Lookup
from video_context.search.moments import MentionPage
from video_context.search.query import Query
from video_context.search.ranker import USUAL_EFFORT, Effort, Ranker, Ranking
from video_context.search.results import Hit, SearchResults, SemanticSearch, VideoCount
from video_context.search.retriever import Moment, VideoTitle
from video_context.search.scope import Scope
from video_context.store import videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook

_MOST_RANKED = 1000
_USE_EXACT_MODE = 'For every mention, use mode="exact".'
_WEAK = "Nothing matches well. Any hits are only the nearest passages: check them, rephrase, or widen the scope."


class Searcher:
    """Searches one library, and keeps its catalog in memory between searches."""

    def __init__(self, db: Database, notebook: Notebook, settings: Settings) -> None:
        self._db = db
        self._notebook = notebook
        self._settings = settings
        self._retrievers = retrievers.load_all()
        self._catalogs = CatalogCache({kind: retriever.traits for kind, retriever in self._retrievers.items()})
        self._kinds_by_ranker: dict[Ranker, list[Kind]] = defaultdict(list)
        for kind, retriever in self._retrievers.items():
            for ranker in retriever.rankers:
                self._kinds_by_ranker[ranker].append(kind)

    def search(
        self,
        typed: str,
        scope: Scope,
        mode: Literal["hybrid", "exact"],
        offset: int,
        limit: int,
        effort: Effort = USUAL_EFFORT,
    ) -> Paged[SearchResults]:
        """Return up to `limit` hits from `offset` on, and count the best one's video as used."""
        limits.check("The query's length", len(typed), limits.QUERY_CHARACTERS, "Shorten it.")
        typed = text.clean(typed)
        db = self._db
        with db.reading():
            lookup = Lookup(db, self._catalogs.current(db), scope, self._retrievers)
            if mode == "exact":
                found = self._exact(lookup, typed, offset, limit)
            else:
                limits.check("The offset", offset, _MOST_RANKED, _USE_EXACT_MODE)
                found = self._ranked(lookup, typed, offset, limit, effort)
            best = found.first(1)
            notes = self._coverage_notes(scope, claims_no_more=mode == "exact" or best.weak)
            used = [video.key for video in (videos.find(db, hit.video_id) for hit in best.hits) if video]
        if scope.videos and len(scope.videos) == 1:
            used += scope.videos
        with db.unless_busy():
            videos.touch(db, used)

        def first(count: int) -> SearchResults:
            results = found.first(count)
            results.note = _join_notes([results.note, *notes])
            return results

        return Paged(found.item_count, first)

    def _ranked(self, lookup: Lookup, typed: str, offset: int, limit: int, effort: Effort) -> Paged[SearchResults]:
        query = queries.parse(typed)
        ranking = self._rank(lookup, query, effort)
        phrase = None
        if ranking.literal_count:
            phrase = query.required[0] if query.required else query.whole
        page = moments.ranked(lookup, self._retrievers, ranking.rows, phrase, offset, limit)
        hits = self._hits(page.moments)

        notes = [query_operators.warning(quoted) for quoted in queries.quotations(typed)]
        if not query.whole:
            notes.append(query_operators.NO_WORDS)
        if not hits:
            notes.append("Nothing matches.")
        elif ranking.weak:
            notes.append(_WEAK)

        def first(count: int) -> SearchResults:
            next_offset = None
            if count < len(hits):
                next_offset = offset + list(hits)[count]
            elif page.has_more:
                next_offset = offset + len(page.moments)
            beyond = None
            if next_offset and next_offset > _MOST_RANKED:
                next_offset = None
                beyond = f"There are more hits than can be ranked. {_USE_EXACT_MODE}"
            return SearchResults(
                hits=list(hits.values())[:count],
                weak=ranking.weak or not (hits or offset),
                semantic_search=SemanticSearch(available=ranking.used_vectors, note=ranking.note),
                next_offset=next_offset,
                note=_join_notes([*notes, beyond]),
            )

        return Paged(len(hits), first)

    def _rank(self, lookup: Lookup, query: Query, effort: Effort) -> Ranking:
        """Run the ranker of each kind in the scope, and fuse their rankings."""
        wanted = lookup.scope.kind
        rankings = [
            ranker.rank(lookup.restricted_to(kinds), query, self._settings, effort)
            for ranker, kinds in self._kinds_by_ranker.items()
            if wanted is None or wanted in kinds
        ]
        return fusion.fuse(rankings)

    def _exact(self, lookup: Lookup, typed: str, offset: int, limit: int) -> Paged[SearchResults]:
        if phrase := phrases.phrase(typed):
            page = moments.mentions(lookup, self._retrievers, phrase, offset, limit)
            note = query_operators.warning(typed)
        else:
            page = MentionPage([], Counter())
            note = query_operators.NO_WORDS
        by_video = self._counts_by_video(page.counts)
        hits = self._hits(page.moments)
        total = page.counts.total()

        def first(count: int) -> SearchResults:
            left_out = None
            if count < len(by_video):
                left_out = f"counts lists the {count} videos with the most mentions, of {len(by_video)}."
            passed = list(hits)[count] if count < len(hits) else len(page.moments)
            return SearchResults(
                hits=list(hits.values())[:count],
                weak=not total,
                semantic_search=SemanticSearch(available=False, note="Exact mode matches words only."),
                total=total,
                counts=by_video[:count],
                next_offset=paging.next_offset(offset, passed, total),
                note=_join_notes([note, left_out]),
            )

        return Paged(max(len(hits), len(by_video)), first)

    def _counts_by_video(self, counts: Counter[tuple[Kind, int]]) -> list[VideoCount]:
        """Add up the mentions of every kind for each video, and list the videos with the most first."""
        owners = defaultdict(list)
        for kind, owner in counts:
            owners[kind].append(owner)
        names = {
            kind: self._retrievers[kind].video_names(self._db, self._notebook, keys) for kind, keys in owners.items()
        }
        totals: Counter[VideoTitle] = Counter()
        for (kind, owner), count in counts.items():
            totals[names[kind][owner]] += count
        return [
            VideoCount(video_id=name.video_id, title=name.title, count=count) for name, count in totals.most_common()
        ]

    def _hits(self, found: list[Moment]) -> dict[int, Hit]:
        """Return the moments' hits by their place in `found`. One whose source has just been removed is left out."""
        hits = moments.map_by_kind(
            self._retrievers,
            [moment.kind for moment in found],
            found,
            lambda retriever, some: retriever.hits(self._db, self._notebook, some),
        )
        return {place: hit for place, hit in enumerate(hits) if hit}

    def _coverage_notes(self, scope: Scope, claims_no_more: bool) -> list[str | None]:
        """Return what the search could not cover. Absent videos matter only to a result that claims to be all."""
        notes: list[str | None] = [*coverage.unfinished_videos(self._db, scope)]
        only_notebook = scope.kind is not None and self._retrievers[scope.kind].traits.in_notebook
        if claims_no_more and not only_notebook:
            notes.append(coverage.absent_videos(self._db, self._notebook, scope))
        return notes


def _join_notes(notes: list[str | None]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, notes))) or None
