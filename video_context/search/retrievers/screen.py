"""Text on screen: a passage is one line, which may leave and come back, and a hit is the matching lines of a slide."""

from dataclasses import dataclass

from video_context.core import clock
from video_context.core.records import Span
from video_context.search import snippets
from video_context.search.arrays import Array
from video_context.search.lookup import Lookup
from video_context.search.results import Matched
from video_context.search.retriever import Excerpt, Mention, Retriever, RowGroup
from video_context.search.traits import Traits
from video_context.sources.links import frame_link
from video_context.store import screen_text


@dataclass(frozen=True)
class ScreenHitParameters:
    """The tuned numbers of search in screen text."""

    neighbour_reach_words: float = 6  # The next line says less about a line than the next sentence does in speech.
    same_slide_overlap: float = 0.5  # of their joint time, above which two lines are on one slide
    most_lines: int = 5  # of one slide, in its snippet


PARAMETERS = ScreenHitParameters()


class ScreenRetriever(Retriever):
    """Finds lines on screen, also where OCR has misread them, and cites a frame that shows them."""

    traits = Traits(
        has_neighbours=True,
        neighbour_reach_words=PARAMETERS.neighbour_reach_words,
        phrase_gap_seconds=0,  # A phrase wraps only onto a line that is shown with it.
        has_misreadings=True,
    )

    def spans(self, lookup: Lookup, rows: Array) -> list[list[Span]]:
        """Return each time within the scope that a line was on screen."""
        scope = lookup.scope
        ids = lookup.catalog.ids(rows).tolist()
        visible = screen_text.visible_spans(lookup.db, ids)
        found = []
        for key, spans in zip(ids, super().spans(lookup, rows), strict=True):
            if key in visible:
                spans = [(start, end) for start, end in visible[key] if end > scope.start and start < scope.end]
            found.append(spans)
        return found

    def merge(self, group: RowGroup, row: int, span: Span, matched: Matched) -> bool:
        """Merge the lines that leave together or share most of their time, and show those that match by words."""
        group_start, group_end = group.spans[0]
        start, end = span
        shared = min(group_end, end) - max(group_start, start)
        joint = max(group_end, end) - min(group_start, start)
        same_slide = end == group_end or shared > PARAMETERS.same_slide_overlap * joint
        if same_slide and matched != "meaning" and len(group.rows) < PARAMETERS.most_lines:
            group.rows.append(row)
        return same_slide

    def mention_excerpts(self, lookup: Lookup, mentions: list[Mention]) -> list[Excerpt]:
        """Return each mention's line, with the next one if the phrase wraps onto it."""
        contexts = snippets.contexts(lookup, [mention.occurrence.row for mention in mentions])
        excerpts = []
        for occurrence, span in mentions:
            context = contexts[occurrence.row]
            lines = [context.passage]
            if occurrence.word + occurrence.length > context.word_count:
                lines += context.after[:1]
            excerpts.append(Excerpt(span, "\n".join(line.text for line in lines), context.passage))
        return excerpts

    def cited_span(self, span: Span) -> Span:
        """Return a span that starts just inside the first frame with the line."""
        start, end = super().cited_span(span)
        start = clock.within_frame(start)
        return start, max(start, end)

    def link_at(self, link: str, seconds: float) -> str:
        """Return a link that opens no earlier than the line appears."""
        return frame_link(link, seconds)


RETRIEVER = ScreenRetriever
