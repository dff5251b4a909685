"""Turning the packets of a video stream into pictures, from the start or from a given time."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from video_context.core.settings import usable_cores
from video_context.media.container import Damage, decode, frame_rate, open_media, origin, packets, seek, unsupported
from video_context.media.picture import Picture, display_matrix, display_size

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoDecodingParameters:
    """The tuned numbers for seeking, and for the decoder's threads."""

    seek_back_seconds: tuple[int, ...] = (0, 2, 10, 60)  # Some containers land after the target, or between keyframes.
    earliest_seek_seconds: float = 1  # Before this, decoding from the start is as quick, and surer.
    light_bits_per_pixel: float = 0.012  # Below this it is a screen recording. A camera needs several times as much.
    cores_per_light_thread: int = 4  # Frames that hardly change cost more to hand between threads than to decode.
    most_threads: int = 16  # FFmpeg's own advice


_DECODING = VideoDecodingParameters()


class VideoDecoder:
    """The decoder of one video stream of an open file.

    `whole_pass` says that the stream will be read from start to end, so that throughput counts more than latency.
    """

    def __init__(self, container: InputContainer, index: int, whole_pass: bool = False) -> None:
        self.container = container
        self.stream: Any = container.streams[index]
        self.origin = origin(container)
        self.tick = float(self.stream.time_base)  # seconds for each unit of a timestamp
        threads = usable_cores()
        if whole_pass and self._is_light():
            threads = max(1, threads // _DECODING.cores_per_light_thread)
            logger.debug("At %d bit/s the picture is light, so %d thread(s) decode it.", container.bit_rate, threads)
        context: Any = self.stream.codec_context
        context.thread_type = "AUTO"
        context.thread_count = min(threads, _DECODING.most_threads)

    def _is_light(self) -> bool:
        context = self.stream.codec_context
        pixels_per_second = context.width * context.height * frame_rate(self.stream)
        bit_rate = self.container.bit_rate
        return bool(bit_rate and bit_rate < _DECODING.light_bits_per_pixel * pixels_per_second)

    def packets(self) -> Iterator[Any]:
        """Yield the stream's packets, from where the file stands."""
        return packets(self.container, self.stream)

    def skip_unreferenced(self, skip: bool) -> None:
        """Set whether the next packets are left undecoded if no other frame refers to them."""
        self.stream.codec_context.skip_frame = "NONREF" if skip else "DEFAULT"

    def skip_deblocking(self) -> None:
        """Trade sharpness for speed. Call it before the first packet is decoded."""
        self.stream.codec_context.options = {"skip_loop_filter": "all"}

    def pictures(self, source: Iterable[Any], damage: Damage, from_start: bool = True) -> Iterator[Picture]:
        """Yield the pictures that those packets hold. All have the size and the orientation of the first."""
        frame_seconds = 1 / frame_rate(self.stream)
        time = -1.0
        size = None
        matrix = None
        for packet in chain(source, [None]):
            for frame in decode(self.stream, packet, damage):
                if frame.pts is not None:
                    time = max(0.0, frame.pts * self.tick - self.origin)
                elif from_start:  # A bare stream has no timestamps, so it can only be counted from its start.
                    time = 0.0 if time < 0 else time + frame_seconds
                else:
                    return
                if size is None:
                    size = display_size(self.stream, frame)
                    matrix = display_matrix(frame)
                yield Picture(frame, time, size, matrix)


def pictures_from(
    path: Path, index: int, seconds: float, select_packets: Callable[[VideoDecoder], Iterable[Any]]
) -> Generator[Picture]:
    """Yield pictures, beginning with one that is no later than `seconds`, or else with the stream's first.

    It seeks further and further back until it finds such a picture, so it yields at least one or raises.
    `select_packets` is called after each seek, and returns the packets to decode.
    """
    targets = [seconds - back for back in _DECODING.seek_back_seconds]
    for target in [*(each for each in targets if each >= _DECODING.earliest_seek_seconds), None]:
        with open_media(path) as container:
            decoder = VideoDecoder(container, index)
            if target is not None:
                try:
                    seek(container, decoder.stream, target)
                except av.FFmpegError:
                    logger.debug("The file cannot seek to %.3f s.", target)
                    continue
            pictures = decoder.pictures(select_packets(decoder), Damage(), from_start=target is None)
            first = next(pictures, None)
            if first and (target is None or first.time <= seconds):
                yield first
                yield from pictures
                return
            logger.debug("Decoding from %s s gave no picture by %.3f s.", target or 0, seconds)
    raise unsupported(path, f"no frame can be decoded at {seconds:.1f} s")
