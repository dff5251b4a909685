"""Following lines of text from picture to picture, and reading only what is new."""

import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from video_context.core.records import OcrLine
from video_context.extractors.screen import line_detection, line_matching, text_regions
from video_context.extractors.screen.changes import CELL, View
from video_context.extractors.screen.ocr import Engine
from video_context.extractors.screen.rects import Quad, Rect, bounds
from video_context.extractors.screen.text_regions import Blob, Region
from video_context.media.picture import Image, image_size

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackingParameters:
    """The tuned numbers for finding a known line again, and for believing what was read."""

    remembered_lines: int = 120  # that left the screen and may come back, as under a blinking cursor
    margin_divisor: int = 8  # A line's height over this may reach into the line above it, or below it.
    reach_divisor: int = 4  # A line is looked for within its height over this,
    least_reach_pixels: int = 4  # or within this if that is more.
    size_tolerance: float = 0.3  # line heights, by which two detections of one line differ in size or at an end
    same_place_share: float = 0.6  # of the smaller of two rectangles, which they have in common
    covering_height: float = 0.6  # of a detection's height. A lower known line is only a slice of it.
    least_shift_cells: int = 3  # along each side of a changed area whose shift can be measured
    still_gradient: int = 30  # A smaller change of the gradient is only evidence that nothing moved,
    still_window_pixels: int = 5  # if that holds throughout a square of this side.
    scroll_straightness: int = 4  # A scroll moves a line sideways by less than its height over this.
    least_confidence: float = 0.6
    short_characters: int = 2  # Any texture may be read as so few,
    least_short_confidence: float = 0.9  # so they need this.


@dataclass(frozen=True)
class TextSearchParameters:
    """The tuned numbers that decide where the detector looks for new lines."""

    margin_cells: int = 3  # above and below the changed rows, so that their lines are whole
    typing_gap: float = 1.2  # line heights, within which a new word belongs to a known line
    wasted_pixels: int = 60_000  # of detection in vain for each picture, after which doubtful regions are passed over
    word_edges: int = 24  # A region with fewer holds a short word at most, and is passed over sooner.
    overlay_weight: int = 2  # how much more its strokes count, where a blob is bold and holds still
    least_strokes: float = 1.6  # for each line height of a doubtful blob's length
    least_aspect: int = 2  # of such a blob's width to its height
    least_height_pixels: int = 7


_TRACKING = TrackingParameters()
_SEARCH = TextSearchParameters()


class TrackedLine(NamedTuple):
    """A line on screen. Its `reading` is the same object for as long as the line is."""

    rect: Rect
    patch: Image  # the line as it looked when it was read
    reading: Future[tuple[str, float]]  # its text, and the confidence in that
    in_motion: bool  # read while moving, or over a moving picture
    surround: Image | None = None  # with its margins, until a scroll shows that no edge had cut it off


class Sighting(NamedTuple):
    """A line as one sample shows it."""

    key: object  # the same object for as long as the line's pixels are the same
    line: OcrLine
    in_motion: bool


class Tracker:
    """Keeps `lines` equal to the lines on screen. The detector runs in one executor, the recogniser in the other."""

    def __init__(self, engine: Engine, detectors: Executor, recognisers: Executor) -> None:
        self.lines: list[TrackedLine] = []
        self._engine = engine
        self._detectors = detectors
        self._recognisers = recognisers
        self._gone: deque[TrackedLine] = deque(maxlen=_TRACKING.remembered_lines)
        self._previous_small: Image | None = None

    def start_from(self, view: View, known: list[OcrLine]) -> None:
        """Start from a picture whose text has been read already."""
        self._previous_small = view.small
        width, height = image_size(view.gray)
        for line in known:
            left, top, right, bottom = line.box
            rect = Rect(round(left * width), round(top * height), round(right * width), round(bottom * height))
            if rect.area:
                reading: Future[tuple[str, float]] = Future()
                reading.set_result((line.text, line.confidence))
                self.lines.append(TrackedLine(rect, _patch(view.gray, rect), reading, in_motion=False))

    def update(self, view: View, pending: Image, moving: Image, thorough: bool) -> bool:
        """Look at the pending cells, and at the moving ones among them only if `thorough`. Tell if any line changed.

        The cells of a line that is lost are added to `pending`.
        """

        def active_cells() -> Image:
            return pending if thorough else pending & ~moving

        if not active_cells().any():
            return False
        before = [(line.rect, line.reading) for line in self.lines]
        for lost in self._follow(view, active_cells(), moving, thorough):
            pending[view.cells(lost.rect)] = True
        certain, doubtful = self._regions_to_search(view, active_cells(), moving, thorough)
        for quads in self._detectors.map(partial(line_detection.detect, self._engine, view.gray), certain):
            self._add_lines(view, quads, moving)
        self._search_doubtful(view, doubtful, moving)
        if thorough:
            self._previous_small = view.small
        return before != [(line.rect, line.reading) for line in self.lines]

    def _follow(self, view: View, active: Image, moving: Image, thorough: bool) -> list[TrackedLine]:
        """Find each known line again, where it was or where the picture has shifted it. Return those not found."""
        kept: list[TrackedLine] = []
        lost: list[TrackedLine] = []
        cut_off: list[TrackedLine] = []  # They were read at an edge of their window, and must be read again.
        shift = None
        for line in self.lines:
            cells = view.cells(line.rect)
            is_moving = bool(moving[cells].any())
            found: TrackedLine | None = line
            if active[cells].any() and (thorough or not is_moving):
                found = _find_again(line, view.gray, 0, 0, allow_warp=is_moving)
            if not found:
                if shift is None:
                    shift = self._shift(view, active)
                if any(shift):
                    found = _find_again(line, view.gray, *shift, allow_warp=True)
                if found and line.surround is not None and _is_scroll(line, *shift):
                    if not line_matching.looks_same(line.surround, _surround(view.gray, found.rect)):
                        cut_off.append(found)
                        continue
                    found = found._replace(surround=None)
            if found and not any(_same_place(found.rect, other.rect) for other in kept):
                kept.append(found)
            else:
                lost.append(line)
        if shift is not None:
            message = "With a shift of %s pixels, %d lines are kept, %d are lost and %d had been cut off."
            logger.debug(message, shift, len(kept), len(lost), len(cut_off))
        self.lines = kept
        self._gone.extend(lost)
        return lost + cut_off

    def _shift(self, view: View, active: Image) -> tuple[int, int]:
        """Return how far the changed part of the picture has scrolled or shaken, across and down."""
        x, y, width, height = (CELL * value for value in cv2.boundingRect(active.view(np.uint8)))
        if self._previous_small is None or min(width, height) < _TRACKING.least_shift_cells * CELL:
            return 0, 0
        area = Rect(x, y, x + width, y + height)
        old = cv2.Sobel(area.crop(self._previous_small), cv2.CV_32F, 1, 0)
        new = cv2.Sobel(area.crop(view.small), cv2.CV_32F, 1, 0)
        window = np.ones((_TRACKING.still_window_pixels, _TRACKING.still_window_pixels), np.uint8)
        still = cv2.dilate(cv2.absdiff(old, new), window) < _TRACKING.still_gradient
        old[still] = 0
        new[still] = 0
        (dx, dy), _ = cv2.phaseCorrelate(old, new)
        return round(dx * view.shrink), round(dy * view.shrink)

    def _regions_to_search(
        self, view: View, active: Image, moving: Image, thorough: bool
    ) -> tuple[list[Region], list[Region]]:
        """Return the regions that are always searched, and those, likeliest first, that are searched while it pays."""
        width, height = image_size(view.gray)
        rows = np.flatnonzero(active.any(axis=1))
        top = max(0, int(rows[0]) - _SEARCH.margin_cells) * CELL
        bottom = (int(rows[-1]) + 1 + _SEARCH.margin_cells) * CELL

        def touches(blob: Blob, cells: Image) -> bool:
            return bool(cells[view.cells(blob.rect)].any())

        faint = text_regions.blobs(self._unread_edges(view, top, bottom, bold=False), top, view.shrink)
        changed = [blob for blob in faint if touches(blob, active)]
        at_rest = [blob for blob in changed if not touches(blob, moving)]
        certain = text_regions.regions(self._with_their_lines(at_rest), width, height)
        doubtful = [blob for region in certain if region.coarse for blob in region.blobs if _may_be_text(blob)]
        in_motion = active & moving
        if thorough and in_motion.any():
            # Bold edges that hold still while the picture behind them moves are how subtitles stand out.
            steady_edges = self._unread_edges(view, top, bottom, bold=True) & view.steady()[top:bottom]
            overlays = [
                blob._replace(strokes=blob.strokes * _SEARCH.overlay_weight)
                for blob in text_regions.blobs(steady_edges, top, view.shrink, cluttered=True)
            ]
            doubtful += [blob for blob in changed + overlays if _may_be_text(blob) and touches(blob, in_motion)]
        doubtful_regions = text_regions.regions(self._with_their_lines(doubtful), width, height)
        return certain, sorted(doubtful_regions, key=lambda region: -region.edge_count)

    def _unread_edges(self, view: View, top: int, bottom: int, bold: bool) -> Image:
        """Return the edges in those rows of the small picture, without those of the known lines."""
        edges = text_regions.edges(view.small[top:bottom], len(view.small), bold)
        for line in self.lines:
            x0, y0, x1, y1 = (edge // view.shrink for edge in _core(line.rect))
            edges[max(0, y0 - top) : max(0, y1 + 1 - top), x0 : x1 + 1] = 0
        return edges

    def _with_their_lines(self, blobs: list[Blob]) -> list[Blob]:
        """Add the known lines that the blobs continue. A word typed at its end makes a line new, to be read whole."""
        continued = [
            Blob(core, wordlike=True, strokes=0)
            for core in (_core(line.rect) for line in self.lines)
            if any(text_regions.on_same_line(core, blob.rect, _SEARCH.typing_gap) for blob in blobs)
        ]
        return blobs + continued

    def _search_doubtful(self, view: View, regions: list[Region], moving: Image) -> None:
        wasted = 0.0
        skipped = 0
        for region in regions:
            if wasted >= _SEARCH.wasted_pixels * min(1, region.edge_count / _SEARCH.word_edges) ** 2:
                skipped += 1
            elif quads := line_detection.detect(self._engine, view.gray, region):
                self._add_lines(view, quads, moving)
            else:
                wasted += region.cost
        if skipped:
            message = "After %d pixels were searched in vain, %d of %d doubtful regions are passed over."
            logger.debug(message, wasted, skipped, len(regions))

    def _add_lines(self, view: View, quads: list[Quad], moving: Image) -> None:
        """Add each detected line that is not known, in place of any that stood there."""
        for quad in quads:
            rect = bounds(quad, view.gray)
            if any(_covers(line.rect, rect) for line in self.lines):
                continue
            self._gone.extend(line for line in self.lines if _same_place(line.rect, rect))
            self.lines = [line for line in self.lines if not _same_place(line.rect, rect)]
            added = self._recall(view.gray, rect)
            if not added:
                added = TrackedLine(
                    rect,
                    patch=_patch(view.gray, rect),
                    reading=self._recognisers.submit(self._engine.recognise, line_detection.cut_out(view.gray, quad)),
                    in_motion=bool(moving[view.cells(rect)].any()),
                    surround=_surround(view.gray, rect),
                )
            self.lines.append(added)

    def _recall(self, gray: Image, rect: Rect) -> TrackedLine | None:
        """Return the line that left the screen and now stands in that rectangle, if there is one."""
        tolerance = _TRACKING.size_tolerance * rect.height
        for line in reversed(self._gone):
            old = line.rect
            if abs(old.width - rect.width) <= tolerance and abs(old.height - rect.height) <= tolerance:
                dx = (rect.left + rect.right - old.left - old.right) // 2
                dy = (rect.top + rect.bottom - old.top - old.bottom) // 2
                if found := _find_again(line, gray, dx, dy, allow_warp=False):
                    return found
        return None


def _core(rect: Rect) -> Rect:
    """Return a line's box without the margins that may reach into the lines above and below."""
    return rect.without_margins(_TRACKING.margin_divisor)


def _patch(gray: Image, rect: Rect) -> Image:
    return _core(rect).crop(gray).copy()


def _surround(gray: Image, rect: Rect) -> Image:
    return gray[max(0, rect.top - 1) : rect.bottom + 2, rect.left : rect.right].copy()


def _is_scroll(line: TrackedLine, dx: int, dy: int) -> bool:
    """Tell whether the shift moves the line straight up or down, by more than its height."""
    return abs(dy) > len(line.patch) > _TRACKING.scroll_straightness * abs(dx)


def _may_be_text(blob: Blob) -> bool:
    return (
        blob.strokes >= _SEARCH.least_strokes
        and blob.rect.height >= _SEARCH.least_height_pixels
        and blob.rect.width >= _SEARCH.least_aspect * blob.rect.height
    )


def _find_again(line: TrackedLine, gray: Image, dx: int, dy: int, allow_warp: bool) -> TrackedLine | None:
    """Return the line at its new place, if it stands at about that offset from its old one."""
    core = _core(line.rect)
    reach = max(_TRACKING.least_reach_pixels, line.rect.height // _TRACKING.reach_divisor)
    corner = line_matching.find(line.patch, gray, core.left + dx, core.top + dy, reach, allow_warp)
    if corner is None:
        return None
    left, top = corner
    return line._replace(rect=line.rect.moved(left - core.left, top - core.top))


def _covers(known: Rect, detected: Rect) -> bool:
    """Tell whether a detection adds nothing to a known line."""
    if not _same_place(known, detected) or known.height <= _TRACKING.covering_height * detected.height:
        return False
    tolerance = _TRACKING.size_tolerance * detected.height
    return detected.left > known.left - tolerance and detected.right < known.right + tolerance


def _same_place(first: Rect, second: Rect) -> bool:
    overlap = first.overlap(second)
    return overlap > 0 and overlap > _TRACKING.same_place_share * min(first.area, second.area)


def sightings(lines: list[TrackedLine], width: int, height: int) -> Iterator[Sighting]:
    """Wait for the recogniser, and yield those lines of a picture of that size that it read with confidence."""

    def share(edge: int, length: int) -> float:
        return round(min(1, max(0, edge / length)), 4)

    for line in lines:
        text, confidence = line.reading.result()
        is_short = len(text) <= _TRACKING.short_characters
        if confidence >= (_TRACKING.least_short_confidence if is_short else _TRACKING.least_confidence):
            rect = line.rect
            box = share(rect.left, width), share(rect.top, height), share(rect.right, width), share(rect.bottom, height)
            yield Sighting(line.reading, OcrLine(" ".join(text.split()), box, round(confidence, 3)), line.in_motion)
