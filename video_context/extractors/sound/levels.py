"""How loud a recording is over time, and where it is silent."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from video_context.core.records import Span
from video_context.media.audio import RATE, Samples

logger = logging.getLogger(__name__)

STEP_SECONDS = 0.01
Levels = NDArray[Any]  # dBFS, one for each step

_STEP_SAMPLES = round(RATE * STEP_SECONDS)
_LOWEST_DB = -120  # the level that digital silence is given
_PACKED_UNITS_PER_DB = -2  # A packed level is one byte: the half decibels below full scale.


@dataclass(frozen=True)
class SilenceParameters:
    """Where the threshold of silence lies, between the noise floor and the loud level of each part of a recording."""

    smoothing_steps: int = 3  # odd. Single steps of noise vary too much.
    # The threshold is set anew at this interval, from the levels so far before and after. Floors change slowly.
    interval_steps: int = 1000
    steps_before: int = 1000
    steps_after: int = 2000
    muted_db: float = -95  # Steps at or below this would hide the floor of the rest,
    min_unmuted_steps: int = 21  # so they are left out if this many others remain.
    floor_quantile: float = 0.05
    loud_quantile: float = 0.95
    overall_loud_quantile: float = 0.98  # of the whole recording, which may be silent for the most part
    min_contrast_db: float = 10  # between the floor and the loud level. With less, it is one steady sound.
    # Where there is contrast.
    max_floor_depth_db: float = 55  # under the loud level, since digital silence says nothing about the room
    threshold_share: float = 0.3  # of the way from the floor to the loud level, in dB
    min_below_loud_db: float = 24  # which keeps soft sounds of speech above the threshold
    min_above_floor_db: float = 5  # which keeps the noise under it, and comes first
    # One steady sound is silence if it is inaudible, or this far under the recording's loud level.
    inaudible_db: float = -55
    steady_below_overall_db: float = 20
    steady_silence_margin_db: float = 3  # The threshold then lies this far above it,
    steady_sound_margin_db: float = 15  # and otherwise this far below it.
    click_steps: int = 3  # A sound this short does not end a silence.


PARAMETERS = SilenceParameters()


class LevelMeter:
    """Measures the level of sound that passes through it. The loudest channel counts.

    `packed` has one byte for each step, which `unpack` reads.
    """

    def __init__(self) -> None:
        self.packed = bytearray()

    def passing(self, sound: Iterator[Samples]) -> Iterator[Samples]:
        """Yield the 16 kHz blocks unchanged, and measure them on the way."""
        rest = None
        for samples in sound:
            if len(samples):
                rows = np.atleast_2d(samples.T)
                rest = self._measure(rows if rest is None else np.concatenate([rest, rows], axis=1))
            yield samples
        if rest is not None and rest.size:
            self._measure(np.pad(rest, [(0, 0), (0, _STEP_SAMPLES - rest.shape[1])]))

    def _measure(self, rows: Samples) -> Samples:
        """Measure sound with a row for each channel, and return what is left after the last whole step."""
        steps = rows.shape[1] // _STEP_SAMPLES
        power = rows[:, : steps * _STEP_SAMPLES].reshape(len(rows), steps, _STEP_SAMPLES).var(axis=2).max(axis=0)
        units = _PACKED_UNITS_PER_DB * 10 * np.log10(power + 10 ** (_LOWEST_DB / 10))
        self.packed += np.round(units).clip(0, 255).astype(np.uint8).tobytes()
        return rows[:, steps * _STEP_SAMPLES :]


def unpack(packed: bytes | bytearray) -> Levels:
    """Return the levels that a `Meter` packed."""
    return np.frombuffer(packed, np.uint8) / np.float32(_PACKED_UNITS_PER_DB)


def measure(samples: Samples) -> Levels:
    """Return the levels of 16 kHz sound that is in memory as a whole."""
    meter = LevelMeter()
    for _ in meter.passing(iter([samples])):
        pass
    return unpack(meter.packed)


def averaged(levels: Levels, steps: int) -> Levels:
    """Return the level of each run of that many steps, averaged by power."""
    edges = np.arange(0, len(levels), steps)
    return _to_decibels(np.add.reduceat(_to_power(levels), edges) / np.diff([*edges, len(levels)]))


def _to_power(levels: Levels) -> NDArray[np.float64]:
    return np.asarray(10 ** (levels.astype(float) / 10))


def _to_decibels(power: NDArray[Any]) -> Levels:
    return np.asarray(10 * np.log10(power))


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Return the first index of each run of true flags, and the index past its end."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def silences(levels: Levels, shortest: float) -> list[Span]:
    """Return the silences that last at least `shortest` seconds, with times counted from the first level."""
    flags = _is_quiet(levels)
    for start, end in runs(~flags):
        if end - start <= PARAMETERS.click_steps:
            flags[start:end] = True
    spans = [(round(start * STEP_SECONDS, 2), round(end * STEP_SECONDS, 2)) for start, end in runs(flags)]
    return [(start, end) for start, end in spans if end - start >= shortest - 1e-6]


def _is_quiet(levels: Levels) -> NDArray[np.bool_]:
    """Tell for each step whether it is near the noise floor of its part of the recording."""
    if not len(levels):
        return np.zeros(0, bool)
    width = PARAMETERS.smoothing_steps
    smooth = _to_decibels(np.convolve(np.pad(_to_power(levels), width // 2, "edge"), np.ones(width) / width, "valid"))
    overall_loud = float(np.quantile(smooth, PARAMETERS.overall_loud_quantile))
    anchors = np.arange(0, len(smooth), PARAMETERS.interval_steps)
    thresholds = [
        _threshold(smooth[max(0, anchor - PARAMETERS.steps_before) : anchor + PARAMETERS.steps_after], overall_loud)
        for anchor in anchors
    ]
    logger.debug(
        "In %.1f s of sound with a loud level of %.0f dBFS, the threshold of silence runs from %.0f to %.0f dBFS.",
        len(levels) * STEP_SECONDS,
        overall_loud,
        min(thresholds),
        max(thresholds),
    )
    return np.asarray(smooth < np.interp(np.arange(len(smooth)), anchors, thresholds))


def _threshold(levels: Levels, overall_loud: float) -> float:
    """Return the level below which this part of a recording is silent."""
    unmuted = levels[levels > PARAMETERS.muted_db]
    if len(unmuted) >= PARAMETERS.min_unmuted_steps:
        levels = unmuted
    quantiles: list[float] = np.quantile(levels, [PARAMETERS.floor_quantile, PARAMETERS.loud_quantile]).tolist()
    floor, loud = quantiles
    if loud - floor >= PARAMETERS.min_contrast_db:
        floor = max(floor, loud - PARAMETERS.max_floor_depth_db)
        threshold = min(floor + PARAMETERS.threshold_share * (loud - floor), loud - PARAMETERS.min_below_loud_db)
        return max(threshold, floor + PARAMETERS.min_above_floor_db)
    if loud < max(PARAMETERS.inaudible_db, overall_loud - PARAMETERS.steady_below_overall_db):
        return loud + PARAMETERS.steady_silence_margin_db
    return floor - PARAMETERS.steady_sound_margin_db
