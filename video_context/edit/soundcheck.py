"""Checking a render's sound as a whole: its length, its peaks, and that nothing is missing or cut off."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from video_context.core import clock
from video_context.core.records import Progress
from video_context.edit.boundaries import Speech
from video_context.edit.results import ProblemKind
from video_context.edit.timeline import Clip, Timeline
from video_context.extractors.sound import levels
from video_context.extractors.sound.levels import Levels
from video_context.media import audio, peaks, probe
from video_context.media.audio import Samples
from video_context.media.container import Damage

QUIET_DB = -45  # Fainter sound is not missed, and a change within it is not heard.
EDGE_SECONDS = 0.02  # on each side of a cut, whose level says whether the cut falls in a sound
CONTEXT_SECONDS = 1  # of the clip beside a cut, with which that level is compared
_EDGE_UNDER_PEAK_DB = 12
_EDGE_OVER_FLOOR_DB = 18  # With less contrast it is steady sound, such as music, which has no better place to cut.
_WORD_EDGE_SECONDS = 0.05  # A cut this near a word's edge is at it, given frames and the fade.
_CELL_SECONDS = 0.1  # over which levels are compared
_MISSING_DB = 20  # under what is expected
_SHORTEST_MISSING_CELLS = 3  # A single cell may lie across a join.
_LOUDEST_EXPECTED_DB = -12  # The limiter may turn louder sound down.
_PADDING_SECONDS = 0.15  # by which a codec's first and last packets may change the length
_PEAK_TOLERANCE_DB = 0.05
_NOTHING_DB = -120
_BLOCK_CELLS = 20


class Problem(NamedTuple):
    frame: int
    kind: ProblemKind
    detail: str


def decibels(power: Samples) -> Levels:
    return np.asarray(10 * np.log10(power + 10 ** (_NOTHING_DB / 10)))


class Meter:
    """Measures the sound that passes through it, in blocks with a column for each channel."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._cell = round(rate * _CELL_SECONDS)
        self._levels: list[Levels] = [np.zeros(0)]
        self._position = 0
        self.seconds = 0.0
        self.peak = 0.0  # the largest true peak, which is exact only near the ceiling and above it
        self.peak_seconds = 0.0

    @property
    def levels(self) -> Levels:
        """In dBFS, one for each whole cell."""
        return np.concatenate(self._levels)

    @property
    def peak_dbtp(self) -> float:
        return 20 * math.log10(max(self.peak, 1e-6))

    def passing(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        held: list[Samples] = []
        count = 0
        for block in blocks:
            held.append(block)
            count += len(block)
            self.seconds += len(block) / self._rate
            if count >= _BLOCK_CELLS * self._cell:
                held = [self._measure(np.concatenate(held), keep=peaks.TAPS)]
                count = len(held[0])
            yield block
        if count:
            self._measure(np.concatenate(held), keep=0)

    def _measure(self, samples: Samples, keep: int) -> Samples:
        """Measure the whole cells before the last `keep` samples, and return the rest."""
        whole = (len(samples) - keep) // self._cell * self._cell
        cells = samples[:whole].reshape(-1, self._cell * samples.shape[1])
        self._levels.append(decibels(cells.var(axis=1)))
        # Where a block was cut from its neighbours, the interpolation would ring.
        low = peaks.TAPS // 2 if self._position else 0
        found = peaks.true_peaks(samples, peaks.amplitude(peaks.CEILING_DBTP - 1))[low : len(samples) - keep // 2]
        if found.max(initial=0) > self.peak:
            self.peak = float(found.max())
            self.peak_seconds = (self._position + low + int(found.argmax())) / self._rate
        self._position += whole
        return samples[whole:]


def measure(path: Path, progress: Progress) -> Meter | None:
    """Decode all of a file's sound. None if it has none."""
    media = probe.probe(path)
    if not media.audio:
        return None
    form = probe.presentation(media, None)
    rate = form.sample_rate
    channels = min(2, form.channels)
    meter = Meter(rate)
    pieces = audio.read(path, media.audio[0].stream, 0, math.inf, Damage(), rate, channels)
    for _ in meter.passing(piece.reshape(-1, channels) for piece in pieces):
        progress(0)
    return meter


def splits_a_sound(inside: Samples, outside: Samples) -> bool:
    """Whether a sound that stands out is loud on both sides of a cut. Both begin at the cut, and lead away from it."""
    step = len(outside)
    if len(inside) < 2 * step:
        return False
    context = decibels(inside[: len(inside) // step * step].reshape(-1, outside.size).var(axis=1))
    edge = min(context[0], decibels(outside.var()))
    return bool(edge > max(QUIET_DB, context.max() - _EDGE_UNDER_PEAK_DB, context.min() + _EDGE_OVER_FLOOR_DB))


class Edge(NamedTuple):
    """An end of a clip at which its source is cut."""

    frame: int
    video_id: str
    source_seconds: float
    splits_a_sound: bool


def cut_off(edges: Iterable[Edge], speech: dict[str, Speech]) -> Iterator[Problem]:
    """The cuts that fall in a word or, where the index knows of no word, in a sound."""
    for edge in edges:
        known = speech.get(edge.video_id)
        times = (edge.source_seconds - _WORD_EDGE_SECONDS, edge.source_seconds + _WORD_EDGE_SECONDS)
        before, after = (known.word_at(time) if known else None for time in times)
        place = f"{clock.precise(edge.source_seconds)} of {edge.video_id}"
        if before and before == after:
            yield Problem(edge.frame, "cut_off", f"the cut at {place} is inside the word {before.text.strip()!r}")
        elif edge.splits_a_sound and not before and not after:
            yield Problem(edge.frame, "cut_off", f"the cut at {place} is in the middle of a sound")


@dataclass
class Expected:
    """What a render's sound is held against."""

    timeline: Timeline
    written: Levels  # what went into the encoder
    speech: dict[str, Speech]  # what the index heard in each source, so that a track which was not read is missed

    def indexed(self, cells: int) -> Levels:
        """The level that the index gives each cell of the edit."""
        wanted = np.full(cells, float(_NOTHING_DB))
        steps = round(_CELL_SECONDS / levels.STEP_SECONDS)
        for clip in self.timeline.clips:
            if clip.video_id in self.speech:
                first = math.ceil((self.timeline.seconds(clip.position) + clip.fade_in) / _CELL_SECONDS)
                last = min(cells, math.floor((self.timeline.seconds(clip.end) - clip.fade_out) / _CELL_SECONDS))
                low = round(self._source_seconds(clip, first) / levels.STEP_SECONDS)
                part = self.speech[clip.video_id].levels[low : low + steps * max(0, last - first)]
                if len(part):
                    found = levels.averaged(part, steps) + clip.gain_db
                    wanted[first : first + len(found)] = found
        return wanted

    def _source_seconds(self, clip: Clip, cell: int) -> float:
        return float(clip.start) + cell * _CELL_SECONDS - self.timeline.seconds(clip.position)


def problems(heard: Meter | None, expected: Expected) -> Iterator[Problem]:
    timeline = expected.timeline
    seconds = timeline.seconds(timeline.length)
    cells = math.floor(seconds / _CELL_SECONDS)
    wanted = np.maximum(_fitted(expected.written, cells), expected.indexed(cells)).clip(max=_LOUDEST_EXPECTED_DB)
    if heard is None:
        if len(expected.written) or wanted.max(initial=_NOTHING_DB) > QUIET_DB:
            yield Problem(0, "missing", "the output has no sound")
        return
    if abs(heard.seconds - seconds) > _PADDING_SECONDS:
        yield Problem(timeline.length, "drift", f"the sound lasts {heard.seconds:.2f} s, and the edit {seconds:.2f} s")
    if heard.peak_dbtp > peaks.CEILING_DBTP + _PEAK_TOLERANCE_DB:
        frame = math.floor(heard.peak_seconds * timeline.rate)
        yield Problem(frame, "clipping", f"the sound peaks at {heard.peak_dbtp:+.1f} dBTP")
    count = min(cells, len(heard.levels))
    absent = (wanted[:count] > QUIET_DB) & (heard.levels[:count] < wanted[:count] - _MISSING_DB)
    for low, high in levels.runs(absent):
        if high - low >= _SHORTEST_MISSING_CELLS:
            frame = round(low * _CELL_SECONDS * timeline.rate)
            yield Problem(frame, "missing", f"{(high - low) * _CELL_SECONDS:.1f} s of the source's sound is missing")


def _fitted(values: Levels, count: int) -> Levels:
    return np.pad(values[:count], (0, max(0, count - len(values))), constant_values=_NOTHING_DB)
