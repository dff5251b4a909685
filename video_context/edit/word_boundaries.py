"""Where each word really begins and ends, found by moving Whisper's times to the quiet places near them.

Whisper's word times run early, the more so before a pause, and it often counts a pause as part of the next word.
"""

import logging
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import pairwise, zip_longest

import numpy as np
import regex

from video_context.core import segments
from video_context.core.records import Span, Word
from video_context.core.spans import merge_spans
from video_context.extractors.sound import levels
from video_context.extractors.sound.levels import STEP_SECONDS, Levels
from video_context.ingest.stages import fillers as fillers_stage
from video_context.ingest.stages import levels as levels_stage
from video_context.sources import naming
from video_context.store import stored_segments
from video_context.store.database import Database
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BoundaryParameters:
    """How Whisper's word times differ from the sound, and how the true boundaries are searched for."""

    shortest_pause_seconds: float = 0.12  # A shorter silence may be the closure of a p, t or k.
    shortest_word_seconds: float = 0.04
    usual_lag_seconds: float = 0.04  # from Whisper's boundary between two words to the one in the sound
    search_before_seconds: float = 0.06  # how far before Whisper's boundary the true one may lie
    search_after_seconds: float = 0.4  # and how far after it
    db_per_second: float = 120  # how much quieter a place must be, for each second further from the expected one
    db_per_length_error: float = 20  # the same for a word's length, by the squared log of its ratio to the likely one
    final_lengthening: float = 1.4  # The last word before a pause is drawn out.
    longest_tail_seconds: float = 0.45  # for which a word may sound on after Whisper's end for it
    longest_onset_seconds: float = 0.2  # for which it may sound before Whisper's start
    borrowed_seconds: float = 0.35  # the most of a word's tail that Whisper gives to the next word, with a pause
    touching_seconds: float = 0.1  # Two of Whisper's times that are this close mark the same place.
    breath_db: float = 12  # Sound this much fainter than the rest of a word, and apart from it, is not that word.
    clearance_seconds: float = 0.08  # A word's faintest sounds lie this far into the pause beside it.


PARAMETERS = BoundaryParameters()

_CONTEXT_SECONDS = 30  # around a span, so that the words at its edges have their neighbours
_SYLLABLE = regex.compile(r"[\d\p{Han}\p{Hangul}]")


@dataclass(frozen=True)
class TimedSpeech:
    """A recording's words, on the boundaries that they have in its sound."""

    words: list[Word]
    transcribed: list[Word]  # the same words, at the transcript's times
    fillers: list[Word]  # that the transcript leaves out
    levels: Levels
    language: str = "en"  # in which its numbers are spelt

    @cached_property
    def _utterances(self) -> list[Word]:
        return sorted(self.words + self.fillers)

    def within(self, start: float, end: float, with_fillers: bool = False) -> list[Word]:
        """Return the words whose middle lies in the span."""
        words = self._utterances if with_fillers else self.words
        return words[bisect_left(words, start, key=middle) : bisect_left(words, end, key=middle)]

    def word_at(self, seconds: float) -> Word | None:
        """Return the word or filler that a cut at this time would split."""
        index = bisect_left(self._utterances, (seconds,)) - 1
        if index >= 0 and seconds < self._utterances[index].end:
            return self._utterances[index]
        return None

    def room_before(self, word: Word) -> float:
        """Return the seconds since the previous word or filler ended."""
        index = bisect_left(self._utterances, word)
        return max(0, word.start - self._utterances[index - 1].end) if index else math.inf

    def room_after(self, word: Word) -> float:
        """Return the seconds until the next word or filler starts."""
        index = bisect_right(self._utterances, word)
        return max(0, self._utterances[index].start - word.end) if index < len(self._utterances) else math.inf

    @cached_property
    def voice_db(self) -> float:
        """The peak level of a typical word."""
        return float(np.median([self.peak_db(word.start, word.end) for word in self.words]))

    def peak_db(self, start: float, end: float) -> float:
        """Return the highest level in the span."""
        return _peak_db(self.levels, start, end)

    def quietest(self, start: float, end: float) -> float:
        """Return the quietest moment of the span, or its middle where all are alike."""
        return _quietest(self.levels, start, end, (start + end) / 2)


SpeechLookup = Callable[[str], TimedSpeech]


def speech_lookup(db: Database) -> SpeechLookup:
    """Return a function from a video's id to its speech, which loads each video once."""
    return cache(lambda video_id: load(db, naming.require(db, video_id)))


def middle(word: Word) -> float:
    """Return the time halfway through a word."""
    return (word.start + word.end) / 2


def load(db: Database, video: Video, span: Span = (0, math.inf), only_timed: bool = False) -> TimedSpeech:
    """Return the words in and around the span. Without measured levels they keep the transcript's times.

    `only_timed` leaves out the segments whose words have no times of their own.
    """
    start, end = span
    low = max(0, start - _CONTEXT_SECONDS)
    high = end + _CONTEXT_SECONDS
    words: list[Word] = []
    for segment in stored_segments.segments(db, video.key, low, high, words=True):
        if only_timed and not segment.words:
            continue
        for index, word in enumerate(segments.whole_words(segment)):
            needs_space = index == 0 and word.text[0].isascii()
            words.append(word._replace(text=f" {word.text}") if needs_space else word)
    fillers = {word for word in fillers_stage.unwritten(db, video) if low <= word.start < high}
    sound, pauses = _levels_and_pauses(levels_stage.packed(db, video))
    utterances = sorted([*words, *fillers], key=lambda word: word.start)
    pairs = list(zip(utterances, fit_to_sound(utterances, sound, pauses), strict=True))
    return TimedSpeech(
        words=[fitted for word, fitted in pairs if word not in fillers],
        transcribed=[word for word in utterances if word not in fillers],
        fillers=[fitted for word, fitted in pairs if word in fillers],
        levels=sound,
        language=video.transcript.written_in if video.transcript else "en",
    )


@lru_cache(2)
def _levels_and_pauses(packed: bytes) -> tuple[Levels, list[Span]]:
    sound = levels.unpack(packed)
    return sound, find_pauses(sound)


def find_pauses(sound: Levels) -> list[Span]:
    """Return the pauses. The recording's end counts as one, so that a word that runs up to it keeps its last sound."""
    end = len(sound) * STEP_SECONDS
    return merge_spans([*levels.silences(sound, PARAMETERS.shortest_pause_seconds), (end, end + 1)], STEP_SECONDS)


def fit_to_sound(words: list[Word], sound: Levels, pauses: list[Span]) -> list[Word]:
    """Return the words in the same order, each from its first sound to its last."""
    if not words or not len(sound):
        return words
    placed: list[Word] = []
    for index, word in enumerate(words):
        previous_end = placed[-1].end if placed else -math.inf
        next_start = words[index + 1].start if index + 1 < len(words) else math.inf
        placed.append(_without_pauses(word, previous_end, next_start, sound, pauses))

    fitted: list[Word] = []
    phrases = _phrases(placed, pauses)
    for phrase, following in zip_longest(phrases, phrases[1:]):
        start = _phrase_start(phrase[0], fitted[-1].end if fitted else 0, sound, pauses)
        earliest_end = max(start, phrase[-1].start) + PARAMETERS.shortest_word_seconds
        end = _phrase_end(phrase[-1], earliest_end, following[0].start if following else math.inf, sound, pauses)
        edges = [round(time, 3) for time in _divide(phrase, start, end, sound)]
        fitted += [Word(low, high, word.text) for word, (low, high) in zip(phrase, pairwise(edges), strict=True)]
    logger.debug("%d words were fitted to the sound, in %d phrases.", len(fitted), len(phrases))
    return fitted


def around_words(db: Database, video: Video, span: Span, margin: float) -> Span:
    """Return a span of the transcript, widened by the margin and then moved to the nearest places between words."""
    span_start, span_end = span
    duration = video.about.duration or span_end
    speech = load(db, video, (span_start - margin, span_end + margin), only_timed=True)
    edges = [0.0, *(time for word in speech.words for time in (word.start, word.end)), duration]
    gaps = [(low, max(low, high)) for low, high in zip(edges[::2], edges[1::2], strict=True)]  # one before each word
    first = sum(_ends_before(word, span_start) for word in speech.transcribed)
    last = max(first, sum(word.start < span_end - STEP_SECONDS for word in speech.transcribed))
    start = max(0, span_start - margin)
    end = min(duration, span_end + margin)
    if start > 0:
        start = _nearest_within(gaps[: first + 1], start)
    if end < duration:
        end = min(duration, _nearest_within(gaps[last:], end))
    return start, end


def _ends_before(word: Word, seconds: float) -> bool:
    return word.start < seconds and word.end <= seconds + STEP_SECONDS


def _nearest_within(gaps: list[Span], seconds: float) -> float:
    """Return the nearest time that lies in a gap, and clear of its ends where there is room."""
    options = []
    for low, high in gaps:
        inset = min(PARAMETERS.clearance_seconds, (high - low) / 2)
        options.append(min(max(seconds, low + inset), high - inset))
    return round(min(options, key=lambda option: abs(option - seconds)), 3)


def _overlapping(pauses: list[Span], start: float, end: float) -> list[Span]:
    return pauses[bisect_right(pauses, start, key=lambda pause: pause[1]) : bisect_left(pauses, (end,))]


def _without_pauses(word: Word, previous_end: float, next_start: float, sound: Levels, pauses: list[Span]) -> Word:
    """Take off the pauses at a word's edges, and sound beyond them that belongs to its neighbours."""
    shortest = PARAMETERS.shortest_word_seconds
    start = word.start
    end = word.end
    for pause_start, pause_end in _overlapping(pauses, start, min(end + shortest, max(end, next_start))):
        # The aligner may have shortened the word to the wrong side of the pause, leaving the right side to no word.
        unclaimed = next_start - pause_end
        if end <= pause_end and word.text[-1].isalnum() and shortest < unclaimed < PARAMETERS.borrowed_seconds:
            reach = next_start
        else:
            reach = end
        lead = pause_start - start
        starts_in_pause = (
            lead < shortest
            and pause_end - reach < PARAMETERS.longest_onset_seconds
            and pause_end < next_start + PARAMETERS.touching_seconds
        )
        if starts_in_pause:
            start = pause_end
            end = max(reach, pause_end + shortest)
        elif reach - pause_end < shortest:  # It ends in the pause.
            if lead > 0:
                end = min(end, pause_start)
            break
        else:  # It has sound on both sides of the pause.
            continues_previous = (
                not _overlapping(pauses, previous_end, start) and start - previous_end < PARAMETERS.touching_seconds
            )
            faint = _peak_db(sound, start, pause_start) < _peak_db(sound, pause_end, reach) - PARAMETERS.breath_db
            if faint or (continues_previous and lead < PARAMETERS.borrowed_seconds):
                logger.debug(
                    "The %.2f s of sound before the pause at %.2f s are taken off the word %r.",
                    lead,
                    pause_start,
                    word.text,
                )
                start = pause_end
                end = reach
    return Word(start, end, word.text)


def _phrases(words: list[Word], pauses: list[Span]) -> list[list[Word]]:
    """Group the words into runs that follow each other without a pause or a gap."""
    phrases = [[words[0]]]
    for word, following in pairwise(words):
        between = _overlapping(pauses, word.end - STEP_SECONDS, following.start + STEP_SECONDS)
        if between or following.start - word.end > PARAMETERS.longest_onset_seconds:
            phrases.append([])
        phrases[-1].append(following)
    return phrases


def _divide(phrase: list[Word], start: float, end: float, sound: Levels) -> list[float]:
    """Return the phrase's start, the boundaries between its words, and its end.

    A Viterbi search chooses boundaries that are quiet, near Whisper's, and give each word a likely length. Quietness
    alone would choose the closure inside "sidebar" over the boundary after it.
    """
    if len(phrase) == 1:
        return [start, end]
    weights = np.array([_spoken_length(word.text) for word in phrase], float)
    weights[-1] *= PARAMETERS.final_lengthening
    likely_seconds = weights * max(end - start, STEP_SECONDS) / weights.sum()

    candidates = [np.array([start])]
    best_before = []  # for each candidate of a boundary, the best candidate of the boundary before it
    total = np.zeros(1)
    for index, word in enumerate(phrase):
        if index + 1 < len(phrase):
            transcribed = (word.end + phrase[index + 1].start) / 2
            low, high = np.clip(
                [transcribed - PARAMETERS.search_before_seconds, transcribed + PARAMETERS.search_after_seconds],
                start,
                end,
            )
            times, cost = _costs(sound, low, high, transcribed + PARAMETERS.usual_lag_seconds)
        else:
            times = np.array([end])
            cost = np.zeros(1)
        seconds = np.maximum(times[:, None] - candidates[-1], STEP_SECONDS / 10)
        paths = total + PARAMETERS.db_per_length_error * np.log(seconds / likely_seconds[index]) ** 2
        best_before.append(paths.argmin(axis=1))
        total = paths.min(axis=1) + cost
        candidates.append(times)

    chosen = 0
    edges = [end]
    for times, best in zip(candidates[-2::-1], best_before[::-1], strict=True):
        chosen = best[chosen]
        edges.append(min(float(times[chosen]), edges[-1]))
    return edges[::-1]


def _spoken_length(word: str) -> int:
    """Estimate how long the word takes to say, in letters. A digit or a syllabic character stands for several."""
    return 1 + sum(map(str.isalnum, word)) + 2 * len(_SYLLABLE.findall(word))


def _phrase_end(word: Word, earliest: float, latest: float, sound: Levels, pauses: list[Span]) -> float:
    """Return where the last word of a phrase ends."""
    low = max(earliest, word.end - STEP_SECONDS)
    high = min(latest, word.end + PARAMETERS.longest_tail_seconds)
    if near := _overlapping(pauses, low, high + STEP_SECONDS):
        pause_start, _ = near[0]
        return max(earliest, pause_start if pause_start > word.start else word.end)  # It may be softly spoken.
    return _quietest(sound, low, high, word.end + PARAMETERS.longest_tail_seconds / 2)


def _phrase_start(word: Word, earliest: float, sound: Levels, pauses: list[Span]) -> float:
    """Return where the first word of a phrase starts."""
    low = max(earliest, word.start - PARAMETERS.longest_onset_seconds)
    if near := _overlapping(pauses, low - STEP_SECONDS, word.start + STEP_SECONDS):
        _, pause_end = near[-1]
        return max(earliest, pause_end if pause_end < word.end else word.start)  # It may be softly spoken.
    return _quietest(sound, low, min(word.start + PARAMETERS.usual_lag_seconds, middle(word)), word.start)


def _costs(sound: Levels, start: float, end: float, expected: float) -> tuple[Levels, Levels]:
    """Return the times in the span at which a cut could go, and for each its level plus a penalty for straying."""
    steps = np.arange(max(1, math.ceil(start / STEP_SECONDS)), min(len(sound), math.floor(end / STEP_SECONDS) + 1))
    if not len(steps):
        return np.array([max(start, min(expected, end))]), np.zeros(1)
    times = steps * STEP_SECONDS
    return times, (sound[steps - 1] + sound[steps]) / 2 + PARAMETERS.db_per_second * np.abs(times - expected)


def _quietest(sound: Levels, start: float, end: float, expected: float) -> float:
    times, cost = _costs(sound, start, end, expected)
    return float(times[cost.argmin()])


def _peak_db(sound: Levels, start: float, end: float) -> float:
    low = max(0, round(start / STEP_SECONDS))
    return float(sound[low : max(low + 1, round(end / STEP_SECONDS))].max(initial=-math.inf))
