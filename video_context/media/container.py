"""Opening a media file safely, and reading its packets past damage."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from video_context.core import text
from video_context.core.errors import VideoContextError

# FFmpeg opens these too, but they are playlists, text or still pictures.
_NOT_RECORDINGS = {"concat", "hls", "dash", "sdp", "imf", "tty", "bin", "xbin", "adf", "idf", "image2", "image2pipe"}
_READ_BYTES = 1 << 18
_DEMUX_RETRIES = 20  # errors in a row before the rest of the file counts as unreadable
_HARMLESS_PACKETS = 2  # Many sound files start with one bad packet, which no listener notices.
_NOTICEABLE_SECONDS = 0.1
_PRIMING_SECONDS = 0.5  # A start that is negative by less is audio priming, which is not played.
_ASSUMED_FRAME_RATE = 25

logger = logging.getLogger(__name__)


@dataclass
class Damage:
    """What a pass over a stream could not decode."""

    packets: int = 0
    seconds: float = 0.0

    @property
    def matters(self) -> bool:
        """Whether enough was lost to tell the user."""
        return self.packets > _HARMLESS_PACKETS or self.seconds >= _NOTICEABLE_SECONDS


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    """Open a recording for reading. Raise if the file is anything else, such as a playlist or a still picture."""
    # Through a descriptor, FFmpeg never parses the name; with no protocol allowed, the content opens nothing else.
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    except OSError as error:
        raise VideoContextError(
            "FILE_NOT_FOUND", f"{text.readable(path.name)} cannot be read: {error.strerror}."
        ) from error
    with os.fdopen(descriptor, "rb") as file:
        lenient: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
        try:
            container = av.open(
                file, "r", container_options={"protocol_whitelist": "none"}, buffer_size=_READ_BYTES, **lenient
            )
        except (av.FFmpegError, OSError) as error:
            raise unsupported(path, f"{error.strerror}; an unfinished download or recording looks like this") from error
        with container:
            if container.format.name in _NOT_RECORDINGS or container.format.name.endswith("_pipe"):
                raise unsupported(path, f"it is {container.format.long_name}")
            yield container


def unsupported(path: Path, why: str) -> VideoContextError:
    """Return the error for a file that cannot be played."""
    return VideoContextError("UNSUPPORTED_MEDIA", f"{text.readable(path.name)} is not playable video or audio ({why}).")


def packets(container: InputContainer, *streams: Any) -> Iterator[Any]:
    """Yield every packet that has data, and carry on after a stretch that cannot be parsed."""
    failures = 0
    while failures < _DEMUX_RETRIES:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except av.FFmpegError, IndexError:  # IndexError: damage made a stream appear that the header lacks
            failures += 1
            logger.debug("A stretch of the file cannot be parsed (failure %d in a row).", failures)


def decode(stream: Any, packet: Any | None, damage: Damage) -> list[Any]:
    """Return the frames that a packet completes, and add it to `damage` if it is bad. None flushes the decoder."""
    try:
        frames: list[Any] = stream.codec_context.decode(packet)
    except av.FFmpegError:
        if packet is not None:
            damage.packets += 1
            damage.seconds += float((packet.duration or 0) * stream.time_base)
        return []
    return frames


def origin(container: InputContainer) -> float:
    """Return the container's time at which a player shows 0:00."""
    start = (container.start_time or 0) / av.time_base
    return 0.0 if -_PRIMING_SECONDS < start < 0 else start


def seek(container: InputContainer, stream: Any, seconds: float) -> None:
    """Go to a keyframe near the time. Some containers land late, so the caller checks."""
    target = int((max(seconds, 0) + origin(container)) / float(stream.time_base))
    container.seek(target, stream=stream)


def try_seek(container: InputContainer, stream: Any, seconds: float) -> None:
    """Seek if the file allows it, and otherwise stay where it is."""
    try:
        seek(container, stream, seconds)
    except av.FFmpegError:
        logger.debug("The file cannot seek to %.3f s, so it is read from where it stands.", seconds)


def frame_rate(stream: Any) -> float:
    """Return a video stream's nominal frames for each second, or a usual rate if it names none."""
    return float(stream.guessed_rate or _ASSUMED_FRAME_RATE)
