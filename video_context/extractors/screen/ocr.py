"""The interface of an OCR engine, and the choice of one for a language."""

import logging
from functools import partial
from typing import Protocol

from video_context.core import extras
from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress
from video_context.core.settings import Settings
from video_context.extractors.screen.rects import Quad
from video_context.media.picture import Image
from video_context.models import choices, installer, manifest
from video_context.models.warm_cache import WarmCache

logger = logging.getLogger(__name__)


class Engine(Protocol):
    """Finds lines of text and reads them. Several threads may call it at once."""

    name: str

    def detect(self, gray: Image) -> list[Quad]:
        """Return the lines of text in an image that has been scaled to make them about 15 pixels high."""

    def recognise(self, line: Image) -> tuple[str, float]:
        """Return the text of one upright line, and the confidence in it from 0 to 1."""


class _NoEngineForLanguage(Exception):
    """No engine that reads the language can be loaded now. The message says why."""


_engines: WarmCache[Engine] = WarmCache("OCR")


def load(settings: Settings, language: str | None, fetching: ModelProgress) -> tuple[Engine, str | None]:
    """Return an engine, which is kept in memory, and a note if it cannot read the language.

    After such a note, the next call tries the language's own model again, since its download may work by then.
    """
    key = (language, settings.ocr_backend, settings.models_dir)
    try:
        return _engines.get(key, partial(_load_for_language, settings, language, fetching)), None
    except _NoEngineForLanguage as error:
        note = f"On-screen text in '{language}' may be missing or garbled. {error}"
    logger.debug("The default OCR model stands in for one that reads %r.", language)
    default_key = (None, settings.ocr_backend, settings.models_dir)
    return _engines.get(default_key, partial(_load_for_language, settings, None, fetching)), note


def _load_for_language(settings: Settings, language: str | None, fetching: ModelProgress) -> Engine:
    from video_context.extractors.screen.easyocr_engine import EasyOcr
    from video_context.extractors.screen.rapidocr_engine import RapidOcr

    home = settings.models_dir
    if settings.ocr_backend == "easyocr":
        return EasyOcr(language, home)
    default = manifest.pins()[choices.DEFAULT_OCR_MODEL]
    default_folder = installer.ensure(default, home, fetching)
    wanted = choices.ocr_model(language)
    if wanted == default:
        return RapidOcr(default_folder)
    problem = "RapidOCR has no model for it."
    if wanted:
        try:
            return RapidOcr(default_folder, installer.ensure(wanted, home, fetching))
        except VideoContextError as error:
            problem = error.detail
    if settings.ocr_backend != "auto":
        raise _NoEngineForLanguage(problem)
    if not extras.is_installed("easyocr"):
        raise _NoEngineForLanguage(f"{problem} easyocr may read it. {extras.INSTALL_TORCH}")
    logger.debug("easyocr is tried for %r. %s", language, problem)
    try:
        return EasyOcr(language, home)
    except (OSError, ValueError) as error:
        raise _NoEngineForLanguage(f"{problem} easyocr could not load one: {error}.") from error
