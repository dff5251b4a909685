"""Merging the transcripts of several signals, so that speech which reached two of them is written once."""

from bisect import bisect_left
from collections import defaultdict
from itertools import combinations

from video_context.core.records import Segment, Word
from video_context.extractors.speech import delays

_SAME_SECONDS = 0.4  # The same word this close in two signals was said once.
# So many words at one delay are an echo. Someone who repeats a sentence keeps neither its pace nor its distance.
_LEAST_ECHOED_WORDS = 8
_LEAST_ECHOED_SHARE = 0.3  # of the words of the signal that has fewer
_STEADY_SECONDS = 0.2

Ends = defaultdict[str, list[float]]  # the times at which each word ends


def merged(signals: list[list[Segment]]) -> list[Segment]:
    """Of a sentence that is in two signals, the fuller form is kept."""
    ends = [_ends(said) for said in signals]
    lags = {}
    for one, other in combinations(range(len(signals)), 2):
        lags[one, other] = _lag(ends[one], ends[other])
        lags[other, one] = -lags[one, other]
    kept: list[Segment] = []
    written: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)

    def is_written(word: Word, signal: int) -> bool:
        return any(
            other != signal and min(abs(end - word.end), abs(end - word.end - lags[signal, other])) < _SAME_SECONDS
            for other, end in written[_spelling(word)]
        )

    candidates = [(signal, segment) for signal, said in enumerate(signals) for segment in said]
    for signal, segment in sorted(candidates, key=lambda candidate: -len(candidate[1].words)):
        if sum(is_written(word, signal) for word in segment.words) <= len(segment.words) / 2:
            kept.append(segment)
            for word in segment.words:
                written[_spelling(word)].append((signal, word.end))
    return sorted(kept, key=lambda segment: segment.start)


def _spelling(word: Word) -> str:
    return "".join(filter(str.isalnum, word.text.casefold()))


def _ends(said: list[Segment]) -> Ends:
    ends: Ends = defaultdict(list)
    for segment in said:
        for word in segment.words:
            ends[_spelling(word)].append(word.end)
    return ends


def _lag(one: Ends, other: Ends) -> float:
    """The seconds by which the second signal echoes the first, or 0."""
    differences = (later - end for word, ends in one.items() for end in ends for later in other.get(word, []))
    lags = sorted(lag for lag in differences if abs(lag) <= delays.LONGEST_SECONDS)
    agreeing = [bisect_left(lags, lag + _STEADY_SECONDS) - index for index, lag in enumerate(lags)]
    most = max(agreeing, default=0)
    fewer = min(sum(map(len, ends.values())) for ends in (one, other))
    if most < max(_LEAST_ECHOED_WORDS, _LEAST_ECHOED_SHARE * fewer):
        return 0
    first = agreeing.index(most)
    return lags[first + most // 2]  # the median of those that agree
