"""Telling which channels carry the same sound, so that each distinct signal is transcribed once and unmasked."""

import math

import numpy as np
from numpy.typing import NDArray

from video_context.media import mixing
from video_context.media.audio import RATE, Samples

DIGITAL_SILENCE = 1e-4  # peak
_SAME_WAVEFORM = 0.5  # correlation, of either sign
_SAME_RHYTHM = 0.25  # The changes in level of one sound correlate this well, whatever the delay and the room.
_STEP = RATE // 50  # samples for each level
_MOST_DELAY_STEPS = 5
_RANGE = 1e-5  # Changes below this share of a channel's greatest power are not compared.
_MOST_BOOST = 20  # for a quiet microphone beside a loud one


def distinct_signals(samples: Samples) -> list[Samples]:
    """Mix related channels to one signal, and keep unrelated ones apart. Silent channels are left out."""
    channels = [np.ascontiguousarray(channel) for channel in samples.T]
    channels = [channel for channel in channels if np.abs(channel).max(initial=0) >= DIGITAL_SILENCE]
    if len(channels) <= 1:
        return channels
    rows = np.stack(channels)
    if (np.abs(_correlations(rows, rows)) > _SAME_WAVEFORM).all() or rows.shape[1] < RATE:
        return [_mixed(rows)]
    power = np.square(rows[:, : rows.shape[1] // _STEP * _STEP]).reshape(len(rows), -1, _STEP).mean(axis=2)
    signals = []
    for group in _groups(_in_rhythm(power)):
        peaks = np.sqrt(power[group].max(axis=1, keepdims=True)) + 1e-9
        signals.append(_mixed(rows[group] * np.minimum(peaks.max() / peaks, _MOST_BOOST)))
    return signals


def _mixed(rows: Samples) -> Samples:
    return mixing.mono(rows.T) * np.float32(1 / math.sqrt(len(rows)))


def _correlations(these: Samples, those: Samples) -> Samples:
    """The normalised inner product of each row of one array with each row of the other."""
    norms = [np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-12 for rows in (these, those)]
    return np.asarray(these @ those.T / np.outer(*norms))


def _in_rhythm(power: Samples) -> NDArray[np.bool_]:
    """For each pair of channels, whether their levels rise and fall together."""
    levels = np.log10(power + _RANGE * power.max(axis=1, keepdims=True) + 1e-12)
    changes = levels[:, 3:] - levels[:, :-3]
    length = changes.shape[1]
    by_delay = [_correlations(changes[:, delay:], changes[:, : length - delay]) for delay in range(_MOST_DELAY_STEPS)]
    best = np.max(by_delay, axis=0)
    return np.asarray(np.maximum(best, best.T) > _SAME_RHYTHM)


def _groups(related: NDArray[np.bool_]) -> list[list[int]]:
    groups: list[list[int]] = []
    for channel in range(len(related)):
        joined = [group for group in groups if related[channel, group].any()]
        groups = [group for group in groups if group not in joined]
        groups.append([*(member for group in joined for member in group), channel])
    return groups
