"""A search from end to end: the query and its scope in, hits that can be cited out."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from video_context.core import clock, limits, paging, text
from video_context.core.errors import VideoContextError
from video_context.core.paging import Paged
from video_context.core.settings import Settings
from video_context.core.words import phrases
from video_context.extractors import embedding
from video_context.models import choices
from video_context.notes.results import CheckedNote
from video_context.notes.staleness import NoteChecker
from video_context.search import moments, operators, ranking
from video_context.search import query as queries
from video_context.search.catalog import Catalogs, Scope
from video_context.search.lookup import Lookup
from video_context.search.moments import Moment
from video_context.search.ranking import Meaning
from video_context.search.results import Hit, SearchResults, SemanticSearch, VideoCount
from video_context.sources import naming, urls
from video_context.sources.links import frame_link
from video_context.store import annotations, job_queue, quota, retained, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video

_SNIPPET_BYTES = 1500
_MOST_RANKED = 1000
_NAMED_ABSENT = 3
_WIDENINGS = (4, 24)  # times the usual effort, for pages that go past a ranking's end; the last covers _MOST_RANKED
_WEAK = "Nothing matches well. Any hits are only the nearest passages: check them, rephrase, or widen the scope."


class Searcher:
    def __init__(self, db: Database, notebook: Notebook, settings: Settings) -> None:
        self._db, self._notebook, self._settings, self._catalogs = db, notebook, settings, Catalogs()

    def search(
        self,
        typed: str,
        scope: Scope,
        mode: Literal["hybrid", "exact"],
        offset: int,
        limit: int,
        effort: ranking.Effort = ranking.USUAL,
    ) -> Paged[SearchResults]:
        limits.check("The query's length", len(typed), limits.QUERY_CHARACTERS, "Shorten it.")
        db, typed = self._db, text.clean(typed)
        name = db.setting("embed_model")
        with db.reading():
            lookup = Lookup(db, self._catalogs.current(db, choices.embed_identity(name)), scope)
            if mode == "exact":
                found = self._exact(lookup, typed, offset, limit)
            else:
                limits.check("The offset", offset, _MOST_RANKED, 'For every mention, use mode="exact".')
                found = self._ranked(lookup, typed, name, offset, limit, effort)
            best = found.first(1)
            notes: list[str | None] = [*self._gaps(scope)]
            if (mode == "exact" or best.weak) and scope.kind != "note":  # Only these claim that there is no more.
                notes.append(self._absence(scope.absent()))
            used = [video.key for hit in best.hits if (video := videos.find(db, hit.video_id))]
        with db.unless_busy():
            videos.touch(db, used + (scope.videos if scope.videos and len(scope.videos) == 1 else []))

        def first(count: int) -> SearchResults:
            results = found.first(count)
            results.note = _sentences([results.note, *notes])
            return results

        return Paged(found.item_count, first)

    def _ranked(
        self, lookup: Lookup, typed: str, model: str | None, offset: int, limit: int, effort: ranking.Effort
    ) -> Paged[SearchResults]:
        query = queries.parse(typed)
        meaning, note = self._meaning(lookup, typed if query.whole else "", model)
        ranked = ranking.rank(lookup, query, meaning, effort)
        rows = _in_order(lookup, query, meaning, ranked, effort)
        as_typed = query.required[0] if query.required else query.whole
        page, more = moments.ranked(lookup, rows, as_typed if ranked.literal else None, offset, limit)
        hits = self._hits(page)
        notes = [operators.warning(quoted) for quoted in queries.quotations(typed)]
        notes.append(None if query.whole else operators.NO_WORDS)
        notes.append("Nothing matches." if not hits else _WEAK if ranked.weak else None)

        def first(count: int) -> SearchResults:
            next_offset = offset + len(page) if more else None
            if count < len(hits):
                next_offset = offset + list(hits)[count]
            beyond = None
            if next_offset and next_offset > _MOST_RANKED:
                next_offset = None
                beyond = 'There are more hits than can be ranked. For every mention, use mode="exact".'
            return SearchResults(
                hits=list(hits.values())[:count],
                weak=ranked.weak or not (hits or offset),
                semantic_search=SemanticSearch(available=meaning is not None, note=note),
                next_offset=next_offset,
                note=_sentences([*notes, beyond]),
            )

        return Paged(len(hits), first)

    def _meaning(self, lookup: Lookup, typed: str, model: str | None) -> tuple[Meaning | None, str | None]:
        catalog = lookup.catalog
        shards = catalog.shards_in(lookup.scope)
        stale = len(set((catalog.shard_ids[shards & catalog.stale & ~catalog.of_notes] >> 2).tolist()))
        note = None
        if stale:
            lacking = text.counted(stale, "video")
            note = f"Without vectors for now, {lacking} can match by words only; see repair_embeddings."
        if not typed or not (shards & ~catalog.stale).any():
            return None, note
        try:
            embedder = embedding.load(self._settings, model)
        except VideoContextError as error:
            return None, f"Matched by words only. {error}"
        if embedder.english_only and not (
            text.is_latin(typed) and (lookup.allowed[catalog.embedded] & catalog.embedded_english).any()
        ):
            return (
                None,
                "Matched by words only: the model knows only English. VCM_EMBED_MODEL can name a multilingual one.",
            )
        return Meaning(embedder.embed([typed])[0], embedder.english_only), note

    def _exact(self, lookup: Lookup, typed: str, offset: int, limit: int) -> Paged[SearchResults]:
        phrase = phrases.phrase(typed)
        page, counts = moments.mentions(lookup, phrase, offset, limit) if phrase else moments.Mentions([], {})
        titles = videos.titles(self._db, [key for key, in_notes in counts if not in_notes])
        subjects = annotations.by_keys(self._notebook, [key for key, in_notes in counts if in_notes])
        named: Counter[tuple[str, str]] = Counter()
        for (key, in_notes), count in counts.items():
            named[subjects[key][1:3] if in_notes else titles[key]] += count
        by_video = [
            VideoCount(video_id=video, title=title, count=count) for (video, title), count in named.most_common()
        ]
        placed = self._hits(page)
        hits = list(placed.values())
        total = sum(counts.values())
        notes = [operators.warning(typed) if phrase else operators.NO_WORDS]

        def first(count: int) -> SearchResults:
            left_out = None
            if count < len(by_video):
                left_out = f"counts lists the {count} videos with the most mentions, of {len(by_video)}."
            passed = list(placed)[count] if count < len(placed) else len(page)
            return SearchResults(
                hits=hits[:count],
                weak=not total,
                semantic_search=SemanticSearch(available=False, note="Exact mode matches words only."),
                total=total,
                counts=by_video[:count],
                next_offset=paging.next_offset(offset, passed, total),
                note=_sentences([*notes, left_out]),
            )

        return Paged(max(len(hits), len(by_video)), first)

    def _hits(self, found: list[Moment]) -> dict[int, Hit]:
        """By their place in `found`. A note that has just been purged is left out."""
        known = videos.by_keys(self._db, {moment.video for moment in found if moment.kind != "note"})
        links, present = (
            {key: naming.link(video) for key, video in known.items()},
            NoteChecker(self._db, self._notebook).check,
        )
        hits = {}
        for place, moment in enumerate(found):
            if moment.kind != "note":
                hits[place] = _hit(moment, known[moment.video], links[moment.video])
            elif note := annotations.note(self._notebook, moment.speaker or ""):
                hits[place] = _note_hit(moment, present(note))
        return hits

    def _absence(self, video_ids: set[str]) -> str | None:
        if not video_ids:
            return None
        names = []
        for video_id in sorted(video_ids)[:_NAMED_ABSENT]:
            known = retained.find(self._notebook, video_id)
            title = known.title if known else quota.evicted_title(self._db, video_id)
            names.append(f"{text.shortened(title, 80)} ({video_id})" if title else video_id)
        if len(video_ids) > len(names):
            names.append("and more")
        return (
            f"This leaves out {text.counted(len(video_ids), 'video')} that the cache no longer holds: "
            f"{', '.join(names)}. Ingest one again to search it, or delete it to have it forgotten."
        )

    def _gaps(self, scope: Scope) -> list[str]:
        """Say what the search could not cover, so that a count is not taken for the whole."""
        waiting = job_queue.videos_under_way(self._db)
        failed = videos.partly_indexed(self._db) - waiting
        if scope.videos is not None:
            waiting &= set(scope.videos)
            failed &= set(scope.videos)
        notes = []
        if waiting:
            verb = "is" if len(waiting) == 1 else "are"
            notes.append(f"{text.counted(len(waiting), 'video')} {verb} still being ingested, so there may be more.")
        if failed:
            example = videos.titles(self._db, [min(failed)])[min(failed)][0]
            notes.append(
                f"The ingest of {text.counted(len(failed), 'video')} failed in whole or part, so there may be more. "
                f"See the status of {example}."
            )
        return notes


def _sentences(notes: list[str | None]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, notes))) or None


def _in_order(
    lookup: Lookup, query: queries.Query, meaning: Meaning | None, ranked: ranking.Ranking, usual: ranking.Effort
) -> Iterator[tuple[int, ranking.Matched]]:
    """Rows, best first, in an order that does not depend on how many are read, so that pages never overlap.

    A ranking orders only its shortlist. Past the part that it is sure of, a wider one supplies the rows not yet given.
    """
    given: set[int] = set()

    def unseen(ranked: ranking.Ranking, count: int) -> Iterator[tuple[int, ranking.Matched]]:
        for row, matched in islice(zip(ranked.rows, ranked.matched, strict=True), count):
            if row not in given:
                given.add(row)
                yield row, matched

    effort = usual
    for widening in _WIDENINGS:
        if ranked.complete:
            break
        yield from unseen(ranked, effort.by_meaning)
        effort = ranking.Effort(*(count * widening for count in usual))
        ranked = ranking.rank(lookup, query, meaning, effort)
    yield from unseen(ranked, len(ranked.rows))


def _hit(moment: Moment, video: Video, link: str | None) -> Hit:
    start, end = (round(float(time), 3) for time in moment.span)
    url = link and urls.at(link, start)
    if moment.kind == "screen":
        start = clock.within_frame(start)
        end = max(start, end)
        url = link and frame_link(link, start)
    return Hit(
        video_id=video.id,
        title=video.about.title,
        timestamp_seconds=start,
        end_seconds=end,
        kind=moment.kind,
        snippet=text.shortened(moment.snippet, _SNIPPET_BYTES),
        url=url,
        matched=moment.matched,
        chapter=video.about.chapter_at(start),
        speaker=moment.speaker,
        again_at_seconds=[clock.within_frame(time) for time in moment.again[:10]],
    )


def _note_hit(moment: Moment, note: CheckedNote) -> Hit:
    return Hit(
        timestamp_seconds=note.start_seconds,
        kind="note",
        snippet=text.shortened(note.text, _SNIPPET_BYTES),
        matched=moment.matched,
        **note.model_dump(include={"video_id", "title", "end_seconds", "url", "note_id", "status", "stale"}),
    )
