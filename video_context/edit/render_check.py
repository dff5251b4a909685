"""The check of a finished render, which decodes the file itself and compares it with the edit and the index."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from video_context.core.records import Progress, Span
from video_context.edit import join_check, originals, sound_check, word_boundaries
from video_context.edit.assembly import Assembly
from video_context.edit.results import JoinProblem, RenderCheck
from video_context.edit.sound_check import RenderProblem, SoundMeter
from video_context.edit.timeline import Timeline
from video_context.edit.word_boundaries import TimedSpeech
from video_context.media import extent, probe
from video_context.store import videos
from video_context.store.database import Database

_LONGEST_HELD_SECONDS = 0.25  # A source's last frame may stay up this much longer without looking frozen.


def indexed_speech(db: Database, timeline: Timeline) -> dict[str, TimedSpeech]:
    """Return what the index has measured of the parts that the edit uses, for each source that it still holds."""
    used: dict[str, Span] = {}
    for clip in timeline.clips:
        start, end = timeline.source_span(clip)
        low, high = used.get(clip.video_id, (start, end))
        used[clip.video_id] = min(low, start), max(high, end)
    found = {}
    for video_id, span in used.items():
        video = videos.find(db, video_id)
        hashes = {timeline.sources[video_id].sha256, originals.indexed_sha256(db, video_id)} - {None}
        if video and len(hashes) <= 1:  # Otherwise the id has passed to another file.
            speech = word_boundaries.load(db, video, span, only_timed=True)
            if len(speech.levels):
                found[video_id] = speech
    return found


def check_render(
    path: Path,
    assembly: Assembly,
    size: tuple[int, int] | None,
    written: SoundMeter | None,
    speech: dict[str, TimedSpeech],
    progress: Progress,
) -> tuple[RenderCheck, bytes | None]:
    """Return the verdict and a contact sheet. `size` is None for sound alone, and `written` for a picture alone."""
    timeline = assembly.timeline
    found, sheet = join_check.check_joins(
        path, assembly.joins, timeline.length, timeline.rate, assembly.expected, assembly.ffmpeg, progress
    )
    expected = sound_check.ExpectedSound(timeline, written.levels if written else np.zeros(0), speech)
    found += sound_check.find_problems(sound_check.measure(path, progress), expected)
    found += sound_check.find_cut_off(assembly.cut_edges, speech)
    if size:
        found += wrong_sizes(path, timeline, size)
        found += _frozen_tails(assembly)
    problems = [
        JoinProblem(at_seconds=round(timeline.seconds(frame), 3), kind=kind, detail=detail)
        for frame, kind, detail in sorted(found)
    ]
    verdict = RenderCheck(
        passed=not problems, join_count=len(assembly.joins), problem_count=len(problems), problems=problems
    )
    return verdict, sheet


def wrong_sizes(path: Path, timeline: Timeline, size: tuple[int, int]) -> Iterator[RenderProblem]:
    """Yield a problem for each place where the file's frames change to another size than that one."""
    index = probe.probe(path).video
    if index is None:
        yield RenderProblem(0, "missing", "the output has no picture")
        return
    for seconds, (width, height) in extent.frame_sizes(path, index):
        if (width, height) != size:
            detail = f"the frames are {width}×{height}, not {size[0]}×{size[1]}"
            yield RenderProblem(round(seconds * timeline.rate), "frame_size", detail)


def _frozen_tails(assembly: Assembly) -> Iterator[RenderProblem]:
    """Yield a problem for each clip that goes on after its source's picture has ended."""
    timeline = assembly.timeline
    ends = {name: extent.end_seconds(*each.picture) for name, each in assembly.inputs.items() if each.picture}
    for clip in timeline.clips:
        if clip.video_id in ends:
            start, end = timeline.source_span(clip)
            held = end - max(start, ends[clip.video_id])
            if held > _LONGEST_HELD_SECONDS:
                detail = f"the picture of {clip.video_id} has ended, and its last frame is held for {held:.1f} s"
                yield RenderProblem(clip.end - math.floor(held * timeline.rate), "frozen", detail)
