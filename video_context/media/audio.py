"""Sound, by default as 16 kHz mono, on the player's clock."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from video_context import limits
from video_context.media.container import Damage, decode, open_media, origin, packets, seek

RATE = 16_000
Samples = NDArray[np.float32]
_DRIFT_SECONDS = 0.1  # a hole in the timestamps longer than this is filled with silence
_RUN_UP_SECONDS = 3  # for containers that seek late, and decoders that need a few packets to settle


def layout(channels: int) -> str:
    return "mono" if channels == 1 else "stereo"


def read(
    path: Path, index: int, start: float, end: float, damage: Damage, rate: int = RATE, channels: int = 1
) -> Generator[Samples, None, None]:
    """Consecutive pieces, the first of which begins exactly at `start`. Stereo has a row for each sample."""
    position, last = round(start * rate), round(min(end, limits.DURATION_SECONDS) * rate)
    for begins, samples in _timed(path, index, start, damage, rate, channels):
        while position < min(begins, last):
            silence = min(begins - position, last - position, 10 * rate)
            position += silence
            yield np.zeros((silence, *samples.shape[1:]), np.float32)
        if position >= last:
            return
        wanted = samples[position - begins : last - begins]
        position += len(wanted)
        yield wanted


def _timed(
    path: Path, index: int, start: float, damage: Damage, rate: int, channels: int
) -> Iterator[tuple[int, Samples]]:
    with open_media(path) as container:
        stream, zero = container.streams[index], origin(container)
        if start > _RUN_UP_SECONDS:
            with suppress(av.FFmpegError):
                seek(container, stream, start - _RUN_UP_SECONDS)
        shape, position = None, None
        for packet in chain(packets(container, stream), [None]):
            for frame in decode(stream, packet, damage):
                if shape != (shape := (frame.format.name, frame.layout.name, frame.sample_rate)):
                    resampler = av.AudioResampler("flt", layout(channels), rate)  # Broadcasts change layout midway.
                stamped = None if frame.pts is None else round((frame.pts * float(stream.time_base or 0) - zero) * rate)
                if position is None or (stamped is not None and stamped - position > _DRIFT_SECONDS * rate):
                    position = stamped or 0
                for part in resampler.resample(frame):
                    samples = np.nan_to_num(part.to_ndarray()[0].astype(np.float32, copy=False))
                    samples = samples if channels == 1 else samples.reshape(-1, channels)
                    yield position, samples
                    position += len(samples)
