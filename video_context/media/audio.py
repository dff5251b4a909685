"""Decoding sound on the player's clock: every channel for listening, or a downmix for a render."""

import logging
import operator
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from video_context.core import limits, paths
from video_context.media import ltc, mixing
from video_context.media.container import Damage, decode, open_media, origin, packets, seek
from video_context.media.mixing import Samples as Samples

RATE = 16_000
_DRIFT_SECONDS = 0.1  # a hole in the timestamps longer than this is filled with silence
_RUN_UP_SECONDS = 3  # for containers that seek late, and decoders that need a few packets to settle
_TIMECODE_PLACES = 8  # spread over the stream, each a second long. Timecode must be at all of them.
_SHORTEST_TIMECODE_SAMPLE = 0.9 * RATE  # The last of them may fall a packet short.

logger = logging.getLogger(__name__)


class AlignedStream(NamedTuple):
    """One of the audio streams that are read together."""

    stream_index: int
    delay: float = 0  # It is read this many seconds ahead, to line it up with the streams beside it.


def layout(channels: int) -> str:
    return "mono" if channels == 1 else "stereo"


def read_channels(
    path: Path, streams: Sequence[AlignedStream], start: float, end: float, damage: Damage, block_seconds: int = 5
) -> Iterator[Samples]:
    """Yield consecutive blocks at 16 kHz, with a column for each channel of each of the streams."""
    tracks = [
        _in_blocks(read(path, index, start + delay, end + delay, damage, RATE, None), block_seconds * RATE)
        for index, delay in streams
    ]
    if len(tracks) == 1:
        yield from tracks[0]
        return
    widths: list[int] = []
    for blocks in zip_longest(*tracks):
        widths = widths or [0 if block is None else block.shape[1] for block in blocks]
        joined = np.zeros((max(len(block) for block in blocks if block is not None), sum(widths)), np.float32)
        for number, block in enumerate(blocks):
            if block is not None:  # A track that has ended stays silent.
                first = sum(widths[:number])
                joined[: len(block), first : first + widths[number]] = block
        yield joined


def _in_blocks(sound: Iterator[Samples], size: int) -> Iterator[Samples]:
    held: list[Samples] = []
    count = 0
    for samples in sound:
        held.append(samples)
        count += len(samples)
        while count >= size:
            joined = np.concatenate(held)
            yield joined[:size]
            held = [joined[size:]]
            count -= size
    if count:
        yield np.concatenate(held)


def read(
    path: Path, stream: int, start: float, end: float, damage: Damage, rate: int, channels: int | None
) -> Generator[Samples, None, None]:
    """Yield consecutive pieces with a row for each sample, the first of which begins exactly at `start`.

    `channels` is 1 or 2 for a downmix, or None for the stream's own channels. Timecode is silenced.
    """
    position, last = round(start * rate), round(min(end, limits.DURATION_SECONDS) * rate)
    for begins, samples in _timed(path, stream, start, damage, rate, channels, timecode_channels(path, stream)):
        while position < min(begins, last):
            silence = min(begins - position, last - position, 10 * rate)
            position += silence
            yield np.zeros((silence, samples.shape[1]), np.float32)
        if position >= last:
            return
        wanted = samples[position - begins : last - begins]
        position += len(wanted)
        yield wanted


def timecode_channels(path: Path, stream: int) -> tuple[bool, ...]:
    """For each channel of the stream, whether it carries timecode from start to end."""
    return _timecode_channels(path, paths.stamp(path), stream)


@lru_cache(256)
def _timecode_channels(path: Path, _stamp: str | None, stream: int) -> tuple[bool, ...]:
    flags = _timecode_at(path, stream, 0)
    if any(flags):
        with open_media(path) as container:
            duration = (container.duration or 0) / av.time_base
        for place in range(1, _TIMECODE_PLACES):
            later = _timecode_at(path, stream, place * max(0, duration - 1) / (_TIMECODE_PLACES - 1))
            if len(later) == len(flags):  # Otherwise the stream has ended, or has changed its layout.
                flags = tuple(map(operator.and_, flags, later))
        logger.debug("Timecode on the channels of stream %d: %s", stream, flags)
    return flags


def _timecode_at(path: Path, stream: int, start: float) -> tuple[bool, ...]:
    timed = _timed(path, stream, start, Damage(), RATE, None, ())
    second = next(_in_blocks((samples for begins, samples in timed if begins >= start * RATE), RATE), None)
    if second is None or len(second) < _SHORTEST_TIMECODE_SAMPLE:
        return ()
    return tuple(ltc.is_timecode(channel, RATE) for channel in second.T)


def _without_timecode(samples: Samples, timecode: tuple[bool, ...], is_downmix: bool) -> Samples:
    """In a downmix, the sound beside the timecode of a stereo pair goes to both sides."""
    if len(timecode) != samples.shape[1]:
        return samples
    silenced: Samples = samples * np.logical_not(timecode)
    return silenced + silenced[:, ::-1] if is_downmix and len(timecode) == 2 else silenced


def _timed(
    path: Path, index: int, start: float, damage: Damage, rate: int, channels: int | None, timecode: tuple[bool, ...]
) -> Iterator[tuple[int, Samples]]:
    with open_media(path) as container:
        stream, zero = container.streams[index], origin(container)
        if start > _RUN_UP_SECONDS:
            with suppress(av.FFmpegError):
                seek(container, stream, start - _RUN_UP_SECONDS)
        shape, position, first_layout = None, None, None
        for packet in chain(packets(container, stream), [None]):
            for frame in decode(stream, packet, damage):
                first_layout = first_layout or frame.layout
                frame_shape = (frame.format.name, frame.layout.name, frame.sample_rate)
                if frame_shape != shape:  # Broadcasts change their layout midway.
                    shape = frame_shape
                    if channels is None:
                        target = first_layout
                    elif frame.layout.nb_channels > 2 or any(timecode):
                        target = frame.layout  # FFmpeg's own downmix drops channels, by a guessed layout.
                    else:
                        target = av.AudioLayout(layout(channels))
                    resampler = av.AudioResampler("flt", target, rate)
                    names = [channel.name for channel in target.channels]
                stamped = None if frame.pts is None else round((frame.pts * float(stream.time_base or 0) - zero) * rate)
                if position is None or (stamped is not None and stamped - position > _DRIFT_SECONDS * rate):
                    position = stamped or 0
                for part in resampler.resample(frame):
                    samples = np.nan_to_num(part.to_ndarray().astype(np.float32, copy=False)).reshape(-1, len(names))
                    if any(timecode):
                        samples = _without_timecode(samples, timecode, is_downmix=channels is not None)
                    if channels and len(names) != channels:
                        samples = mixing.downmix(samples, names, channels)
                    yield position, samples
                    position += len(samples)
