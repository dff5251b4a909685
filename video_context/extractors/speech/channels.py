"""Telling which channels carry the same sound, so that each distinct signal is transcribed once and unmasked."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from video_context.media import mixing
from video_context.media.audio import RATE, Samples

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ChannelParameters:
    """When two channels count as one signal: by their waveforms, or by their envelopes, the changes in their level."""

    silence_peak: float = 1e-4  # of full scale. Less is digital silence.
    waveform_correlation: float = 0.5  # of either sign, since a microphone can be miswired
    envelope_correlation: float = 0.25  # One sound reaches this, whatever the delay and the room.
    min_envelope_seconds: float = 1  # A shorter envelope says nothing.
    envelope_step_samples: int = RATE // 50  # for each level
    envelope_change_steps: int = 3  # over which a change in level is measured: about the onset of a syllable
    max_delay_steps: int = 5  # between two microphones
    envelope_floor: float = 1e-5  # Changes below this share of a channel's greatest power are not compared.
    max_boost: float = 20  # gain, for a quiet microphone beside a loud one


PARAMETERS = ChannelParameters()


def is_silent(samples: Samples) -> bool:
    """Tell whether the sound is digital silence."""
    return bool(np.abs(samples).max(initial=0) < PARAMETERS.silence_peak)


def distinct_signals(samples: Samples) -> list[Samples]:
    """Mix related channels to one signal, and keep unrelated ones apart. Silent channels are left out."""
    channels = [np.ascontiguousarray(channel) for channel in samples.T]
    channels = [channel for channel in channels if not is_silent(channel)]
    if len(channels) <= 1:
        return channels
    rows = np.stack(channels)
    least_alike = np.abs(_correlations(rows, rows)).min()
    if least_alike > PARAMETERS.waveform_correlation or rows.shape[1] < PARAMETERS.min_envelope_seconds * RATE:
        logger.debug("%d channels are mixed to one signal: their waveforms correlate at %.2f.", len(rows), least_alike)
        return [_mix(rows)]
    step = PARAMETERS.envelope_step_samples
    power = np.square(rows[:, : rows.shape[1] // step * step]).reshape(len(rows), -1, step).mean(axis=2)
    envelope_correlations = _envelope_correlations(power)
    groups = _connected_groups(envelope_correlations > PARAMETERS.envelope_correlation)
    logger.debug(
        "The channels with sound are grouped as %s: the least correlation of two envelopes is %.2f.",
        groups,
        envelope_correlations.min(),
    )
    signals = []
    for group in groups:
        peaks = np.sqrt(power[group].max(axis=1, keepdims=True)) + 1e-9
        signals.append(_mix(rows[group] * np.minimum(peaks.max() / peaks, PARAMETERS.max_boost)))
    return signals


def _mix(rows: Samples) -> Samples:
    return mixing.mono(rows.T) * np.float32(1 / math.sqrt(len(rows)))


def _correlations(first: Samples, second: Samples) -> Samples:
    """Return the normalised inner product of each row of one array with each row of the other."""
    norms = [np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-12 for rows in (first, second)]
    return np.asarray(first @ second.T / np.outer(*norms))


def _envelope_correlations(power: Samples) -> Samples:
    """Return how well the levels of each pair of channels rise and fall together, at the best delay."""
    levels = np.log10(power + PARAMETERS.envelope_floor * power.max(axis=1, keepdims=True) + 1e-12)
    changes = levels[:, PARAMETERS.envelope_change_steps :] - levels[:, : -PARAMETERS.envelope_change_steps]
    length = changes.shape[1]
    by_delay = [
        _correlations(changes[:, delay:], changes[:, : length - delay]) for delay in range(PARAMETERS.max_delay_steps)
    ]
    best = np.max(by_delay, axis=0)
    return np.asarray(np.maximum(best, best.T))


def _connected_groups(related: NDArray[np.bool_]) -> list[list[int]]:
    groups: list[list[int]] = []
    for channel in range(len(related)):
        joined = [group for group in groups if related[channel, group].any()]
        groups = [group for group in groups if group not in joined]
        groups.append([*(member for group in joined for member in group), channel])
    return groups
