"""Candidate moments, each with its reason. They are leads to look at, not judgements."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from video_context.core import text
from video_context.core.records import Segment
from video_context.extractors.sound import levels
from video_context.extractors.sound.levels import Levels

_REACTION = re.compile(r"[\[(][^\])]*(laugh|applau|cheer)", re.IGNORECASE)
_REACTION_NAMES = {"laugh": "laughter", "applau": "applause", "cheer": "cheering"}
_QUOTE_BYTES = 80


@dataclass(frozen=True)
class HighlightParameters:
    """What counts as a sign of a highlight, and how much. A sign that only just counts scores about 1."""

    bin_seconds: int = 5  # Signs are gathered in bins of this length.
    audible_range_db: float = 45  # Seconds that are further below the loudest say nothing of the usual level.
    usual_level_quantile: float = 0.6
    louder_db: float = 5  # than usual
    least_cuts: int = 3  # in one bin
    faster_cutting: float = 2  # times the average
    least_timed_seconds: float = 3  # A shorter segment says too little about the speaking rate.
    faster_speech: float = 1.4  # times the median rate
    reaction_score: float = 2
    exclamation_score: float = 0.8
    fast_speech_score: float = 0.6
    longest_bins: int = 6  # of one highlight
    most_reasons: int = 3  # of one highlight
    least_highlights: int = 5  # that are kept, of a short video
    seconds_per_highlight: float = 120  # of a long one


PARAMETERS = HighlightParameters()


class Highlight(NamedTuple):
    """A stretch that may be worth a look, and why."""

    start: float
    end: float
    score: float
    reason: str


class _Sign(NamedTuple):
    score: float
    reason: str


def find(duration: float, sound: Levels, cuts: list[float], transcript: list[Segment]) -> list[Highlight]:
    """Return the stretches with the strongest signs, in order of time."""
    bin_count = int(duration // PARAMETERS.bin_seconds) + 1
    signs: dict[int, set[_Sign]] = defaultdict(set)
    for index, sign in [
        *_loud_bins(sound, bin_count),
        *_fast_cutting(cuts, bin_count),
        *_speech_signs(transcript, bin_count),
    ]:
        signs[index].add(sign)
    found = []
    for run_start, run_end in levels.runs(np.array([index in signs for index in range(bin_count)])):
        for first in range(run_start, run_end, PARAMETERS.longest_bins):
            last = min(run_end, first + PARAMETERS.longest_bins)
            inside = {sign for index in range(first, last) for sign in signs[index]}
            strongest = sorted(inside, reverse=True)[: PARAMETERS.most_reasons]
            found.append(
                Highlight(
                    start=first * PARAMETERS.bin_seconds,
                    end=min(duration, last * PARAMETERS.bin_seconds),
                    score=round(sum(sign.score for sign in strongest), 2),
                    reason="; ".join(sign.reason for sign in strongest),
                )
            )
    kept_count = max(PARAMETERS.least_highlights, round(duration / PARAMETERS.seconds_per_highlight))
    return sorted(sorted(found, key=lambda each: -each.score)[:kept_count])


def _bin_of(seconds: float, bin_count: int) -> int:
    return min(bin_count - 1, int(seconds // PARAMETERS.bin_seconds))


def _loud_bins(sound: Levels, bin_count: int) -> Iterator[tuple[int, _Sign]]:
    if not len(sound):
        return
    size = PARAMETERS.bin_seconds
    by_second = levels.averaged(sound, round(1 / levels.STEP_SECONDS))
    audible = by_second[by_second > by_second.max() - PARAMETERS.audible_range_db]
    above_usual = by_second[: bin_count * size] - np.quantile(audible, PARAMETERS.usual_level_quantile)
    for index in range(math.ceil(len(above_usual) / size)):
        peak = float(above_usual[index * size : (index + 1) * size].max())
        if peak >= PARAMETERS.louder_db:
            yield index, _Sign(peak / PARAMETERS.louder_db, f"{peak:.0f} dB louder than usual")


def _fast_cutting(cuts: list[float], bin_count: int) -> Iterator[tuple[int, _Sign]]:
    counts = np.bincount([_bin_of(time, bin_count) for time in cuts], minlength=bin_count)
    needed = max(PARAMETERS.least_cuts, PARAMETERS.faster_cutting * counts.mean())
    for index in np.flatnonzero(counts >= needed).tolist():
        yield index, _Sign(counts[index] / needed, f"{counts[index]} cuts in {PARAMETERS.bin_seconds} s")


def _speech_signs(transcript: list[Segment], bin_count: int) -> Iterator[tuple[int, _Sign]]:
    rates = {
        segment: text.word_count(segment.text) / (segment.end - segment.start)
        for segment in transcript
        if segment.end - segment.start >= PARAMETERS.least_timed_seconds
    }
    usual_rate = float(np.median(list(rates.values()))) if rates else 0
    for segment in transcript:
        index = _bin_of(segment.start, bin_count)
        quote = text.shortened(segment.text, _QUOTE_BYTES)
        if reaction := _REACTION.search(segment.text):
            yield index, _Sign(PARAMETERS.reaction_score, _REACTION_NAMES[reaction[1].lower()])
        elif "!" in segment.text:
            yield index, _Sign(PARAMETERS.exclamation_score, f"exclaimed: {quote}")
        elif usual_rate and rates.get(segment, 0) > PARAMETERS.faster_speech * usual_rate:
            yield index, _Sign(PARAMETERS.fast_speech_score, f"fast speech: {quote}")
