"""From ranked rows or exact occurrences to moments: a span, and the words to show for it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from video_context.core import text
from video_context.core.records import Kind, Passage, Span
from video_context.core.words import terms
from video_context.core.words.phrases import Phrase
from video_context.search.catalog import Array
from video_context.search.lookup import Lookup, Occurrence
from video_context.search.ranking import Matched
from video_context.search.word_times import WordTimes
from video_context.store import content, passages

_BEFORE_APOSTROPHE = re.compile(" (?=['’])")
_SAME_MOMENT_SECONDS = 25
_SNIPPET_WORDS = 12  # a shorter passage is shown with what follows it
_SENTENCE_WORDS = 30  # searched for the end of a sentence, in captions that may have none
_ROWS_AT_ONCE = 50  # of a ranking: few, since reading past its end starts a wider one
_HITS_AT_ONCE = 2000
_MOST_LINES = 5  # of one slide, in its snippet


class Moment(NamedTuple):
    video: int  # for a note, its subject
    kind: Kind
    span: Span
    snippet: str
    speaker: str | None
    matched: Matched
    again: list[float]  # later times at which the same line is shown


class Mentions(NamedTuple):
    page: list[Moment]
    counts: dict[tuple[int, bool], int]  # by video, and whether they are in notes


class _Mention(NamedTuple):
    """Its fields are in the order that mentions are listed by."""

    in_notes: bool
    video: int
    start: float
    occurrence: Occurrence
    kind: Kind
    span: Span


class _Group(NamedTuple):
    owner: tuple[int, Kind]
    spans: list[Span]
    rows: list[int]
    matched: Matched


def ranked(
    lookup: Lookup, rows: Iterator[tuple[int, Matched]], typed: Phrase | None, offset: int, limit: int
) -> tuple[list[Moment], bool]:
    """One moment for each stretch of talk and for each slide, and whether more follow.

    A moment that holds `typed` starts where that is said.
    """
    groups, more = _grouped(lookup, rows, offset + limit)
    groups = groups[offset:]
    speech = np.array(sorted(group.rows[0] for group in groups if group.owner[1] == "speech"), np.int64)
    found = lookup.passages(np.array([row for group in groups for row in group.rows], np.int64))
    neighbours = _neighbours(lookup, speech)
    occurrences = defaultdict(list)
    for occurrence in lookup.occurrences(typed, among=speech) if typed else []:
        occurrences[occurrence.row].append(occurrence)
    times = WordTimes(lookup)
    moments = []
    for (video, kind), spans, members, matched in groups:
        row = members[0]
        if kind == "speech":
            said = next((each for each in occurrences[row] if _in_scope(lookup, times.span(each))), None)
            snippet, span = _sentences(neighbours[row], said.word + said.length if said else 0)
            if said:
                span = times.lead_in(said), span[1]
        else:
            snippet, span = "\n".join(found[member].text for member in members), spans[0]
        again = [start for start, _ in spans[1:]]
        moments.append(Moment(video, kind, span, snippet, found[row].speaker, matched, again))
    return moments, more


def _grouped(lookup: Lookup, rows: Iterator[tuple[int, Matched]], count: int) -> tuple[list[_Group], bool]:
    """The first groups of rows that show one moment, and whether there is another."""
    groups: list[_Group] = []
    by_owner: dict[tuple[int, Kind], list[_Group]] = defaultdict(list)
    while some := dict(islice(rows, _ROWS_AT_ONCE)):
        for row, owner, spans in _located(lookup, list(some)):
            if not spans:
                continue
            same = next((group for group in by_owner[owner] if _together(group, spans[0])), None)
            if same is None and len(groups) == count:
                return groups, True
            if same is None:
                groups.append(_Group(owner, spans, [row], some[row]))
                by_owner[owner].append(groups[-1])
            elif owner[1] == "screen" and len(same.rows) < _MOST_LINES and some[row] != "meaning":
                same.rows.append(row)
    return groups, False


def _in_scope(lookup: Lookup, span: Span) -> bool:
    return lookup.scope.start <= span[0] < lookup.scope.end


def _located(lookup: Lookup, rows: list[int], step: int = 64) -> Iterator[tuple[int, tuple[int, Kind], list[Span]]]:
    """Each row with its video, kind and the spans within the scope. A line may leave the screen and come back."""
    catalog, scope = lookup.catalog, lookup.scope
    for at in range(0, len(rows), step):
        some = rows[at : at + step]
        ids = catalog.ids(np.array(some, np.int64)).tolist()
        visible = content.visible_spans(lookup.db, [key for key in ids if passages.owner(key)[1] == "screen"])
        for row, key in zip(some, ids, strict=True):
            spans = [span for span in visible.get(key, []) if span[1] > scope.start and span[0] < scope.end]
            yield row, passages.owner(key), spans if key in visible else [(catalog.start[row], catalog.end[row])]


def _together(group: _Group, span: Span) -> bool:
    start, end = group.spans[0]
    if group.owner[1] != "screen":
        return group.owner[1] == "speech" and abs(span[0] - start) <= _SAME_MOMENT_SECONDS
    shared = min(end, span[1]) - max(start, span[0])
    return end == span[1] or shared > 0.5 * (max(end, span[1]) - min(start, span[0]))


def _neighbours(lookup: Lookup, rows: Array) -> dict[int, list[Passage | None]]:
    """For each row, the passage before it, its own and the two after, where its video has them."""
    around, real = lookup.catalog.around(rows, 2)
    found = lookup.passages(around[:, 1:].ravel())
    return {
        row: [found[at] if exists else None for at, exists in zip(near[1:], present[1:], strict=True)]
        for row, near, present in zip(rows.tolist(), around.tolist(), real.tolist(), strict=True)
    }


def _sentences(neighbours: list[Passage | None], through: int = 0) -> tuple[str, Span]:
    """A passage, completed to whole sentences. It shows at least `through` words."""
    before, own, *after = neighbours
    assert own
    pieces, last = [own.text], own
    if before and _runs_on(before, own) and not text.ends_sentence(before.text):
        words = before.text.split()[-_SENTENCE_WORDS:]
        ends = [index + 1 for index, word in enumerate(words) if text.ends_sentence(word)]
        opening = max(ends, default=0 if own.text[0].islower() and words[0].istitle() else len(words))
        pieces.insert(0, " ".join(words[opening:]))
    shown, end = len(terms.canonical(own.text).split()), own.end
    for following in filter(None, after):
        if shown < through or (shown < _SNIPPET_WORDS and _runs_on(last, following)):
            pieces.append(following.text)
            shown, last, end = shown + len(terms.canonical(following.text).split()), following, following.end
            continue
        if _runs_on(last, following) and not text.ends_sentence(last.text):
            words = following.text.split()[:_SENTENCE_WORDS]
            pieces.append(
                " ".join(words[: next((i + 1 for i, word in enumerate(words) if text.ends_sentence(word)), 0)])
            )
        break
    # A stored passage may have a space inside an elision, which joining its parts again takes out.
    return text.join([part for piece in pieces for part in _BEFORE_APOSTROPHE.split(piece)]), (own.start, end)


def _runs_on(earlier: Passage, later: Passage) -> bool:
    return earlier.speaker == later.speaker and later.start - earlier.end < 5


def mentions(lookup: Lookup, phrase: Phrase, offset: int, limit: int) -> Mentions:
    """Every occurrence, by video and then by time, and those in notes last."""
    occurrences = lookup.occurrences(phrase)
    catalog, scope = lookup.catalog, lookup.scope
    times = WordTimes(lookup)
    found: list[_Mention] = []
    located = _located(lookup, [each.row for each in occurrences], _HITS_AT_ONCE)
    for occurrence, (row, (video, kind), spans) in zip(occurrences, located, strict=True):
        if kind == "speech" and (catalog.start[row] < scope.start or catalog.end[row] > scope.end):
            spans = [span for span in [times.span(occurrence)] if _in_scope(lookup, span)]
        found += [_Mention(kind == "note", video, float(span[0]), occurrence, kind, span) for span in spans]
    chosen = sorted(found)[offset : offset + limit]
    page: list[Moment] = []
    for at in range(0, len(chosen), _HITS_AT_ONCE):
        page += _shown(lookup, times, chosen[at : at + _HITS_AT_ONCE])
    return Mentions(page, Counter((mention.video, mention.in_notes) for mention in found))


def _shown(lookup: Lookup, times: WordTimes, found: list[_Mention]) -> Iterator[Moment]:
    """Each mention with its words. Those of one passage share the work on it."""
    neighbours = _neighbours(lookup, np.unique([mention.occurrence.row for mention in found]))

    @cache
    def words_in(row: int) -> int:
        own = neighbours[row][1]
        return len(terms.canonical(own.text).split()) if own else 0

    @cache
    def sentences(row: int, through: int) -> str:
        return _sentences(neighbours[row], through)[0]

    for _, video, _, occurrence, kind, span in found:
        row, word, length = occurrence
        _, passage, following, _ = neighbours[row]
        assert passage
        wraps = word + length > words_in(row)
        if kind == "speech":
            span = times.span(occurrence)
            snippet = sentences(row, word + length if wraps else 0)
        else:
            snippet = f"{passage.text}\n{following.text}" if wraps and following else passage.text
        yield Moment(video, kind, span, snippet, passage.speaker, "words", [])
