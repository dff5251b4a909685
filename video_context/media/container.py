"""Opening a media file safely, and reading its packets past damage."""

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


@dataclass
class Damage:
    """What a pass over a stream could not decode."""

    packets: int = 0
    seconds: float = 0.0

    @property
    def matters(self) -> bool:
        """Many sound files start with one bad packet, which no listener notices."""
        return self.packets > 2 or self.seconds >= 0.1


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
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
    return VideoContextError("UNSUPPORTED_MEDIA", f"{text.readable(path.name)} is not playable video or audio ({why}).")


def packets(container: InputContainer, *streams: Any) -> Iterator[Any]:
    """Every packet with data, carrying on after a stretch that cannot be parsed."""
    failures = 0
    while failures < _DEMUX_RETRIES:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except (av.FFmpegError, IndexError):  # IndexError: damage made a stream appear that the header lacks
            failures += 1


def decode(stream: Any, packet: Any | None, damage: Damage) -> list[Any]:
    """The frames that a packet completes. None flushes the decoder."""
    try:
        frames: list[Any] = stream.codec_context.decode(packet)
    except av.FFmpegError:
        if packet is not None:
            damage.packets += 1
            damage.seconds += float((packet.duration or 0) * stream.time_base)
        return []
    return frames


def origin(container: InputContainer) -> float:
    """The container's time at which a player shows 0:00."""
    start = (container.start_time or 0) / av.time_base
    return 0.0 if -0.5 < start < 0 else start  # A slightly negative start is audio priming, which is not played.


def seek(container: InputContainer, stream: Any, seconds: float) -> None:
    """Go to a keyframe near the time. Some containers land late, so the caller checks."""
    target = int((max(seconds, 0) + origin(container)) / float(stream.time_base))
    container.seek(target, stream=stream)
