"""easyocr, for scripts that RapidOCR cannot read."""

import logging
import threading
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from video_context.core import extras
from video_context.extractors.screen.rects import Quad
from video_context.media.picture import Image

logger = logging.getLogger(__name__)

_CODES = {"zh": "ch_sim", "sr": "rs_cyrillic", "und-Cyrl": "ru", "und-Arab": "ar", "und-Deva": "hi", "und-Latn": "en"}
_LEAST_LINE_PIXELS = 6
_MAGNIFICATION = 1.5  # Its detector needs larger text than the 15 pixels that it is given.


class EasyOcr:
    """An OCR engine for one language and English. It keeps easyocr's models under `home`."""

    name = "easyocr"

    def __init__(self, language: str | None, home: Path) -> None:
        extras.require_torch_extra("easyocr")
        import easyocr

        language = language or "en"
        languages = sorted({_CODES.get(language, language), "en"})
        folder = str(home / "easyocr")
        self._lock = threading.Lock()  # torch already uses every core
        self._open = partial(
            easyocr.Reader, languages, model_storage_directory=folder, user_network_directory=folder, verbose=False
        )
        with warnings.catch_warnings(action="ignore"):
            try:
                self._reader = self._open()
            except RuntimeError as error:  # torch's OutOfMemoryError is one.
                self._move_to_cpu(error)

    def detect(self, gray: Image) -> list[Quad]:
        """Return the corners of each line of text."""
        colour = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
        (level,), (tilted,) = self._with_cpu_fallback(
            lambda reader: reader.detect(colour, min_size=_LEAST_LINE_PIXELS, mag_ratio=_MAGNIFICATION)
        )
        corners = [[[x0, y0], [x1, y0], [x1, y1], [x0, y1]] for x0, x1, y0, y1 in level]
        return [np.array(quad, np.float32) for quad in [*corners, *tilted]]

    def recognise(self, line: Image) -> tuple[str, float]:
        """Return the text of one upright line, and the confidence in it."""
        ((_, text, confidence),) = self._with_cpu_fallback(lambda reader: reader.recognize(line))
        # Its score is a product over the letters, far lower than the mean that thresholds here expect.
        return text.strip(), float(confidence) ** (1 / max(1, len(text)) ** 0.5)

    def _with_cpu_fallback(self, step: Callable[[Any], Any]) -> Any:
        """Call `step` with the reader. If the GPU fails in it, the CPU takes over for good."""
        with self._lock, warnings.catch_warnings(action="ignore"):
            try:
                return step(self._reader)
            except RuntimeError as error:
                if self._reader.device == "cpu":
                    raise
                self._move_to_cpu(error)
            return step(self._reader)

    def _move_to_cpu(self, error: RuntimeError) -> None:
        logger.warning("The GPU failed (%s), so the CPU reads the screen.", error)
        self._reader = self._open(gpu=False)
