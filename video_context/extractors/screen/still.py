"""Reading one picture, from nothing or from a similar picture whose text is known."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import cv2
import numpy as np

from video_context.core.reading_order import reading_order
from video_context.core.records import OcrLine
from video_context.core.settings import usable_cores
from video_context.extractors.screen import changes
from video_context.extractors.screen.changes import View
from video_context.extractors.screen.ocr import Engine
from video_context.extractors.screen.rects import Quad
from video_context.extractors.screen.tracker import Tracker, sightings
from video_context.media.picture import Image, image_size


class _LazyEngine:
    """An engine that is not loaded unless something has to be read."""

    name = ""

    def __init__(self, load: Callable[[], Engine]) -> None:
        self._load = load

    @cached_property
    def _engine(self) -> Engine:
        return self._load()

    def detect(self, gray: Image) -> list[Quad]:
        return self._engine.detect(gray)

    def recognise(self, line: Image) -> tuple[str, float]:
        return self._engine.recognise(line)


def read(image: Image, engine: Callable[[], Engine], known: tuple[Image, list[OcrLine]] | None = None) -> list[OcrLine]:
    """Return the lines in a colour image, in reading order.

    `known` is a similar image and its lines, of which those that have not changed are not read again.
    `engine` is called only if something has to be read.
    """
    view = View(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    pending = np.ones_like(changes.in_cells(view.small))
    with ThreadPoolExecutor(usable_cores()) as pool:
        tracker = Tracker(_LazyEngine(engine), pool, pool)
        if known:
            known_image, known_lines = known
            if known_image.shape == image.shape:
                known_view = View(cv2.cvtColor(known_image, cv2.COLOR_BGR2GRAY))
                tracker.start_from(known_view, known_lines)
                pending = changes.in_cells(changes.differing(view.small, known_view.small))
        tracker.update(view, pending, np.zeros_like(pending), thorough=True)
        lines = [sighting.line for sighting in sightings(tracker.lines, *image_size(image))]
    return reading_order(lines, lambda line: line.box)
