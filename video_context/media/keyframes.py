"""Keyframes as one variable-rate video: a slide that gains a bullet costs only the bullet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.video.frame import PictureType

from video_context.media.canvas import Canvas, colours, conformed
from video_context.media.picture import Ffmpeg, Picture

_MILLISECONDS = Fraction(1, 1000)
# Sharp enough to read 12 px text again; a short group keeps any one frame quick to reach.
_PARAMETERS = "qp=27:keyint=12:scenecut=0:cabac=1:8x8dct=1:partitions=i8x8,i4x4"
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": _PARAMETERS}


@contextmanager
def writer(path: Path, ffmpeg: Ffmpeg) -> Iterator[Callable[[Picture], None]]:
    """Yield a function that adds a picture to the file, at the picture's own time. The first one sets the size."""
    with path.open("wb") as file, av.open(file, "w", format="matroska") as container:
        stream: Any = None
        canvas: Canvas | None = None

        def write(picture: Picture) -> None:
            nonlocal stream, canvas
            if canvas is None:
                height, width = picture.gray().shape
                canvas = Canvas(width, height, Fraction(1), fill=False, colours=colours(picture))
                stream = _add_stream(container, canvas)
            frame = conformed(picture, canvas, ffmpeg, pixel_format=stream.codec_context.pix_fmt)
            frame.pts = round(picture.time * 1000)
            frame.time_base = _MILLISECONDS
            frame.pict_type = PictureType.NONE
            container.mux(stream.encode(frame))

        yield write
        if stream is not None:
            container.mux(stream.encode(None))


def _add_stream(container: Any, canvas: Canvas) -> Any:
    stream = container.add_stream("libx264", rate=1, options=_X264)
    context = stream.codec_context
    context.width, context.height = canvas.size
    context.thread_count = 1
    context.pix_fmt = "yuv444p" if canvas.width % 2 or canvas.height % 2 else "yuv420p"
    context.colorspace, context.color_primaries, context.color_trc = canvas.colours
    stream.time_base = context.time_base = _MILLISECONDS
    return stream
