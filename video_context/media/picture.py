"""A decoded frame as a player shows it: upright, progressive, in square pixels and standard range."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import av
import av.filter
import cv2
import numpy as np
from numpy.typing import NDArray

from video_context.core import limits
from video_context.core.errors import VideoContextError

Image = NDArray[Any]  # 8 bits: gray, or blue, green and red
Frame = av.VideoFrame
Ffmpeg = Callable[[], str]  # finds the program, which only HDR needs

_HDR_TRANSFERS = {16: "smpte2084", 18: "arib-std-b67"}
_PLANAR = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"}
_LUMA_FIRST = _PLANAR | {"nv12", "gray"}
_TONE_MAP = (
    "format=gbrp16le,setparams=range=pc:colorspace=gbr:color_primaries=bt2020:color_trc={transfer},"
    "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,tonemap=mobius:desat=0:peak=4.93,"
    "zscale=t=bt709,format=gbrp"
)
_TONE_MAP_SECONDS = 40


@dataclass(frozen=True)
class Picture:
    frame: av.VideoFrame
    time: float
    size: tuple[int, int]  # width and height in square pixels, before any turn
    matrix: tuple[int, ...] | None  # the signs of the display matrix

    def gray(self) -> Image:
        frame = self._progressive()
        return self._upright(
            _rows((frame if frame.format.name in _LUMA_FIRST else frame.reformat(format="gray")).planes[0])
        )

    @property
    def is_hdr(self) -> bool:
        return self.frame.color_trc in _HDR_TRANSFERS

    def colour(self, ffmpeg: Ffmpeg) -> Image:
        frame = self._progressive()
        if transfer := _HDR_TRANSFERS.get(self.frame.color_trc):
            return self._upright(_tone_map(frame, transfer, ffmpeg()))
        return self._upright(frame.to_ndarray(format="bgr24"))

    def _progressive(self) -> av.VideoFrame:
        if not self.frame.interlaced_frame:
            return self.frame
        graph, frame = av.filter.Graph(), self.frame
        source = graph.add(
            "buffer", f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
        )
        graph.link_nodes(source, graph.add("yadif", "mode=send_frame"), graph.add("buffersink")).configure()
        graph.vpush(frame)
        graph.vpush(None)
        filtered: av.VideoFrame = graph.vpull()
        return filtered

    def _upright(self, image: Image) -> Image:
        if image.shape[1::-1] != self.size:
            image = cv2.resize(image, self.size, interpolation=cv2.INTER_CUBIC)
        if not self.matrix:
            return image
        a, b, c, d = self.matrix
        image, across, down = (image, a, d) if a else (cv2.transpose(image), c, b)
        if across < 0 or down < 0:
            image = cv2.flip(image, -1 if across < 0 and down < 0 else 1 if across < 0 else 0)
        return image


def thumbnail(frame: av.VideoFrame) -> Image:
    """A row for each plane, not turned. Sampled rather than scaled, which would cost as much as decoding."""
    planar = frame if frame.format.name in _PLANAR else frame.reformat(128, 72, "yuv444p", interpolation="POINT")
    grids = [cv2.resize(_rows(plane), (128, 72), interpolation=cv2.INTER_NEAREST) for plane in planar.planes]
    return cv2.resize(np.vstack(grids), (32, 54), interpolation=cv2.INTER_AREA).reshape(3, -1)


def _rows(plane: Any) -> Image:
    return np.frombuffer(plane, np.uint8)[: plane.height * plane.line_size].reshape(plane.height, -1)[:, : plane.width]


def geometry(stream: Any, frame: av.VideoFrame) -> tuple[tuple[int, int], tuple[int, ...] | None]:
    aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    size = max(2, round(frame.width * aspect)), frame.height
    limits.check("The pixel count of a frame", size[0] * size[1], limits.FRAME_PIXELS, "Scale it to 8K.")
    data: Any = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return size, None
    entries = np.frombuffer(data, np.int32)[[0, 1, 3, 4]].astype(float)
    return size, tuple(int(np.sign(entry)) if abs(entry) > 0.7 * abs(entries).max() else 0 for entry in entries)


def _tone_map(frame: av.VideoFrame, transfer: str, ffmpeg: str) -> Image:
    # PyAV's FFmpeg has no zscale filter.
    raw = ["-f", "rawvideo", "-pix_fmt"]
    command = [ffmpeg, "-v", "error", *raw, "rgb48le", "-s", f"{frame.width}x{frame.height}", "-i", "-"]
    command += ["-vf", _TONE_MAP.format(transfer=transfer), *raw, "bgr24", "-"]
    pixels = frame.to_ndarray(format="rgb48le").tobytes()
    done = subprocess.run(command, input=pixels, capture_output=True, timeout=_TONE_MAP_SECONDS, check=False)
    if done.returncode:
        problem = done.stderr.decode(errors="replace")[-300:].strip()
        raise VideoContextError(
            "VISUAL_FAILED", f"FFmpeg could not convert HDR ({problem}).", "Use the bundled FFmpeg."
        )
    return np.frombuffer(done.stdout, np.uint8).reshape(frame.height, frame.width, 3)


def jpeg(image: Image, side: int = limits.IMAGE_SIDE_PIXELS) -> bytes:
    """Within a client's limits."""
    scale = min(1.0, side / max(image.shape[:2]))
    while True:
        width, height = (max(1, round(length * scale)) for length in image.shape[1::-1])
        fitted = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        for quality in (88, 70):
            data = cv2.imencode(".jpg", fitted, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
            if len(data) <= limits.IMAGE_BYTES:
                return data
        scale *= 0.75
