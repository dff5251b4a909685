"""Following lines of text from picture to picture, and reading only what is new."""

from collections import deque
from concurrent.futures import Executor, Future
from typing import NamedTuple

import cv2
import numpy as np

from video_context.core.records import OcrLine
from video_context.extractors.screen import ink, lines
from video_context.extractors.screen.changes import CELL, View
from video_context.extractors.screen.ink import Blob, Rect, Region
from video_context.extractors.screen.ocr import Engine, Quad
from video_context.media.picture import Image

_REMEMBERED = 120  # lines that left the screen and may come back, as under a blinking cursor
_FRUITLESS_PIXELS = 60_000  # of detection for each picture, after which doubtful regions are passed over
_WORD_EDGES = 24  # A region with fewer holds a short word at most, and is passed over sooner.
_OVERLAY_ODDS = 2  # how much more its strokes count, where a blob is bold and holds still
_TEXT_STROKES = 1.6


class Track(NamedTuple):
    rect: Rect
    patch: Image  # the line as it looked when it was read
    reading: Future[tuple[str, float]]
    restless: bool  # read while moving, or over a moving picture
    surround: Image | None = None  # with its margins, until a scroll shows that no edge had cut it off


def _core(rect: Rect) -> Rect:
    """A line's box without the margins that may reach into the lines above and below."""
    x0, y0, x1, y1 = rect
    return x0, y0 + (y1 - y0) // 8, x1, y1 - (y1 - y0) // 8


def _surround(gray: Image, rect: Rect) -> Image:
    x0, y0, x1, y1 = rect
    return gray[max(0, y0 - 1) : y1 + 2, x0:x1].copy()


def _patch(gray: Image, rect: Rect) -> Image:
    x0, y0, x1, y1 = _core(rect)
    return gray[y0:y1, x0:x1].copy()


class Tracker:
    def __init__(self, engine: Engine, finders: Executor, readers: Executor) -> None:
        self.tracks: list[Track] = []
        self._engine, self._finders, self._readers = engine, finders, readers
        self._gone: deque[Track] = deque(maxlen=_REMEMBERED)
        self._before: Image | None = None

    def assume(self, view: View, known: list[OcrLine]) -> None:
        """Start from a picture whose text has been read already."""
        self._before = view.small
        for text, box, confidence in known:
            x0, y0, x1, y1 = (round(edge * size) for edge, size in zip(box, view.gray.shape[::-1] * 2, strict=True))
            if x1 > x0 and y1 > y0:
                reading: Future[tuple[str, float]] = Future()
                reading.set_result((text, confidence))
                self.tracks.append(Track((x0, y0, x1, y1), _patch(view.gray, (x0, y0, x1, y1)), reading, False))

    def update(self, view: View, pending: Image, restless: Image, thorough: bool) -> bool:
        """Look at the pending cells, the restless ones only if `thorough`. Returns whether any line changed."""
        active = pending if thorough else pending & ~restless
        if not active.any():
            return False
        before = [(track.rect, track.reading) for track in self.tracks]
        for lost in self._follow(view, active, restless, thorough):
            pending[view.cells(lost.rect)] = True
        sure, doubtful = self._suspects(view, pending if thorough else pending & ~restless, restless, thorough)
        for quads in self._finders.map(lambda region: lines.detect(self._engine, view.gray, region), sure):
            self._admit(view, quads, restless)
        wasted = 0.0
        for region in doubtful:
            allowed = _FRUITLESS_PIXELS * min(1, region.edges / _WORD_EDGES) ** 2
            if wasted < allowed and not self._admit(view, lines.detect(self._engine, view.gray, region), restless):
                wasted += region.cost
        if thorough:
            self._before = view.small
        return before != [(track.rect, track.reading) for track in self.tracks]

    def _follow(self, view: View, active: Image, restless: Image, thorough: bool) -> list[Track]:
        kept, lost, cut_off, shift = list[Track](), [], [], None
        for track in self.tracks:
            cells = view.cells(track.rect)
            shaky = bool(restless[cells].any())
            found: Track | None = track
            if active[cells].any() and (thorough or not shaky):
                found = _refind(track, view.gray, 0, 0, shaky)
                if not found:
                    shift = shift or self._shift(view, active)
                    found = _refind(track, view.gray, *shift, shaky=True) if any(shift) else None
                    if found and track.surround is not None and abs(shift[1]) > len(track.patch) > 4 * abs(shift[0]):
                        if not lines.same(track.surround, _surround(view.gray, found.rect)):
                            cut_off.append(found)
                            continue
                        found = found._replace(surround=None)
            if found and not any(_same_place(found.rect, other.rect) for other in kept):
                kept.append(found)
            else:
                lost.append(track)
        self.tracks = kept
        self._gone.extend(lost)
        return lost + cut_off

    def _shift(self, view: View, active: Image) -> tuple[int, int]:
        """How far the changed part of the picture has scrolled or shaken."""
        x, y, w, h = (CELL * value for value in cv2.boundingRect(active.view(np.uint8)))
        if self._before is None or min(w, h) < 3 * CELL:
            return 0, 0
        old, new = (cv2.Sobel(small[y : y + h, x : x + w], cv2.CV_32F, 1, 0) for small in (self._before, view.small))
        # Where nothing changed there is only evidence that nothing moved.
        still = cv2.dilate(cv2.absdiff(old, new), np.ones((5, 5), np.uint8)) < 30
        old[still] = new[still] = 0
        (dx, dy), _ = cv2.phaseCorrelate(old, new)
        return round(dx * view.shrink), round(dy * view.shrink)

    def _suspects(
        self, view: View, active: Image, restless: Image, thorough: bool
    ) -> tuple[list[Region], list[Region]]:
        """Regions that are always searched, and those, likeliest first, that are searched while it pays."""
        height, width = view.gray.shape
        rows = np.flatnonzero(active.any(axis=1))
        top, bottom = max(0, int(rows[0]) - 3) * CELL, (int(rows[-1]) + 4) * CELL

        def unread_edges(bold: bool) -> Image:
            edges = ink.edges(view.small[top:bottom], len(view.small), bold)
            for track in self.tracks:
                x0, y0, x1, y1 = (edge // view.shrink for edge in _core(track.rect))
                edges[max(0, y0 - top) : max(0, y1 + 1 - top), x0 : x1 + 1] = 0
            return edges

        faint = ink.blobs(unread_edges(bold=False), top, view.shrink)
        fresh = [blob for blob in faint if active[view.cells(blob.rect)].any()]
        calm = [blob for blob in fresh if not restless[view.cells(blob.rect)].any()]
        sure = ink.regions(self._with_their_lines(calm), width, height)
        doubtful = [blob for region in sure if region.coarse for blob in region.blobs if _is_textual(blob)]
        if thorough and (astir := active & restless).any():
            # Bold edges that hold still while the picture behind them moves are how subtitles stand out.
            held = ink.blobs(unread_edges(bold=True) & view.steady()[top:bottom], top, view.shrink, cluttered=True)
            held = [blob._replace(strokes=blob.strokes * _OVERLAY_ODDS) for blob in held]
            doubtful += [blob for blob in fresh + held if _is_textual(blob) and astir[view.cells(blob.rect)].any()]
        found = ink.regions(self._with_their_lines(doubtful), width, height)
        return sure, sorted(found, key=lambda region: -region.edges)

    def _with_their_lines(self, found: list[Blob]) -> list[Blob]:
        """A word typed at the end of a line makes it a new line, to be read whole."""
        cores = [_core(track.rect) for track in self.tracks]
        return found + [Blob(core, True, 0) for core in cores if any(ink.same_line(core, b.rect, 1.2) for b in found)]

    def _admit(self, view: View, quads: list[Quad], restless: Image) -> bool:
        for quad in quads:
            rect = lines.bounds(quad, view.gray)
            if any(_covers(track.rect, rect) for track in self.tracks):
                continue
            self._gone.extend(track for track in self.tracks if _same_place(track.rect, rect))
            self.tracks = [track for track in self.tracks if not _same_place(track.rect, rect)]
            self.tracks.append(
                self._recall(view.gray, rect)
                or Track(
                    rect,
                    _patch(view.gray, rect),
                    self._readers.submit(self._engine.recognise, lines.cut(view.gray, quad)),
                    bool(restless[view.cells(rect)].any()),
                    _surround(view.gray, rect),
                )
            )
        return bool(quads)

    def _recall(self, gray: Image, rect: Rect) -> Track | None:
        x0, y0, x1, y1 = rect
        for track in reversed(self._gone):
            a0, b0, a1, b1 = track.rect
            if abs(a1 - a0 - x1 + x0) <= 0.3 * (y1 - y0) and abs(b1 - b0 - y1 + y0) <= 0.3 * (y1 - y0):
                dx, dy = (x0 + x1 - a0 - a1) // 2, (y0 + y1 - b0 - b1) // 2
                if found := _refind(track, gray, dx, dy, shaky=False):
                    return found
        return None


def _is_textual(blob: Blob) -> bool:
    return blob.width >= 2 * blob.height >= 14 and blob.strokes >= _TEXT_STROKES


def _refind(track: Track, gray: Image, dx: int, dy: int, shaky: bool) -> Track | None:
    x0, y0, x1, y1 = track.rect
    top = _core(track.rect)[1]
    at = lines.find(track.patch, gray, x0 + dx, top + dy, max(4, (y1 - y0) // 4), shaky)
    if not at:
        return None
    dx, dy = at[0] - x0, at[1] - top
    return track._replace(rect=(x0 + dx, y0 + dy, x1 + dx, y1 + dy))


def _covers(known: Rect, rect: Rect) -> bool:
    slack = 0.3 * (rect[3] - rect[1])
    as_tall = known[3] - known[1] > 0.6 * (rect[3] - rect[1])
    return _same_place(known, rect) and as_tall and rect[0] > known[0] - slack and rect[2] < known[2] + slack


def _same_place(a: Rect, b: Rect) -> bool:
    return ink.overlap(a, b) > 0.6 * min(ink.overlap(a, a), ink.overlap(b, b))


def readings(tracks: list[Track], width: int, height: int) -> list[tuple[Track, OcrLine]]:
    """The tracks that hold text, once their recognition has finished."""
    found = []
    for track in tracks:
        text, confidence = track.reading.result()
        if confidence >= (0.6 if len(text) > 2 else 0.9):
            x0, y0, x1, y1 = (
                round(min(1, max(0, e / s)), 4) for e, s in zip(track.rect, (width, height) * 2, strict=True)
            )
            found.append((track, OcrLine(" ".join(text.split()), (x0, y0, x1, y1), round(confidence, 3))))
    return found
