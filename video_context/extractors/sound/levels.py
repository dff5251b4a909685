"""How loud a recording is over time, and where it is silent."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from video_context.core.records import Span
from video_context.media.audio import RATE, Samples

STEP_SECONDS = 0.01
Levels = NDArray[Any]  # dBFS, one for each step

_STEP = round(RATE * STEP_SECONDS)
_QUIETEST = -120
_WINDOW_STEPS = 2000  # over which the noise floor is taken to be steady
_DEEPEST_FLOOR = 55  # dB under the speech; digital silence says nothing about the room
_SHARE = 0.3  # of the way from the floor to the speech, in dB, below which it is silent
_LEAST_CONTRAST = 10  # dB; with less, it is one steady sound
_INAUDIBLE = -55
_CLICK_STEPS = 3  # a sound this short does not end a silence


class Meter:
    """Keeps the level of the sound that passes through it, in half decibels. The loudest channel counts."""

    def __init__(self) -> None:
        self.packed = bytearray()

    def passing(self, sound: Iterator[Samples]) -> Iterator[Samples]:
        rest = None
        for samples in sound:
            if len(samples):
                rows = np.atleast_2d(samples.T)
                rest = self._measure(rows if rest is None else np.concatenate([rest, rows], axis=1))
            yield samples
        if rest is not None and rest.size:
            self._measure(np.pad(rest, [(0, 0), (0, _STEP - rest.shape[1])]))

    def _measure(self, rows: Samples) -> Samples:
        """Takes a row for each channel, and returns what is left after the last whole step."""
        steps = rows.shape[1] // _STEP
        power = rows[:, : steps * _STEP].reshape(len(rows), steps, _STEP).var(axis=2).max(axis=0)
        self.packed += np.round(-20 * np.log10(power + 10 ** (_QUIETEST / 10))).clip(0, 255).astype(np.uint8).tobytes()
        return rows[:, steps * _STEP :]


def unpack(packed: bytes | bytearray) -> Levels:
    return np.frombuffer(packed, np.uint8) / np.float32(-2)


def averaged(levels: Levels, steps: int) -> Levels:
    """By power, over each run of `steps`."""
    edges = np.arange(0, len(levels), steps)
    power = np.add.reduceat(10 ** (levels.astype(float) / 10), edges) / np.diff([*edges, len(levels)])
    return np.asarray(10 * np.log10(power))


def quiet(levels: Levels) -> NDArray[np.bool_]:
    """Whether each step is near the noise floor of its part of the recording."""
    if not len(levels):
        return np.zeros(0, bool)
    smooth = 10 * np.log10(np.convolve(np.pad(10 ** (levels.astype(float) / 10), 1, "edge"), np.ones(3) / 3, "valid"))
    centres, limits = np.arange(0, len(smooth), _WINDOW_STEPS // 2), []
    overall = float(np.quantile(smooth, 0.98))
    for centre in centres:
        around = smooth[max(0, centre - _WINDOW_STEPS // 2) : centre + _WINDOW_STEPS]
        # Muted stretches would hide the floor of the rest.
        live = around[around > _QUIETEST + 25]
        floor, loud = np.quantile(live if len(live) > 20 else around, [0.05, 0.95])
        if loud - floor >= _LEAST_CONTRAST:
            floor = max(floor, loud - _DEEPEST_FLOOR)
            limits.append(min(floor + max(5, _SHARE * (loud - floor)), max(loud - 24, floor + 5)))
        else:
            limits.append(loud + 3 if loud < max(_INAUDIBLE, overall - 2 * _LEAST_CONTRAST) else floor - 15)
    return np.asarray(smooth < np.interp(np.arange(len(smooth)), centres, limits))


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def silences(levels: Levels, shortest: float) -> list[Span]:
    flags = quiet(levels)
    for start, end in runs(~flags):
        if end - start <= _CLICK_STEPS:
            flags[start:end] = True
    spans = [(round(start * STEP_SECONDS, 2), round(end * STEP_SECONDS, 2)) for start, end in runs(flags)]
    return [(start, end) for start, end in spans if end - start >= shortest - 1e-6]
