"""RapidOCR's PP-OCR models, run directly, so that each region gets its own scale and each line its own thread."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import regex

from video_context.extractors.screen.ocr import Quad
from video_context.media.picture import Image
from video_context.models import onnx_runtime

_TEXT_PIXEL, _TEXT_BOX = 0.3, 0.5  # the detector's own thresholds
_UNSHRINK = 1.5  # it marks a shrunken core of each line
_NATIVE_HEIGHT, _QUICK_HEIGHT = 48, 32
_QUICK_STRETCH = 1.05  # keeps letters wide enough to be told apart at the quick height
_SURE = 0.95  # below this, a quick reading is repeated at the native height
_CRAMPED_PIXELS = 12  # for each character; any closer, and doubled letters and spaces merge
_WIDEST_PIXELS = 4800
_AMONG_CAPITALS = regex.compile(r"(?<=[A-Z]|[^\w]|_|^)[o0](?=_?[A-Z]{2})|(?<=[A-Z]{2})[o0](?=[A-Z])")
_RIGHT_TO_LEFT = regex.compile(r"\p{Arabic}")
_READING_UNITS = regex.compile(r"[A-Za-z0-9]+(?:[ :*./%+-]+[A-Za-z0-9]+)*|.")


class RapidOcr:
    def __init__(self, folder: Path, other_script: Path | None = None) -> None:
        recogniser = next((other_script or folder).glob("*_rec_*.onnx"))
        self.name = f"rapidocr {recogniser.stem}"
        self._detector = onnx_runtime.session(next(folder.glob("*_det_*.onnx")))
        self._recogniser = onnx_runtime.session(recogniser)
        self._alphabet = ["", *self._recogniser.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
        self._capital_o = self._alphabet.index("O")
        self._quick = other_script is None

    def detect(self, gray: Image) -> list[Quad]:
        height, width = gray.shape
        padded = cv2.copyMakeBorder(gray, 0, -height % 32, 0, -width % 32, cv2.BORDER_REPLICATE)
        chance = self._detector.run(None, {"x": _tensor(padded)})[0][0, 0, :height, :width]
        cores = cv2.dilate((chance > _TEXT_PIXEL).astype(np.uint8), np.ones((1, 3), np.uint8))
        quads = []
        for contour in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, w, h = cv2.boundingRect(contour)
            inside = chance[y : y + h, x : x + w]
            if min(w, h) >= 3 and inside[inside > _TEXT_PIXEL].mean() > _TEXT_BOX:
                quads.append(_unshrunk(contour))
        return quads

    def recognise(self, line: Image) -> tuple[str, float]:
        aspect = line.shape[1] / line.shape[0]
        if self._quick:
            width = aspect * _QUICK_HEIGHT * _QUICK_STRETCH
            quick = self._read(line, _QUICK_HEIGHT, width)
            if quick[1] >= _SURE and width >= _CRAMPED_PIXELS * len(quick[0]):
                return quick
            slow = self._read(line, _NATIVE_HEIGHT, max(aspect * _NATIVE_HEIGHT, 16 * len(quick[0])))
            return slow if slow[1] > quick[1] - 0.03 else quick
        return self._read(line, _NATIVE_HEIGHT, aspect * _NATIVE_HEIGHT)

    def _read(self, line: Image, height: int, width: float) -> tuple[str, float]:
        size = min(_WIDEST_PIXELS, max(16, round(width))), height
        fitted = cv2.resize(
            line, size, interpolation=cv2.INTER_AREA if line.shape[0] > 1.5 * height else cv2.INTER_CUBIC
        )
        chances = self._recogniser.run(None, {"x": _tensor(fitted)})[0][0]
        best = chances.argmax(axis=1)
        kept = np.flatnonzero((best != 0) & (best != np.r_[0, best[:-1]]))
        text = "".join(self._alphabet[index] for index in best[kept])
        # In code fonts O, o and 0 look alike. Among capitals, a hesitation goes to the capital.
        text = _AMONG_CAPITALS.sub(
            lambda at: "O" if len(text) == len(kept) and chances[kept[at.start()], self._capital_o] > 0.02 else at[0],
            text,
        ).strip()
        if _RIGHT_TO_LEFT.search(text):  # The model reads from the left whatever the script.
            text = "".join(_READING_UNITS.findall(text)[::-1])
        return text, float(chances[kept, best[kept]].mean()) if text else 0.0


def _tensor(gray: Image) -> Any:
    return np.repeat((gray.astype(np.float32) / 127.5 - 1)[None, None], 3, axis=1)


def _unshrunk(contour: Any) -> Quad:
    (x, y), (width, height), degrees = cv2.minAreaRect(contour)
    turns = round(degrees / 90)
    width, height, angle = (*((height, width) if turns % 2 else (width, height)), np.radians(degrees - 90 * turns))
    if abs(np.sin(angle)) * width < 1.5:  # no more than the steps of the pixel grid
        angle = 0.0
    width, height = width + 1, height + 1
    margin = _UNSHRINK * width * height / (2 * (width + height))
    along = np.array([np.cos(angle), np.sin(angle)]) * (width / 2 + margin)
    down = np.array([-np.sin(angle), np.cos(angle)]) * (height / 2 + margin)
    corners = np.array([-along - down, along - down, along + down, down - along])
    return np.asarray(corners + np.array([x + 0.5, y + 0.5]), np.float32)
