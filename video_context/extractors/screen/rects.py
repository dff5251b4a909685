"""Upright rectangles of pixels, and the tilted ones that a detector finds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from video_context.media.picture import Image, image_size

Quad = NDArray[np.float32]  # four corners, clockwise from the top left


class Rect(NamedTuple):
    """A rectangle of whole pixels. Its right and bottom edges lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        """The width in pixels."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """The height in pixels."""
        return self.bottom - self.top

    @property
    def area(self) -> int:
        """The count of its pixels."""
        return max(0, self.width) * max(0, self.height)

    def overlap(self, other: Rect) -> int:
        """Return the count of the pixels that are in both."""
        down = min(self.bottom, other.bottom) - max(self.top, other.top)
        if down <= 0:
            return 0
        return down * max(0, min(self.right, other.right) - max(self.left, other.left))

    def union(self, other: Rect) -> Rect:
        """Return the smallest rectangle that holds both."""
        return Rect(
            min(self.left, other.left),
            min(self.top, other.top),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )

    def moved(self, across: int, down: int) -> Rect:
        """Return the rectangle at that offset."""
        return Rect(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def without_margins(self, divisor: int) -> Rect:
        """Return the rectangle less `height // divisor` rows at its top, and as many at its bottom."""
        margin = self.height // divisor
        return Rect(self.left, self.top + margin, self.right, self.bottom - margin)

    def crop(self, image: Image) -> Image:
        """Return a view of that part of the image."""
        return image[self.top : self.bottom, self.left : self.right]

    def as_quad(self) -> Quad:
        """Return its four corners."""
        left, top, right, bottom = self
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)


def bounds(quad: Quad, image: Image) -> Rect:
    """Return the upright rectangle around the quad, as far as it lies in the image."""
    corners = np.round([quad.min(axis=0), quad.max(axis=0)]).clip(0, image_size(image))
    return Rect(*corners.astype(int).ravel().tolist())
