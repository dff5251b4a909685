"""Reading one picture, from nothing or from a similar picture whose text is known."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import cv2
import numpy as np

from video_context.core.layout import reading_order
from video_context.core.records import OcrLine
from video_context.core.settings import usable_cores
from video_context.extractors.screen import changes, tracker
from video_context.extractors.screen.changes import View
from video_context.extractors.screen.ocr import Engine, Quad
from video_context.media.picture import Image


class _OnDemand:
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
    view = View(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    pending = np.ones_like(changes.in_cells(view.small))
    with ThreadPoolExecutor(usable_cores()) as pool:
        follower = tracker.Tracker(_OnDemand(engine), pool, pool)
        if known and known[0].shape == image.shape:
            earlier = View(cv2.cvtColor(known[0], cv2.COLOR_BGR2GRAY))
            follower.assume(earlier, known[1])
            pending = changes.in_cells(changes.differing(view.small, earlier.small))
        follower.update(view, pending, np.zeros_like(pending), thorough=True)
        found = tracker.readings(follower.tracks, image.shape[1], image.shape[0])
    return reading_order([reading for _, reading in found], lambda reading: reading.box)
