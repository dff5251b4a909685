"""Finding the pieces of speech in sound."""

import logging
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from video_context.extractors.speech import channels, faster_whisper_adapter, windows
from video_context.extractors.speech.windows import WINDOW_SECONDS, Piece
from video_context.media.audio import RATE, Samples

logger = logging.getLogger(__name__)

SampleRange = tuple[int, int]


@dataclass(frozen=True)
class VoiceActivityParameters:
    """How sound is prepared for the voice activity detector, and what counts as speech."""

    speech_probability: float = 0.4  # low, since Whisper can reject a noise but cannot find dropped speech
    min_pause_seconds: float = 0.25  # A shorter pause does not end a piece.
    restart_seconds: int = 2  # Long gaps are searched again in steps of this length, each with a fresh detector.
    restart_speech_probability: float = 0.8  # A detector that has just been restarted also answers to drums.
    # For the detector, each step of quiet sound is raised until the peak within a second of it reaches the target.
    gain_step_samples: int = RATE // 10
    gain_reach_steps: int = 10
    target_peak: float = 0.2  # of full scale
    max_gain: float = 200  # which keeps a faint hiss faint
    piece_rms: float = 0.06  # Every piece gets this level, because Whisper passes over a window's quieter voice.


PARAMETERS = VoiceActivityParameters()


def find_speech(samples: Samples, start: float) -> list[list[Piece]]:
    """Return the pieces of speech in each distinct signal that has any.

    `samples` has a column for each channel, and begins at `start` seconds in the recording.
    """
    found = [_pieces(signal, start) for signal in channels.distinct_signals(samples)]
    return [pieces for pieces in found if pieces]


def _pieces(samples: Samples, start: float) -> list[Piece]:
    amplified = _amplify_quiet_parts(samples)
    ranges = _detect(amplified, 0, len(samples), PARAMETERS.speech_probability)
    recovered = _search_gaps(amplified, ranges)
    logger.debug(
        "The %.1f s from %.1f s have %d pieces of speech, and a restarted detector finds %d more.",
        len(samples) / RATE,
        start,
        len(ranges),
        len(recovered),
    )
    return [Piece(start + low / RATE, _normalize(samples[low:high])) for low, high in _merge(ranges, recovered)]


def _normalize(samples: Samples) -> Samples:
    return samples * (PARAMETERS.piece_rms / max(float(samples.std()), 1e-6))


def _detect(samples: Samples, low: int, high: int, threshold: float) -> list[SampleRange]:
    found = faster_whisper_adapter.detect_speech(
        samples[low:high], threshold, PARAMETERS.min_pause_seconds, WINDOW_SECONDS, windows.PARAMETERS.pad_seconds
    )
    return [(low + first, low + stop) for first, stop in found]


def _search_gaps(samples: Samples, ranges: list[SampleRange]) -> list[SampleRange]:
    """Search the long gaps again in short steps, because after music the detector misses the next words."""
    step = PARAMETERS.restart_seconds * RATE
    edges = [0, *chain.from_iterable(ranges), len(samples)]
    recovered = []
    for low, high in zip(edges[::2], edges[1::2], strict=True):
        # The steps are counted back from the gap's end, where missed words are likeliest.
        for first in range(high - step, low + step, -step):
            if not channels.is_silent(samples[first : first + step]):
                recovered += _detect(samples, first, first + step, PARAMETERS.restart_speech_probability)
    return recovered


def _merge(ranges: list[SampleRange], recovered: list[SampleRange]) -> list[SampleRange]:
    """Sort all ranges, and join each recovered one to the range that it runs into, as far as a window has room."""
    original_ends = {high for _, high in ranges}
    merged: list[SampleRange] = []
    for low, high in sorted(ranges + recovered):
        if merged:
            last_low, last_high = merged[-1]
            if last_high == low and low not in original_ends and high - last_low <= WINDOW_SECONDS * RATE:
                merged[-1] = (last_low, high)
                continue
        merged.append((low, high))
    return merged


def _amplify_quiet_parts(samples: Samples) -> Samples:
    """Turn quiet seconds up, because after a loud voice the detector misses a quiet one."""
    step = PARAMETERS.gain_step_samples
    reach = PARAMETERS.gain_reach_steps
    target = PARAMETERS.target_peak
    steps = np.pad(samples, (0, -len(samples) % step)).reshape(-1, step)
    peaks = sliding_window_view(np.pad(np.abs(steps).max(axis=1), reach), 2 * reach + 1).max(axis=1, keepdims=True)
    gains = target / peaks.clip(target / PARAMETERS.max_gain, target)
    return np.asarray(steps * gains).ravel()[: len(samples)]
