"""True peaks, which lie between the samples, and a limiter that keeps them under a ceiling."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from video_context.media.audio import Samples

CEILING_DBTP = -1.0  # as in EBU R 128
TAPS = 32  # samples from which each point between two is interpolated


@dataclass(frozen=True)
class LimiterParameters:
    """The tuned numbers for measuring true peaks, and for turning them down."""

    oversampling: int = 8  # points for each sample
    largest_overshoot: float = 2  # A true peak is at most this many times its nearest samples, in any real sound.
    cell_samples: int = 32  # that share one gain
    hold_seconds: float = 0.02  # on each side of a peak: the period of a low note, which a faster change would distort


_LIMITER = LimiterParameters()


def _interpolator() -> Samples:
    """Return a windowed sinc, with a column for each point between the two middle samples."""
    fractions = np.arange(1, _LIMITER.oversampling) / _LIMITER.oversampling
    offsets = np.arange(TAPS)[:, None] - (TAPS // 2 - 1) - fractions
    kernel = np.sinc(offsets) * np.cos(np.pi * offsets / TAPS) ** 2
    return np.asarray(kernel / kernel.sum(axis=0), np.float32)


_INTERPOLATOR = _interpolator()


def amplitude(decibels: float) -> float:
    """Return the factor that a level in decibels stands for."""
    return float(10 ** (decibels / 20))


def true_peaks(samples: Samples, above: float) -> Samples:
    """Return, for each row, the largest amplitude in any channel up to the next row.

    It is exact at crests that are higher than `above`. Elsewhere it may be that of the row's own samples.
    """
    peaks = np.zeros(len(samples), np.float32)
    for channel in np.ascontiguousarray(samples.T):
        found = np.abs(channel)
        loud = found > above / _LIMITER.largest_overshoot
        if loud.any():
            # A crest lies to one side of a sample that stands above its neighbours.
            sign = np.sign(channel)
            loud[1:] &= found[1:] >= sign[1:] * channel[:-1]
            loud[:-1] &= found[:-1] >= sign[:-1] * channel[1:]
            loud[:-1] |= loud[1:]
            rows = np.flatnonzero(loud)
            windows = sliding_window_view(np.pad(channel, (TAPS // 2 - 1, TAPS // 2)), TAPS)[rows]
            found[rows] = np.maximum(found[rows], np.abs(windows @ _INTERPOLATOR).max(axis=1))
        peaks = np.maximum(peaks, found)
    return peaks


def limited(blocks: Iterable[Samples], rate: int, ceiling_dbtp: float) -> Iterator[Samples]:
    """Yield the same samples at the same times, turned down around each peak that would pass the ceiling.

    Blocks have a column for each channel. Sound more than 40 ms from such a peak comes out bit for bit.
    """
    reach = round(_LIMITER.hold_seconds * rate / _LIMITER.cell_samples)
    margin = (2 * reach + 2) * _LIMITER.cell_samples + TAPS  # the look-ahead, and as much of the past
    held: Samples | None = None
    for block in chain(blocks, [None]):
        if held is None:
            if block is None:
                return
            held = np.zeros((margin, block.shape[1]), np.float32)
        if block is None:
            ready = len(held) - margin
            held = np.pad(held, ((0, margin), (0, 0)))
        else:
            held = np.concatenate([held, block])
            ready = (len(held) - 2 * margin) // _LIMITER.cell_samples * _LIMITER.cell_samples
        if ready > 0:
            yield _turned_down(held, reach, amplitude(ceiling_dbtp))[margin : margin + ready]
            held = held[ready:]


def _turned_down(samples: Samples, reach: int, ceiling: float) -> Samples:
    peaks = true_peaks(samples, ceiling)
    if peaks.max() <= ceiling:
        return samples
    starts = np.arange(0, len(samples), _LIMITER.cell_samples)
    needed = ceiling / np.maximum(np.maximum.reduceat(peaks, starts).astype(float), ceiling)
    # Each minimum is held for longer than the average spans, so that the ramp is complete when the peak arrives.
    lowest = sliding_window_view(np.pad(needed, reach + 1, "edge"), 2 * reach + 3).min(axis=1)
    smooth = sliding_window_view(np.pad(lowest, reach - 1, "edge"), 2 * reach - 1).mean(axis=1)
    gain = np.interp(np.arange(len(samples)), starts + _LIMITER.cell_samples / 2, smooth)
    return np.asarray(samples * gain.astype(np.float32)[:, None])
