"""Mixing channels so that no voice is dropped or cancelled."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

_SHARED_GAIN = math.sqrt(0.5)  # the usual -3 dB for the centre and the surrounds
_LEFT = {"FL": 1.0, "DL": 1.0, "FLC": 1.0, "BL": _SHARED_GAIN, "SL": _SHARED_GAIN}
_RIGHT = {"FR": 1.0, "DR": 1.0, "FRC": 1.0, "BR": _SHARED_GAIN, "SR": _SHARED_GAIN}


@dataclass(frozen=True)
class PolarityParameters:
    """The tuned numbers for noticing that one channel cancels another."""

    window_samples: int = 1600  # over which two channels are compared: a tenth of a second at 16 kHz
    least_power: float = 0.5  # A sum that keeps less than this share of the two channels' power has cancelled.


_POLARITY = PolarityParameters()


def mono(samples: Samples) -> Samples:
    """Sum the columns. Wherever one would cancel the others, as a miswired microphone does, it is inverted."""
    total: Samples = samples[:, 0]
    for channel in samples.T[1:]:
        total = total + channel * _polarity(total, channel)
    return total


def _polarity(reference: Samples, channel: Samples) -> Samples | int:
    """Return the gain, between -1 and 1, with which each sample of the channel is added to the reference."""
    if not len(channel):
        return 1
    edges = np.arange(0, len(channel), _POLARITY.window_samples)
    power = np.add.reduceat(reference * reference + channel * channel, edges)
    cancels = power + 2 * np.add.reduceat(reference * channel, edges) < _POLARITY.least_power * power
    if not cancels.any():
        return 1
    # The sign changes gradually, since a jump would click.
    signs = np.interp(np.arange(len(channel)), edges + _POLARITY.window_samples / 2, np.where(cancels, -1, 1))
    return np.asarray(signs, np.float32)


def downmix(samples: Samples, names: list[str], channels: int) -> Samples:
    """Mix columns with these FFmpeg channel names to mono or stereo.

    A channel that is neither left nor right goes to both sides. That includes the LFE, because recorders and
    converters give that name to any fourth channel, whatever is on it.
    """
    if channels == 1:
        return mono(samples)[:, None] * np.float32(_SHARED_GAIN)
    gains = np.array([[_LEFT.get(name, 0), _RIGHT.get(name, 0)] for name in names], np.float32)
    stereo: Samples = samples @ gains
    middle = ~gains.any(axis=1)
    if middle.any():
        stereo += mono(samples[:, middle])[:, None] * np.float32(_SHARED_GAIN)
    return stereo
