"""Where each word really begins and ends, found by moving Whisper's times to the quiet places near them.

Whisper's word times run early, the more so before a pause, and it often counts a pause as part of the next word.
"""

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
from video_context.store import content
from video_context.store.database import Database
from video_context.store.video_record import Video

_SHORTEST_PAUSE_SECONDS = 0.12  # A shorter silence may be the closure of a p, t or k.
_USUAL_LAG_SECONDS = 0.04  # from Whisper's boundary between two words to the one in the sound
_SEARCH_BEFORE_SECONDS = 0.06
_SEARCH_AFTER_SECONDS = 0.4
_DB_PER_SECOND = 120  # how much quieter a place must be, for each second that it lies further from the expected one
_DB_PER_LENGTH_ERROR = 20  # and for a word's unlikely length, by the squared logarithm of its ratio to the likely one
_FINAL_LENGTHENING = 1.4  # The last word before a pause is drawn out.
_LONGEST_TAIL_SECONDS = 0.45  # for which a word may sound on after Whisper's end for it
_LONGEST_ONSET_SECONDS = 0.2  # for which it may sound before Whisper's start
_BORROWED_SECONDS = 0.35  # the most of a word's tail that Whisper gives to the next word, along with a pause
_SHORTEST_WORD_SECONDS = 0.04
_BREATH_DB = 12  # Sound that is this much fainter than the rest of a word, and apart from it, is not that word.
_CLEARANCE_SECONDS = 0.08  # A word's faintest sounds lie this far into the pause beside it.
_CONTEXT_SECONDS = 30  # around a span, so that the words at its edges have their neighbours
_SYLLABLE = regex.compile(r"[\d\p{Han}\p{Hangul}]")


@dataclass(frozen=True)
class Speech:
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
        """The words whose middle lies in the span."""
        words = self._utterances if with_fillers else self.words
        return words[bisect_left(words, start, key=middle) : bisect_left(words, end, key=middle)]

    def word_at(self, seconds: float) -> Word | None:
        """The word or filler that a cut at this time would split."""
        index = bisect_left(self._utterances, (seconds,)) - 1
        if index >= 0 and seconds < self._utterances[index].end:
            return self._utterances[index]
        return None

    def room_before(self, word: Word) -> float:
        """The seconds since the previous word or filler ended."""
        index = bisect_left(self._utterances, word)
        return max(0, word.start - self._utterances[index - 1].end) if index else math.inf

    def room_after(self, word: Word) -> float:
        """The seconds until the next word or filler starts."""
        index = bisect_right(self._utterances, word)
        return max(0, self._utterances[index].start - word.end) if index < len(self._utterances) else math.inf

    @cached_property
    def voice_db(self) -> float:
        """The peak level of a typical word."""
        return float(np.median([self.peak_db(word.start, word.end) for word in self.words]))

    def peak_db(self, start: float, end: float) -> float:
        return _peak_db(self.levels, start, end)

    def quietest(self, start: float, end: float) -> float:
        """The quietest moment of the span, or its middle where all are alike."""
        return _quietest(self.levels, start, end, (start + end) / 2)


def by_video(db: Database) -> Callable[[str], Speech]:
    """A function from a video's id to its speech, which loads each video once."""
    return cache(lambda video_id: load(db, naming.require(db, video_id)))


def middle(word: Word) -> float:
    return (word.start + word.end) / 2


def load(db: Database, video: Video, span: Span = (0, math.inf), only_timed: bool = False) -> Speech:
    """The words in and around the span. Without measured levels they keep the transcript's times."""
    low = max(0, span[0] - _CONTEXT_SECONDS)
    high = span[1] + _CONTEXT_SECONDS
    words: list[Word] = []
    for segment in content.segments(db, video.key, low, high, words=True):
        if only_timed and not segment.words:
            continue
        for index, word in enumerate(segments.whole_words(segment)):
            needs_space = index == 0 and word.text[0].isascii()
            words.append(word._replace(text=f" {word.text}") if needs_space else word)
    fillers = {word for word in fillers_stage.unwritten(db, video) if low <= word.start < high}
    sound, pauses = _sound(levels_stage.packed(db, video))
    said = sorted([*words, *fillers], key=lambda word: word.start)
    pairs = list(zip(said, fit_to_sound(said, sound, pauses), strict=True))
    return Speech(
        words=[fitted for word, fitted in pairs if word not in fillers],
        transcribed=[word for word in said if word not in fillers],
        fillers=[fitted for word, fitted in pairs if word in fillers],
        levels=sound,
        language=video.transcript.written_in if video.transcript else "en",
    )


@lru_cache(2)
def _sound(packed: bytes) -> tuple[Levels, list[Span]]:
    sound = levels.unpack(packed)
    return sound, find_pauses(sound)


def find_pauses(sound: Levels) -> list[Span]:
    """The recording's end counts as one, so that a word that runs up to it keeps its last sound."""
    end = len(sound) * STEP_SECONDS
    return merge_spans([*levels.silences(sound, _SHORTEST_PAUSE_SECONDS), (end, end + 1)], STEP_SECONDS)


def fit_to_sound(words: list[Word], sound: Levels, pauses: list[Span]) -> list[Word]:
    """The words in the same order, each from its first sound to its last."""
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
        start = _onset(phrase[0], fitted[-1].end if fitted else 0, sound, pauses)
        earliest_end = max(start, phrase[-1].start) + _SHORTEST_WORD_SECONDS
        end = _release(phrase[-1], earliest_end, following[0].start if following else math.inf, sound, pauses)
        edges = [round(time, 3) for time in _divide(phrase, start, end, sound)]
        fitted += [Word(low, high, word.text) for word, (low, high) in zip(phrase, pairwise(edges), strict=True)]
    return fitted


def around_words(db: Database, video: Video, span: Span, margin: float) -> Span:
    """A span of the transcript, widened by the margin and then to the nearest places between words."""
    duration = video.about.duration or span[1]
    speech = load(db, video, (span[0] - margin, span[1] + margin), only_timed=True)
    edges = [0.0, *(time for word in speech.words for time in (word.start, word.end)), duration]
    gaps = [(low, max(low, high)) for low, high in zip(edges[::2], edges[1::2], strict=True)]  # one before each word
    first = sum(_before(word, span[0]) for word in speech.transcribed)
    last = max(first, sum(word.start < span[1] - STEP_SECONDS for word in speech.transcribed))
    start = max(0, span[0] - margin)
    end = min(duration, span[1] + margin)
    if start > 0:
        start = _nearest_within(gaps[: first + 1], start)
    if end < duration:
        end = min(duration, _nearest_within(gaps[last:], end))
    return start, end


def _before(word: Word, seconds: float) -> bool:
    return word.start < seconds and word.end <= seconds + STEP_SECONDS


def _nearest_within(gaps: list[Span], seconds: float) -> float:
    """The nearest time that lies in a gap, and clear of its ends where there is room."""
    options = []
    for low, high in gaps:
        inset = min(_CLEARANCE_SECONDS, (high - low) / 2)
        options.append(min(max(seconds, low + inset), high - inset))
    return round(min(options, key=lambda option: abs(option - seconds)), 3)


def _overlapping(pauses: list[Span], start: float, end: float) -> list[Span]:
    return pauses[bisect_right(pauses, start, key=lambda pause: pause[1]) : bisect_left(pauses, (end,))]


def _without_pauses(word: Word, previous_end: float, next_start: float, sound: Levels, pauses: list[Span]) -> Word:
    """Take off the pauses at a word's edges, and sound beyond them that belongs to its neighbours."""
    start = word.start
    end = word.end
    for pause_start, pause_end in _overlapping(pauses, start, min(end + _SHORTEST_WORD_SECONDS, max(end, next_start))):
        # The aligner may have shortened the word to the wrong side of the pause, leaving the right side to no word.
        unclaimed = next_start - pause_end
        if end <= pause_end and word.text[-1].isalnum() and _SHORTEST_WORD_SECONDS < unclaimed < _BORROWED_SECONDS:
            reach = next_start
        else:
            reach = end
        lead = pause_start - start
        if (
            lead < _SHORTEST_WORD_SECONDS
            and pause_end - reach < _LONGEST_ONSET_SECONDS
            and pause_end < next_start + 0.1
        ):
            start = pause_end
            end = max(reach, pause_end + _SHORTEST_WORD_SECONDS)
        elif reach - pause_end < _SHORTEST_WORD_SECONDS:
            if lead > 0:
                end = min(end, pause_start)
            break
        else:
            continues_previous = not _overlapping(pauses, previous_end, start) and start - previous_end < 0.1
            faint = _peak_db(sound, start, pause_start) < _peak_db(sound, pause_end, reach) - _BREATH_DB
            if faint or (continues_previous and lead < _BORROWED_SECONDS):
                start = pause_end
                end = reach
    return Word(start, end, word.text)


def _phrases(words: list[Word], pauses: list[Span]) -> list[list[Word]]:
    """Runs of words that follow each other without a pause or a gap."""
    phrases = [[words[0]]]
    for word, following in pairwise(words):
        between = _overlapping(pauses, word.end - STEP_SECONDS, following.start + STEP_SECONDS)
        if between or following.start - word.end > _LONGEST_ONSET_SECONDS:
            phrases.append([])
        phrases[-1].append(following)
    return phrases


def _divide(phrase: list[Word], start: float, end: float, sound: Levels) -> list[float]:
    """The phrase's start, the boundaries between its words, and its end.

    A Viterbi search chooses boundaries that are quiet, near Whisper's, and give each word a likely length. Quietness
    alone would choose the closure inside "sidebar" over the boundary after it.
    """
    if len(phrase) == 1:
        return [start, end]
    weights = np.array([_spoken_length(word.text) for word in phrase], float)
    weights[-1] *= _FINAL_LENGTHENING
    likely_seconds = weights * max(end - start, STEP_SECONDS) / weights.sum()

    candidates = [np.array([start])]
    best_before = []  # for each candidate of a boundary, the best candidate of the boundary before it
    total = np.zeros(1)
    for index, word in enumerate(phrase):
        if index + 1 < len(phrase):
            transcribed = (word.end + phrase[index + 1].start) / 2
            low, high = np.clip([transcribed - _SEARCH_BEFORE_SECONDS, transcribed + _SEARCH_AFTER_SECONDS], start, end)
            times, cost = _costs(sound, low, high, transcribed + _USUAL_LAG_SECONDS)
        else:
            times, cost = np.array([end]), np.zeros(1)
        seconds = np.maximum(times[:, None] - candidates[-1], STEP_SECONDS / 10)
        paths = total + _DB_PER_LENGTH_ERROR * np.log(seconds / likely_seconds[index]) ** 2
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
    """Roughly how long the word takes to say, in letters. A digit or a syllabic character stands for several."""
    return 1 + sum(map(str.isalnum, word)) + 2 * len(_SYLLABLE.findall(word))


def _release(word: Word, earliest: float, latest: float, sound: Levels, pauses: list[Span]) -> float:
    """Where a word ends that no other follows closely."""
    low = max(earliest, word.end - STEP_SECONDS)
    high = min(latest, word.end + _LONGEST_TAIL_SECONDS)
    if near := _overlapping(pauses, low, high + STEP_SECONDS):
        pause_start = near[0][0]
        return max(earliest, pause_start if pause_start > word.start else word.end)  # It may be softly spoken.
    return _quietest(sound, low, high, word.end + _LONGEST_TAIL_SECONDS / 2)


def _onset(word: Word, earliest: float, sound: Levels, pauses: list[Span]) -> float:
    """Where a word starts that follows no other closely."""
    low = max(earliest, word.start - _LONGEST_ONSET_SECONDS)
    if near := _overlapping(pauses, low - STEP_SECONDS, word.start + STEP_SECONDS):
        pause_end = near[-1][1]
        return max(earliest, pause_end if pause_end < word.end else word.start)  # It may be softly spoken.
    return _quietest(sound, low, min(word.start + _USUAL_LAG_SECONDS, middle(word)), word.start)


def _costs(sound: Levels, start: float, end: float, expected: float) -> tuple[Levels, Levels]:
    """The times in the span at which a cut could go, and for each the level there plus a penalty for straying."""
    steps = np.arange(max(1, math.ceil(start / STEP_SECONDS)), min(len(sound), math.floor(end / STEP_SECONDS) + 1))
    if not len(steps):
        return np.array([max(start, min(expected, end))]), np.zeros(1)
    times = steps * STEP_SECONDS
    return times, (sound[steps - 1] + sound[steps]) / 2 + _DB_PER_SECOND * np.abs(times - expected)


def _quietest(sound: Levels, start: float, end: float, expected: float) -> float:
    times, cost = _costs(sound, start, end, expected)
    return float(times[cost.argmin()])


def _peak_db(sound: Levels, start: float, end: float) -> float:
    low = max(0, round(start / STEP_SECONDS))
    return float(sound[low : max(low + 1, round(end / STEP_SECONDS))].max(initial=-math.inf))
