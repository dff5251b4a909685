"""easyocr, for scripts that RapidOCR cannot read."""

import threading
import warnings
from pathlib import Path

import cv2
import numpy as np

from video_context.core import extras
from video_context.extractors.screen.ocr import Quad
from video_context.media.picture import Image

_CODES = {"zh": "ch_sim", "sr": "rs_cyrillic", "und-Cyrl": "ru", "und-Arab": "ar", "und-Deva": "hi", "und-Latn": "en"}


class EasyOcr:
    name = "easyocr"

    def __init__(self, language: str | None, home: Path) -> None:
        extras.require_torch_extra("easyocr")
        import easyocr

        languages = sorted({_CODES.get(language or "", language or "en"), "en"})
        folder = str(home / "easyocr")
        self._lock = threading.Lock()  # torch already uses every core
        with warnings.catch_warnings(action="ignore"):
            self._reader = easyocr.Reader(
                languages, model_storage_directory=folder, user_network_directory=folder, verbose=False
            )

    def detect(self, gray: Image) -> list[Quad]:
        with self._lock:
            (level,), (tilted,) = self._reader.detect(cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR), min_size=6, mag_ratio=1.5)
        corners = [[[x0, y0], [x1, y0], [x1, y1], [x0, y1]] for x0, x1, y0, y1 in level]
        return [np.array(quad, np.float32) for quad in [*corners, *tilted]]

    def recognise(self, line: Image) -> tuple[str, float]:
        with self._lock, warnings.catch_warnings(action="ignore"):
            ((_, text, confidence),) = self._reader.recognize(line)
        # Its score is a product over the letters, far lower than the mean that thresholds here expect.
        return text.strip(), float(confidence) ** (1 / max(1, len(text)) ** 0.5)
