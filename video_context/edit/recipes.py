"""The recipes that remove something: silences, fillers, quoted words, or all but quoted words."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Span, Word
from video_context.core.spans import gaps
from video_context.core.words import phrases, terms
from video_context.edit import cutting, word_boundaries
from video_context.edit.cutting import Finder, Removal
from video_context.edit.draft import DraftPlan, RecipeOptions
from video_context.edit.measured_speech import measure_timeline
from video_context.edit.timeline import Timeline
from video_context.edit.word_boundaries import SpeechLookup, TimedSpeech
from video_context.extractors.sound import levels
from video_context.extractors.speech import fillers
from video_context.ingest.context import Context
from video_context.sources import naming
from video_context.store.video_record import Video


@dataclass(frozen=True)
class RecipeParameters:
    """How much of a pause the recipes cut, in seconds."""

    kept_silence_seconds: float = 0.15  # on each side of a silence, so that speech does not sound clipped
    shortest_silence_seconds: float = 0.5  # A shorter pause is part of the rhythm of speech.
    reach_seconds: float = 0.15  # the furthest that a cut goes into the pause beside a word
    end_seconds: float = 0.1  # A silence that ends this near the recording's end runs to it.


PARAMETERS = RecipeParameters()


def plan_silences(context: Context, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Cut the silences."""
    speech_of = measure_timeline(context, timeline, options.wait_seconds)
    return _plan(context, timeline, speech_of, [silence_finder(options.margin_seconds)])


def plan_fillers(context: Context, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Cut filler words and false starts."""
    speech_of = measure_timeline(context, timeline, options.wait_seconds, with_fillers=True)
    return _plan(context, timeline, speech_of, [find_disfluencies])


def plan_tighten(context: Context, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Cut silences, filler words and false starts."""
    speech_of = measure_timeline(context, timeline, options.wait_seconds, with_fillers=True)
    return _plan(context, timeline, speech_of, [silence_finder(options.margin_seconds), find_disfluencies])


def plan_delete_words(context: Context, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Cut every occurrence of the quotes."""
    speech_of = measure_timeline(context, timeline, options.wait_seconds)
    _check_quotes(timeline, speech_of, options.words)
    return _plan(context, timeline, speech_of, [quote_finder(options.words)])


def plan_keep_words(context: Context, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Cut everything but the quotes."""
    speech_of = measure_timeline(context, timeline, options.wait_seconds)
    _check_quotes(timeline, speech_of, options.words)
    return _plan(context, timeline, speech_of, [all_but_quotes_finder(options.words)])


def _plan(context: Context, timeline: Timeline, speech_of: SpeechLookup, finders: list[Finder]) -> DraftPlan:
    return cutting.plan_removals(timeline, partial(naming.require, context.db), speech_of, finders)


def silence_finder(margin_seconds: float | None) -> Finder:
    """Return a finder of silences, which leaves that margin at each end that borders on sound."""
    kept_seconds = PARAMETERS.kept_silence_seconds if margin_seconds is None else margin_seconds

    def find(video: Video, speech: TimedSpeech) -> list[Removal]:
        duration = video.about.duration or 0
        return [
            Removal(
                start + kept_seconds if start > 0 else 0,
                end - kept_seconds if end < duration - PARAMETERS.end_seconds else math.inf,
                cutting.SILENCE,
            )
            for start, end in levels.silences(speech.levels, PARAMETERS.shortest_silence_seconds)
        ]

    return find


def find_disfluencies(video: Video, speech: TimedSpeech) -> list[Removal]:
    """Return the fillers and false starts, whether or not the transcript has them."""
    language = video.transcript.speech_language if video.transcript else None
    found = [_removal(speech, [word], "filler") for word in speech.fillers]
    for low, high, reason in fillers.find_disfluencies(speech.words, language):
        found.append(_removal(speech, speech.words[low:high], reason))
    return found


def quote_finder(quotes: list[str]) -> Finder:
    """Return a finder of every occurrence of the quotes."""

    def find(_: Video, speech: TimedSpeech) -> list[Removal]:
        return [
            _removal(speech, speech.words[low:high], "deleted")
            for low, high in _occurrences(speech.words, quotes, speech.language)
        ]

    return find


def all_but_quotes_finder(quotes: list[str]) -> Finder:
    """Return a finder of everything between the occurrences of the quotes."""

    def find(_: Video, speech: TimedSpeech) -> list[Removal]:
        wanted = list(_occurrences(speech.words, quotes, speech.language))
        spans = [_with_pauses(speech, speech.words[low:high]) for low, high in wanted]
        kept = {index for low, high in wanted for index in range(low, high)}
        others = [word for index, word in enumerate(speech.words) if index not in kept]
        removals = []
        for start, end in gaps(spans, (0, math.inf), 0):
            low, high = (bisect_left(others, time, key=word_boundaries.middle) for time in (start, end))
            removals.append(Removal(start, end, cutting.NOT_KEPT, tuple(others[low:high])))
        return removals

    return find


def _removal(speech: TimedSpeech, words: list[Word], reason: str) -> Removal:
    return Removal(*_with_pauses(speech, words), reason, tuple(words))


def _with_pauses(speech: TimedSpeech, words: list[Word]) -> Span:
    """Return the span of the words, out to a quiet place in their half of the pause on each side."""
    first = words[0]
    last = words[-1]
    before = min(PARAMETERS.reach_seconds, speech.room_before(first) / 2)
    after = min(PARAMETERS.reach_seconds, speech.room_after(last) / 2)
    start = speech.quietest(first.start - before, first.start - before / 2)
    end = speech.quietest(last.end + after / 2, last.end + after)
    return max(0, start), end


def _occurrences(words: list[Word], quotes: list[str], language: str | None) -> Iterator[tuple[int, int]]:
    """Yield the first index and the end of every run of the words that is one of the quotes."""
    tokens = [(index, part) for index, word in enumerate(words) for part in terms.canonical(word.text).split()]
    whole = " ".join(part for _, part in tokens)
    offsets = [0]
    for _, part in tokens:
        offsets.append(offsets[-1] + len(part) + 1)
    for phrase in filter(None, (phrases.phrase(quote, language) for quote in quotes)):
        for match in phrase.pattern.finditer(whole):
            first, last = (tokens[bisect_right(offsets, at) - 1][0] for at in (match.start(), match.end() - 1))
            yield first, last + 1


def _check_quotes(timeline: Timeline, speech_of: SpeechLookup, quotes: list[str]) -> None:
    """Raise unless each of the quotes is said in the edit."""
    if not quotes:
        raise VideoContextError("INVALID_ARGUMENT", "Give the words to look for.")
    edit_words = [
        word for clip in timeline.clips for word in speech_of(clip.video_id).within(*timeline.source_span(clip))
    ]
    languages = {speech_of(source.video_id).language for source in timeline.used_sources}
    for quote in quotes:
        if not any(any(_occurrences(edit_words, [quote], language)) for language in languages):
            raise VideoContextError(
                "INVALID_ARGUMENT",
                f"{text.clean(quote)[:200]!r} is not said in this edit.",
                "Check it with get_transcript.",
            )
