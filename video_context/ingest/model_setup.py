"""Fetching models ahead of their first use, and proving that each one loads and runs."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import ModelProgress
from video_context.core.settings import Settings
from video_context.extractors import embedding
from video_context.extractors.screen import ocr
from video_context.extractors.speech import whisper
from video_context.models import choices, manifest, offline
from video_context.models.results import Check


def install(
    settings: Settings,
    embed_model: str | None,
    everything: bool,
    update: bool,
    folder: Path | None,
    fetching: ModelProgress,
) -> list[Check]:
    """Install and run the models that the settings call for, and return what there is to say about that.

    Whisper, by far the largest, is fetched only with `everything`, or to replace a copy that is there. With a
    `folder`, a model that cannot be downloaded is reported rather than raised, beside what the folder gave.
    """
    home = settings.models_dir
    contents = offline.scan(folder, home, fetching) if folder else None
    with failing_as("CACHE_WRITE_FAILED", OSError):
        taken = offline.install_complete(contents, home, fetching) if contents else []

    # Given no way to report a download, the embedder makes none: it runs the pinned model, even beside a GPU.
    is_pinned = isinstance(choices.embed_model(embed_model), manifest.Pin)
    only_pinned = contents and is_pinned and settings.embed_backend != "sentence-transformers"
    trials: dict[manifest.Role, Callable[[], list[Check]]] = {
        "asr": partial(_try_whisper, settings, fetching),
        "ocr": partial(_try_ocr, settings, fetching),
        "embedding": partial(_try_embedder, settings, embed_model, None if only_pinned else fetching),
    }
    used = choices.models_in_use(settings, embed_model)
    checks = []
    for role, trial in trials.items():
        pins = [model for its_role, model in used if its_role == role and isinstance(model, manifest.Pin)]
        if role == "asr" and not everything and not (pins and any(home.glob(f"{pins[0].name}@*"))):
            if contents and pins:
                checks.append(_whisper_is_absent(pins[0], home))
            continue
        try:
            with failing_as("CACHE_WRITE_FAILED", OSError):
                for pin in pins:
                    manifest.ensure(pin, home, fetching, at_hand=contents.by_hash if contents else None)
            checks += trial()
        except VideoContextError as error:
            if not contents:
                raise
            problem, _, fix = error.detail.rpartition(". ")
            checks.append(Check(name=role, status="error", detail=problem or fix, fix=fix))

    if update:
        for outdated in manifest.outdated(home):
            if not folder or not _overlap(outdated, folder):
                shutil.rmtree(outdated)
    if contents:
        return taken + offline.shortcomings(contents, home, taken) + checks
    return checks


def _overlap(first: Path, second: Path) -> bool:
    return first.resolve().is_relative_to(second.resolve()) or second.resolve().is_relative_to(first.resolve())


def _whisper_is_absent(pin: manifest.Pin, home: Path) -> Check:
    """The choice of Whisper depends on the machine, so the folder may hold another than the one that is needed."""
    others = [other.name for other in manifest.pins().values() if other.role == "asr" and other.folder(home).exists()]
    fix = f"Set VCM_ASR_MODEL={others[-1]}, or bring its files." if others else "Bring its files too."
    detail = f"Speech without captions needs {pin.name} on this machine, and it is not installed"
    return Check(name="asr", status="warning", detail=detail, fix=fix)


def _try_whisper(settings: Settings, fetching: ModelProgress) -> list[Check]:
    with failing_as("ASR_FAILED"):
        model, note = whisper.load(settings, fetching)
        model.try_out()
    return [Check(name="asr", status="warning", detail=note, fix=None)] if note else []


def _try_ocr(settings: Settings, fetching: ModelProgress) -> list[Check]:
    blank = np.zeros((32, 96), np.uint8)
    with failing_as("VISUAL_FAILED"):
        engine, note = ocr.load(settings, settings.ocr_language, fetching)
        engine.detect(blank)
        engine.recognise(blank)
    if note:
        return [Check(name="ocr", status="error", detail=note, fix="Do that, or unset VCM_OCR_LANGUAGE.")]
    return []


def _try_embedder(settings: Settings, name: str | None, fetching: ModelProgress | None) -> list[Check]:
    with failing_as("EMBED_FAILED"):
        embedding.load(settings, name, fetching).embed(["a test"])
    return []
