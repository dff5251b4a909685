"""The interface of an OCR engine, and the choice of one for a language."""

import threading
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from video_context.core import extras
from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress
from video_context.core.settings import Settings
from video_context.media.picture import Image
from video_context.models import choices, installer, manifest

Quad = NDArray[np.float32]  # four corners, clockwise from the top left


class Engine(Protocol):
    name: str

    def detect(self, gray: Image) -> list[Quad]:
        """The lines of text in an image that has been scaled to make them about 15 pixels high."""

    def recognise(self, line: Image) -> tuple[str, float]:
        """The text of one upright line, and the confidence in it."""


_loaded: dict[tuple[object, ...], Engine] = {}
_loading = threading.Lock()


def load(settings: Settings, language: str | None, fetching: ModelProgress) -> tuple[Engine, str | None]:
    """The engine, kept warm, and a note if it cannot read the language."""
    key = (language, settings.ocr_backend, settings.models_dir)
    with _loading:
        if key in _loaded:
            return _loaded[key], None
        engine, note = _choose(settings, language, fetching)
        if not note:
            _loaded.clear()
            _loaded[key] = engine
        return engine, note


def _choose(settings: Settings, language: str | None, fetching: ModelProgress) -> tuple[Engine, str | None]:
    from video_context.extractors.screen.easy import EasyOcr
    from video_context.extractors.screen.rapid import RapidOcr

    home, backend = settings.models_dir, settings.ocr_backend
    if backend == "easyocr":
        return EasyOcr(language, home), None
    default, wanted = manifest.pins()[choices.DEFAULT_OCR_MODEL], choices.ocr_model(language)
    folder = installer.ensure(default, home, fetching)
    if wanted == default:
        return RapidOcr(folder), None
    problem = "RapidOCR has no model for it."
    if wanted:
        try:
            return RapidOcr(folder, installer.ensure(wanted, home, fetching)), None
        except VideoContextError as error:
            problem = error.detail
    if backend == "auto" and extras.is_installed("easyocr"):
        try:
            return EasyOcr(language, home), None
        except (OSError, ValueError) as error:
            problem += f" easyocr could not load one: {error}."
    elif backend == "auto":
        problem += f" easyocr may read it. {extras.INSTALL_TORCH}"
    return RapidOcr(folder), f"On-screen text in '{language}' may be missing or garbled. {problem}"
