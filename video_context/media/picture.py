"""A decoded frame as a player shows it: upright, progressive, in square pixels and standard range."""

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
from video_context.media.ffmpeg import run

Image = NDArray[Any]  # 8 bits: gray, or blue, green and red
VideoFrame = av.VideoFrame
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
_THUMBNAIL_GRID = (128, 72)  # samples that are taken from each plane
_THUMBNAIL_WIDTH = 32  # to which they are averaged
_THUMBNAIL_HEIGHT = 18
_NEGLIGIBLE_ENTRY = 0.7  # of a display matrix's largest entry. This rounds its angle to a quarter turn.
_JPEG_QUALITIES = (88, 70)  # tried in turn, before the image is made smaller
_JPEG_SHRINK = 0.75


@dataclass(frozen=True)
class Picture:
    """A decoded frame, its time in seconds, and how a player would stretch and turn it."""

    frame: av.VideoFrame
    time: float
    size: tuple[int, int]  # width and height in square pixels, before any turn
    matrix: tuple[int, ...] | None  # the signs of the display matrix

    @property
    def is_hdr(self) -> bool:
        """Whether the frame needs tone mapping."""
        return self.frame.color_trc in _HDR_TRANSFERS

    def gray(self) -> Image:
        """Return the brightness alone, which mostly needs no conversion."""
        frame = self._progressive()
        if frame.format.name not in _LUMA_FIRST:
            frame = frame.reformat(format="gray")
        return self._upright(_plane_pixels(frame.planes[0]))

    def colour(self, ffmpeg: Ffmpeg) -> Image:
        """Return the picture in blue, green and red, with HDR mapped to the standard range."""
        frame = self._progressive()
        if transfer := _HDR_TRANSFERS.get(self.frame.color_trc):
            return self._upright(_tone_map(frame, transfer, ffmpeg()))
        return self._upright(frame.to_ndarray(format="bgr24"))

    def _progressive(self) -> av.VideoFrame:
        if not self.frame.interlaced_frame:
            return self.frame
        graph = filter_chain(self.frame, ("yadif", "mode=send_frame"))
        graph.vpush(self.frame)
        graph.vpush(None)
        filtered: av.VideoFrame = graph.vpull()
        return filtered

    def _upright(self, image: Image) -> Image:
        if image_size(image) != self.size:
            image = cv2.resize(image, self.size, interpolation=cv2.INTER_CUBIC)
        if not self.matrix:
            return image
        x_to_x, x_to_y, y_to_x, y_to_y = self.matrix
        if x_to_x:
            across, down = x_to_x, y_to_y
        else:  # It is a quarter turn.
            image = cv2.transpose(image)
            across, down = y_to_x, x_to_y
        if across < 0 and down < 0:
            return cv2.flip(image, -1)
        if across < 0:
            return cv2.flip(image, 1)
        if down < 0:
            return cv2.flip(image, 0)
        return image


def image_size(image: Image) -> tuple[int, int]:
    """Return the width and the height, in the order that OpenCV takes them."""
    height, width = image.shape[:2]
    return width, height


def shrunk(image: Image, scale: float) -> Image:
    """Return the image at that share of its width and height."""
    size = [max(1, round(length * scale)) for length in image_size(image)]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def filter_chain(frame: av.VideoFrame, *filters: tuple[str, str]) -> av.filter.Graph:
    """Return a graph that passes frames like this one through the filters, each given by its name and options."""
    graph = av.filter.Graph()
    options = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
    nodes = [graph.add("buffer", options), *(graph.add(*each) for each in filters), graph.add("buffersink")]
    graph.link_nodes(*nodes).configure()
    return graph


def thumbnail(frame: av.VideoFrame) -> Image:
    """Return a tiny copy of the frame, not turned, with one row of values for each of its three planes."""
    if frame.format.name not in _PLANAR:
        frame = frame.reformat(*_THUMBNAIL_GRID, "yuv444p", interpolation="POINT")
    # They are sampled rather than scaled, which would cost as much as decoding.
    grids = [cv2.resize(_plane_pixels(each), _THUMBNAIL_GRID, interpolation=cv2.INTER_NEAREST) for each in frame.planes]
    size = (_THUMBNAIL_WIDTH, 3 * _THUMBNAIL_HEIGHT)
    return cv2.resize(np.vstack(grids), size, interpolation=cv2.INTER_AREA).reshape(3, -1)


def _plane_pixels(plane: Any) -> Image:
    padded_rows = np.frombuffer(plane, np.uint8)[: plane.height * plane.line_size].reshape(plane.height, -1)
    return padded_rows[:, : plane.width]


def display_size(stream: Any, frame: av.VideoFrame) -> tuple[int, int]:
    """Return the frame's width and height in square pixels. Raise if it has too many."""
    aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    width = max(2, round(frame.width * aspect))
    limits.check("The pixel count of a frame", width * frame.height, limits.FRAME_PIXELS, "Scale it to 8K.")
    return width, frame.height


def display_matrix(frame: av.VideoFrame) -> tuple[int, ...] | None:
    """Return the signs of the four entries that turn and mirror the frame, or None if it has no such matrix."""
    data: Any = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return None
    entries = np.frombuffer(data, np.int32)[[0, 1, 3, 4]].astype(float)
    negligible = _NEGLIGIBLE_ENTRY * abs(entries).max()
    return tuple(int(np.sign(entry)) if abs(entry) > negligible else 0 for entry in entries)


def _tone_map(frame: av.VideoFrame, transfer: str, ffmpeg: str) -> Image:
    """Convert an HDR frame with the FFmpeg program, since PyAV's FFmpeg has no zscale filter."""
    arguments = f"""-v error -f rawvideo -pix_fmt rgb48le -s {frame.width}x{frame.height} -i -
        -vf {_TONE_MAP.format(transfer=transfer)} -f rawvideo -pix_fmt bgr24 -""".split()
    pixels = frame.to_ndarray(format="rgb48le").tobytes()
    output = run(ffmpeg, arguments, timeout=_TONE_MAP_SECONDS, failure=_tone_map_failure, data=pixels)
    return np.frombuffer(output.data, np.uint8).reshape(frame.height, frame.width, 3)


def _tone_map_failure(reason: str) -> VideoContextError:
    return VideoContextError("VISUAL_FAILED", f"FFmpeg could not convert HDR ({reason}).", "Use the bundled FFmpeg.")


def jpeg(image: Image, side: int = limits.IMAGE_SIDE_PIXELS) -> bytes:
    """Return the image as a JPEG that is no longer than `side`, and has no more bytes than an MCP client accepts."""
    scale = min(1.0, side / max(image_size(image)))
    while True:
        fitted = shrunk(image, scale)
        for quality in _JPEG_QUALITIES:
            _, encoded = cv2.imencode(".jpg", fitted, [cv2.IMWRITE_JPEG_QUALITY, quality])
            if encoded.size <= limits.IMAGE_BYTES:
                return encoded.tobytes()
        scale *= _JPEG_SHRINK
