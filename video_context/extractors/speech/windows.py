"""Finding speech in a recording, and packing it into the 30-second windows that Whisper hears."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from video_context.core.records import Span
from video_context.core.spans import merge_spans
from video_context.extractors.speech import channels
from video_context.media.audio import RATE, Samples

WINDOW_SECONDS = 30
_NEARLY_FULL_SECONDS = 22
PAD_SECONDS = 0.3  # kept on each side of speech, for soft first and last sounds
_CHANNEL_SECONDS = 1800  # in one block, which bounds the memory that many channels take
_SHORTEST_BLOCK_SECONDS = 3 * WINDOW_SECONDS
_LEAST_PEAK, _MOST_GAIN = 0.2, 200
_LOUDNESS = 0.06  # RMS of every piece, because Whisper passes over a window's quieter voice
RUN_PAUSE_SECONDS = 2.5  # Pieces that are further apart do not continue each other.
_SPEECH_PROBABILITY = 0.4
_CERTAIN_SPEECH_PROBABILITY = 0.8  # A detector that has just been restarted also answers to drums.
_RESTART_SECONDS = 2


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

    signals: list[list[Window]]  # for each distinct signal with speech, such as each side of a call
    end: float


def blocks(audio: Iterator[Samples], start: float, seconds: float) -> Iterator[Block]:
    """Cut sound, which has a column for each channel, into blocks of at most that length."""
    held: list[Samples] = []
    count = 0
    for samples in audio:
        held.append(samples if samples.ndim == 2 else samples[:, None])
        count += len(samples)
        size = round(min(seconds, max(_SHORTEST_BLOCK_SECONDS, _CHANNEL_SECONDS / held[0].shape[1])) * RATE)
        if count >= size:
            buffer = np.concatenate(held)
            block = _ending_in_a_pause(speech_in(buffer[:size], start), start, start + size / RATE)
            yield block
            held = [buffer[round((block.end - start) * RATE) :]]
            start = block.end
            count = len(held[0])
    signals = speech_in(np.concatenate(held), start) if held else []
    yield Block([pack(pieces) for pieces in signals], start + count / RATE)


def _ending_in_a_pause(signals: list[list[Piece]], start: float, end: float) -> Block:
    """The last window may have room for more, or end in mid-word. Then the next block starts with it."""
    middle = (start + end) / 2
    if len(signals) != 1:
        talk = merge_spans([piece.span for pieces in signals for piece in pieces])
        if talk and talk[-1][0] > middle:
            end = talk[-1][0]
        packed = [pack([piece for piece in pieces if piece.start < end]) for pieces in signals]
        return Block([windows for windows in packed if windows], end)
    windows = pack(signals[0])
    if windows[-1][0].start > middle:
        end = windows.pop()[0].start
    elif windows[-1][-1].span[1] > end - 1:
        end = windows[-1][-1].start
        windows[-1] = windows[-1][:-1]
    windows = [window for window in windows if window]
    return Block([windows] if windows else [], end)


def speech_in(samples: Samples, start: float) -> list[list[Piece]]:
    """The pieces of speech in each distinct signal that has any."""
    found = [_pieces(signal, start) for signal in channels.distinct_signals(samples)]
    return [pieces for pieces in found if pieces]


def _pieces(samples: Samples, start: float) -> list[Piece]:
    levelled = _levelled(samples)
    spans = _detected(levelled, 0, len(samples), _SPEECH_PROBABILITY)
    found = [(low, samples[low:high]) for low, high in _with_speech_in_gaps(levelled, spans)]
    return [Piece(start + at / RATE, sound * (_LOUDNESS / max(sound.std(), 1e-6))) for at, sound in found]


def _detected(samples: Samples, low: int, high: int, threshold: float) -> list[tuple[int, int]]:
    """The ranges of samples between the two in which the voice activity detector finds speech."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(
        threshold=threshold,
        min_silence_duration_ms=250,
        max_speech_duration_s=WINDOW_SECONDS,
        speech_pad_ms=round(PAD_SECONDS * 1000),
    )
    return [(low + found["start"], low + found["end"]) for found in get_speech_timestamps(samples[low:high], options)]


def _with_speech_in_gaps(samples: Samples, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Search the long gaps again in short steps, because music leaves the detector deaf to the next words."""
    step, edges = _RESTART_SECONDS * RATE, [0, *chain.from_iterable(spans), len(samples)]
    spans = list(spans)
    for low, high in zip(edges[::2], edges[1::2], strict=True):
        # The steps are counted back from the gap's end, where missed words are likeliest.
        for first in range(high - step, low + step, -step):
            if np.abs(samples[first : first + step]).max() >= channels.DIGITAL_SILENCE:
                spans += _detected(samples, first, first + step, _CERTAIN_SPEECH_PROBABILITY)
    joined: list[tuple[int, int]] = []
    original_ends = set(edges[2:-1:2])
    for low, high in sorted(spans):
        continues = joined and joined[-1][1] == low and low not in original_ends
        if continues and high - joined[-1][0] <= WINDOW_SECONDS * RATE:
            low = joined.pop()[0]
        joined.append((low, high))
    return joined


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
    apart = [n for n in range(1, len(pieces)) if pieces[n].start - pieces[n - 1].span[1] > RUN_PAUSE_SECONDS]
    return [window for first, last in pairwise([0, *apart, len(pieces)]) for window in pack(pieces[first:last])]


def halves(piece: Piece) -> list[Piece]:
    """Cut at the quietest moment near the middle."""
    start, samples = piece
    third = len(samples) // 3
    cut = quietest(samples, third, 2 * third)
    return [Piece(start, samples[:cut]), Piece(start + cut / RATE, samples[cut:])]


def quietest(samples: Samples, low: int, high: int) -> int:
    """The sample between the two, to a tenth of a second, around which there is least sound."""
    step = RATE // 10
    return min(range(low, high, step), key=lambda at: float(np.abs(samples[at - step : at + step]).sum()))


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
