"""Text to vectors: MiniLM on ONNX Runtime, or any model through sentence-transformers."""

import json
import logging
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
from video_context.models.warm_cache import WarmCache

logger = logging.getLogger(__name__)

Vectors = NDArray[np.float32]
MOST_TOKENS = 256
# BERT, MPNet and RoBERTa have English vocabularies of this size. Multilingual ones are far larger.
ENGLISH_VOCABULARY = range(28_000, 51_000)


class Embedder(Protocol):
    """A loaded embedding model."""

    english_only: bool

    def embed(self, texts: list[str]) -> Vectors:
        """Return one unit vector for each text."""


class OnnxEmbedder:
    """Runs a sentence-transformers model that has been exported to ONNX, on the CPU."""

    def __init__(self, model: Path, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._session = onnx_runtime.session(model)
        self._inputs = {entry.name for entry in self._session.get_inputs()}
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(MOST_TOKENS)
        self._tokenizer.no_padding()
        pooling = folder / "1_Pooling" / "config.json"
        self._pools_first_token = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        self.english_only = self._tokenizer.get_vocab_size() in ENGLISH_VOCABULARY

    def embed(self, texts: list[str]) -> Vectors:
        """Return one unit vector for each text, using every core."""
        if len(texts) == 1:
            return self._embed_one(texts[0])[None]
        with ThreadPoolExecutor(usable_cores()) as pool:
            return np.stack(list(pool.map(self._embed_one, texts)))

    def _embed_one(self, text: str) -> Vectors:
        # One text at a time: no padding is computed, and a quantised vector does not depend on its batch.
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector: Vectors = states[0] if self._pools_first_token else states.mean(axis=0)
        return vector / np.linalg.norm(vector)


class TorchEmbedder:
    """Runs any sentence-transformers model, on a GPU for as long as that works."""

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
        """Return one unit vector for each text. If the GPU fails, the CPU takes over for good."""
        if self._device != "cpu":
            try:
                return self._encode(texts)
            except RuntimeError as error:  # torch's OutOfMemoryError is one.
                # The vectors are the same, so only the worker's log is told.
                logger.warning("The GPU failed (%s), so the CPU embeds the text.", error)
                self._device = "cpu"
        return self._encode(texts)

    def _encode(self, texts: list[str]) -> Vectors:
        vectors = self._model.encode(texts, device=self._device, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


_embedders: WarmCache[Embedder] = WarmCache("embedding")


def load(settings: Settings, name: str | None, fetching: ModelProgress | None = None) -> Embedder:
    """Return the embedder of that name, or the default one, and keep it in memory.

    Without `fetching` nothing is downloaded, so that a search never waits for that.
    """
    key = (name, settings.embed_backend, settings.models_dir)
    with failing_as("EMBED_FAILED"):
        return _embedders.get(key, lambda: _open(settings, choices.embed_model(name), fetching))


def _open(settings: Settings, model: manifest.Pin | str, fetching: ModelProgress | None) -> Embedder:
    backend = settings.embed_backend
    for_ingest = fetching is not None
    torch_name = model if isinstance(model, str) else f"sentence-transformers/{model.name}"
    if backend == "sentence-transformers":
        return TorchEmbedder(torch_name, download=for_ingest)
    # Importing torch takes seconds, which a GPU earns back over an ingest but not over a query.
    if backend == "auto" and for_ingest and _has_torch_and_cuda():
        logger.debug("There is a GPU, so sentence-transformers is tried for %s.", torch_name)
        # Nobody asked for torch, so a machine that is offline goes on with the ONNX model that it has.
        with suppress(OSError):
            return TorchEmbedder(torch_name, download=True)
    if isinstance(model, manifest.Pin):
        return _open_pinned(settings, model, fetching)
    if found := _find_onnx(model, download=for_ingest):
        return OnnxEmbedder(found, found.parent.parent if found.parent.name == "onnx" else found.parent)
    if backend == "onnx":
        raise VideoContextError("EMBED_FAILED", f"{model} has no onnx/model.onnx.", "Unset VCM_EMBED_BACKEND.")
    logger.debug("%s has no ONNX file, so sentence-transformers runs it.", model)
    return TorchEmbedder(model, download=for_ingest)


def _has_torch_and_cuda() -> bool:
    if not extras.is_installed("sentence_transformers"):
        return False
    return choices.cuda_state().usable


def _open_pinned(settings: Settings, model: manifest.Pin, fetching: ModelProgress | None) -> Embedder:
    if fetching:
        installer.ensure(model, settings.models_dir, fetching)
    else:
        state = manifest.state(model, settings.models_dir)
        if state != "verified":
            raise VideoContextError("EMBED_FAILED", f"The model {model.name} is {state}.", "Run `video-context setup`.")
    folder = model.folder(settings.models_dir)
    return OnnxEmbedder(folder / "model_quantized.onnx", folder)


def _find_onnx(model: str, download: bool) -> Path | None:
    """Return the ONNX file of a user's model, which is a folder or a repository, or None if it has none."""
    from huggingface_hub import snapshot_download

    folder = Path(model)
    if not folder.is_dir():
        files = ["onnx/model.onnx", "onnx/model.onnx_data", "tokenizer.json", "1_Pooling/config.json"]
        try:
            folder = Path(snapshot_download(model, allow_patterns=files, local_files_only=not download))
        except FileNotFoundError:
            return None
    return next((path for path in (folder / "onnx" / "model.onnx", folder / "model.onnx") if path.exists()), None)
