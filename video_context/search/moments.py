"""From ranked rows or exact occurrences to moments: a span, and the words to show for it."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from video_context import text
from video_context.records import Kind, Passage, Span, Word
from video_context.search import terms
from video_context.search.lookup import Lookup, Occurrence
from video_context.search.query import Phrase
from video_context.search.ranking import Matched, Ranking
from video_context.speech.segments import whole_words
from video_context.store import content, passages

_SAME_MOMENT_SECONDS = 25
_SNIPPET_WORDS = 12  # a shorter passage is shown with what follows it
_SENTENCE_WORDS = 30  # searched for the end of a sentence, in captions that may have none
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


class _Group(NamedTuple):
    owner: tuple[int, Kind]
    spans: list[Span]
    rows: list[int]
    matched: Matched


def ranked(lookup: Lookup, ranking: Ranking, offset: int, limit: int) -> list[Moment]:
    """One moment for each stretch of talk, and for each slide."""
    groups: list[_Group] = []
    for (row, owner, spans), matched in zip(_located(lookup, ranking.rows), ranking.matched, strict=True):
        if not spans:
            continue
        same = next((group for group in groups if group.owner == owner and _together(group, spans[0])), None)
        if same is None and len(groups) == offset + limit:
            break
        if same is None:
            groups.append(_Group(owner, spans, [row], matched))
        elif owner[1] == "screen" and len(same.rows) < _MOST_LINES and matched != "meaning":
            same.rows.append(row)
    rows = np.array([row for group in groups[offset:] for row in group.rows], np.int64)
    found = lookup.passages(lookup.catalog.around(rows, 2)[0].ravel())
    moments = []
    for (video, kind), spans, members, matched in groups[offset:]:
        passage = found[members[0]]
        if kind == "speech":
            snippet, span = _sentences(lookup, members[0])
        else:
            snippet, span = "\n".join(found[row].text for row in members), spans[0]
        moments.append(Moment(video, kind, span, snippet, passage.speaker, matched, [start for start, _ in spans[1:]]))
    return moments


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


def _sentences(lookup: Lookup, row: int, through: int = 0) -> tuple[str, Span]:
    """The passage, completed to whole sentences. It shows at least `through` words."""
    neighbours, real = lookup.catalog.around(np.array([row]), 2)
    found = lookup.passages(neighbours[0])
    _, before, own, *after = (
        found[at] if exists else None for at, exists in zip(neighbours[0].tolist(), real[0], strict=True)
    )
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
    return text.join(pieces), (own.start, end)


def _runs_on(earlier: Passage, later: Passage) -> bool:
    return earlier.speaker == later.speaker and later.start - earlier.end < 5


def mentions(lookup: Lookup, phrase: Phrase, offset: int, limit: int) -> Mentions:
    """Every occurrence, by video and then by time, and those in notes last."""
    occurrences = list(lookup.occurrences(phrase))
    catalog, scope = lookup.catalog, lookup.scope
    found: list[tuple[bool, int, float, int, Kind, Span]] = []
    for index, (row, (video, kind), spans) in enumerate(_located(lookup, [each.row for each in occurrences], 2000)):
        if kind == "speech" and (catalog.start[row] < scope.start or catalog.end[row] > scope.end):
            spans = [
                span for span in [_spoken_at(lookup, video, occurrences[index])] if scope.start <= span[0] < scope.end
            ]
        found += [(kind == "note", video, span[0], index, kind, span) for span in spans]
    page = []
    for _, video, _, index, kind, span in islice(sorted(found), offset, offset + limit):
        row, word, length = occurrence = occurrences[index]
        passage = lookup.passages(np.array([row]))[row]
        if kind == "speech":
            span, snippet = _spoken_at(lookup, video, occurrence), _sentences(lookup, row, word + length)[0]
        else:
            wraps = word + length > len(terms.canonical(passage.text).split())
            snippet = passage.text + (f"\n{lookup.passages(np.array([row + 1]))[row + 1].text}" if wraps else "")
        page.append(Moment(video, kind, span, snippet, passage.speaker, "words", []))
    return Mentions(page, Counter((entry[1], entry[0]) for entry in found))


def _spoken_at(lookup: Lookup, video: int, occurrence: Occurrence) -> Span:
    """To the word where the transcript has word times, and otherwise to the cue."""
    row, first, length = occurrence
    passage = lookup.passages(np.array([row]))[row]
    pieces: list[Word] = []
    for segment in content.segments(lookup.db, video, passage.start, passage.end + 30 + length, words=True):
        pieces += whole_words(segment) if segment.words else [Word(*segment[:3])]
    counts = list(accumulate(len(terms.canonical(piece.text).split()) for piece in pieces))
    low, high = (
        pieces[min(int(np.searchsorted(counts, at, side="right")), len(pieces) - 1)]
        for at in (first, first + length - 1)
    )
    return low.start, high.end
