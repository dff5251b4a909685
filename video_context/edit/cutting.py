"""Turning the stretches that a recipe wants gone into cuts on the edit's frames."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from video_context.core import spans, text
from video_context.core.records import Span, Word
from video_context.core.spans import merge_spans
from video_context.edit import boundaries, ops
from video_context.edit.boundaries import Speech
from video_context.edit.results import PlannedCut
from video_context.edit.timeline import Clip, Timeline
from video_context.store.video_record import Video

SILENCE, NOT_KEPT = "silence", "not kept"  # the reasons of removals that need not hold a word
_SCRAP_SECONDS = 0.2  # A wordless piece this short beside a cut goes with it.
_BREATH_SECONDS = 1.0  # So does one up to this long, if it is faint: a breath, or the click of a mouse.
_BREATH_DB = 15  # under a typical word
_MOST = 0.5  # of a source; silence cuts that take more are probably taking what there is to see
_ROUNDING_FRAMES = 1e-6


class Removal(NamedTuple):
    """A stretch of a source that is to go."""

    start: float
    end: float
    reason: str
    words: tuple[Word, ...] = ()  # that are meant to go


@dataclass
class Plan:
    batch: list[ops.Op] = field(default_factory=list)
    cuts: list[PlannedCut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Cut:
    """Frames to take out of a clip, counted from its first."""

    low: int
    high: int
    reasons: list[str]


Finder = Callable[[Video, Speech], list[Removal]]


def plan(
    timeline: Timeline, video_of: Callable[[str], Video], speech_of: Callable[[str], Speech], finders: list[Finder]
) -> Plan:
    """Cut what the finders find out of every clip."""

    @cache
    def removals_of(video_id: str) -> list[Removal]:
        video = video_of(video_id)
        speech = speech_of(video_id)
        return _clear_of_words(sorted(each for find in finders for each in find(video, speech)), speech.words)

    result = Plan()
    found: list[tuple[Clip, _Cut]] = []
    for clip in timeline.clips:
        speech = speech_of(clip.video_id)
        cuts = _on_frames(timeline, clip, removals_of(clip.video_id), speech, result.warnings)
        found += [(clip, cut) for cut in _with_scraps(timeline, clip, cuts, speech)]
    spared = _sources_to_spare(timeline, found, speech_of, result.warnings)

    ranges: list[tuple[float | str, float | str]] = []
    for clip, cut in found:
        if clip.video_id not in spared:
            span = timeline.seconds(clip.position + cut.low), timeline.seconds(clip.position + cut.high)
            start, end = _source_span(timeline, clip, cut.low, cut.high)
            gone = _spelt(speech_of(clip.video_id).within(start, end, with_fillers=True))
            ranges.append(span)
            result.cuts.append(planned(span, clip.video_id, start, ", ".join(dict.fromkeys(cut.reasons)), gone))
    if ranges:
        result.batch.append(ops.Cut(op="cut", ranges=ranges))
    return result


def planned(span: Span, video_id: str, source_start: float, reason: str, words: str) -> PlannedCut:
    return PlannedCut(
        start_seconds=round(span[0], 3),
        end_seconds=round(span[1], 3),
        video_id=video_id,
        source_start_seconds=round(source_start, 3),
        reason=reason,
        words=text.shortened(words, 300),
    )


def _spelt(words: list[Word]) -> str:
    return text.join([word.text.strip() for word in words])


def _source_span(timeline: Timeline, clip: Clip, low: int, high: int) -> Span:
    return float(clip.start + low / timeline.rate), float(clip.start + high / timeline.rate)


def _clear_of_words(removals: list[Removal], words: list[Word]) -> list[Removal]:
    """Join the removals where they nearly touch, and then draw them back from every word that stays."""
    doomed = {word for removal in removals for word in removal.words}
    kept = merge_spans([(word.start, word.end) for word in words if word not in doomed])
    result = []
    for start, end in merge_spans(
        [(each.start, each.end) for each in removals if each.end > each.start], _SCRAP_SECONDS
    ):
        members = removals[bisect_left(removals, (start,)) : bisect_left(removals, (end,))]
        near = kept[max(0, bisect_left(kept, (start,)) - 1) : bisect_left(kept, (end,))]
        for low, high in spans.gaps(near, (start, end), 0):
            inside = [each for each in members if each.start < high and each.end > low]
            gone = sorted({word for each in inside for word in each.words if word.start < high and word.end > low})
            if gone or any(each.reason in (SILENCE, NOT_KEPT) for each in inside):
                reasons = dict.fromkeys(each.reason for each in inside)
                result.append(Removal(low, high, ", ".join(reasons), tuple(gone)))
    return result


def _on_frames(
    timeline: Timeline, clip: Clip, removals: list[Removal], speech: Speech, warnings: list[str]
) -> list[_Cut]:
    start, end = _source_span(timeline, clip, 0, clip.length)
    cuts: list[_Cut] = []
    for removal in removals[bisect_right(removals, start, key=lambda each: each.end) : bisect_left(removals, (end,))]:
        low = 0 if removal.start <= start else _frame_for(timeline, clip, removal.start, speech, inward=1)
        high = clip.length if removal.end >= end else _frame_for(timeline, clip, removal.end, speech, inward=-1)
        low = max(low, cuts[-1].high if cuts else 0)
        words = [word for word in removal.words if start <= boundaries.middle(word) < end]
        if high - low >= (1 if words else 2):  # One frame of silence is not worth a join.
            cuts.append(_Cut(low, high, removal.reason.split(", ")))
        elif words:
            warnings.append(f"{_spelt(words)[:60]!r} is not cut: it is shorter than one frame of the edit.")
    return cuts


def _frame_for(timeline: Timeline, clip: Clip, seconds: float, speech: Speech, inward: int) -> int:
    """One of the two frames around an end of a cut: one that splits no word, or else the nearer."""
    exact = (Fraction(seconds) - clip.start) * timeline.rate
    inner = inward * math.ceil(inward * exact - _ROUNDING_FRAMES)
    for frame in (inner, inner - inward):
        time = float(clip.start + frame / timeline.rate)
        passes_a_kept_word = frame != inner and speech.within(min(time, seconds), max(time, seconds))
        if not speech.word_at(time) and not passes_a_kept_word:
            return min(max(frame, 0), clip.length)
    return round(exact)


def _with_scraps(timeline: Timeline, clip: Clip, cuts: list[_Cut], speech: Speech) -> list[_Cut]:
    """Widen the cuts over the pieces beside them that hold nothing worth a clip."""

    def is_scrap(low: int, high: int) -> bool:
        start, end = _source_span(timeline, clip, low, high)
        if low == high:
            return True
        if speech.within(start, end):
            return False
        if end - start <= _SCRAP_SECONDS:
            return True
        if not speech.words or end - start > _BREATH_SECONDS:
            return False
        return speech.peak_db(start, end) < speech.voice_db - _BREATH_DB

    joined: list[_Cut] = []
    for cut in cuts:
        if joined and is_scrap(joined[-1].high, cut.low):
            joined[-1].high = cut.high
            joined[-1].reasons += cut.reasons
        else:
            joined.append(cut)
    if joined and is_scrap(0, joined[0].low):
        joined[0].low = 0
    if joined and is_scrap(joined[-1].high, clip.length):
        joined[-1].high = clip.length
    return joined


def _sources_to_spare(
    timeline: Timeline, found: list[tuple[Clip, _Cut]], speech_of: Callable[[str], Speech], warnings: list[str]
) -> set[str]:
    """The sources without speech of which silence cuts would leave little. Other doubtful cuts get a warning."""
    frames: Counter[str] = Counter()
    for clip in timeline.clips:
        frames[clip.video_id] += clip.length
    taken: Counter[str] = Counter()
    silent: Counter[str] = Counter()
    for clip, cut in found:
        taken[clip.video_id] += cut.high - cut.low
        if SILENCE in cut.reasons:
            silent[clip.video_id] += cut.high - cut.low

    spared = set()
    for video_id, count in taken.items():
        title = repr(text.shortened(timeline.sources[video_id].title, 80))
        share = count / frames[video_id]
        mostly_silent = silent[video_id] > _MOST * frames[video_id]
        if speech_of(video_id).words:
            if mostly_silent:
                warnings.append(f"Little is said in {title}: {share:.0%} of it is cut, with whatever it shows there.")
        elif mostly_silent:
            spared.add(video_id)
            warnings.append(f"No speech was found in {title}, so it is left whole: the cuts would take {share:.0%}.")
        else:
            warnings.append(f"No speech was found in {title}, and {share:.0%} of it is cut. Check those cuts.")
    return spared
