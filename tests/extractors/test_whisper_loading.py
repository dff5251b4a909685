"""Whisper is loaded once, and a GPU that fails leaves its work to the CPU."""

from functools import partial
from types import SimpleNamespace

import faster_whisper

from tests import voices
from video_context.core import settings
from video_context.extractors.speech import whisper, windows
from video_context.models import choices
from video_context.models.warm_cache import WarmCache


def pretend_gpu(monkeypatch, open_on_gpu):
    """Have `open_on_gpu(open_on_cpu)` give the model that is asked for on CUDA."""
    real = faster_whisper.WhisperModel

    def open_model(location, device, **options):
        on_cpu = partial(real, location, device="cpu", **options | {"compute_type": "int8"})
        return open_on_gpu(on_cpu) if device == "cuda" else on_cpu()

    monkeypatch.setattr(faster_whisper, "WhisperModel", open_model)
    monkeypatch.setattr(choices, "cuda_state", lambda: choices.CudaState(True))
    monkeypatch.setattr(whisper, "_warm_models", WarmCache("speech"))


def run_out_of_memory(*_, **__):
    raise RuntimeError("CUDA failed with error out of memory")


def test_a_gpu_without_room_for_whisper_leaves_it_to_the_cpu_which_loads_it_once(monkeypatch):
    pretend_gpu(monkeypatch, run_out_of_memory)
    model, note = whisper.load(settings.load(), lambda *_: None)
    assert "en" in model.languages and "out of memory" in note and "CPU" in note
    assert voices.whisper_model() is model


def test_a_gpu_that_fills_up_in_a_run_hands_its_work_to_the_cpu(monkeypatch):
    pretend_gpu(monkeypatch, lambda on_cpu: on_cpu())
    monkeypatch.setattr(whisper.Whisper, "try_out", lambda _: None)  # It would pass, and takes a second.
    loaded, note = whisper.load(settings.load(), lambda *_: None)
    model = loaded.with_glossary([])
    encoded = model.encode((windows.Piece(6, voices.demo_sound()[6 * voices.RATE : 9 * voices.RATE]),))
    loaded._backend._model.model = SimpleNamespace(is_multilingual=True, generate=run_out_of_memory)
    (decoded,) = model.decode([encoded], "en")
    assert "cause was simple" in "".join(word.text for word in decoded.words)
    assert note is None and "out of memory" in loaded.note
