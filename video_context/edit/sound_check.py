"""Checking a render's sound as a whole: its length, its peaks, and that nothing is missing or cut off."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from video_context.core import clock
from video_context.core.records import Progress
from video_context.edit.results import ProblemKind
from video_context.edit.timeline import Clip, Timeline
from video_context.edit.word_boundaries import TimedSpeech
from video_context.extractors.sound import levels
from video_context.extractors.sound.levels import Levels
from video_context.media import audio, peaks, probe
from video_context.media.audio import Samples
from video_context.media.container import Damage

logger = logging.getLogger(__name__)

_NOTHING_DB = -120  # the level of digital silence
_BLOCK_CELLS = 20  # that are measured at a time


@dataclass(frozen=True)
class SoundCheckParameters:
    """What counts as a fault in a render's sound."""

    quiet_db: float = -45  # Fainter sound is not missed, and a change within it is not heard.
    edge_seconds: float = 0.02  # on each side of a cut, whose level says whether the cut falls in a sound
    context_seconds: int = 1  # of the clip beside a cut, with which that level is compared
    edge_under_peak_db: float = 12  # A cut that is further under the clip's peak is in a sound's tail.
    edge_over_floor_db: float = 18  # With less contrast it is steady sound, such as music, with no better place to cut.
    word_edge_seconds: float = 0.05  # A cut this near a word's edge is at it, given frames and the fade.
    cell_seconds: float = 0.1  # over which levels are compared
    missing_db: float = 20  # Sound that is this far under what is expected is missing.
    shortest_missing_cells: int = 3  # A single cell may lie across a join.
    loudest_expected_db: float = -12  # The limiter may turn louder sound down.
    padding_seconds: float = 0.15  # by which a codec's first and last packets may change the length
    peak_tolerance_db: float = 0.05  # over the ceiling, for rounding in the meter


PARAMETERS = SoundCheckParameters()


class RenderProblem(NamedTuple):
    """A fault that one of the checks found."""

    frame: int  # of the edit
    kind: ProblemKind
    detail: str


def decibels(power: Samples | np.float32) -> Levels:
    """Convert mean squares of samples to levels in dBFS."""
    return np.asarray(10 * np.log10(power + 10 ** (_NOTHING_DB / 10)))


class SoundMeter:
    """Measures the sound that passes through it, in blocks with a column for each channel."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._cell = round(rate * PARAMETERS.cell_seconds)
        self._levels: list[Levels] = [np.zeros(0)]
        self._position = 0
        self.seconds = 0.0
        self.peak = 0.0  # the largest true peak, which is exact only near the ceiling and above it
        self.peak_seconds = 0.0

    @property
    def levels(self) -> Levels:
        """The level of each whole cell so far, in dBFS."""
        return np.concatenate(self._levels)

    @property
    def peak_dbtp(self) -> float:
        """The largest true peak so far, in dBTP."""
        return 20 * math.log10(max(self.peak, 1e-6))

    def pass_through(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Yield the blocks unchanged, and measure them on the way."""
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


def measure(path: Path, progress: Progress) -> SoundMeter | None:
    """Decode and measure all of a file's sound. Returns None if it has none."""
    media = probe.probe(path)
    if not media.audio:
        return None
    media_format = probe.presentation(media, None)
    rate = media_format.sample_rate
    channels = min(2, media_format.channels)
    meter = SoundMeter(rate)
    pieces = audio.read(path, media.audio[0].stream, 0, math.inf, Damage(), rate, channels)
    for _ in meter.pass_through(piece.reshape(-1, channels) for piece in pieces):
        progress(0)
    return meter


def splits_a_sound(inside: Samples, outside: Samples) -> bool:
    """Tell whether a sound that stands out is loud on both sides of a cut. Both arrays lead away from the cut."""
    step = len(outside)
    if len(inside) < 2 * step:
        return False
    context = decibels(inside[: len(inside) // step * step].reshape(-1, outside.size).var(axis=1))
    edge = min(context[0], decibels(outside.var()))
    return bool(
        edge
        > max(
            PARAMETERS.quiet_db,
            context.max() - PARAMETERS.edge_under_peak_db,
            context.min() + PARAMETERS.edge_over_floor_db,
        )
    )


class CutEdge(NamedTuple):
    """An end of a clip at which its source is cut."""

    frame: int
    video_id: str
    source_seconds: float
    splits_a_sound: bool


def find_cut_off(edges: Iterable[CutEdge], speech: dict[str, TimedSpeech]) -> Iterator[RenderProblem]:
    """Yield the cuts that fall in a word or, where the index knows of no word, in a sound."""
    for edge in edges:
        known = speech.get(edge.video_id)
        times = (edge.source_seconds - PARAMETERS.word_edge_seconds, edge.source_seconds + PARAMETERS.word_edge_seconds)
        before, after = (known.word_at(time) if known else None for time in times)
        place = f"{clock.precise(edge.source_seconds)} of {edge.video_id}"
        if before and before == after:
            yield RenderProblem(edge.frame, "cut_off", f"the cut at {place} is inside the word {before.text.strip()!r}")
        elif edge.splits_a_sound and not before and not after:
            yield RenderProblem(edge.frame, "cut_off", f"the cut at {place} is in the middle of a sound")


@dataclass
class ExpectedSound:
    """What a render's sound is compared with."""

    timeline: Timeline
    written: Levels  # what went into the encoder
    speech: dict[
        str, TimedSpeech
    ]  # what the index measured in each source, so that a track which was not read is missed

    def indexed_levels(self, cells: int) -> Levels:
        """Return the level that the index gives each cell of the edit."""
        wanted = np.full(cells, float(_NOTHING_DB))
        steps = round(PARAMETERS.cell_seconds / levels.STEP_SECONDS)
        for clip in self.timeline.clips:
            if clip.video_id in self.speech:
                first = math.ceil((self.timeline.seconds(clip.position) + clip.fade_in) / PARAMETERS.cell_seconds)
                last = min(
                    cells, math.floor((self.timeline.seconds(clip.end) - clip.fade_out) / PARAMETERS.cell_seconds)
                )
                low = round(self._source_seconds(clip, first) / levels.STEP_SECONDS)
                part = self.speech[clip.video_id].levels[low : low + steps * max(0, last - first)]
                if len(part):
                    found = levels.averaged(part, steps) + clip.gain_db
                    wanted[first : first + len(found)] = found
        return wanted

    def _source_seconds(self, clip: Clip, cell: int) -> float:
        return float(clip.start) + cell * PARAMETERS.cell_seconds - self.timeline.seconds(clip.position)


def find_problems(decoded: SoundMeter | None, expected: ExpectedSound) -> Iterator[RenderProblem]:
    """Yield the faults of the decoded sound: a wrong length, peaks over the ceiling, and parts that are missing."""
    timeline = expected.timeline
    seconds = timeline.seconds(timeline.length)
    cells = math.floor(seconds / PARAMETERS.cell_seconds)
    wanted = np.maximum(_padded(expected.written, cells), expected.indexed_levels(cells)).clip(
        max=PARAMETERS.loudest_expected_db
    )
    if decoded is None:
        if len(expected.written) or wanted.max(initial=_NOTHING_DB) > PARAMETERS.quiet_db:
            yield RenderProblem(0, "missing", "the output has no sound")
        return
    logger.debug(
        "The render's sound lasts %.2f s of %.2f, and peaks at %.2f dBTP.", decoded.seconds, seconds, decoded.peak_dbtp
    )
    if abs(decoded.seconds - seconds) > PARAMETERS.padding_seconds:
        yield RenderProblem(
            timeline.length, "drift", f"the sound lasts {decoded.seconds:.2f} s, and the edit {seconds:.2f} s"
        )
    if decoded.peak_dbtp > peaks.CEILING_DBTP + PARAMETERS.peak_tolerance_db:
        frame = math.floor(decoded.peak_seconds * timeline.rate)
        yield RenderProblem(frame, "clipping", f"the sound peaks at {decoded.peak_dbtp:+.1f} dBTP")
    count = min(cells, len(decoded.levels))
    absent = (wanted[:count] > PARAMETERS.quiet_db) & (decoded.levels[:count] < wanted[:count] - PARAMETERS.missing_db)
    for low, high in levels.runs(absent):
        if high - low >= PARAMETERS.shortest_missing_cells:
            frame = round(low * PARAMETERS.cell_seconds * timeline.rate)
            yield RenderProblem(
                frame, "missing", f"{(high - low) * PARAMETERS.cell_seconds:.1f} s of the source's sound is missing"
            )


def _padded(values: Levels, count: int) -> Levels:
    return np.pad(values[:count], (0, max(0, count - len(values))), constant_values=_NOTHING_DB)
