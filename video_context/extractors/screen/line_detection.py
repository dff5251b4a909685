"""Detecting the lines of text in a region, and cutting them out for the recogniser."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from video_context.extractors.screen.ocr import Engine
from video_context.extractors.screen.rects import Quad, Rect, bounds
from video_context.extractors.screen.text_regions import Region, on_same_line
from video_context.media.picture import Image, image_size


@dataclass(frozen=True)
class LineDetectionParameters:
    """The tuned numbers for running the detector, and for mending the lines that it finds."""

    band_pixels: int = 700_000  # for one call of the detector, which bounds its memory
    band_margin_pixels: int = 40  # scaled rows that neighbouring bands share
    least_scaled_pixels: int = 8  # along each side of what the detector is given
    least_line_pixels: int = 5  # along each side of a line
    word_gap: float = 1.5  # line heights. Pieces of a row that are closer than this are one line.
    level_slope: float = 0.25  # line heights, by which the ends of a level line may differ
    vertical_aspect: float = 2  # A line that is this many times as high as it is wide runs downwards.
    tallest_slice: float = 0.06  # of the frame's height. A taller region is not grown to take in whole letters.
    slice_reach_pixels: int = 2  # A region's edge this near to a line may cut through it,
    slice_contrast: float = 0.7  # and does so if that row has this share of the line's contrast.
    least_punctuated_pixels: int = 8  # The ends of a lower line are not searched for punctuation.
    margin_divisor: int = 8  # A line's height over this is left out at its top and bottom in that search.
    mark_contrast: float = 0.35  # share of the line's contrast that a punctuation mark has
    longest_punctuation: int = 5  # line heights. Marks that go on for longer are a pattern.
    clear_after_marks: float = 0.5  # line heights of background that must follow them
    margin_after_marks: float = 0.25  # line heights of that background, which are kept


_LINES = LineDetectionParameters()


def detect(engine: Engine, gray: Image, region: Region) -> list[Quad]:
    """Return the whole lines through the region's blobs. The region grows while a line runs into its side."""
    frame_width, frame_height = image_size(gray)
    while True:
        whole = _joined([_with_punctuation(quad, gray) for quad in _detect_in_bands(engine, gray, region)], gray)
        found = [quad for quad in whole if _is_wanted(bounds(quad, gray), region)]
        lines = [bounds(quad, gray) for quad in found]
        searched = region.rect
        grown = searched
        if any(line.left <= searched.left + 1 for line in lines):
            grown = grown._replace(left=max(0, searched.left - searched.width))
        if any(line.right >= searched.right - 1 for line in lines):
            grown = grown._replace(right=min(frame_width, searched.right + searched.width))
        if _shows_only_a_slice(region, lines, gray):
            top = max(0, searched.top - searched.height)
            bottom = min(frame_height, searched.bottom + searched.height)
            region = region._replace(rect=grown._replace(top=top, bottom=bottom), scale=region.scale / 2)
        elif grown != searched:
            region = region._replace(rect=grown)
        else:
            return found


def _shows_only_a_slice(region: Region, lines: list[Rect], gray: Image) -> bool:
    """Tell whether the region was made for a fragment of a large letter, so that it cuts through its line."""
    if not region.coarse or region.rect.height >= _LINES.tallest_slice * len(gray):
        return False
    return any(_cuts_letters(gray, line, row) for line in lines for row in (region.rect.top, region.rect.bottom))


def _cuts_letters(gray: Image, line: Rect, row: int) -> bool:
    reach = _LINES.slice_reach_pixels
    if not (0 < row < len(gray) and line.top - reach <= row <= line.bottom + reach):
        return False
    return int(np.ptp(gray[row, line.left : line.right])) > _LINES.slice_contrast * int(np.ptp(line.crop(gray)))


def _with_punctuation(quad: Quad, gray: Image) -> Quad:
    """Add a lone `-`, `'` or `>>>` at either end, which the detector leaves off and which in code has meaning."""
    line = bounds(quad, gray)
    height = line.height
    if height < _LINES.least_punctuated_pixels or line.width < height or _rise(quad) != 0:
        return quad
    core = line.without_margins(_LINES.margin_divisor)
    rows = gray[core.top : core.bottom].astype(np.int16)
    contrast = np.abs(rows - int(np.median(rows[:, line.left : line.right])))
    marks = contrast > _LINES.mark_contrast * contrast[:, line.left : line.right].max()
    is_marked = marks.any(axis=0)
    is_crossed = marks[0] & marks[-1]  # A border or a picture crosses the whole row.

    def extended(edge: int, step: int) -> int:
        last_mark = edge
        x = edge
        while 0 <= x < len(is_marked) and abs(x - last_mark) < _LINES.word_gap * height and not is_crossed[x]:
            if abs(x - edge) > _LINES.longest_punctuation * height:
                return edge
            if is_marked[x]:
                last_mark = x
            x += step
        if last_mark == edge or abs(x - last_mark) < int(_LINES.clear_after_marks * height):
            return edge
        return last_mark + step * int(_LINES.margin_after_marks * height)

    return line._replace(left=max(0, extended(line.left, -1)), right=extended(line.right - 1, 1) + 1).as_quad()


def _joined(quads: list[Quad], gray: Image) -> list[Quad]:
    """Join the pieces of each row that are no more than a word's gap apart."""
    lines: list[Quad] = []
    for quad in sorted(quads, key=lambda quad: quad[0, 0]):
        rect = bounds(quad, gray)
        for index, line in enumerate(lines):
            if _is_level(line) and _is_level(quad) and on_same_line(bounds(line, gray), rect, _LINES.word_gap):
                lines[index] = bounds(line, gray).union(rect).as_quad()
                break
        else:
            lines.append(quad)
    return lines


def _detect_in_bands(engine: Engine, gray: Image, region: Region) -> Iterator[Quad]:
    """Scale the region, run the detector on it band by band, and yield the lines in pixels of the frame."""
    rect = region.rect
    width = max(_LINES.least_scaled_pixels, round(rect.width * region.scale))
    height = max(_LINES.least_scaled_pixels, round(rect.height * region.scale))
    interpolation = cv2.INTER_AREA if region.scale < 1 else cv2.INTER_CUBIC
    scaled = cv2.resize(rect.crop(gray), (width, height), interpolation=interpolation)
    band_count = math.ceil(width * height / _LINES.band_pixels)
    band_height = math.ceil(height / band_count)
    for start in range(0, height, band_height):
        top = max(0, start - _LINES.band_margin_pixels)
        for quad in engine.detect(scaled[top : start + band_height + _LINES.band_margin_pixels]):
            quad[:, 1] += top
            if start <= quad[:, 1].mean() < start + band_height:
                yield (quad * [rect.width / width, rect.height / height] + [rect.left, rect.top]).astype(np.float32)


def _is_wanted(line: Rect, region: Region) -> bool:
    """Tell whether it is a line of the region's own, and not the slice of a neighbour that its margin takes in."""
    if min(line.width, line.height) < _LINES.least_line_pixels:
        return False
    middle_third = line.without_margins(3)
    return any(middle_third.overlap(blob.rect) for blob in region.blobs)


def _rise(quad: Quad) -> float:
    """Return the difference in height between the ends of the quad's top edge."""
    return float(abs(quad[1, 1] - quad[0, 1]))


def _is_level(quad: Quad) -> bool:
    return bool(_rise(quad) < _LINES.level_slope * (quad[3, 1] - quad[0, 1]))


def cut_out(gray: Image, quad: Quad) -> Image:
    """Return the image of one line, turned so that it runs from left to right."""
    top_left, top_right, _, bottom_left = quad
    width = max(2, round(float(np.linalg.norm(top_right - top_left))))
    height = max(2, round(float(np.linalg.norm(bottom_left - top_left))))
    corners = np.array([top_left, top_right, bottom_left])
    if _rise(quad) == 0:
        corners = corners.round()  # Whole pixels keep a level line sharp.
    move = cv2.getAffineTransform(corners, np.array([[0, 0], [width, 0], [0, height]], np.float32))
    line = cv2.warpAffine(gray, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return cv2.rotate(line, cv2.ROTATE_90_COUNTERCLOCKWISE) if height > _LINES.vertical_aspect * width else line
