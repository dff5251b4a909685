"""Finding speech in a recording, and packing it into the 30-second windows that Whisper hears."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from video_context.media.audio import RATE, Samples
from video_context.records import Span

WINDOW_SECONDS = 30
PAD_SECONDS = 0.3  # kept on each side of speech, for soft first and last sounds
_DIGITAL_SILENCE = 1e-4
_LOUD_ENOUGH = 0.1  # The detector misses speech in recordings whose peaks are far below this.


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
    peak = float(np.abs(samples).max(initial=0))
    if peak < _DIGITAL_SILENCE:
        return []
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    samples = samples * max(1, _LOUD_ENOUGH / peak)
    options = VadOptions(
        threshold=0.4,
        min_silence_duration_ms=250,
        max_speech_duration_s=WINDOW_SECONDS,
        speech_pad_ms=round(PAD_SECONDS * 1000),
    )
    found = get_speech_timestamps(samples, options)
    return [Piece(start + f["start"] / RATE, samples[f["start"] : f["end"]]) for f in found]


def pack(pieces: list[Piece]) -> list[Window]:
    windows: list[Window] = []
    for piece in pieces:
        if windows and length(windows[-1]) + piece.seconds <= WINDOW_SECONDS:
            windows[-1] += (piece,)
        else:
            windows.append((piece,))
    return windows


def length(window: Window) -> float:
    return sum(piece.seconds for piece in window)


def halves(window: Window) -> list[Window]:
    """Cut at the pause nearest the middle or, where there is no pause, at the quietest moment near it."""
    if len(window) > 1:
        ends = list(accumulate(piece.seconds for piece in window))
        cut = min(range(1, len(window)), key=lambda index: abs(ends[index - 1] - ends[-1] / 2))
        return [window[:cut], window[cut:]]
    start, samples = window[0]
    step, third = RATE // 10, len(samples) // 3
    cut = min(range(third, 2 * third, step), key=lambda at: float(np.abs(samples[at - step : at + step]).sum()))
    return [(Piece(start, samples[:cut]),), (Piece(start + cut / RATE, samples[cut:]),)]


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
