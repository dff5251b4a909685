"""Merging the transcripts of several signals, so that speech which reached two of them is written once."""

import logging
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

from video_context.core.records import Segment, Word
from video_context.extractors.speech import delays

logger = logging.getLogger(__name__)

WordEnds = defaultdict[str, list[float]]  # by spelling, the times at which that word ends


@dataclass(frozen=True)
class EchoParameters:
    """When words in two signals are one utterance."""

    same_word_seconds: float = 0.4  # The same word this close in two signals was said once.
    repeated_share: float = 0.5  # A segment is dropped if more than this share of its words is written already.
    # So many words at one lag are an echo. Someone who repeats a sentence keeps neither its pace nor its distance.
    min_echoed_words: int = 8
    min_echoed_share: float = 0.3  # of the words of the signal that has fewer
    lag_spread_seconds: float = 0.2  # Word times are no more exact than this.


PARAMETERS = EchoParameters()


def merge_transcripts(transcripts: list[list[Segment]]) -> list[Segment]:
    """Return the segments of all signals in order. Of a sentence that is in two of them, the fuller one is kept."""
    ends = [_word_ends(transcript) for transcript in transcripts]
    lags = {}
    for one, other in combinations(range(len(transcripts)), 2):
        lags[one, other] = _lag(ends[one], ends[other])
        lags[other, one] = -lags[one, other]
    kept: list[Segment] = []
    written: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)  # by spelling: the signal and the end

    def is_written(word: Word, signal: int) -> bool:
        return any(
            min(abs(end - word.end), abs(end - word.end - lags[signal, other])) < PARAMETERS.same_word_seconds
            for other, end in written[_spelling(word)]
            if other != signal
        )

    signal_and_segment = [(signal, segment) for signal, transcript in enumerate(transcripts) for segment in transcript]
    for signal, segment in sorted(signal_and_segment, key=_fullest_first):
        repeated = sum(is_written(word, signal) for word in segment.words)
        if repeated > PARAMETERS.repeated_share * len(segment.words):
            logger.debug(
                "The segment at %.1f s is dropped, because another signal has %d of its %d words.",
                segment.start,
                repeated,
                len(segment.words),
            )
            continue
        kept.append(segment)
        for word in segment.words:
            written[_spelling(word)].append((signal, word.end))
    return sorted(kept, key=lambda segment: segment.start)


def _fullest_first(candidate: tuple[int, Segment]) -> int:
    _, segment = candidate
    return -len(segment.words)


def _spelling(word: Word) -> str:
    return "".join(filter(str.isalnum, word.text.casefold()))


def _word_ends(transcript: list[Segment]) -> WordEnds:
    ends: WordEnds = defaultdict(list)
    for segment in transcript:
        for word in segment.words:
            ends[_spelling(word)].append(word.end)
    return ends


def _lag(first: WordEnds, second: WordEnds) -> float:
    """Return the seconds by which the second signal echoes the first, or 0."""
    differences = (later - end for word, ends in first.items() for end in ends for later in second.get(word, []))
    lags = sorted(lag for lag in differences if abs(lag) <= delays.PARAMETERS.max_seconds)
    agreeing = [bisect_left(lags, lag + PARAMETERS.lag_spread_seconds) - index for index, lag in enumerate(lags)]
    most = max(agreeing, default=0)
    word_count = min(sum(map(len, ends.values())) for ends in (first, second))
    if most < max(PARAMETERS.min_echoed_words, PARAMETERS.min_echoed_share * word_count):
        return 0
    median_lag = lags[agreeing.index(most) + most // 2]
    logger.debug("One signal echoes another after %.2f s, in %d of %d words.", median_lag, most, word_count)
    return median_lag
