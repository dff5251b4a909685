"""Speech: a passage is a sentence or two of a transcript, and a hit shows whole sentences, timed to the word."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from video_context.core.records import Span
from video_context.core.words.phrases import Phrase
from video_context.search import arrays, phrase_search, snippets
from video_context.search.lookup import Lookup
from video_context.search.phrase_search import Occurrence
from video_context.search.results import Matched
from video_context.search.retriever import Excerpt, Mention, Retriever, RowGroup
from video_context.search.traits import Traits
from video_context.search.word_times import WordTimes


@dataclass(frozen=True)
class SpeechHitParameters:
    """The tuned numbers of search in speech."""

    phrase_gap_seconds: float = 30  # Words further apart than this are not one phrase.
    same_moment_seconds: float = 25  # Passages that start closer than this are one hit.


PARAMETERS = SpeechHitParameters()


class SpeechRetriever(Retriever):
    """Finds what is said."""

    traits = Traits(has_neighbours=True, is_running_text=True, phrase_gap_seconds=PARAMETERS.phrase_gap_seconds)

    def merge(self, group: RowGroup, row: int, span: Span, matched: Matched) -> bool:
        """Merge the passages that start close together. Only the best is shown."""
        group_start, _ = group.spans[0]
        start, _ = span
        return abs(start - group_start) <= PARAMETERS.same_moment_seconds

    def excerpts(self, lookup: Lookup, groups: list[RowGroup], phrase: Phrase | None) -> list[Excerpt]:
        """Return each passage as whole sentences. One that holds the phrase starts where that is said."""
        rows = [group.rows[0] for group in groups]
        contexts = snippets.contexts(lookup, rows)
        occurrences = defaultdict(list)
        if phrase:
            for occurrence in phrase_search.find_all(lookup, phrase, among=arrays.as_rows(sorted(rows))):
                occurrences[occurrence.row].append(occurrence)
        times = WordTimes(lookup)
        excerpts = []
        for row in rows:
            context = contexts[row]
            first = next((each for each in occurrences[row] if lookup.scope.starts_within(times.span(each))), None)
            snippet, end = snippets.whole_sentences(context, first.word + first.length if first else 0)
            start = times.lead_in(first) if first else context.passage.start
            excerpts.append(Excerpt((start, end), snippet, context.passage))
        return excerpts

    def mention_spans(self, lookup: Lookup, occurrences: list[Occurrence]) -> list[list[Span]]:
        """Return each passage's span. Only where the scope cuts a passage are its words' own times looked up."""
        scope = lookup.scope
        times = WordTimes(lookup)
        found = []
        for occurrence, spans in zip(occurrences, super().mention_spans(lookup, occurrences), strict=True):
            start, end = spans[0]
            if start < scope.start or end > scope.end:
                spoken = times.span(occurrence)
                spans = [spoken] if scope.starts_within(spoken) else []
            found.append(spans)
        return found

    def mention_excerpts(self, lookup: Lookup, mentions: list[Mention]) -> list[Excerpt]:
        """Return each mention in its sentences, with the times of its own words."""
        contexts = snippets.contexts(lookup, [mention.occurrence.row for mention in mentions])
        times = WordTimes(lookup)

        @cache  # The mentions of one passage share the work on it.
        def sentences(row: int, least_words: int) -> str:
            snippet, _ = snippets.whole_sentences(contexts[row], least_words)
            return snippet

        excerpts = []
        for mention in mentions:
            occurrence = mention.occurrence
            context = contexts[occurrence.row]
            through = occurrence.word + occurrence.length
            snippet = sentences(occurrence.row, through if through > context.word_count else 0)
            excerpts.append(Excerpt(times.span(occurrence), snippet, context.passage))
        return excerpts


RETRIEVER = SpeechRetriever
