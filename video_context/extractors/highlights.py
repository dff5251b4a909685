"""Candidate moments, each with its reason. They are leads to look at, not judgements."""

import re
from typing import NamedTuple

import numpy as np

from video_context.core import text
from video_context.core.records import Segment
from video_context.extractors.sound import levels
from video_context.extractors.sound.levels import Levels

_SECONDS = 5  # of one bin
_LOUDER_DB = 5
_REACTION = re.compile(r"[\[(][^\])]*(laugh|applau|cheer)", re.IGNORECASE)


class Highlight(NamedTuple):
    start: float
    end: float
    score: float
    reason: str


def find(duration: float, sound: Levels, cuts: list[float], said: list[Segment]) -> list[Highlight]:
    count = int(duration // _SECONDS) + 1
    evidence: list[list[tuple[float, str]]] = [[] for _ in range(count)]
    by_second = levels.averaged(sound, round(1 / levels.STEP_SECONDS)) if len(sound) else sound
    if len(audible := by_second[by_second > by_second.max(initial=-120) - 45]):
        above = by_second[: count * _SECONDS] - np.quantile(audible, 0.6)
        for index in range(-(-len(above) // _SECONDS)):
            if (peak := float(above[index * _SECONDS : (index + 1) * _SECONDS].max())) >= _LOUDER_DB:
                evidence[index].append((peak / _LOUDER_DB, f"{peak:.0f} dB louder than usual"))
    pace = np.bincount([min(count - 1, int(time // _SECONDS)) for time in cuts], minlength=count)
    for index in np.flatnonzero(pace >= max(3, 2 * pace.mean())).tolist():
        evidence[index].append((pace[index] / max(3, 2 * pace.mean()), f"{pace[index]} cuts in {_SECONDS} s"))
    rates = {s: text.word_count(s.text) / (s.end - s.start) for s in said if s.end - s.start >= 3}
    usual = float(np.median(list(rates.values()))) if rates else 0
    for segment in said:
        here = evidence[min(count - 1, int(segment.start // _SECONDS))]
        if reaction := _REACTION.search(segment.text):
            here.append((2, {"lau": "laughter", "app": "applause", "che": "cheering"}[reaction[1][:3].lower()]))
        elif "!" in segment.text:
            here.append((0.8, f"exclaimed: {text.shortened(segment.text, 80)}"))
        elif rates.get(segment, 0) > 1.4 * usual > 0:
            here.append((0.6, f"fast speech: {text.shortened(segment.text, 80)}"))
    found = []
    for low, high in levels.runs(np.array([bool(each) for each in evidence])):
        for start in range(low, high, 6):
            reasons = sorted(
                {reason for each in evidence[start : min(high, start + 6)] for reason in each}, reverse=True
            )[:3]
            span = start * _SECONDS, min(duration, min(high, start + 6) * _SECONDS)
            found.append(
                Highlight(*span, round(sum(score for score, _ in reasons), 2), "; ".join(why for _, why in reasons))
            )
    return sorted(sorted(found, key=lambda each: -each.score)[: max(5, round(duration / 120))])
