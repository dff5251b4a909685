"""Measuring how much later one track carries another's voice, as a call's return or a wireless microphone does."""

from statistics import median

import numpy as np

from video_context.media.audio import RATE, Samples

LONGEST_SECONDS = 3
_SHORTEST_SECONDS = 0.03  # A shorter delay is heard as part of the room, not as an echo.
_PEAK_WIDTH = RATE // 10  # samples, which take in a room's first reflections
_PEAK_RATIO = 3  # to the next highest peak. Unrelated speech stays under 1.5.
_STEP = RATE // 10  # samples for each level
_LOUD = 0.01  # of the greatest power
_AUDIBLE = 0.01  # An echo with less of the voice's power is not worth moving a track for.
_AGREEMENT_SECONDS = 0.02
_ECHOED = 0.5  # of the blocks in which the earlier track speaks. One clip that both tracks play is no echo.
_AGREEING = 0.8  # of the measurements. Where the delay varies, or runs both ways, no shift removes it.


def between(one: Samples, other: Samples) -> float | None:
    """The seconds by which the second follows the first, by GCC-PHAT. None if no sound is clearly in both."""
    cross = np.fft.rfft(one).conj() * np.fft.rfft(other)
    phases = (cross / (np.abs(cross) + 1e-9))[: len(cross) // 2]  # Calls carry nothing above 4 kHz.
    longest = LONGEST_SECONDS * RATE
    by_delay = np.abs(np.roll(np.fft.irfft(phases, len(one)), longest)[: 2 * longest])
    peak = int(by_delay.argmax())
    height = by_delay[peak]
    by_delay[max(0, peak - _PEAK_WIDTH) : peak + _PEAK_WIDTH] = 0
    if height <= _PEAK_RATIO * by_delay.max():
        return None
    if _echo_power(one, np.roll(other, longest - peak)) < _AUDIBLE:
        return None
    return (peak - longest) / RATE


def _echo_power(one: Samples, other: Samples) -> float:
    """The quieter one's share of the louder one's power, where the two, lined up, are most alike."""
    ones, others, products = (each.reshape(-1, _STEP).sum(axis=1) for each in (one * one, other * other, one * other))
    louder = np.maximum(ones, others)
    likeness = np.abs(products) / np.sqrt(ones * others + 1e-20)
    likeness[louder < _LOUD * louder.max()] = 0
    alike = likeness >= likeness.max() / 2
    return float(np.median(np.minimum(ones, others)[alike] / (louder[alike] + 1e-20)))


def steady(measured: list[float], blocks: int) -> float:
    """The delay that was measured in most of the blocks, or 0 if there is none that would be heard."""
    usual = median(measured or [0])
    agreeing = sum(abs(delay - usual) <= _AGREEMENT_SECONDS for delay in measured)
    if usual < _SHORTEST_SECONDS or agreeing < max(_AGREEING * len(measured), _ECHOED * blocks):
        return 0
    return round(usual, 6)
