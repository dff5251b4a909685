"""Keyframes as one variable-rate video: a slide that gains a bullet costs only the bullet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from video_context.media.picture import Image

_MILLISECONDS = Fraction(1, 1000)
# Sharp enough to read 12 px text again; a short group keeps any one frame quick to reach.
_PARAMETERS = "qp=27:keyint=12:scenecut=0:cabac=1:8x8dct=1:partitions=i8x8,i4x4"
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": _PARAMETERS}


@contextmanager
def writer(path: Path) -> Iterator[Callable[[float, Image], None]]:
    with path.open("wb") as file, av.open(file, "w", format="matroska") as container:
        streams: list[Any] = []

        def write(time: float, image: Image) -> None:
            if not streams:
                streams.append(_add_stream(container, *image.shape[:2]))
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = round(time * 1000), _MILLISECONDS
            container.mux(streams[0].encode(frame))

        yield write
        for stream in streams:
            container.mux(stream.encode(None))


def _add_stream(container: Any, height: int, width: int) -> Any:
    stream = container.add_stream("libx264", rate=1, options=_X264)
    context = stream.codec_context
    context.width, context.height, context.thread_count = width, height, 1
    context.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"
    stream.time_base = context.time_base = _MILLISECONDS
    return stream
