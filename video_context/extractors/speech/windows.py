"""Pieces of speech, and packing them into the 30-second windows that Whisper takes."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from video_context.core.records import Span
from video_context.media.audio import RATE, Samples

WINDOW_SECONDS = 30


@dataclass(frozen=True)
class WindowParameters:
    """Where pieces and windows begin and end."""

    pad_seconds: float = 0.3  # A piece keeps this on each side of its speech, for soft first and last sounds.
    nearly_full_seconds: float = 22  # A window may end this early, for the sake of a longer pause.
    run_pause_seconds: float = 2.5  # Pieces that are further apart do not continue each other.
    cut_step_samples: int = RATE // 10  # A piece is cut to the tenth of a second, which fits between two words.


PARAMETERS = WindowParameters()


class Piece(NamedTuple):
    """A stretch of speech without a pause, as 16 kHz mono sound."""

    start: float
    samples: Samples

    @property
    def seconds(self) -> float:
        """Its length."""
        return len(self.samples) / RATE

    @property
    def end(self) -> float:
        """The time in the recording at which it ends."""
        return self.start + self.seconds

    @property
    def span(self) -> Span:
        """Its start and end in the recording."""
        return self.start, self.end


Window = tuple[Piece, ...]  # Whisper gets the pieces one after another, without the pauses between them.


def length(window: Window) -> float:
    """Return the seconds of sound in the window."""
    return sum(piece.seconds for piece in window)


def pack(pieces: list[Piece]) -> list[Window]:
    """Pack the pieces in order. To cut few sentences, a window ends at the longest pause that leaves it nearly full."""
    offsets = list(accumulate((piece.seconds for piece in pieces), initial=0))
    windows = []
    first = 0
    while first < len(pieces):
        stop = max(first + 1, bisect_right(offsets, offsets[first] + WINDOW_SECONDS) - 1)
        if stop < len(pieces):
            earliest = max(first + 1, bisect_left(offsets, offsets[first] + PARAMETERS.nearly_full_seconds))
            cuts = reversed(range(earliest, stop + 1))  # Of equal pauses, the latest wins.
            stop = max(cuts, key=lambda cut: pieces[cut].start - pieces[cut - 1].end, default=stop)
        windows.append(tuple(pieces[first:stop]))
        first = stop
    return windows


def pack_runs(pieces: list[Piece]) -> list[Window]:
    """Pack the pieces, but let only those share a window that follow each other closely in the recording."""
    breaks = [
        index
        for index, (before, after) in enumerate(pairwise(pieces), 1)
        if after.start - before.end > PARAMETERS.run_pause_seconds
    ]
    return [window for first, stop in pairwise([0, *breaks, len(pieces)]) for window in pack(pieces[first:stop])]


def halves(piece: Piece) -> list[Piece]:
    """Cut the piece in two, at the quietest moment of its middle third."""
    third = len(piece.samples) // 3
    cut = quietest(piece.samples, third, 2 * third)
    return [Piece(piece.start, piece.samples[:cut]), Piece(piece.start + cut / RATE, piece.samples[cut:])]


def quietest(samples: Samples, low: int, high: int) -> int:
    """Return the index between `low` and `high` around which there is least sound."""
    step = PARAMETERS.cut_step_samples
    return min(range(low, high, step), key=lambda at: float(np.abs(samples[at - step : at + step]).sum()))


def recording_span(window: Window, start: float, end: float) -> Span:
    """Return a word's times in the recording, from its times in the window. It never straddles a removed pause."""
    offsets = [0.0, *accumulate(piece.seconds for piece in window)]
    first = min(bisect_right(offsets, start), len(window)) - 1
    last = max(first, min(bisect_left(offsets, end), len(window)) - 1)
    # The aligner stretches a word back over the pause before it, so it belongs where it ends, unless only just.
    index = last - 1 if last > first and end - offsets[last] < PARAMETERS.pad_seconds else last
    piece = window[index]

    def in_recording(time: float) -> float:
        return round(piece.start + min(max(time - offsets[index], 0), piece.seconds), 3)

    return in_recording(start), in_recording(end)
