"""How long and how large a file's streams really are, found from their packets."""

import math
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av

from video_context.media import frames, h264
from video_context.media.container import frame_rate, open_media, origin, packets, seek
from video_context.media.probe import TAIL_SECONDS, Media

_PADDING_SECONDS = 0.1  # Sound that outlasts the picture by less is only its codec's last packets.
_ROUNDING_SECONDS = 0.002  # Matroska keeps times in milliseconds.


class StreamEnds(NamedTuple):
    """Where a file ends, in seconds that are rounded down to whole frames. `picture` is 0 if it has none."""

    picture: Fraction
    whole: Fraction  # later than the picture's where sound goes on after it


def ends(media: Media, rate: Fraction, duration: float) -> StreamEnds:
    """Return where a file's picture and sound end, which is at `duration` at the latest."""

    def end_of(index: int) -> Fraction:
        return whole_frames(min(duration, end_seconds(media.path, index)), rate)

    picture = Fraction(0) if media.video is None else end_of(media.video)
    if picture and duration - picture <= _PADDING_SECONDS:
        return StreamEnds(picture, picture)
    sound = max((end_of(track.stream) for track in media.audio), default=picture)
    if picture and sound - picture <= _PADDING_SECONDS:
        return StreamEnds(picture, picture)
    return StreamEnds(picture, sound)


def whole_frames(seconds: float, rate: Fraction) -> Fraction:
    """Round a time down to the start of a frame."""
    return math.floor((seconds + _ROUNDING_SECONDS) * rate) / rate


def end_seconds(path: Path, index: int) -> float:
    """Return when the stream's last frame ends. A header gives only the longest stream's length, or none."""
    with open_media(path) as container:
        declared = (container.duration or 0) / av.time_base
        if declared > TAIL_SECONDS:
            with suppress(av.FFmpegError):
                seek(container, container.streams[index], declared - TAIL_SECONDS)
                if end := _read_to_end(container, index):
                    return end
    with open_media(path) as container:
        return _read_to_end(container, index)


def _read_to_end(container: Any, index: int) -> float:
    stream = container.streams[index]
    zero = origin(container)
    tick = float(stream.time_base)
    usual_seconds = 1 / frame_rate(stream) if stream.type == "video" else tick
    end = 0.0
    for packet in packets(container, stream):
        if not packet.is_discard:  # An edit list may hide it.
            start = end if packet.pts is None else packet.pts * tick - zero
            end = max(end, start + (packet.duration * tick if packet.duration else usual_seconds))
    return end


def frame_sizes(path: Path, index: int) -> list[tuple[float, tuple[int, int]]]:
    """Return a time and a frame size for each different set of parameters in an H.264 stream.

    Only new parameters can change the size, so these are all the sizes that it has.
    """
    times: dict[frozenset[bytes], float] = {}
    with open_media(path) as container:
        stream: Any = container.streams[index]
        zero = origin(container)
        for packet in packets(container, stream):
            if packet.is_keyframe and packet.pts is not None:
                times.setdefault(h264.sets_in(packet), max(0, float(packet.pts * packet.time_base) - zero))
    decoded = [(time, frames.frame_at(path, index, time).frame) for time in times.values()]
    return [(time, (frame.width, frame.height)) for time, frame in decoded]
