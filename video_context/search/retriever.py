"""The interface between search and one kind of evidence, with defaults for short texts that each stand alone."""

from dataclasses import dataclass
from typing import NamedTuple

from video_context.core import clock, text
from video_context.core.records import Kind, Passage, Span
from video_context.core.words.phrases import Phrase
from video_context.search import arrays
from video_context.search.arrays import Array
from video_context.search.lookup import Lookup
from video_context.search.phrase_search import Occurrence
from video_context.search.ranker import Ranker
from video_context.search.results import Hit, Matched
from video_context.search.text_ranker import TEXT_RANKER
from video_context.search.traits import Traits
from video_context.sources import naming, urls
from video_context.store import videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook

SNIPPET_BYTES = 1500
_MOST_RETURNS = 10  # that a hit lists in `again_at_seconds`


@dataclass
class RowGroup:
    """The ranked rows that make one hit. The first is the best, and the other fields are its own."""

    kind: Kind
    owner: int
    rows: list[int]
    spans: list[Span]  # in order; more than one if it comes back
    matched: Matched


class Mention(NamedTuple):
    """An exact occurrence at one time."""

    occurrence: Occurrence
    span: Span


class Excerpt(NamedTuple):
    """What a hit shows, and the passage that it comes from."""

    span: Span
    snippet: str
    passage: Passage


class Moment(NamedTuple):
    """All that search has found out about one hit."""

    kind: Kind
    owner: int  # the key of a video, or of a subject in the notebook
    excerpt: Excerpt
    matched: Matched
    again_at: list[float]  # the later times at which the same passage applies


class VideoTitle(NamedTuple):
    """How results name a video."""

    video_id: str
    title: str


class Retriever:
    """How one kind of passage is ranked, placed in time and shown. A subclass overrides only what differs.

    A method that takes a list is given only items of this kind, and returns one result for each, in order.
    """

    traits = Traits()
    # Kinds that name the same ranker are scored together. The rankers' orders are then fused by rank.
    rankers: tuple[Ranker, ...] = (TEXT_RANKER,)

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def spans(self, lookup: Lookup, rows: Array) -> list[list[Span]]:
        """Return when each row applies within the scope, in order of time. A row with no span gives no hit."""
        catalog = lookup.catalog
        return [[span] for span in zip(catalog.start[rows], catalog.end[rows], strict=True)]

    def merge(self, group: RowGroup, row: int, span: Span, matched: Matched) -> bool:
        """Tell whether a row is part of a better hit in the same video. To show it there, add it to `group.rows`."""
        return False

    def excerpts(self, lookup: Lookup, groups: list[RowGroup], phrase: Phrase | None) -> list[Excerpt]:
        """Return what each ranked hit shows. `phrase` is the query as typed, if any row holds it."""
        found = lookup.passages(arrays.as_rows(row for group in groups for row in group.rows))
        return [
            Excerpt(group.spans[0], "\n".join(found[row].text for row in group.rows), found[group.rows[0]])
            for group in groups
        ]

    def mention_spans(self, lookup: Lookup, occurrences: list[Occurrence]) -> list[list[Span]]:
        """Return the spans within the scope at which each exact occurrence counts as a mention."""
        return self.spans(lookup, arrays.as_rows(occurrence.row for occurrence in occurrences))

    def mention_excerpts(self, lookup: Lookup, mentions: list[Mention]) -> list[Excerpt]:
        """Return what each hit of exact mode shows."""
        found = lookup.passages(arrays.as_rows(mention.occurrence.row for mention in mentions))
        return [Excerpt(span, found[occurrence.row].text, found[occurrence.row]) for occurrence, span in mentions]

    def hits(self, db: Database, notebook: Notebook, moments: list[Moment]) -> list[Hit | None]:
        """Return the hit of each moment, or None for one whose source has just been removed."""
        known = videos.by_keys(db, {moment.owner for moment in moments})
        links = {key: naming.link(video) for key, video in known.items()}
        hits: list[Hit | None] = []
        for moment in moments:
            video = known[moment.owner]
            link = links[moment.owner]
            start, end = self.cited_span(moment.excerpt.span)
            hit = Hit(
                video_id=video.id,
                title=video.about.title,
                timestamp_seconds=start,
                end_seconds=end,
                kind=self.kind,
                snippet=text.shortened(moment.excerpt.snippet, SNIPPET_BYTES),
                url=self.link_at(link, start) if link else None,
                matched=moment.matched,
                chapter=video.about.chapter_at(start),
                speaker=moment.excerpt.passage.speaker,
                again_at_seconds=[clock.within_frame(time) for time in moment.again_at[:_MOST_RETURNS]],
            )
            hits.append(hit)
        return hits

    def cited_span(self, span: Span) -> Span:
        """Return the times that a hit gives for a span."""
        start, end = span
        return round(float(start), 3), round(float(end), 3)

    def link_at(self, link: str, seconds: float) -> str:
        """Return a link that opens the video at a hit."""
        return urls.link_at(link, seconds)

    def video_names(self, db: Database, notebook: Notebook, owners: list[int]) -> dict[int, VideoTitle]:
        """Return the video that each owner stands for, by the owner's key."""
        return {key: VideoTitle(*name) for key, name in videos.titles(db, owners).items()}
