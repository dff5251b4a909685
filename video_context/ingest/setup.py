"""Fetching models ahead of their first use, and proving that each one loads and runs."""

import shutil

import numpy as np

from video_context.errors import failing_as
from video_context.records import Fetching
from video_context.screen import ocr
from video_context.search import embedding
from video_context.settings import Settings
from video_context.speech import whisper
from video_context.toolchain import choices, models


def install(settings: Settings, embed_model: str | None, everything: bool, update: bool, fetching: Fetching) -> None:
    """Whisper, by far the largest, is fetched only with `everything`, or to replace a copy that is there."""
    embedding.load(settings, embed_model, fetching).embed(["a test"])
    with failing_as("VISUAL_FAILED"):
        engine, blank = ocr.load(settings, settings.ocr_language, fetching)[0], np.zeros((32, 96), np.uint8)
        engine.detect(blank)
        engine.recognise(blank)
    model = choices.asr_model(settings, choices.cuda_state()[0])
    if everything or (isinstance(model, models.Pin) and any(settings.models_dir.glob(f"{model.name}@*"))):
        with failing_as("ASR_FAILED"):
            whisper.load(settings, fetching)[0].try_out()
    if update:
        for folder in models.outdated(settings.models_dir):
            shutil.rmtree(folder)
