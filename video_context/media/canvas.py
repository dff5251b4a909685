"""The size and the colours of an output, and fitting pictures to them."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import av
import cv2
import numpy as np

from video_context.media.picture import Ffmpeg, Image, Picture, image_size

_BT709 = 1
_FULL_RANGE = 2
_NOT_TURNED = (1, 0, 0, 1)
# Broadcasts change between these sizes, whose pixels are not square, while the picture keeps its shape.
_ANAMORPHIC_SIZES = {(1440, 1080), *product((352, 480, 528, 544, 704, 720), (480, 576))}
_SAME_SHAPE_PIXELS = 2  # A picture that would miss the canvas's width by no more is stretched, and gets no bars.
_AVERAGING_SCALE = 0.6  # Below this scale, cubic interpolation would alias.


class ColourTags(NamedTuple):
    """How a frame's values stand for colours, in the numbers of ITU-T H.273."""

    matrix: int
    primaries: int
    transfer: int


_STANDARD_COLOURS = ColourTags(_BT709, _BT709, _BT709)


class Canvas(NamedTuple):
    """What every frame of an output has in common."""

    width: int
    height: int
    rate: Fraction
    fill: bool  # crop to cover it, rather than add bars
    colours: ColourTags = _STANDARD_COLOURS

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.width, self.height


def colours(picture: Picture) -> ColourTags:
    """Return the colours to write this picture in: its own if it needs no conversion, and otherwise BT.709."""
    if not _is_plain(picture):
        return _STANDARD_COLOURS
    frame = picture.frame
    return ColourTags(int(frame.colorspace), int(frame.color_primaries), int(frame.color_trc))


def _is_plain(picture: Picture) -> bool:
    """Tell whether the frame's pixels are already what a player shows."""
    frame = picture.frame
    is_upright = not picture.matrix or picture.matrix == _NOT_TURNED
    is_usual = frame.format.name == "yuv420p" and frame.color_range != _FULL_RANGE and not frame.interlaced_frame
    return is_upright and is_usual and not picture.is_hdr and picture.size == (frame.width, frame.height)


def suits(picture: Picture, canvas: Canvas) -> bool:
    """Tell whether the frame can go on the canvas unchanged."""
    return _is_plain(picture) and picture.size == canvas.size and colours(picture) == canvas.colours


def conformed(
    picture: Picture, canvas: Canvas, ffmpeg: Ffmpeg, brightness: float = 1, pixel_format: str = "yuv420p"
) -> av.VideoFrame:
    """Return the picture as a frame of the canvas, by the cheapest way. That may be the picture's own frame."""
    picture = _in_own_shape(picture)
    width, height = picture.size
    is_same_shape = abs(width * canvas.height / height - canvas.width) <= _SAME_SHAPE_PIXELS
    if brightness == 1 and pixel_format == "yuv420p":
        if suits(picture, canvas):
            return picture.frame
        if is_same_shape and _is_plain(picture) and colours(picture) == canvas.colours:
            return picture.frame.reformat(canvas.width, canvas.height, interpolation="BICUBIC")
    image = _placed(picture.colour(ffmpeg), canvas, cover=canvas.fill or is_same_shape)
    if brightness != 1:
        image = cv2.convertScaleAbs(image, alpha=brightness)
    return _as_frame(image, canvas, pixel_format)


def _in_own_shape(picture: Picture) -> Picture:
    """Give a picture from after a change of size its own size, in place of that of the first that was decoded."""
    coded_size = picture.frame.width, picture.frame.height
    _, height = picture.size
    if picture.frame.height == height or coded_size in _ANAMORPHIC_SIZES:
        return picture
    return replace(picture, size=coded_size)


def _placed(image: Image, canvas: Canvas, cover: bool) -> Image:
    """Centre the image on the canvas, either cropped to cover it or whole between black bars."""
    full_width, full_height = image_size(image)
    scales = canvas.width / full_width, canvas.height / full_height
    scale = max(scales) if cover else min(scales)
    width = min(full_width, round(canvas.width / scale))
    height = min(full_height, round(canvas.height / scale))
    left = (full_width - width) // 2
    top = (full_height - height) // 2
    size = canvas.size if cover else (max(1, round(width * scale)), max(1, round(height * scale)))
    interpolation = cv2.INTER_AREA if scale < _AVERAGING_SCALE else cv2.INTER_CUBIC
    scaled = cv2.resize(image[top : top + height, left : left + width], size, interpolation=interpolation)
    scaled_width, scaled_height = size
    across = canvas.width - scaled_width
    down = canvas.height - scaled_height
    return cv2.copyMakeBorder(
        scaled, down // 2, down - down // 2, across // 2, across - across // 2, cv2.BORDER_CONSTANT
    )


def black_frame(canvas: Canvas) -> av.VideoFrame:
    """Return a black frame of the canvas."""
    return _as_frame(np.zeros((canvas.height, canvas.width, 3), np.uint8), canvas)


def _as_frame(image: Image, canvas: Canvas, pixel_format: str = "yuv420p") -> av.VideoFrame:
    matrix = "ITU709" if canvas.colours.matrix == _BT709 else "ITU601"
    return av.VideoFrame.from_ndarray(image, format="bgr24").reformat(
        format=pixel_format, dst_colorspace=matrix, dst_color_range="MPEG"
    )
