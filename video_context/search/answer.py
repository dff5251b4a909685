"""A search from end to end: the query and its scope in, hits that can be cited out."""

from collections import Counter
from typing import Literal

from video_context import limits, results, text
from video_context.errors import VideoContextError
from video_context.notes import ledger
from video_context.search import embedding, moments, ranking
from video_context.search import query as queries
from video_context.search.catalog import Catalogs, Scope
from video_context.search.lookup import Lookup
from video_context.search.moments import Moment
from video_context.search.ranking import Meaning
from video_context.settings import Settings
from video_context.sources import naming, urls
from video_context.store import jobs, notebook, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video import Video
from video_context.toolchain import choices

_SNIPPET_BYTES = 1500
_COUNTS_BYTES = 12_000
_MOST_RANKED = 1000
_WEAK = "Nothing matches well. Any hits are only the nearest passages: check them, rephrase, or widen the scope."


class Searcher:
    def __init__(self, db: Database, book: Notebook, settings: Settings) -> None:
        self._db, self._book, self._settings, self._catalogs = db, book, settings, Catalogs()

    def search(
        self,
        typed: str,
        scope: Scope,
        mode: Literal["hybrid", "exact"],
        offset: int,
        limit: int,
        paged: bool = True,
        effort: ranking.Effort = ranking.USUAL,
    ) -> results.Search:
        limits.check("The query's length", len(typed), limits.QUERY_CHARACTERS, "Shorten it.")
        db, typed = self._db, text.clean(typed)
        name = db.setting("embed_model")
        with db.reading():
            lookup = Lookup(db, self._catalogs.current(db, choices.embed_identity(name)), scope)
            if mode == "exact":
                found = self._exact(lookup, typed, offset, limit, paged)
            else:
                limits.check("The offset", offset, _MOST_RANKED, 'For every mention, use mode="exact".')
                found = self._ranked(lookup, typed, name, offset, limit, effort)
            found.note = " ".join(filter(None, [found.note, self._pending(scope)])) or None
            used = [video.key for hit in found.hits[:1] if (video := videos.find(db, hit.video_id))]
        with db.unless_busy():
            videos.touch(db, used + (scope.videos if scope.videos and len(scope.videos) == 1 else []))
        return found

    def _ranked(
        self, lookup: Lookup, typed: str, model: str | None, offset: int, limit: int, effort: ranking.Effort
    ) -> results.Search:
        query = queries.parse(typed)
        meaning, note = self._meaning(lookup, typed if query.whole else "", model)
        ranked = ranking.rank(lookup, query, meaning, offset + limit, effort)
        hits = self._hits(moments.ranked(lookup, ranked, offset, limit))
        shown = results.fitting(hits)
        return results.Search(
            hits=shown,
            weak=ranked.weak or not (hits or offset),
            semantic_search=results.SemanticSearch(available=meaning is not None, note=note),
            next_offset=offset + len(shown) if len(shown) < len(hits) else None,
            note="Nothing matches." if not hits else _WEAK if ranked.weak else None,
        )

    def _meaning(self, lookup: Lookup, typed: str, model: str | None) -> tuple[Meaning | None, str | None]:
        catalog = lookup.catalog
        shards = catalog.shards_in(lookup.scope)
        stale = len(set((catalog.shard_ids[shards & catalog.stale & ~catalog.of_notes] >> 2).tolist()))
        note = (
            f"{stale} video(s) lack vectors for now, and match by words only; see repair_embeddings." if stale else None
        )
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

    def _exact(self, lookup: Lookup, typed: str, offset: int, limit: int, paged: bool) -> results.Search:
        phrase = queries.phrase(typed)
        page, counts = moments.mentions(lookup, phrase, offset, limit) if phrase else moments.Mentions([], {})
        titles = videos.titles(self._db, [key for key, in_notes in counts if not in_notes])
        subjects = notebook.by_keys(self._book, [key for key, in_notes in counts if in_notes])
        named: Counter[tuple[str, str]] = Counter()
        for (key, in_notes), count in counts.items():
            named[subjects[key][1:3] if in_notes else titles[key]] += count
        by_video = [
            results.VideoCount(video_id=video, title=title, count=count)
            for (video, title), count in named.most_common()
        ]
        hits, total, note = self._hits(page), sum(counts.values()), None
        if paged:
            by_video = results.fitting(by_video, _COUNTS_BYTES)
            hits = results.fitting(hits, limits.REPLY_BYTES - sum(len(each.as_json().encode()) for each in by_video))
            if len(by_video) < len(named):
                note = f"counts lists the {len(by_video)} videos with the most mentions, of {len(named)}."
        return results.Search(
            hits=hits,
            weak=not total,
            semantic_search=results.SemanticSearch(available=False, note="Exact mode matches words only."),
            total=total,
            counts=by_video,
            next_offset=results.following(offset, hits, total),
            note=note,
        )

    def _hits(self, found: list[Moment]) -> list[results.Hit]:
        known = videos.by_keys(self._db, {moment.video for moment in found if moment.kind != "note"})
        links, present = (
            {key: naming.link(video) for key, video in known.items()},
            ledger.presenter(self._db, self._book),
        )
        hits = []
        for moment in found:
            if moment.kind != "note":
                hits.append(_hit(moment, known[moment.video], links[moment.video]))
            elif note := notebook.note(self._book, moment.speaker or ""):
                hits.append(_note_hit(moment, present(note)))
        return hits

    def _pending(self, scope: Scope) -> str | None:
        waiting = jobs.videos_under_way(self._db)
        if scope.videos is not None:
            waiting &= set(scope.videos)
        return f"{len(waiting)} video(s) are still being ingested, so there may be more." if waiting else None


def _hit(moment: Moment, video: Video, link: str | None) -> results.Hit:
    start, end = (round(float(time), 3) for time in moment.span)
    return results.Hit(
        video_id=video.id,
        title=video.about.title,
        timestamp_seconds=start,
        end_seconds=end,
        kind=moment.kind,
        snippet=text.shortened(moment.snippet, _SNIPPET_BYTES),
        url=link and urls.at(link, start),
        matched=moment.matched,
        chapter=video.about.chapter_at(start),
        speaker=moment.speaker,
        again_at_seconds=moment.again[:10],
    )


def _note_hit(moment: Moment, note: results.Note) -> results.Hit:
    return results.Hit(
        timestamp_seconds=note.start_seconds,
        kind="note",
        snippet=text.shortened(note.text, _SNIPPET_BYTES),
        matched=moment.matched,
        **note.model_dump(include={"video_id", "title", "end_seconds", "url", "note_id", "status", "stale"}),
    )
