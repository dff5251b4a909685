"""Finding speech in a recording, and packing it into the 30-second windows that Whisper hears."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from video_context.media.audio import RATE, Samples
from video_context.records import Span

WINDOW_SECONDS = 30
_NEARLY_FULL_SECONDS = 22
PAD_SECONDS = 0.3  # kept on each side of speech, for soft first and last sounds
_DIGITAL_SILENCE = 1e-4
_LEAST_PEAK, _MOST_GAIN = 0.2, 200
_LOUDNESS = 0.06  # RMS of every piece, because Whisper passes over a window's quieter voice
_RUN_PAUSE_SECONDS = 2.5


class Piece(NamedTuple):
    """Speech without a pause."""

    start: float
    samples: Samples

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    @property
    def span(self) -> Span:
        return self.start, self.start + self.seconds


Window = tuple[Piece, ...]


class Block(NamedTuple):
    """Windows that depend on nothing before the block's start, so that a run can resume at its `end`."""

    windows: list[Window]
    end: float


def blocks(audio: Iterator[Samples], start: float, seconds: float) -> Iterator[Block]:
    size, held, count = round(seconds * RATE), [np.zeros(0, np.float32)], 0
    for samples in audio:
        held.append(samples)
        count += len(samples)
        if count >= size:
            buffer = np.concatenate(held)
            windows = pack(_pieces(buffer[:size], start))
            # The last window may have room for more, or end in mid-word: the next block starts with it.
            end = start + seconds
            if windows and windows[-1][0].start > start + seconds / 2:
                end = windows.pop()[0].start
            elif windows and windows[-1][-1].span[1] > end - 1:
                end, windows[-1] = windows[-1][-1].start, windows[-1][:-1]
            yield Block([window for window in windows if window], end)
            held, start = [buffer[round((end - start) * RATE) :]], end
            count = len(held[0])
    yield Block(pack(_pieces(np.concatenate(held), start)), start + count / RATE)


def _pieces(samples: Samples, start: float) -> list[Piece]:
    if np.abs(samples).max(initial=0) < _DIGITAL_SILENCE:
        return []
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(
        threshold=0.4,
        min_silence_duration_ms=250,
        max_speech_duration_s=WINDOW_SECONDS,
        speech_pad_ms=round(PAD_SECONDS * 1000),
    )
    found = [(f["start"], samples[f["start"] : f["end"]]) for f in get_speech_timestamps(_levelled(samples), options)]
    return [Piece(start + at / RATE, sound * (_LOUDNESS / max(sound.std(), 1e-6))) for at, sound in found]


def _levelled(samples: Samples) -> Samples:
    """Quiet seconds turned up, because after a loud voice the detector is deaf to a quiet one."""
    tenths = np.pad(samples, (0, -len(samples) % (RATE // 10))).reshape(-1, RATE // 10)
    peaks = sliding_window_view(np.pad(np.abs(tenths).max(axis=1), 10), 21).max(axis=1, keepdims=True)
    return np.asarray(tenths * (_LEAST_PEAK / peaks.clip(_LEAST_PEAK / _MOST_GAIN, _LEAST_PEAK))).ravel()[
        : len(samples)
    ]


def pack(pieces: list[Piece]) -> list[Window]:
    """Each window ends at the longest pause that leaves it nearly full, so that few sentences are cut."""
    ends, first, windows = list(accumulate((piece.seconds for piece in pieces), initial=0)), 0, []
    while first < len(pieces):
        last = max(first + 1, bisect_right(ends, ends[first] + WINDOW_SECONDS) - 1)
        if last < len(pieces):
            cuts = range(last, max(first, bisect_left(ends, ends[first] + _NEARLY_FULL_SECONDS) - 1), -1)
            last = max(cuts, key=lambda cut: pieces[cut].start - pieces[cut - 1].span[1], default=last)
        windows.append(tuple(pieces[first:last]))
        first = last
    return windows


def length(window: Window) -> float:
    return sum(piece.seconds for piece in window)


def runs(pieces: list[Piece]) -> list[Window]:
    """Packed, but only with their neighbours in the recording."""
    apart = [n for n in range(1, len(pieces)) if pieces[n].start - pieces[n - 1].span[1] > _RUN_PAUSE_SECONDS]
    return [window for first, last in pairwise([0, *apart, len(pieces)]) for window in pack(pieces[first:last])]


def halves(piece: Piece) -> list[Piece]:
    """Cut at the quietest moment near the middle."""
    start, samples = piece
    step, third = RATE // 10, len(samples) // 3
    cut = min(range(third, 2 * third, step), key=lambda at: float(np.abs(samples[at - step : at + step]).sum()))
    return [Piece(start, samples[:cut]), Piece(start + cut / RATE, samples[cut:])]


def real_span(window: Window, start: float, end: float) -> Span:
    """A word's times in the recording, from its times in the window. A word never straddles a removed pause."""
    offsets = [0.0, *accumulate(piece.seconds for piece in window)]
    first = min(bisect_right(offsets, start), len(window)) - 1
    last = max(first, min(bisect_left(offsets, end), len(window)) - 1)
    # The aligner stretches a word back over the pause before it, so it belongs where it ends, unless only just.
    index = last - 1 if last > first and end - offsets[last] < PAD_SECONDS else last
    piece = window[index]
    low, high = (piece.start + min(max(time - offsets[index], 0), piece.seconds) for time in (start, end))
    return round(low, 3), round(high, 3)
