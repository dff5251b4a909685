"""Measuring how much later one track carries another's voice, as a call's return or a wireless microphone does."""

import logging
from dataclasses import dataclass
from statistics import median

import numpy as np

from video_context.media.audio import RATE, Samples

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DelayParameters:
    """What counts as an echo of one track in another."""

    max_seconds: int = 3  # A call's round trip is shorter.
    min_seconds: float = 0.03  # A shorter delay is heard as part of the room, not as an echo.
    bandwidth_hertz: int = 4000  # Calls carry nothing above this.
    peak_width_samples: int = RATE // 10  # which take in a room's first reflections
    peak_ratio: float = 3  # to the next highest peak. Unrelated speech stays under 1.5.
    step_samples: int = RATE // 10  # for each measurement of the echo's power
    loud_share: float = 0.01  # A step with less than this share of the greatest power is not measured.
    alike_share: float = 0.5  # Nor is one with less than this share of the best correlation, as it has other sound.
    audible_share: float = 0.01  # An echo with less of the voice's power is not worth moving a track for.
    agreement_seconds: float = 0.02  # Two measurements that are this close are of one delay.
    agreeing_share: float = 0.8  # of the measurements. Where the delay varies, or runs both ways, no shift removes it.
    echoed_share: float = 0.5  # of the blocks in which the earlier track speaks. One clip that both play is no echo.


PARAMETERS = DelayParameters()


def measure_delay(first: Samples, second: Samples) -> float | None:
    """Return the seconds by which the second follows the first, by GCC-PHAT. None if no sound is clearly in both."""
    cross = np.fft.rfft(first).conj() * np.fft.rfft(second)
    band = len(cross) * PARAMETERS.bandwidth_hertz // (RATE // 2)
    phases = (cross / (np.abs(cross) + 1e-9))[:band]
    longest = PARAMETERS.max_seconds * RATE
    by_delay = np.abs(np.roll(np.fft.irfft(phases, len(first)), longest)[: 2 * longest])
    peak = int(by_delay.argmax())
    height = by_delay[peak]
    by_delay[max(0, peak - PARAMETERS.peak_width_samples) : peak + PARAMETERS.peak_width_samples] = 0
    if height <= PARAMETERS.peak_ratio * by_delay.max():
        return None
    seconds = (peak - longest) / RATE
    echo_share = _echo_share(first, np.roll(second, longest - peak))
    logger.debug("Two tracks share a sound %.3f s apart, and the echo has %.3f of its power.", seconds, echo_share)
    return None if echo_share < PARAMETERS.audible_share else seconds


def _echo_share(first: Samples, second: Samples) -> float:
    """Return the quieter sound's share of the louder one's power, where the two, lined up, are most alike."""

    def by_step(values: Samples) -> Samples:
        return np.asarray(values.reshape(-1, PARAMETERS.step_samples).sum(axis=1))

    first_power = by_step(first * first)
    second_power = by_step(second * second)
    louder = np.maximum(first_power, second_power)
    correlations = np.abs(by_step(first * second)) / np.sqrt(first_power * second_power + 1e-20)
    correlations[louder < PARAMETERS.loud_share * louder.max()] = 0
    alike = correlations >= PARAMETERS.alike_share * correlations.max()
    return float(np.median(np.minimum(first_power, second_power)[alike] / (louder[alike] + 1e-20)))


def steady_delay(measured: list[float], blocks: int) -> float:
    """Return the delay that was measured in most of that many blocks, or 0 if there is none that would be heard."""
    usual = median(measured) if measured else 0
    if usual < PARAMETERS.min_seconds:
        return 0
    agreeing = sum(abs(delay - usual) <= PARAMETERS.agreement_seconds for delay in measured)
    needed = max(PARAMETERS.agreeing_share * len(measured), PARAMETERS.echoed_share * blocks)
    logger.debug("A delay of %.3f s is measured in %d blocks, and needs %.1f to count.", usual, agreeing, needed)
    return round(usual, 6) if agreeing >= needed else 0
