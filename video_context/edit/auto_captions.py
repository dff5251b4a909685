"""Captions for an edit, made from the words that it keeps."""

import re
from dataclasses import dataclass

from video_context.core import text
from video_context.core.records import Segment, Word
from video_context.edit import time_limits, timeline_ops
from video_context.edit.draft import DraftPlan, RecipeOptions
from video_context.edit.measured_speech import measure_timeline
from video_context.edit.results import PlannedCut
from video_context.edit.timeline import Timeline
from video_context.edit.word_boundaries import SpeechLookup
from video_context.ingest.context import Context


@dataclass(frozen=True)
class CaptionGroupingParameters:
    """How words are grouped into captions."""

    most_characters: int = 80  # which fill two lines
    clause_characters: int = 40  # A cue that is longer than this ends at a comma or the like.
    pause_seconds: float = 0.8  # A longer pause starts a new cue.
    linger_seconds: float = 0.3  # for which a cue stays up after its last word


PARAMETERS = CaptionGroupingParameters()


def plan_captions(context: Context, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Replace the edit's captions with the words that it keeps."""
    return plan_from_speech(timeline, measure_timeline(context, timeline, options.wait_seconds))


def captions_for(context: Context, timeline: Timeline) -> list[Segment]:
    """Return the edit's own captions or, if it has none, captions made from its speech."""
    if cues := timeline.captions():
        return cues
    return cues_from_speech(timeline, measure_timeline(context, timeline, time_limits.MEASURE_SECONDS))


def cues_from_speech(timeline: Timeline, speech_of: SpeechLookup) -> list[Segment]:
    """Return the words that the edit keeps as captions, at the edit's times."""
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
        end = max(min(run[-1].end + PARAMETERS.linger_seconds, following), run[0].start + shortest)
        cues.append(Segment(round(run[0].start, 3), round(end, 3), "".join(word.text for word in run).strip()))
    return cues


def _starts_a_cue(run: list[Word], word: Word) -> bool:
    so_far = "".join(each.text for each in run)
    ends_long_clause = len(so_far) > PARAMETERS.clause_characters and re.search(r"[,;:，、]$", so_far) is not None
    return (
        ends_long_clause
        or text.ends_sentence(so_far)
        or len(so_far + word.text) > PARAMETERS.most_characters
        or word.start - run[-1].end > PARAMETERS.pause_seconds
    )


def plan_from_speech(timeline: Timeline, speech_of: SpeechLookup) -> DraftPlan:
    """Return the plan that sets those captions."""
    cues = [cue for cue in cues_from_speech(timeline, speech_of) if timeline.frame_at(cue.start) < timeline.length]
    return DraftPlan(
        [timeline_ops.SetCaptions(op="captions", cues=[(cue.start, cue.end, cue.text) for cue in cues])],
        [PlannedCut(start_seconds=cue.start, end_seconds=cue.end, reason="caption", words=cue.text) for cue in cues],
    )
