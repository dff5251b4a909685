"""The recipes: what each one wants cut or added, and why."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Span, Word
from video_context.core.spans import gaps
from video_context.core.words import phrases, terms
from video_context.edit import boundaries, cutting, ops, resolving
from video_context.edit.boundaries import Speech
from video_context.edit.cutting import Finder, Plan, Removal
from video_context.edit.timeline import Timeline
from video_context.extractors.sound import levels
from video_context.extractors.speech import fillers
from video_context.search.results import Hit
from video_context.sources import naming
from video_context.store.database import Database
from video_context.store.video_record import Video

KEPT_SILENCE_SECONDS = 0.15
_SHORTEST_SILENCE_SECONDS = 0.5
_REACH_SECONDS = 0.15  # the furthest that a cut goes into the pause beside a word
_END_SECONDS = 0.1  # A silence that ends this near the recording's end runs to it.


def silences(kept_seconds: float) -> Finder:
    def find(video: Video, speech: Speech) -> list[Removal]:
        duration = video.about.duration or 0
        return [
            Removal(
                start + kept_seconds if start > 0 else 0,
                end - kept_seconds if end < duration - _END_SECONDS else math.inf,
                cutting.SILENCE,
            )
            for start, end in levels.silences(speech.levels, _SHORTEST_SILENCE_SECONDS)
        ]

    return find


def disfluencies(video: Video, speech: Speech) -> list[Removal]:
    language = video.transcript.heard_in if video.transcript else None
    found = [_removal(speech, [word], "filler") for word in speech.fillers]
    for low, high, reason in fillers.written(speech.words, language):
        found.append(_removal(speech, speech.words[low:high], reason))
    return found


def deleting(quotes: list[str]) -> Finder:
    def find(_: Video, speech: Speech) -> list[Removal]:
        return [
            _removal(speech, speech.words[low:high], "deleted")
            for low, high in _occurrences(speech.words, quotes, speech.language)
        ]

    return find


def keeping(quotes: list[str]) -> Finder:
    def find(_: Video, speech: Speech) -> list[Removal]:
        wanted = list(_occurrences(speech.words, quotes, speech.language))
        spans = [_with_pauses(speech, speech.words[low:high]) for low, high in wanted]
        kept = {index for low, high in wanted for index in range(low, high)}
        others = [word for index, word in enumerate(speech.words) if index not in kept]
        removals = []
        for start, end in gaps(spans, (0, math.inf), 0):
            low, high = (bisect_left(others, time, key=boundaries.middle) for time in (start, end))
            removals.append(Removal(start, end, cutting.NOT_KEPT, tuple(others[low:high])))
        return removals

    return find


def _removal(speech: Speech, words: list[Word], reason: str) -> Removal:
    return Removal(*_with_pauses(speech, words), reason, tuple(words))


def _with_pauses(speech: Speech, words: list[Word]) -> Span:
    """The span of the words, out to a quiet place in their half of the pause on each side."""
    first = words[0]
    last = words[-1]
    before = min(_REACH_SECONDS, speech.room_before(first) / 2)
    after = min(_REACH_SECONDS, speech.room_after(last) / 2)
    start = speech.quietest(first.start - before, first.start - before / 2)
    end = speech.quietest(last.end + after / 2, last.end + after)
    return max(0, start), end


def _occurrences(words: list[Word], quotes: list[str], language: str | None) -> Iterator[tuple[int, int]]:
    """Every range of the words that is one of the quotes."""
    spelt = [(index, part) for index, word in enumerate(words) for part in terms.canonical(word.text).split()]
    whole = " ".join(part for _, part in spelt)
    offsets = [0]
    for _, part in spelt:
        offsets.append(offsets[-1] + len(part) + 1)
    for phrase in filter(None, (phrases.phrase(quote, language) for quote in quotes)):
        for match in phrase.pattern.finditer(whole):
            first, last = (spelt[bisect_right(offsets, at) - 1][0] for at in (match.start(), match.end() - 1))
            yield first, last + 1


def check_quotes(timeline: Timeline, speech_of: Callable[[str], Speech], quotes: list[str]) -> None:
    if not quotes:
        raise VideoContextError("INVALID_ARGUMENT", "Give the words to look for.")
    heard = [word for clip in timeline.clips for word in speech_of(clip.video_id).within(*timeline.source_span(clip))]
    languages = {speech_of(source.video_id).language for source in timeline.used_sources}
    for quote in quotes:
        if not any(any(_occurrences(heard, [quote], language)) for language in languages):
            raise VideoContextError(
                "INVALID_ARGUMENT",
                f"{text.clean(quote)[:200]!r} is not said in this edit.",
                "Check it with get_transcript.",
            )


def supercut(db: Database, timeline: Timeline, typed: str, hits: list[Hit], margin: float) -> Plan:
    """Append a clip for every hit. Hits that run into each other share one."""
    clips: list[tuple[Hit, Span]] = []
    for hit in hits:
        span = boundaries.around_words(db, naming.require(db, hit.video_id), resolving.span_of(hit), margin)
        if clips and clips[-1][0].video_id == hit.video_id and clips[-1][1][0] <= span[0] <= clips[-1][1][1]:
            hit, earlier = clips.pop()
            span = earlier[0], max(earlier[1], span[1])
        clips.append((hit, span))
    plan = Plan()
    position = timeline.seconds(timeline.length)
    for hit, (start, end) in clips:
        reason = resolving.reason_for(typed, hit)
        plan.batch.append(ops.Add(op="add", video_id=hit.video_id, start=start, end=end, reason=reason))
        plan.cuts.append(cutting.planned((position, position + end - start), hit.video_id, start, "added", hit.snippet))
        position += end - start
    return plan
