"""Decoding sound on the player's clock: every channel for listening, or a downmix for a render."""

import logging
import operator
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from video_context.core import limits, paths
from video_context.media import ltc, mixing
from video_context.media.container import Damage, decode, open_media, origin, packets, try_seek
from video_context.media.mixing import Samples as Samples

RATE = 16_000
_SILENCE_PIECE_SECONDS = 10  # so that a long hole takes little memory

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AudioReadingParameters:
    """The tuned numbers for following a stream's clock, and for finding the channels that carry timecode."""

    longest_drift_seconds: float = 0.1  # A longer hole in the timestamps is filled with silence.
    run_up_seconds: float = 3  # for containers that seek late, and decoders that need a few packets to settle
    timecode_places: int = 8  # spread over the stream, each a second long. Timecode must be at all of them.
    shortest_timecode_seconds: float = 0.9  # The last of them may fall a packet short.


_READING = AudioReadingParameters()


class AlignedStream(NamedTuple):
    """One of the audio streams that are read together."""

    stream_index: int
    delay: float = 0  # It is read this many seconds ahead, to line it up with the streams beside it.


def layout(channels: int) -> str:
    """Return FFmpeg's name for the layout of one or two channels."""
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
        if not widths:
            widths = [0 if block is None else block.shape[1] for block in blocks]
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
) -> Generator[Samples]:
    """Yield consecutive pieces with a row for each sample, the first of which begins exactly at `start`.

    `channels` is 1 or 2 for a downmix, or None for the stream's own channels. Timecode is silenced.
    """
    position = round(start * rate)
    last = round(min(end, limits.DURATION_SECONDS) * rate)
    timecode = timecode_channels(path, stream)
    for begins, samples in _positioned_samples(path, stream, start, damage, rate, channels, timecode):
        while position < min(begins, last):
            silence = min(begins - position, last - position, _SILENCE_PIECE_SECONDS * rate)
            position += silence
            yield np.zeros((silence, samples.shape[1]), np.float32)
        if position >= last:
            return
        wanted = samples[position - begins : last - begins]
        position += len(wanted)
        yield wanted


def timecode_channels(path: Path, stream: int) -> tuple[bool, ...]:
    """Tell, for each channel of the stream, whether it carries timecode from start to end."""
    return _timecode_channels(path, paths.stamp(path), stream)


@lru_cache(256)
def _timecode_channels(path: Path, _stamp: str | None, stream: int) -> tuple[bool, ...]:
    flags = _timecode_at(path, stream, 0)
    if any(flags):
        with open_media(path) as container:
            duration = (container.duration or 0) / av.time_base
        for place in range(1, _READING.timecode_places):
            later = _timecode_at(path, stream, place * max(0, duration - 1) / (_READING.timecode_places - 1))
            if len(later) == len(flags):  # Otherwise the stream has ended, or has changed its layout.
                flags = tuple(map(operator.and_, flags, later, strict=True))
        logger.debug("The channels of stream %d that carry timecode throughout are %s.", stream, flags)
    return flags


def _timecode_at(path: Path, stream: int, start: float) -> tuple[bool, ...]:
    pieces = _positioned_samples(path, stream, start, Damage(), RATE, None, ())
    second = next(_in_blocks((samples for begins, samples in pieces if begins >= start * RATE), RATE), None)
    if second is None or len(second) < _READING.shortest_timecode_seconds * RATE:
        return ()
    return tuple(ltc.is_timecode(channel, RATE) for channel in second.T)


def _without_timecode(samples: Samples, timecode: tuple[bool, ...], is_downmix: bool) -> Samples:
    """Silence the timecode channels. In a downmix, the sound beside the timecode of a pair goes to both sides."""
    if len(timecode) != samples.shape[1]:
        return samples
    silenced = samples.copy()
    silenced[:, np.array(timecode)] = 0
    if is_downmix and len(timecode) == 2:
        return silenced + silenced[:, ::-1]
    return silenced


class _SampleConverter:
    """Turns decoded frames into float samples at one rate, and with one set of channels."""

    def __init__(self, rate: int, channels: int | None, timecode: tuple[bool, ...]) -> None:
        self._rate = rate
        self._channels = channels
        self._timecode = timecode
        self._first_layout: av.AudioLayout | None = None
        self._input_format: tuple[str, str, int] | None = None
        self._resampler: Any = None
        self._channel_names: list[str] = []

    def convert(self, frame: av.AudioFrame) -> Iterator[Samples]:
        input_format = (frame.format.name, frame.layout.name, frame.sample_rate)
        if input_format != self._input_format:  # Broadcasts change their layout midway.
            self._input_format = input_format
            target = self._resampled_layout(frame)
            self._resampler = av.AudioResampler("flt", target, self._rate)
            self._channel_names = [channel.name for channel in target.channels]
        width = len(self._channel_names)
        for part in self._resampler.resample(frame):
            samples = np.nan_to_num(part.to_ndarray().astype(np.float32, copy=False)).reshape(-1, width)
            if any(self._timecode):
                samples = _without_timecode(samples, self._timecode, is_downmix=self._channels is not None)
            if self._channels and width != self._channels:
                samples = mixing.downmix(samples, self._channel_names, self._channels)
            yield samples

    def _resampled_layout(self, frame: av.AudioFrame) -> av.AudioLayout:
        if self._first_layout is None:
            self._first_layout = frame.layout
        if self._channels is None:
            return self._first_layout
        if frame.layout.nb_channels > 2 or any(self._timecode):
            return frame.layout  # FFmpeg's own downmix drops channels, by a guessed layout.
        return av.AudioLayout(layout(self._channels))


def _positioned_samples(
    path: Path, index: int, start: float, damage: Damage, rate: int, channels: int | None, timecode: tuple[bool, ...]
) -> Iterator[tuple[int, Samples]]:
    """Yield pieces from a little before `start`, each with the number of its first sample on the player's clock."""
    with open_media(path) as container:
        stream = container.streams[index]
        zero = origin(container)
        tick = float(stream.time_base or 0)
        if start > _READING.run_up_seconds:
            try_seek(container, stream, start - _READING.run_up_seconds)
        converter = _SampleConverter(rate, channels, timecode)
        position: int | None = None
        for packet in chain(packets(container, stream), [None]):
            for frame in decode(stream, packet, damage):
                stamped = None if frame.pts is None else round((frame.pts * tick - zero) * rate)
                if position is None:
                    position = stamped or 0
                elif stamped is not None and stamped - position > _READING.longest_drift_seconds * rate:
                    logger.debug("Stream %d has a hole from %.2f s to %.2f s.", index, position / rate, stamped / rate)
                    position = stamped
                for samples in converter.convert(frame):
                    yield position, samples
                    position += len(samples)
