"""Text to vectors: MiniLM on ONNX Runtime, or any model through sentence-transformers."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from video_context.core import extras
from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import ModelProgress
from video_context.core.settings import Settings, usable_cores
from video_context.models import choices, installer, manifest, onnx_runtime

Vectors = NDArray[np.float32]
MOST_TOKENS = 256
# BERT, MPNet and RoBERTa have English vocabularies of this size. Multilingual ones are far larger.
ENGLISH_VOCABULARY = range(28_000, 51_000)


class Embedder(Protocol):
    english_only: bool

    def embed(self, texts: list[str]) -> Vectors:
        """One unit vector for each text."""


class OnnxEmbedder:
    def __init__(self, model: Path, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._session = onnx_runtime.session(model)
        self._inputs = {entry.name for entry in self._session.get_inputs()}
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(MOST_TOKENS)
        self._tokenizer.no_padding()
        pooling = folder / "1_Pooling" / "config.json"
        self._first_token = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        self.english_only = self._tokenizer.get_vocab_size() in ENGLISH_VOCABULARY

    def embed(self, texts: list[str]) -> Vectors:
        if len(texts) == 1:
            return self._embed_one(texts[0])[None]
        with ThreadPoolExecutor(usable_cores()) as pool:
            return np.stack(list(pool.map(self._embed_one, texts)))

    def _embed_one(self, text: str) -> Vectors:
        # One text at a time: no padding is computed, and a quantised vector does not depend on its batch.
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector: Vectors = states[0] if self._first_token else states.mean(axis=0)
        return vector / np.linalg.norm(vector)


class TorchEmbedder:
    def __init__(self, name: str, download: bool) -> None:
        extras.require_torch_extra("sentence_transformers")
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.util import get_device_name

        try:
            self._model = SentenceTransformer(name, device="cpu", local_files_only=True)
        except OSError:
            if not download:
                raise
            self._model = SentenceTransformer(name, device="cpu")
        self._device = get_device_name()
        self.english_only = len(self._model.tokenizer) in ENGLISH_VOCABULARY

    def embed(self, texts: list[str]) -> Vectors:
        if self._device != "cpu":
            try:
                return self._encode(texts)
            except RuntimeError as error:  # torch's OutOfMemoryError is one.
                # The vectors are the same, so only the worker's log is told.
                logging.getLogger(__name__).warning("The GPU failed (%s), so the CPU embeds the text.", error)
                self._device = "cpu"
        return self._encode(texts)

    def _encode(self, texts: list[str]) -> Vectors:
        vectors = self._model.encode(texts, device=self._device, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


_loaded: dict[tuple[object, ...], Embedder] = {}
_loading = threading.Lock()


def load(settings: Settings, name: str | None, fetching: ModelProgress | None = None) -> Embedder:
    """The embedder, kept warm. Without `fetching` nothing is downloaded, so that a search never waits for that."""
    key = (name, settings.embed_backend, settings.models_dir)
    with _loading, failing_as("EMBED_FAILED"):
        if key not in _loaded:
            embedder = _open(settings, choices.embed_model(name), fetching)
            _loaded.clear()
            _loaded[key] = embedder
        return _loaded[key]


def _open(settings: Settings, model: manifest.Pin | str, fetching: ModelProgress | None) -> Embedder:
    backend, bulk = settings.embed_backend, fetching is not None
    # Importing torch takes seconds, which a GPU earns back over an ingest but not over a query.
    on_cuda = backend == "auto" and bulk and extras.is_installed("sentence_transformers") and choices.cuda_state()[0]
    torch_name = model if isinstance(model, str) else f"sentence-transformers/{model.name}"
    if backend == "sentence-transformers":
        return TorchEmbedder(torch_name, bulk)
    if on_cuda:
        # Nobody asked for torch, so a machine that is offline goes on with the ONNX model that it has.
        with suppress(OSError):
            return TorchEmbedder(torch_name, bulk)
    if isinstance(model, manifest.Pin):
        if fetching:
            installer.ensure(model, settings.models_dir, fetching)
        elif (state := manifest.state(model, settings.models_dir)) != "verified":
            raise VideoContextError("EMBED_FAILED", f"The model {model.name} is {state}.", "Run `video-context setup`.")
        folder = model.folder(settings.models_dir)
        return OnnxEmbedder(folder / "model_quantized.onnx", folder)
    if found := _find_onnx(model, bulk):
        return OnnxEmbedder(found, found.parent.parent if found.parent.name == "onnx" else found.parent)
    if backend == "onnx":
        raise VideoContextError("EMBED_FAILED", f"{model} has no onnx/model.onnx.", "Unset VCM_EMBED_BACKEND.")
    return TorchEmbedder(model, bulk)


def _find_onnx(model: str, download: bool) -> Path | None:
    from huggingface_hub import snapshot_download

    def inside(folder: str) -> Path | None:
        return next((path for name in ("onnx/model.onnx", "model.onnx") if (path := Path(folder, name)).exists()), None)

    if Path(model).is_dir():
        return inside(model)
    files = ["onnx/model.onnx", "onnx/model.onnx_data", "tokenizer.json", "1_Pooling/config.json"]
    try:
        return inside(snapshot_download(model, allow_patterns=files, local_files_only=not download))
    except FileNotFoundError:
        return None
