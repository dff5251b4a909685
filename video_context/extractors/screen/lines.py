"""Detecting the lines in a region, cutting them out, and telling whether a line is still the same."""

from collections.abc import Iterator

import cv2
import numpy as np

from video_context.extractors.screen.ink import Rect, Region, overlap, same_line, union
from video_context.extractors.screen.ocr import Engine, Quad
from video_context.media.picture import Image

_BAND_PIXELS = 700_000  # for one call of the detector, which bounds its memory
_BAND_MARGIN = 40  # scaled pixels shared by neighbouring bands
_WORD_GAP = 1.5  # line heights; pieces of a row that are closer than this are one line
_TALLEST_SLICE = 0.06  # of the frame
_ALIKE = 0.6  # correlation below which a line is plainly another
_DIFFERENT = 0.2  # share of a line's contrast by which some spot differs when one character does


def detect(engine: Engine, gray: Image, region: Region) -> list[Quad]:
    """The lines through the region's blobs, whole: the region grows while a line runs into its side."""
    while True:
        whole = _joined([_with_punctuation(quad, gray) for quad in _in_bands(engine, gray, region)], gray)
        found = [quad for quad in whole if _is_wanted(bounds(quad, gray), region)]
        x0, y0, x1, y1 = region.rect
        rects = [bounds(quad, gray) for quad in found]
        left = max(0, x0 - (x1 - x0)) if any(rect[0] <= x0 + 1 for rect in rects) else x0
        right = min(gray.shape[1], x1 + (x1 - x0)) if any(rect[2] >= x1 - 1 for rect in rects) else x1
        # A region made for a fragment of a large letter shows only a slice of its line.
        sliced = region.coarse and any(_cuts_letters(gray, rect, y) for rect in rects for y in (y0, y1))
        if sliced and (y1 - y0) < _TALLEST_SLICE * len(gray):
            grown = left, max(0, 2 * y0 - y1), right, min(len(gray), 2 * y1 - y0)
            region = region._replace(rect=grown, scale=region.scale / 2)
        elif (left, right) == (x0, x1):
            return found
        else:
            region = region._replace(rect=(left, y0, right, y1))


def _cuts_letters(gray: Image, rect: Rect, y: int) -> bool:
    x0, y0, x1, y1 = rect
    if not (0 < y < len(gray) and y0 - 2 <= y <= y1 + 2):
        return False
    return int(np.ptp(gray[y, x0:x1])) > 0.7 * int(np.ptp(gray[y0:y1, x0:x1]))


def _with_punctuation(quad: Quad, gray: Image) -> Quad:
    """The detector leaves off a lone `-`, `'` or `>>>` at either end, which in code carries meaning."""
    x0, y0, x1, y1 = bounds(quad, gray)
    height = y1 - y0
    if height < 8 or x1 - x0 < height or quad[0, 1] != quad[1, 1]:
        return quad
    row = gray[y0 + height // 8 : y1 - height // 8].astype(np.int16)
    away = np.abs(row - int(np.median(row[:, x0:x1])))
    marks = away > 0.35 * away[:, x0:x1].max()
    inked, crossed = marks.any(axis=0), marks[0] & marks[-1]  # A border or a picture crosses the whole row.

    def reach(edge: int, step: int) -> int:
        last, x = edge, edge
        while 0 <= x < len(inked) and abs(x - last) < _WORD_GAP * height and not crossed[x]:
            if abs(x - edge) > 5 * height:
                return edge
            last, x = x if inked[x] else last, x + step
        clear = abs(x - last) >= height // 2
        return last + step * (height // 4) if last != edge and clear else edge

    return _level_quad((max(0, reach(x0, -1)), y0, reach(x1 - 1, 1) + 1, y1))


def _level_quad(rect: Rect) -> Quad:
    x0, y0, x1, y1 = rect
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float32)


def _joined(quads: list[Quad], gray: Image) -> list[Quad]:
    lines: list[Quad] = []
    for quad in sorted(quads, key=lambda quad: quad[0, 0]):
        rect = bounds(quad, gray)
        for index, line in enumerate(lines):
            if _is_level(line) and _is_level(quad) and same_line(bounds(line, gray), rect, _WORD_GAP):
                lines[index] = _level_quad(union(bounds(line, gray), rect))
                break
        else:
            lines.append(quad)
    return lines


def _in_bands(engine: Engine, gray: Image, region: Region) -> Iterator[Quad]:
    x0, y0, x1, y1 = region.rect
    size = max(8, round((x1 - x0) * region.scale)), max(8, round((y1 - y0) * region.scale))
    scaled = cv2.resize(gray[y0:y1, x0:x1], size, interpolation=cv2.INTER_AREA if region.scale < 1 else cv2.INTER_CUBIC)
    bands = -(-size[0] * size[1] // _BAND_PIXELS)
    step = -(-size[1] // bands)
    for start in range(0, size[1], step):
        top = max(0, start - _BAND_MARGIN)
        for quad in engine.detect(scaled[top : start + step + _BAND_MARGIN]):
            quad[:, 1] += top
            if start <= quad[:, 1].mean() < start + step:
                yield (quad * [(x1 - x0) / size[0], (y1 - y0) / size[1]] + [x0, y0]).astype(np.float32)


def _is_wanted(rect: Rect, region: Region) -> bool:
    """False for the slice of a neighbouring line that a region's margin takes in."""
    x0, y0, x1, y1 = rect
    middle = x0, y0 + (y1 - y0) // 3, x1, y1 - (y1 - y0) // 3
    return min(x1 - x0, y1 - y0) >= 5 and any(overlap(middle, blob.rect) for blob in region.blobs)


def _is_level(quad: Quad) -> bool:
    return bool(abs(quad[1, 1] - quad[0, 1]) < 0.25 * (quad[3, 1] - quad[0, 1]))


def bounds(quad: Quad, gray: Image) -> Rect:
    (x0, y0), (x1, y1) = np.round([quad.min(axis=0), quad.max(axis=0)]).clip(0, gray.shape[::-1]).astype(int).tolist()
    return x0, y0, x1, y1


def cut(gray: Image, quad: Quad) -> Image:
    width, height = (max(2, round(float(np.linalg.norm(quad[corner] - quad[0])))) for corner in (1, 3))
    quad = quad.round() if quad[0, 1] == quad[1, 1] else quad  # whole pixels keep a level line sharp
    move = cv2.getAffineTransform(quad[[0, 1, 3]], np.array([[0, 0], [width, 0], [0, height]], np.float32))
    line = cv2.warpAffine(gray, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return cv2.rotate(line, cv2.ROTATE_90_COUNTERCLOCKWISE) if height > 2 * width else line


def find(patch: Image, gray: Image, x: int, y: int, reach: int, shaky: bool) -> tuple[int, int] | None:
    """Where, within `reach` of a corner, the very same line now stands. `shaky` also allows tilt and blur."""
    height, width = patch.shape
    if x >= 0 and y >= 0 and same(patch, gray[y : y + height, x : x + width]):
        return x, y
    left, top = max(0, x - reach), max(0, y - reach)
    around = gray[top : max(0, y + height + reach), left : max(0, x + width + reach)]
    if around.shape[0] < height or around.shape[1] < width:
        return None
    _, likeness, _, (dx, dy) = cv2.minMaxLoc(cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED))
    if likeness < _ALIKE:
        return None
    if same(patch, around[dy : dy + height, dx : dx + width]) or (shaky and _same_warped(patch, around, dx, dy)):
        return left + dx, top + dy
    return None


def same(patch: Image, other: Image) -> bool:
    if patch.shape != other.shape:
        return False
    low, high, _, _ = cv2.minMaxLoc(patch)
    spot = max(2, len(patch) // 10)
    return bool(cv2.blur(cv2.absdiff(patch, other), (spot, spot)).max() <= _DIFFERENT * (high - low))


def _same_warped(patch: Image, around: Image, dx: int, dy: int) -> bool:
    warp: Image = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    steps = cv2.TERM_CRITERIA_COUNT, 6, 0
    try:
        warp = cv2.findTransformECC(patch, around, warp, cv2.MOTION_AFFINE, steps, None, 3)[1]  # type: ignore[call-overload]
    except cv2.error:  # It did not converge.
        return False
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return same(patch, cv2.warpAffine(around, warp, patch.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE))
