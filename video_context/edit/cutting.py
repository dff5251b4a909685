"""Turning the spans that a recipe wants removed into cuts on the edit's frames."""

import logging
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from video_context.core import spans, text
from video_context.core.records import Span, Word
from video_context.core.spans import merge_spans
from video_context.edit import timeline_ops, word_boundaries
from video_context.edit.draft import DraftPlan
from video_context.edit.timeline import Clip, Timeline
from video_context.edit.word_boundaries import SpeechLookup, TimedSpeech
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)

# The reasons of removals that need not hold a word.
SILENCE = "silence"
NOT_KEPT = "not kept"
_ROUNDING_FRAMES = 1e-6


@dataclass(frozen=True)
class CuttingParameters:
    """What is too small to keep beside a cut, and how much cutting is suspect."""

    scrap_seconds: float = 0.2  # A wordless piece this short beside a cut goes with it.
    breath_seconds: float = 1.0  # So does one up to this long, if it is faint: a breath, or the click of a mouse.
    breath_db: float = 15  # Faint means this far under a typical word.
    shortest_silence_frames: int = 2  # One frame of silence is not worth a join.
    suspect_share: float = 0.5  # Silence cuts that take more of a source are probably taking what there is to see.


PARAMETERS = CuttingParameters()


class Removal(NamedTuple):
    """A span of a source that a recipe wants removed, in seconds."""

    start: float
    end: float
    reason: str
    words: tuple[Word, ...] = ()  # that are meant to go


@dataclass
class _Cut:
    """The frames to take out of a clip, counted from its first."""

    low: int
    high: int
    reasons: list[str]


Finder = Callable[[Video, TimedSpeech], list[Removal]]


def plan_removals(
    timeline: Timeline, video_of: Callable[[str], Video], speech_of: SpeechLookup, finders: list[Finder]
) -> DraftPlan:
    """Return the plan that cuts what the finders find out of every clip."""

    @cache
    def removals_of(video_id: str) -> list[Removal]:
        video = video_of(video_id)
        speech = speech_of(video_id)
        wanted = sorted(each for find in finders for each in find(video, speech))
        removals = _clear_of_words(wanted, speech.words)
        logger.debug(
            "In %s, %d spans to remove become %d that touch no kept word.", video_id, len(wanted), len(removals)
        )
        return removals

    result = DraftPlan()
    found: list[tuple[Clip, _Cut]] = []
    for clip in timeline.clips:
        speech = speech_of(clip.video_id)
        cuts = _on_frames(timeline, clip, removals_of(clip.video_id), speech, result.warnings)
        found += [(clip, cut) for cut in _with_scraps(timeline, clip, cuts, speech)]
    left_whole = _sources_to_leave_whole(timeline, found, speech_of, result.warnings)

    ranges: list[tuple[float | str, float | str]] = []
    for clip, cut in found:
        if clip.video_id not in left_whole:
            span = timeline.seconds(clip.position + cut.low), timeline.seconds(clip.position + cut.high)
            start, end = _source_span(timeline, clip, cut.low, cut.high)
            removed = _joined_text(speech_of(clip.video_id).within(start, end, with_fillers=True))
            ranges.append(span)
            result.list_cut(span, clip.video_id, start, ", ".join(dict.fromkeys(cut.reasons)), removed)
    if ranges:
        result.batch.append(timeline_ops.Cut(op="cut", ranges=ranges))
    return result


def _joined_text(words: list[Word]) -> str:
    return text.join([word.text.strip() for word in words])


def _source_span(timeline: Timeline, clip: Clip, low: int, high: int) -> Span:
    return float(clip.start + low / timeline.rate), float(clip.start + high / timeline.rate)


def _clear_of_words(removals: list[Removal], words: list[Word]) -> list[Removal]:
    """Join the removals where they nearly touch, and then shorten them so that they cover no word that stays."""
    unwanted = {word for removal in removals for word in removal.words}
    kept = merge_spans([(word.start, word.end) for word in words if word not in unwanted])
    result = []
    for start, end in merge_spans(
        [(each.start, each.end) for each in removals if each.end > each.start], PARAMETERS.scrap_seconds
    ):
        members = removals[bisect_left(removals, (start,)) : bisect_left(removals, (end,))]
        near = kept[max(0, bisect_left(kept, (start,)) - 1) : bisect_left(kept, (end,))]
        for low, high in spans.gaps(near, (start, end), 0):
            inside = [each for each in members if each.start < high and each.end > low]
            removed = sorted({word for each in inside for word in each.words if word.start < high and word.end > low})
            if removed or any(each.reason in (SILENCE, NOT_KEPT) for each in inside):
                reasons = dict.fromkeys(each.reason for each in inside)
                result.append(Removal(low, high, ", ".join(reasons), tuple(removed)))
    return result


def _on_frames(
    timeline: Timeline, clip: Clip, removals: list[Removal], speech: TimedSpeech, warnings: list[str]
) -> list[_Cut]:
    """Return the removals that fall in a clip as whole frames, and add a warning for any word too short to cut."""
    start, end = _source_span(timeline, clip, 0, clip.length)
    cuts: list[_Cut] = []
    for removal in removals[bisect_right(removals, start, key=lambda each: each.end) : bisect_left(removals, (end,))]:
        low = 0 if removal.start <= start else _frame_for(timeline, clip, removal.start, speech, inward=1)
        high = clip.length if removal.end >= end else _frame_for(timeline, clip, removal.end, speech, inward=-1)
        low = max(low, cuts[-1].high if cuts else 0)
        words = [word for word in removal.words if start <= word_boundaries.middle(word) < end]
        if high - low >= (1 if words else PARAMETERS.shortest_silence_frames):
            cuts.append(_Cut(low, high, removal.reason.split(", ")))
        elif words:
            warnings.append(f"{_joined_text(words)[:60]!r} is not cut: it is shorter than one frame of the edit.")
    return cuts


def _frame_for(timeline: Timeline, clip: Clip, seconds: float, speech: TimedSpeech, inward: int) -> int:
    """Choose between the two frames around an end of a cut: one that splits no word, or else the nearer.

    `inward` is the direction into the cut, which is 1 at its start and -1 at its end.
    """
    exact = (Fraction(seconds) - clip.start) * timeline.rate
    inner = inward * math.ceil(inward * exact - _ROUNDING_FRAMES)
    for frame in (inner, inner - inward):
        time = float(clip.start + frame / timeline.rate)
        passes_a_kept_word = frame != inner and speech.within(min(time, seconds), max(time, seconds))
        if not speech.word_at(time) and not passes_a_kept_word:
            return min(max(frame, 0), clip.length)
    logger.debug("Both frames around %.3f s of %s touch a word, so the nearer is taken.", seconds, clip.video_id)
    return round(exact)


def _with_scraps(timeline: Timeline, clip: Clip, cuts: list[_Cut], speech: TimedSpeech) -> list[_Cut]:
    """Widen the cuts over the pieces beside them that hold nothing worth a clip."""

    def is_scrap(low: int, high: int) -> bool:
        start, end = _source_span(timeline, clip, low, high)
        if low == high:
            return True
        if speech.within(start, end):
            return False
        if end - start <= PARAMETERS.scrap_seconds:
            return True
        if not speech.words or end - start > PARAMETERS.breath_seconds:
            return False
        peak_db = speech.peak_db(start, end)
        is_breath = peak_db < speech.voice_db - PARAMETERS.breath_db
        logger.debug(
            "The sound at %.2f s of %s peaks at %.0f dB against the voice's %.0f, so it is %s.",
            start,
            clip.video_id,
            peak_db,
            speech.voice_db,
            "cut" if is_breath else "kept",
        )
        return is_breath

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


def _sources_to_leave_whole(
    timeline: Timeline, found: list[tuple[Clip, _Cut]], speech_of: SpeechLookup, warnings: list[str]
) -> set[str]:
    """Return the sources without speech of which silence cuts would leave little, and warn of other doubtful cuts."""
    frames: Counter[str] = Counter()
    for clip in timeline.clips:
        frames[clip.video_id] += clip.length
    taken: Counter[str] = Counter()
    silent: Counter[str] = Counter()
    for clip, cut in found:
        taken[clip.video_id] += cut.high - cut.low
        if SILENCE in cut.reasons:
            silent[clip.video_id] += cut.high - cut.low

    left_whole = set()
    for video_id, count in taken.items():
        title = repr(text.shortened(timeline.sources[video_id].title, 80))
        share = count / frames[video_id]
        mostly_silent = silent[video_id] > PARAMETERS.suspect_share * frames[video_id]
        logger.debug(
            "The cuts take %d of the %d frames of %s, %d of them as silence.",
            count,
            frames[video_id],
            video_id,
            silent[video_id],
        )
        if speech_of(video_id).words:
            if mostly_silent:
                warnings.append(f"Little is said in {title}: {share:.0%} of it is cut, with whatever it shows there.")
        elif mostly_silent:
            left_whole.add(video_id)
            warnings.append(f"No speech was found in {title}, so it is left whole: the cuts would take {share:.0%}.")
        else:
            warnings.append(f"No speech was found in {title}, and {share:.0%} of it is cut. Check those cuts.")
    return left_whole
