"""Captions for an edit, made from the words that it keeps."""

import re
from collections.abc import Callable

from video_context.core import text
from video_context.core.records import Segment, Word
from video_context.edit import ops
from video_context.edit.boundaries import Speech
from video_context.edit.cutting import Plan
from video_context.edit.results import PlannedCut
from video_context.edit.timeline import Timeline

_CUE_CHARACTERS = 80
_CUE_PAUSE_SECONDS = 0.8  # A longer pause starts a new cue.
_LINGER_SECONDS = 0.3  # for which a cue stays up after its last word


def from_speech(timeline: Timeline, speech_of: Callable[[str], Speech]) -> list[Segment]:
    """The words that the edit keeps, at the edit's times."""
    runs: list[list[Word]] = []
    for clip in timeline.clips:
        low = timeline.seconds(clip.position)
        high = timeline.seconds(clip.end)
        for index, word in enumerate(speech_of(clip.video_id).within(*timeline.source_span(clip))):
            start, end = (min(max(time - float(clip.start) + low, low), high) for time in (word.start, word.end))
            spaced = f" {word.text.strip()}" if index == 0 and text.is_latin(word.text) else word.text
            placed = Word(start, end, spaced)
            if not runs or _starts_a_cue(runs[-1], placed):
                runs.append([])
            runs[-1].append(placed)
    shortest = 1 / float(timeline.rate) + 0.002  # over a frame, even once both ends are rounded to milliseconds
    cues = []
    for index, run in enumerate(runs):
        following = runs[index + 1][0].start if index + 1 < len(runs) else timeline.seconds(timeline.length)
        end = max(min(run[-1].end + _LINGER_SECONDS, following), run[0].start + shortest)
        cues.append(Segment(round(run[0].start, 3), round(end, 3), "".join(word.text for word in run).strip()))
    return cues


def _starts_a_cue(run: list[Word], word: Word) -> bool:
    said = "".join(each.text for each in run)
    ends_long_clause = len(said) > _CUE_CHARACTERS / 2 and re.search(r"[,;:，、]$", said) is not None
    return (
        ends_long_clause
        or text.ends_sentence(said)
        or len(said + word.text) > _CUE_CHARACTERS
        or word.start - run[-1].end > _CUE_PAUSE_SECONDS
    )


def plan(timeline: Timeline, speech_of: Callable[[str], Speech]) -> Plan:
    cues = [cue for cue in from_speech(timeline, speech_of) if timeline.frame_at(cue.start) < timeline.length]
    return Plan(
        [ops.Captions(op="captions", cues=[(cue.start, cue.end, cue.text) for cue in cues])],
        [PlannedCut(start_seconds=cue.start, end_seconds=cue.end, reason="caption", words=cue.text) for cue in cues],
    )
