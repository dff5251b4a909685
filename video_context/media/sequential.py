"""Reading a source at times that mostly move forward, as a render does."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np

from video_context.media import audio, frames
from video_context.media.audio import Samples
from video_context.media.container import Damage, open_media, origin, packets, seek, unsupported
from video_context.media.picture import Picture

_DECODE_THROUGH_SECONDS = 12  # A shorter jump is rarely past the next keyframe, or worth a seek.


class Pictures:
    def __init__(self, path: Path, index: int) -> None:
        self._path, self._index, self._wanted = path, index, 0.0
        self._stream: Generator[Picture, None, None] | None = None
        self._shown: Picture | None = None
        self._next: Picture | None = None

    def at(self, seconds: float) -> Picture:
        """The frame on screen then."""
        earlier, self._wanted = seconds < self._wanted, seconds
        if not self._shown or earlier or (self._next and seconds > self._next.time + _DECODE_THROUGH_SECONDS):
            self._restart(seconds)
        assert self._stream
        while self._next and self._next.time <= seconds:
            self._shown, self._next = self._next, next(self._stream, None)
        assert self._shown
        return self._shown

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _restart(self, seconds: float) -> None:
        for back in (0, 2, 10, 60, seconds):  # Some containers land after the target.
            self.close()
            self._stream = self._from(start := max(0, seconds - back))
            self._shown = next(self._stream, None)
            if self._shown and (self._shown.time <= seconds or not start):
                self._next = next(self._stream, None)
                return
        raise unsupported(self._path, f"no frame can be decoded at {seconds:.1f} s")

    def _from(self, start: float) -> Generator[Picture, None, None]:
        with open_media(self._path) as container:
            stream, zero = frames.threaded(container, self._index), origin(container)
            if start:
                with suppress(av.FFmpegError):
                    seek(container, stream, start)
            yield from frames.pictures(
                stream, zero, self._spared(stream, zero, packets(container, stream)), Damage(), not start
            )

    def _spared(self, stream: Any, zero: float, source: Iterator[Any]) -> Iterator[Any]:
        """A B-frame need not be decoded if the anchor after it is not later than the wanted time."""
        tick, anchor = float(stream.time_base), -1.0
        for packet in source:
            time = None if packet.pts is None else packet.pts * tick - zero
            spare = time is not None and time < anchor <= self._wanted
            stream.codec_context.skip_frame = "NONREF" if spare else "DEFAULT"
            anchor = max(anchor, time or 0)
            yield packet


class Sound:
    def __init__(self, path: Path, index: int, rate: int, channels: int) -> None:
        self._path, self._index, self._rate, self._channels = path, index, rate, channels
        self._stream: Generator[Samples, None, None] | None = None
        self._held, self._position = np.zeros((0, channels), np.float32), 0

    def read(self, first: int, count: int) -> Samples:
        """Exactly `count` samples from sample `first`, one row each. Past the end there is silence."""
        if not self._stream or not 0 <= first - self._position <= _DECODE_THROUGH_SECONDS * self._rate:
            self.close()
            self._stream = audio.read(
                self._path, self._index, first / self._rate, np.inf, Damage(), self._rate, self._channels
            )
            self._held, self._position = self._held[:0], first
        pieces, reached = [self._held], self._position + len(self._held)
        while reached < first + count:
            more = next(self._stream, None)
            pieces.append(np.zeros((first + count - reached, self._channels), np.float32) if more is None else more)
            reached += len(pieces[-1])
        samples = np.concatenate(pieces)[first - self._position :]
        self._held, self._position = samples[count:], first + count
        return samples[:count]

    def close(self) -> None:
        if self._stream:
            self._stream.close()


class Mix:
    """The sum of several tracks of one file."""

    def __init__(self, path: Path, streams: tuple[audio.AlignedStream, ...], rate: int, channels: int) -> None:
        self._tracks = [Sound(path, stream.stream_index, rate, channels) for stream in streams]
        self._delays = [round(stream.delay * rate) for stream in streams]  # in samples

    def read(self, first: int, count: int) -> Samples:
        parts = [track.read(first + delay, count) for track, delay in zip(self._tracks, self._delays, strict=True)]
        return sum(parts[1:], start=parts[0])

    def close(self) -> None:
        for track in self._tracks:
            track.close()
