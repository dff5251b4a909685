"""Reading a source at times that mostly move forward, as a render does."""

from collections.abc import Generator
from functools import partial
from pathlib import Path

import numpy as np

from video_context.media import audio, b_frames
from video_context.media.audio import Samples
from video_context.media.container import Damage
from video_context.media.decoding import pictures_from
from video_context.media.picture import Picture

_DECODE_THROUGH_SECONDS = 12  # A shorter jump is rarely past the next keyframe, or worth a seek.


class PictureReader:
    """Reads frames of one video stream. It seeks only to go back, or far ahead."""

    def __init__(self, path: Path, index: int) -> None:
        self._path = path
        self._index = index
        self._wanted_seconds = 0.0
        self._stream: Generator[Picture] | None = None
        self._shown: Picture | None = None
        self._next: Picture | None = None

    def at(self, seconds: float) -> Picture:
        """Return the frame on screen at that time."""
        is_earlier = seconds < self._wanted_seconds
        is_far_ahead = self._next is not None and seconds > self._next.time + _DECODE_THROUGH_SECONDS
        self._wanted_seconds = seconds
        if not self._shown or is_earlier or is_far_ahead:
            self._restart(seconds)
        assert self._stream
        while self._next and self._next.time <= seconds:
            self._shown = self._next
            self._next = next(self._stream, None)
        assert self._shown
        return self._shown

    def close(self) -> None:
        """Close the file."""
        if self._stream:
            self._stream.close()

    def _restart(self, seconds: float) -> None:
        self.close()
        self._shown = None
        select_packets = partial(b_frames.skipping_passed, wanted_seconds=lambda: self._wanted_seconds)
        self._stream = pictures_from(self._path, self._index, seconds, select_packets)
        self._shown = next(self._stream)
        self._next = next(self._stream, None)


class SoundReader:
    """Reads samples of one audio stream. It seeks only to go back, or far ahead."""

    def __init__(self, path: Path, index: int, rate: int, channels: int) -> None:
        self._path = path
        self._index = index
        self._rate = rate
        self._channels = channels
        self._stream: Generator[Samples] | None = None
        self._held = np.zeros((0, channels), np.float32)  # decoded, and not yet asked for
        self._position = 0  # of the first of those samples

    def read(self, first: int, count: int) -> Samples:
        """Return exactly `count` samples from sample `first`, one row each. Past the end there is silence."""
        if not self._stream or not 0 <= first - self._position <= _DECODE_THROUGH_SECONDS * self._rate:
            self.close()
            self._stream = audio.read(
                self._path, self._index, first / self._rate, np.inf, Damage(), self._rate, self._channels
            )
            self._held = self._held[:0]
            self._position = first
        pieces = [self._held]
        reached = self._position + len(self._held)
        while reached < first + count:
            more = next(self._stream, None)
            pieces.append(np.zeros((first + count - reached, self._channels), np.float32) if more is None else more)
            reached += len(pieces[-1])
        samples = np.concatenate(pieces)[first - self._position :]
        self._held = samples[count:]
        self._position = first + count
        return samples[:count]

    def close(self) -> None:
        """Close the file."""
        if self._stream:
            self._stream.close()


class MixReader:
    """Reads the sum of several tracks of one file."""

    def __init__(self, path: Path, streams: tuple[audio.AlignedStream, ...], rate: int, channels: int) -> None:
        self._tracks = [SoundReader(path, stream.stream_index, rate, channels) for stream in streams]
        self._delays = [round(stream.delay * rate) for stream in streams]  # in samples

    def read(self, first: int, count: int) -> Samples:
        """Return exactly `count` samples from sample `first`, with each track moved by its delay."""
        parts = [track.read(first + delay, count) for track, delay in zip(self._tracks, self._delays, strict=True)]
        return sum(parts[1:], start=parts[0])

    def close(self) -> None:
        """Close every track."""
        for track in self._tracks:
            track.close()
