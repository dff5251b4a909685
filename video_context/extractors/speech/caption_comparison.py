"""Comparing captions with a window that Whisper transcribed: whether the words are the same, and how late they are."""

import logging
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

from video_context.core import segments
from video_context.core.records import Segment, Word
from video_context.core.words import terms
from video_context.extractors.speech.whisper import DecodedWindow

logger = logging.getLogger(__name__)

_TIME_RESOLUTION_SECONDS = 0.001  # of stored times


@dataclass(frozen=True)
class ComparisonParameters:
    """How spoken phrases are matched with captions, and what the matches must agree on."""

    min_word_probability: float = 0.6  # mean. Whisper's guesses say nothing against captions.
    phrase_words: int = 3  # Fewer recur too often to tell a place.
    usual_word_seconds: float = 0.4  # Whisper starts a word in the pause before it, so its onset is taken from its end.
    # Measuring a delay.
    min_phrases: int = 3  # Fewer may match by chance.
    agreeing_share: float = 0.7  # of the phrases
    opening_spread_seconds: float = 0.5  # by which the delays of cues' first words may differ from the usual one
    loosely_agreeing_share: float = 0.5  # of the phrases, where only evenly spread word times are known
    near_seconds: float = 2  # Captions that are off by less still lead to their words.
    on_time_seconds: float = 1  # Captions that are off by no more are not moved.
    # Finding a jump in the delay.
    edge_phrases: int = 7  # at each end of a window. Their median is not moved by five words that recur elsewhere.
    jump_seconds: float = 2.5  # Evenly spread word times are off by less.
    # Telling that other words are said.
    min_word_letters: int = 4  # Shorter words are in any text.
    max_nearby_cues: int = 8  # which bounds the search
    min_captioned_words: int = 4  # Fewer may all be misheard.
    same_speech_share: float = 0.25  # of the spoken words, which an unrelated text does not reach


PARAMETERS = ComparisonParameters()


class CaptionComparison(NamedTuple):
    """What one window of speech shows about the captions."""

    differs: bool  # Other words are said.
    delay: float | None  # of the captions after their words, if the words were found; 0 where they are on time
    jumps: bool = False  # The delay changes within the window.

    @property
    def is_conclusive(self) -> bool:
        """Whether the window shows anything, for or against the captions."""
        return self.differs or self.jumps or self.delay is not None


class _PhraseMatch(NamedTuple):
    """A spoken phrase that the captions hold. Each field is a delay of the captions, in seconds."""

    likely: float  # if the cue's words are spread evenly
    least: float  # if it is said as the cue appears
    most: float  # if it is said as the cue goes
    of_opening: float | None  # of the cue's start, where the phrase does open it


def compare(cues: list[Segment], decoded: DecodedWindow) -> CaptionComparison:
    """Compare the captions with the words that Whisper found in one window."""
    confidence = fmean(decoded.probabilities) if decoded.words and not decoded.loops else 0
    if confidence < PARAMETERS.min_word_probability:
        logger.debug("A sample with a mean word probability of %.2f is not compared with the captions.", confidence)
        return CaptionComparison(differs=False, delay=None)
    spoken = [(token, word) for word in decoded.words for token in _tokens(word.text)]
    matches = _match_phrases(spoken, cues)
    delay = _delay(matches)
    jumps = _jumps(matches)
    logger.debug(
        "The captions hold %d phrases of the speech at %.1f s. They give a delay of %s, %s.",
        len(matches),
        decoded.words[0].start,
        delay,
        "with a jump" if jumps else "without a jump",
    )
    if delay is not None or jumps:
        return CaptionComparison(differs=False, delay=delay, jumps=jumps)
    return CaptionComparison(differs=_other_words_are_said(spoken, cues), delay=None)


def _tokens(words: str) -> list[str]:
    return ["".join(token) for token in terms.tokens(words)]


def _other_words_are_said(spoken: list[tuple[str, Word]], cues: list[Segment]) -> bool:
    """Tell whether the cues lack nearly all of the longer words that are spoken while they show."""
    starts = [cue.start for cue in cues]
    captioned = 0
    found = 0
    for token, word in spoken:
        if len(token) < PARAMETERS.min_word_letters and token.isascii():
            continue
        stop = bisect_left(starts, word.end + PARAMETERS.near_seconds)
        recent = cues[max(0, stop - PARAMETERS.max_nearby_cues) : stop]
        near = [cue for cue in recent if cue.end > word.end - PARAMETERS.near_seconds]
        if any(cue.start <= word.end <= cue.end for cue in near):
            captioned += 1
            if any(token in _tokens(cue.text) for cue in near):
                found += 1
    logger.debug("Of %d longer words that are spoken under a cue, %d are in the captions.", captioned, found)
    return captioned >= PARAMETERS.min_captioned_words and found < PARAMETERS.same_speech_share * captioned


def _phrases(tokens: list[str]) -> list[tuple[str, ...]]:
    """Return the phrase that begins at each token."""
    size = PARAMETERS.phrase_words
    return [tuple(tokens[index : index + size]) for index in range(len(tokens) + 1 - size)]


def _match_phrases(spoken: list[tuple[str, Word]], cues: list[Segment]) -> list[_PhraseMatch]:
    """Find each spoken phrase in the captions, in order. Of a phrase that recurs, the nearest place counts."""
    written = [(token, word, cue) for cue in cues for word in segments.timed_words(cue) for token in _tokens(word.text)]
    places = defaultdict(list)
    for phrase, (_, word, cue) in zip(_phrases([token for token, _, _ in written]), written, strict=False):
        places[phrase].append((word, cue))
    matches = []
    for phrase, (_, spoken_word) in zip(_phrases([token for token, _ in spoken]), spoken, strict=False):
        if candidates := [_match(spoken_word, word, cue) for word, cue in places[phrase]]:
            matches.append(min(candidates, key=lambda match: (max(match.least, -match.most, 0), abs(match.likely))))
    return matches


def _match(spoken: Word, written: Word, cue: Segment) -> _PhraseMatch:
    onset = max(spoken.start, spoken.end - PARAMETERS.usual_word_seconds)
    opens_cue = abs(written.start - cue.start) < _TIME_RESOLUTION_SECONDS
    return _PhraseMatch(
        likely=written.end - spoken.end,
        least=cue.start - spoken.end,
        most=cue.end - spoken.end,
        of_opening=cue.start - onset if opens_cue else None,
    )


def _delay(matches: list[_PhraseMatch]) -> float | None:
    """Return the delay that the matches agree on, or None."""
    if len(matches) < PARAMETERS.min_phrases:
        return None
    # A cue may stay up long after its words, so its start tells best.
    openings = [match.of_opening for match in matches if match.of_opening is not None]
    if len(openings) >= PARAMETERS.min_phrases:
        usual = median(openings)
        share = fmean(abs(delay - usual) <= PARAMETERS.opening_spread_seconds for delay in openings)
        if share >= PARAMETERS.agreeing_share:
            return _rounded_delay(usual)
    tolerance = PARAMETERS.on_time_seconds
    on_time = sum(match.least <= tolerance and match.most >= -tolerance for match in matches)
    if on_time >= max(PARAMETERS.min_phrases, PARAMETERS.agreeing_share * len(matches)):
        return 0.0
    usual = median(match.likely for match in matches)
    agreeing = sum(abs(match.likely - usual) <= PARAMETERS.near_seconds for match in matches)
    if agreeing < max(PARAMETERS.min_phrases, PARAMETERS.loosely_agreeing_share * len(matches)):
        return None
    return _rounded_delay(usual)


def _rounded_delay(delay: float) -> float:
    """Round the delay, to 0 if the captions count as on time."""
    return round(delay, 1) if abs(delay) > PARAMETERS.on_time_seconds else 0.0


def _jumps(matches: list[_PhraseMatch]) -> bool:
    """Tell whether no one delay fits both the first phrases and the last."""
    count = PARAMETERS.edge_phrases
    if len(matches) < 2 * count:
        return False
    edges = (_median_match(matches[:count]), _median_match(matches[-count:]))
    smaller, larger = sorted(edges, key=lambda match: match.likely)
    return larger.likely - smaller.likely > PARAMETERS.jump_seconds and larger.least > smaller.most


def _median_match(matches: list[_PhraseMatch]) -> _PhraseMatch:
    return _PhraseMatch(
        likely=median(match.likely for match in matches),
        least=median(match.least for match in matches),
        most=median(match.most for match in matches),
        of_opening=None,
    )
