"""Decoding the frame at one moment."""

from contextlib import closing
from functools import partial
from pathlib import Path

from video_context.media import b_frames
from video_context.media.container import open_media
from video_context.media.decoding import pictures_from
from video_context.media.picture import Image, Picture

_ROUNDING_SECONDS = 0.0006  # Public times are rounded to milliseconds.


def frame_at(path: Path, index: int, seconds: float) -> Picture:
    """Return the frame on screen at that time: the last that starts by then, or else the first of all."""
    seconds += _ROUNDING_SECONDS
    with closing(pictures_from(path, index, seconds, partial(b_frames.leading_to, seconds=seconds))) as pictures:
        shown = next(pictures)
        for picture in pictures:
            if picture.time > seconds:
                break
            shown = picture
        return shown


def keyframe(path: Path, seconds: float) -> Image:
    """Return one picture of a file that `media.keyframes` wrote, whose times are the video's own."""
    with open_media(path) as container:
        stream = container.streams.video[0]
        container.seek(round(seconds * 1000), stream=stream)
        for frame in container.decode(stream):
            if (frame.time or 0) + _ROUNDING_SECONDS >= seconds:
                break
        return frame.to_ndarray(format="bgr24")
