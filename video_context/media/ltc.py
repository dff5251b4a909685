"""Recognising linear timecode (SMPTE 12M), the loud square wave that sync boxes record on a spare channel."""

from dataclasses import dataclass

import numpy as np

from video_context.media.mixing import Samples

_BITS_PER_FRAME = 80


@dataclass(frozen=True)
class TimecodeParameters:
    """The tuned numbers that tell timecode from any other sound."""

    slowest_frame_rate: float = 23.5
    fastest_frame_rate: float = 30.5  # Faster video still counts 30 frames or fewer in a second.
    least_crossings: int = 800  # of zero, which is ten frames' worth
    tolerance: float = 0.12  # of a bit's length
    least_regular: float = 0.95  # share of the intervals that last a whole bit or half of one
    least_whole: float = 0.05  # share of the intervals, even in a frame that is nearly all ones
    least_changes: float = 0.02  # share that differ in length from the last. Every frame has several, a tone none.
    least_level: float = 0.016  # RMS, or -36 dBFS. Anything fainter is crosstalk on a microphone's channel.


_TIMECODE = TimecodeParameters()


def is_timecode(channel: Samples, rate: int) -> bool:
    """Tell whether about a second of one channel is timecode.

    In its biphase mark code, the wave crosses zero after every bit, and also in the middle of a one.
    """
    before = np.flatnonzero(np.diff(channel > 0))  # the samples just before the crossings
    if len(before) < _TIMECODE.least_crossings or channel.std() < _TIMECODE.least_level:
        return False
    intervals = np.diff(before + channel[before] / (channel[before] - channel[before + 1]))
    bit_samples = float(np.quantile(intervals, 1 - _TIMECODE.least_whole))
    slowest = _BITS_PER_FRAME * _TIMECODE.slowest_frame_rate * (1 - _TIMECODE.tolerance)
    if not slowest < rate / bit_samples < _BITS_PER_FRAME * _TIMECODE.fastest_frame_rate:
        return False
    is_whole = np.abs(intervals / bit_samples - 1) < _TIMECODE.tolerance
    is_half = np.abs(intervals / bit_samples - 0.5) < _TIMECODE.tolerance
    is_regular = (is_whole | is_half).mean() >= _TIMECODE.least_regular
    return bool(is_regular and np.diff(is_whole).mean() >= _TIMECODE.least_changes)
