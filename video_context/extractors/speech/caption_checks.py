"""Whether captions are a recording's own speech, on its clock."""

import re
from bisect import bisect_left
from collections import defaultdict
from statistics import fmean, median
from typing import NamedTuple

from video_context.core import segments
from video_context.core.records import Segment, Span, Word
from video_context.core.words import terms
from video_context.extractors.speech.whisper import Heard

END_SLACK_SECONDS = 1  # by which a cue may start outside the recording
_HOUR = 3600
_NUMBER = re.compile(r"[-+]?(?<!\d)(?<![^\W\d]{4})\d+(?:\.\d+)?")  # but not the end of a name, as in "channel4"
_READING_NUMBERS = 3  # A cue with this many numbers, in this share of its words, is an instrument's reading.
_READING_SHARE = 0.3
_ONSET_SECONDS = 0.3  # A cue that starts this close to the end of a pause was timed to this sound.
LEAST_CUES = 5  # Fewer may start at pauses by chance.
_CUES_AT_ONSETS = 0.7
_SURE_OF_WORDS = 0.6  # mean probability. Whisper's guesses say nothing against captions.
_NEAR_SECONDS = 2  # Captions that are off by less still lead to their words.
_ON_TIME_SECONDS = _NEAR_SECONDS / 2
_LEAST_WORDS = 4
_SAME_SPEECH = 0.25  # of the heard words, which an unrelated text does not reach
_PHRASE_WORDS = 3
_LEAST_PHRASES = 3
_AGREEING = 0.7  # of the phrases
_OPENING_SPREAD_SECONDS = 0.5  # by which the delays of cues' first words may differ from the usual one
_EDGE_PHRASES = 7  # at each end of a window. Their median is not moved by five words that are also said elsewhere.
_JUMP_SECONDS = 2.5
_USUAL_WORD_SECONDS = 0.4
_EDGE_CUES = 3  # Most of this many, at each end of a span, must start at a pause.
_DIALOGUE_CUES = 4  # So many within a span are speech, and not a title or a credit.


class Comparison(NamedTuple):
    differs: bool  # Other words are said.
    delay: float | None  # of the captions after their words, if the words were found; 0 where they are on time
    jumps: bool = False  # The delay changes within the window.

    @property
    def is_conclusive(self) -> bool:
        return self.differs or self.jumps or self.delay is not None


class _Match(NamedTuple):
    """A heard phrase that the captions hold. Each field is a delay of the captions, in seconds."""

    likely: float  # if the cue's words are spread evenly
    least: float  # if it is said as the cue appears
    most: float  # if it is said as the cue goes
    of_cue: float | None  # of the cue's start, where the phrase does open it


def is_telemetry(cues: list[Segment]) -> bool:
    """Whether the cues are one form filled with changing numbers, as cameras log position, exposure or time."""

    def is_reading(cue: Segment) -> bool:
        words = cue.text.split()
        with_digits = sum(any(map(str.isdigit, word)) for word in words)
        return len(_NUMBER.findall(cue.text)) >= _READING_NUMBERS and with_digits >= _READING_SHARE * len(words)

    sample = cues[:: 1 + len(cues) // 500]
    forms = [_NUMBER.sub("0", cue.text) for cue in sample if is_reading(cue)]
    return len(forms) >= 0.8 * len(sample) and len(set(forms)) <= len(forms) / 2


def timecode_offset(cues: list[Segment], duration: float, timecode_seconds: float) -> float:
    """The captions' time at the first frame: 0, the file's start timecode, or the hour at which a timeline began."""

    def inside(offset: float) -> int:
        return sum(-END_SLACK_SECONDS <= cue.start - offset <= duration + END_SLACK_SECONDS for cue in cues)

    return max([0, timecode_seconds, cues[0].start // _HOUR * _HOUR], key=inside)


def shifted(cues: list[Segment], earlier_by: float) -> list[Segment]:
    """Move the cues, and drop those that then end before the recording starts."""

    def moved(time: float) -> float:
        return round(max(0, time - earlier_by), 3)

    return segments.tidy(
        cue._replace(
            start=moved(cue.start),
            end=moved(cue.end),
            words=tuple(Word(moved(word.start), moved(word.end), word.text) for word in cue.words),
        )
        for cue in cues
        if cue.end >= earlier_by
    )


def edge_spans(cues: list[Segment], duration: float, seconds: float) -> list[Span]:
    """Where the captioned speech begins and ends. A cut anywhere between gives the two different delays."""
    if duration <= seconds:
        return [(0, duration)]
    inside = [cue for cue in cues if cue.start < duration]
    runs = zip(inside, inside[_DIALOGUE_CUES - 1 :], strict=False)
    dialogue = [(first.start, last.end) for first, last in runs if last.start - first.start <= seconds]
    dialogue = dialogue or [cue[:2] for cue in inside] or [(0, duration)]
    starts = (dialogue[0][0] - END_SLACK_SECONDS, dialogue[-1][1] + END_SLACK_SECONDS - seconds)
    within = {min(max(0, start), duration - seconds) for start in starts}
    return [(start, start + seconds) for start in sorted(within)]


def start_after_pauses(cues: list[Segment], span: Span, pauses: list[Span]) -> bool:
    """Whether enough of the cues in the span start just where the sound does, the first and the last among them."""
    starts = [cue.start for cue in cues if span[0] + 1 < cue.start < span[1] - 1]
    at_onsets = [any(abs(start - end) <= _ONSET_SECONDS for _, end in pauses) for start in starts]
    if len(starts) < LEAST_CUES or fmean(at_onsets) < _CUES_AT_ONSETS:
        return False
    return min(fmean(at_onsets[:_EDGE_CUES]), fmean(at_onsets[-_EDGE_CUES:])) > 0.5


def _tokens(words: str) -> list[str]:
    return ["".join(token) for token in terms.tokens(words)]


def compare(cues: list[Segment], heard: Heard) -> Comparison:
    """Compare the captions with what Whisper heard in one window."""
    if heard.loops or not heard.words or fmean(heard.probabilities) < _SURE_OF_WORDS:
        return Comparison(differs=False, delay=None)
    said = [(token, word) for word in heard.words for token in _tokens(word.text)]
    matches = _matches(said, cues)
    delay = _delay(matches)
    jumps = _jumps(matches)
    if delay is not None or jumps:
        return Comparison(differs=False, delay=delay, jumps=jumps)
    # Short words are in any text.
    telling = [(token, word.end) for token, word in said if len(token) > 3 or not token.isascii()]
    starts = [cue.start for cue in cues]
    captioned = found = 0
    for token, time in telling:
        last = bisect_left(starts, time + _NEAR_SECONDS)
        near = [cue for cue in cues[max(0, last - 8) : last] if cue.end > time - _NEAR_SECONDS]
        if any(cue.start <= time <= cue.end for cue in near):
            captioned += 1
            found += any(token in _tokens(cue.text) for cue in near)
    return Comparison(differs=captioned >= _LEAST_WORDS and found < _SAME_SPEECH * captioned, delay=None)


def _phrases(tokens: list[str]) -> list[tuple[str, ...]]:
    """The phrase that begins at each token."""
    return [tuple(tokens[index : index + _PHRASE_WORDS]) for index in range(len(tokens) + 1 - _PHRASE_WORDS)]


def _matches(said: list[tuple[str, Word]], cues: list[Segment]) -> list[_Match]:
    """Find each heard phrase in the captions, in order. Of a phrase that recurs, the nearest place counts."""
    written = [(token, word, cue) for cue in cues for word in segments.timed_words(cue) for token in _tokens(word.text)]
    places = defaultdict(list)
    for phrase, (_, word, cue) in zip(_phrases([token for token, _, _ in written]), written, strict=False):
        places[phrase].append((word, cue))
    matches = []
    for phrase, (_, heard) in zip(_phrases([token for token, _ in said]), said, strict=False):
        if found := [_match(heard, word, cue) for word, cue in places[phrase]]:
            matches.append(min(found, key=lambda match: (max(match.least, -match.most, 0), abs(match.likely))))
    return matches


def _match(heard: Word, written: Word, cue: Segment) -> _Match:
    onset = max(heard.start, heard.end - _USUAL_WORD_SECONDS)  # Whisper starts a word in the pause before it.
    return _Match(
        likely=written.end - heard.end,
        least=cue.start - heard.end,
        most=cue.end - heard.end,
        of_cue=cue.start - onset if abs(written.start - cue.start) < 0.001 else None,
    )


def _delay(matches: list[_Match]) -> float | None:
    if len(matches) < _LEAST_PHRASES:
        return None
    # A cue may stay up long after its words, so its start tells best.
    openings = [match.of_cue for match in matches if match.of_cue is not None]
    if len(openings) >= _LEAST_PHRASES:
        usual = median(openings)
        if fmean(abs(delay - usual) <= _OPENING_SPREAD_SECONDS for delay in openings) >= _AGREEING:
            return _worth_moving(usual)
    on_time = sum(match.least <= _ON_TIME_SECONDS and match.most >= -_ON_TIME_SECONDS for match in matches)
    if on_time >= max(_LEAST_PHRASES, _AGREEING * len(matches)):
        return 0.0
    usual = median(match.likely for match in matches)
    agreeing = sum(abs(match.likely - usual) <= _NEAR_SECONDS for match in matches)
    if agreeing < max(_LEAST_PHRASES, len(matches) / 2):
        return None
    return _worth_moving(usual)


def _worth_moving(delay: float) -> float:
    """Round the delay, to 0 if the captions count as on time."""
    return round(delay, 1) if abs(delay) > _ON_TIME_SECONDS else 0.0


def _jumps(matches: list[_Match]) -> bool:
    """Whether no one delay fits both the first phrases and the last."""
    if len(matches) < 2 * _EDGE_PHRASES:
        return False
    earlier, later = sorted(map(_typical, (matches[:_EDGE_PHRASES], matches[-_EDGE_PHRASES:])))
    return later.likely - earlier.likely > _JUMP_SECONDS and later.least > earlier.most


def _typical(matches: list[_Match]) -> _Match:
    return _Match(
        likely=median(match.likely for match in matches),
        least=median(match.least for match in matches),
        most=median(match.most for match in matches),
        of_cue=None,
    )
