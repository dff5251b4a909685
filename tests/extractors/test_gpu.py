"""What the engines do on a machine with a GPU, which is pretended here."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from video_context.core import extras, settings
from video_context.core.errors import VideoContextError
from video_context.extractors.screen.easyocr_engine import EasyOcr
from video_context.extractors.speech import whisper
from video_context.models import choices


@pytest.mark.parametrize("failing_step", ["load", "read"])
def test_easyocr_goes_on_with_the_cpu_when_the_gpu_is_full(monkeypatch, tmp_path, failing_step):
    class Reader:
        def __init__(self, _languages, gpu=True, **_):
            self.device = "cuda" if gpu else "cpu"
            self.allocate("load")

        def recognize(self, _line):
            self.allocate("read")
            return [(None, "Results", 1.0)]

        def allocate(self, step):
            if self.device == "cuda" and step == failing_step:
                raise RuntimeError("CUDA out of memory")

    monkeypatch.setitem(sys.modules, "easyocr", SimpleNamespace(Reader=Reader))
    monkeypatch.setattr(extras, "require_torch_extra", lambda _: None)
    assert EasyOcr("en", tmp_path).recognise(np.zeros((8, 8), np.uint8)) == ("Results", 1)


def test_offline_the_gpu_runs_the_smaller_whisper_if_that_is_installed(monkeypatch, tmp_path):
    def open_offline(model, _settings, _fetching, cuda):
        if not model.folder(tmp_path).exists():
            raise VideoContextError("NETWORK", f"{model.name} cannot be downloaded.", "Go online.")
        return SimpleNamespace(name=model.name, cuda=cuda, note=None)

    monkeypatch.setattr(choices, "cuda_state", lambda: choices.CudaState(True))
    monkeypatch.setattr(whisper, "_open", open_offline)
    chosen = settings.load(asr_model="auto", models_dir=tmp_path)
    with pytest.raises(VideoContextError, match="large-v3-turbo"):
        whisper.load(chosen, lambda *_: None)
    smaller = choices.asr_model(chosen, cuda=False)
    smaller.folder(tmp_path).mkdir(parents=True)
    model, _ = whisper.load(chosen, lambda *_: None)
    assert model.name == smaller.name and model.cuda
