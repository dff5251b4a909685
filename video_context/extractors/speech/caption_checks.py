"""The checks of captions that need no Whisper: whether they are speech at all, and whether their times fit."""

import logging
import re
from dataclasses import dataclass
from statistics import fmean

from video_context.core import segments
from video_context.core.records import Segment, Span, Word

logger = logging.getLogger(__name__)

_HOUR = 3600
_NUMBER = re.compile(r"[-+]?(?<!\d)(?<![^\W\d]{4})\d+(?:\.\d+)?")  # but not the end of a name, as in "channel4"


@dataclass(frozen=True)
class TelemetryParameters:
    """When captions are an instrument's log."""

    max_sampled_cues: int = 500  # A log can have a cue for every frame.
    # A cue with this many numbers, in this share of its words, is a reading.
    reading_numbers: int = 3
    reading_word_share: float = 0.3
    reading_cue_share: float = 0.8  # of the cues, which leaves room for headers
    max_distinct_share: float = 0.5  # of the readings, once their numbers are masked. Speech about figures varies more.


@dataclass(frozen=True)
class CueTimingParameters:
    """When the times of cues fit the recording."""

    end_slack_seconds: float = 1  # by which a cue may start outside the recording
    dialogue_cues: int = 4  # So many within a span are speech, and not a title or a credit.
    span_margin_seconds: float = 1  # The pause before a cue cannot be measured this close to a span's edge.
    onset_seconds: float = 0.3  # A cue that starts this close to the end of a pause was timed to this sound.
    min_cues: int = 5  # Fewer may start at pauses by chance.
    onset_share: float = 0.7  # of the cues, since some start in mid-sentence
    # More than this share of so many cues, at each end of a span, must start at a pause too. A cut there would hide.
    edge_onset_share: float = 0.5
    edge_cues: int = 3


TELEMETRY = TelemetryParameters()
TIMING = CueTimingParameters()


def is_telemetry(cues: list[Segment]) -> bool:
    """Tell whether the cues are one template with changing numbers, as cameras log position, exposure or time."""
    sample = cues[:: 1 + len(cues) // TELEMETRY.max_sampled_cues]
    templates = [_NUMBER.sub("0", cue.text) for cue in sample if _is_reading(cue.text)]
    distinct = len(set(templates))
    logger.debug(
        "Of %d cues, %d look like an instrument's readings, in %d forms.", len(sample), len(templates), distinct
    )
    return len(templates) >= TELEMETRY.reading_cue_share * len(
        sample
    ) and distinct <= TELEMETRY.max_distinct_share * len(templates)


def _is_reading(line: str) -> bool:
    words = line.split()
    with_digits = sum(any(map(str.isdigit, word)) for word in words)
    has_numbers = len(_NUMBER.findall(line)) >= TELEMETRY.reading_numbers
    return has_numbers and with_digits >= TELEMETRY.reading_word_share * len(words)


def timecode_offset(cues: list[Segment], duration: float, timecode_seconds: float) -> float:
    """Return the captions' time at the first frame: 0, the file's start timecode, or the hour at which they begin."""
    slack = TIMING.end_slack_seconds
    offsets = [0, timecode_seconds, cues[0].start // _HOUR * _HOUR]
    cues_inside = {offset: sum(-slack <= cue.start - offset <= duration + slack for cue in cues) for offset in offsets}
    if len(cues_inside) > 1:
        logger.debug("By offset in seconds, so many cues fall inside the recording: %s.", cues_inside)
    return max(offsets, key=cues_inside.__getitem__)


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
    """Return spans of that length where the dialogue begins and ends. A cut between gives them different delays."""
    if duration <= seconds:
        return [(0, duration)]
    first, last = _dialogue_span([cue for cue in cues if cue.start < duration], seconds) or (0, duration)
    starts = (first - TIMING.end_slack_seconds, last + TIMING.end_slack_seconds - seconds)
    within = {min(max(0, start), duration - seconds) for start in starts}
    return [(start, start + seconds) for start in sorted(within)]


def _dialogue_span(cues: list[Segment], seconds: float) -> Span | None:
    """Return the span from the first cluster of cues to the last, or of all cues if they are too sparse for one."""
    if not cues:
        return None
    runs = zip(cues, cues[TIMING.dialogue_cues - 1 :], strict=False)
    clustered = [cue for first, last in runs if last.start - first.start <= seconds for cue in (first, last)]
    dialogue = clustered or cues
    return dialogue[0].start, dialogue[-1].end


def start_after_pauses(cues: list[Segment], span: Span, pauses: list[Span]) -> bool:
    """Tell whether enough of the cues in the span start just where the sound does, at its two ends too."""
    low, high = span
    margin = TIMING.span_margin_seconds
    starts = [cue.start for cue in cues if low + margin < cue.start < high - margin]
    at_onsets = [any(abs(start - end) <= TIMING.onset_seconds for _, end in pauses) for start in starts]
    logger.debug("Of %d cues from %.0f s to %.0f s, %d start after a pause.", len(starts), low, high, sum(at_onsets))
    if len(starts) < TIMING.min_cues or fmean(at_onsets) < TIMING.onset_share:
        return False
    edge_shares = (fmean(at_onsets[: TIMING.edge_cues]), fmean(at_onsets[-TIMING.edge_cues :]))
    return min(edge_shares) > TIMING.edge_onset_share
