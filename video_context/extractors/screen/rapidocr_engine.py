"""RapidOCR's PP-OCR models, run directly, so that each region gets its own scale and each line its own thread."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import regex

from video_context.extractors.screen.rects import Quad
from video_context.media.picture import Image
from video_context.models import onnx_runtime

_DETECTOR_STRIDE = 32  # Each side of its input is a multiple of this.
_BLANK = 0  # the recogniser's class for no character
_AMONG_CAPITALS = regex.compile(r"(?<=[A-Z]|[^\w]|_|^)[o0](?=_?[A-Z]{2})|(?<=[A-Z]{2})[o0](?=[A-Z])")
_RIGHT_TO_LEFT = regex.compile(r"\p{Arabic}")
_READING_UNITS = regex.compile(r"[A-Za-z0-9]+(?:[ :*./%+-]+[A-Za-z0-9]+)*|.")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RapidOcrParameters:
    """The tuned numbers for turning the two models' outputs into lines and text."""

    text_pixel_probability: float = 0.3  # the detector's own thresholds, for a pixel
    text_box_probability: float = 0.5  # and for the mean over a line
    least_core_pixels: int = 3  # It marks only a shrunken core of each line, which has at least these sides,
    expansion: float = 1.5  # and is grown by this many times its area over its perimeter.
    least_rise_pixels: float = 1.5  # A line that rises less is level but for the steps of the pixel grid.
    native_height: int = 48  # pixels, on which the recogniser was trained
    quick_height: int = 32  # pixels, at which it does half the work
    quick_stretch: float = 1.05  # keeps letters wide enough to be told apart at the quick height
    sure_confidence: float = 0.95  # Below this, a quick reading is repeated at the native height.
    cramped_pixels: int = 12  # for each character. Any closer, and doubled letters and spaces merge.
    roomy_pixels: int = 16  # for each character, at the least, in the repeated reading
    native_advantage: float = 0.03  # The repeated reading wins unless its confidence is lower by this.
    narrowest_pixels: int = 16  # of the recogniser's input
    widest_pixels: int = 4800
    averaging_ratio: float = 1.5  # A line that is shrunk by more would alias under cubic interpolation.
    capital_o_probability: float = 0.02  # above which an o or a 0 among capitals is taken for an O


_RAPID = RapidOcrParameters()


class RapidOcr:
    """An OCR engine on the models in `folder`. `other_script` is a folder whose recogniser is used instead."""

    def __init__(self, folder: Path, other_script: Path | None = None) -> None:
        recogniser = next((other_script or folder).glob("*_rec_*.onnx"))
        self.name = f"rapidocr {recogniser.stem}"
        self._detector = onnx_runtime.session(next(folder.glob("*_det_*.onnx")))
        self._recogniser = onnx_runtime.session(recogniser)
        self._alphabet = ["", *self._recogniser.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
        self._capital_o = self._alphabet.index("O")
        self._takes_any_height = other_script is None  # Only the default model is converted to allow that.

    def detect(self, gray: Image) -> list[Quad]:
        """Return the corners of each line of text."""
        height, width = gray.shape
        padded = cv2.copyMakeBorder(
            gray, 0, -height % _DETECTOR_STRIDE, 0, -width % _DETECTOR_STRIDE, cv2.BORDER_REPLICATE
        )
        probabilities = _run(self._detector, padded)[0, :height, :width]
        is_text = probabilities > _RAPID.text_pixel_probability
        cores = cv2.dilate(is_text.astype(np.uint8), np.ones((1, 3), np.uint8))
        contours, _ = cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        quads = []
        for contour in contours:
            x, y, core_width, core_height = cv2.boundingRect(contour)
            if min(core_width, core_height) < _RAPID.least_core_pixels:
                continue
            box = np.s_[y : y + core_height, x : x + core_width]
            if probabilities[box][is_text[box]].mean() > _RAPID.text_box_probability:
                quads.append(_expanded(contour))
        return quads

    def recognise(self, line: Image) -> tuple[str, float]:
        """Return the text of one upright line, and the confidence in it. A doubtful line is read twice."""
        aspect = line.shape[1] / line.shape[0]
        native_width = aspect * _RAPID.native_height
        if not self._takes_any_height:
            return self._read(line, _RAPID.native_height, native_width)
        quick_width = aspect * _RAPID.quick_height * _RAPID.quick_stretch
        quick_text, quick_confidence = self._read(line, _RAPID.quick_height, quick_width)
        if quick_confidence >= _RAPID.sure_confidence and quick_width >= _RAPID.cramped_pixels * len(quick_text):
            return quick_text, quick_confidence
        roomy_width = max(native_width, _RAPID.roomy_pixels * len(quick_text))
        text, confidence = self._read(line, _RAPID.native_height, roomy_width)
        kept, dropped = (text, confidence), (quick_text, quick_confidence)
        if confidence <= quick_confidence - _RAPID.native_advantage:
            kept, dropped = dropped, kept
        if text != quick_text:
            logger.debug("Of two readings of a line, %r (%.3f) is kept rather than %r (%.3f).", *kept, *dropped)
        return kept

    def _read(self, line: Image, height: int, width: float) -> tuple[str, float]:
        size = min(_RAPID.widest_pixels, max(_RAPID.narrowest_pixels, round(width))), height
        interpolation = cv2.INTER_AREA if len(line) > _RAPID.averaging_ratio * height else cv2.INTER_CUBIC
        probabilities = _run(self._recogniser, cv2.resize(line, size, interpolation=interpolation))
        best = probabilities.argmax(axis=1)
        steps = np.flatnonzero((best != _BLANK) & (best != np.r_[_BLANK, best[:-1]]))  # at which a character begins
        text = "".join(self._alphabet[index] for index in best[steps])
        if len(text) == len(steps):  # Otherwise some class stands for several characters.
            text = _with_capital_os(text, probabilities[steps, self._capital_o])
        text = text.strip()
        if not text:
            return "", 0.0
        if _RIGHT_TO_LEFT.search(text):  # The model reads from the left whatever the script.
            text = "".join(reversed(_READING_UNITS.findall(text)))
        return text, float(probabilities[steps, best[steps]].mean())


def _run(session: Any, gray: Image) -> Any:
    """Return a model's output for one image, which it takes as three equal channels from -1 to 1."""
    batch = np.repeat((gray.astype(np.float32) / 127.5 - 1)[None, None], 3, axis=1)
    return session.run(None, {"x": batch})[0][0]


def _with_capital_os(text: str, probabilities: Any) -> str:
    """In code fonts O, o and 0 look alike. Among capitals, choose O wherever its probability shows a hesitation."""

    def choose(match: regex.Match[str]) -> str:
        return "O" if probabilities[match.start()] > _RAPID.capital_o_probability else match.group()

    return _AMONG_CAPITALS.sub(choose, text)


def _expanded(contour: Any) -> Quad:
    """Return the corners of the line whose core the contour outlines."""
    (x, y), (width, height), degrees = cv2.minAreaRect(contour)
    quarter_turns = round(degrees / 90)
    if quarter_turns % 2:
        width, height = height, width
    angle = float(np.radians(degrees - 90 * quarter_turns))
    if abs(np.sin(angle)) * width < _RAPID.least_rise_pixels:
        angle = 0.0
    width += 1  # The contour runs through the middles of the outermost pixels.
    height += 1
    margin = _RAPID.expansion * width * height / (2 * (width + height))
    along = np.array([np.cos(angle), np.sin(angle)]) * (width / 2 + margin)
    down = np.array([-np.sin(angle), np.cos(angle)]) * (height / 2 + margin)
    corners = np.array([-along - down, along - down, along + down, down - along])
    return np.asarray(corners + np.array([x + 0.5, y + 0.5]), np.float32)
