"""A quick guess, from edges alone, at where text may be and how large. It spares the detector most of each frame."""

from typing import NamedTuple

import cv2
import numpy as np

from video_context.media.picture import Image

Rect = tuple[int, int, int, int]  # x0, y0, x1, y1 in pixels

_EDGE = 22  # gray levels; dim comments in a dark editor are just above it
_BOLD_EDGE = 55  # An overlay stands out this much from a picture, and most of the picture does not.
_POLE = 13  # pixels of the shrunken picture; anything thinner is no word, and would tie a word to its background
_LETTER_GAP = 9  # pixels of the shrunken picture
_SMALLEST_TEXT = 5  # pixels of the full picture, for lower-case letters
_DETECTOR_TEXT_HEIGHT = 15  # pixels; the least at which the detector is reliable
_COARSE_SIDE = 960  # pixels across the whole frame, where the size of any text is unknown


class Blob(NamedTuple):
    rect: Rect
    wordlike: bool
    strokes: float  # edges crossed for each line height of its length; about 4 to 8 in text

    @property
    def width(self) -> int:
        return self.rect[2] - self.rect[0]

    @property
    def height(self) -> int:
        return self.rect[3] - self.rect[1]


class Region(NamedTuple):
    rect: Rect
    scale: float
    blobs: list[Blob]
    coarse: bool

    @property
    def edges(self) -> float:
        """Those crossed along its most text-like blob; about three for each letter."""
        return max(blob.strokes * blob.width / blob.height for blob in self.blobs)

    @property
    def cost(self) -> float:
        """The pixels that the detector has to process."""
        return ((self.rect[2] - self.rect[0]) * self.scale + 16) * ((self.rect[3] - self.rect[1]) * self.scale + 16)


def edges(small: Image, frame_height: int, bold: bool) -> Image:
    """Upright edges only, so that underlines vanish and close lines stay apart; less the long rules."""
    steps = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((1, 2), np.uint8))
    found = cv2.threshold(steps, _BOLD_EDGE if bold else _EDGE, 255, cv2.THRESH_BINARY)[1]
    rule = np.ones((frame_height // 4 | 1, 1), np.uint8)
    if len(small) < len(rule):
        return found
    return cv2.subtract(
        found, cv2.morphologyEx(found, cv2.MORPH_OPEN, rule, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    )


def blobs(ink: Image, top: int, shrink: int, cluttered: bool = False) -> list[Blob]:
    """Edges joined into words and lines. `ink` starts at row `top` of a picture shrunken by `shrink`."""
    joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, _LETTER_GAP), np.uint8))
    if cluttered:
        joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((1, _POLE), np.uint8))
    outlines, nesting = cv2.findContours(joined, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    found = []
    for index in np.flatnonzero(nesting[0, :, 3] < 0).tolist()[::-1] if outlines else []:
        x, y, w, h = cv2.boundingRect(outlines[index])
        if h * shrink < _SMALLEST_TEXT or w < 3:
            continue
        wordlike, strokes = w >= 1.5 * h and cv2.countNonZero(joined[y : y + h, x : x + w]) >= 0.35 * w * h, 0.0
        if wordlike:
            middle = ink[y + h // 3 : y + h - h // 3, x : x + w]
            strokes = np.count_nonzero(middle[:, 1:] > middle[:, :-1]) / len(middle) * h / w
        found.append(
            Blob((x * shrink, (y + top) * shrink, (x + w) * shrink, (y + top + h) * shrink), wordlike, strokes)
        )
    return found


def regions(found: list[Blob], width: int, height: int) -> list[Region]:
    """Neighbouring blobs grouped, each group with the scale that its smallest words need."""
    groups = _grouped([b for b in found if b.height <= height / 6]) + _grouped(
        [b for b in found if b.height > height / 6]
    )
    result = []
    for (x0, y0, x1, y1), members in groups:
        words = [blob for blob in members if blob.wordlike]
        coarse = _area(words) < 0.4 * _area(members)
        if coarse:
            tallest = max(blob.height for blob in members)
            scale = min(1.5, _COARSE_SIDE / max(width, height))
            scale = scale if tallest > height / 6 or len(members) > 8 else 1.3 * _DETECTOR_TEXT_HEIGHT / tallest
        else:
            heights = np.repeat([blob.height for blob in words], [blob.width for blob in words])
            scale = _DETECTOR_TEXT_HEIGHT / float(np.quantile(heights, 0.2))
        rect = max(0, x0), max(0, y0), min(width, x1), min(height, y1)
        result.append(Region(rect, min(scale, 2 if max(width, height) < 1000 else 1.3), members, coarse))
    return result


def _area(found: list[Blob]) -> int:
    return sum(blob.width * blob.height for blob in found)


def _grouped(found: list[Blob]) -> list[tuple[Rect, list[Blob]]]:
    groups: list[tuple[Rect, list[Blob]]] = []
    for blob in found:
        x0, y0, x1, y1 = blob.rect
        across, down = min(blob.height, 80) * 3 // 2 + 6, min(blob.height, 80) // 2 + 3
        rect, members = (x0 - across, y0 - down, x1 + across, y1 + down), [blob]
        while touching := [group for group in groups if overlap(group[0], rect)]:
            for other, others in touching:
                groups.remove((other, others))
                rect, members = union(rect, other), others + members
        groups.append((rect, members))
    return groups


def overlap(a: Rect, b: Rect) -> int:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


def union(a: Rect, b: Rect) -> Rect:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def same_line(a: Rect, b: Rect, gap: float) -> bool:
    """Whether two rectangles of like height share a row, at most `gap` heights apart."""
    low, high = sorted((a[3] - a[1], b[3] - b[1]))
    shared = min(a[3], b[3]) - max(a[1], b[1])
    return shared > 0.7 * low and high < 2.5 * low and max(a[0], b[0]) - min(a[2], b[2]) < gap * high
