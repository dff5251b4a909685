"""The only module that imports CTranslate2: its tensors, and the layout of a Whisper model in its format.

CTranslate2 documents neither that layout nor how it tells its inputs apart, so tests check both.
It is imported on first use, because importing it is slow.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]
Weights = dict[str, NDArray[Any]]  # by their names in a Hugging Face checkpoint


def to_batch(arrays: list[Tensor]) -> Any:
    """Stack arrays of one shape into a tensor that CTranslate2 accepts."""
    from ctranslate2 import StorageView

    return StorageView.from_array(np.ascontiguousarray(np.stack(arrays)))


def from_batch(batch: Any) -> Tensor:
    """Copy a CTranslate2 tensor that is in main memory to a single-precision array."""
    from ctranslate2 import DataType

    return np.array(batch.to(DataType.float32))


def with_odd_row_count(states: Tensor) -> Tensor:
    """Drop the last of an even number of encoder states.

    CTranslate2 guesses from the shape whether its input is already encoded, and takes 80 or 128 rows for a spectrogram.
    """
    return states if len(states) % 2 else states[:-1]


class QuantizedWhisper:
    """A Hugging Face Whisper checkpoint, converted in memory to CTranslate2's format with 8-bit weights.

    CTranslate2's own converter needs torch and transformers.
    """

    def __init__(
        self, weights: Weights, config: dict[str, Any], generation_config: dict[str, Any], vocabulary: list[str]
    ) -> None:
        """Convert the checkpoint. `weights` is emptied on the way, which lowers the peak of memory."""
        from ctranslate2.specs import WhisperSpec

        spec = WhisperSpec(
            config["encoder_layers"],
            config["encoder_attention_heads"],
            config["decoder_layers"],
            config["decoder_attention_heads"],
        )
        _set_weights(spec, weights)
        weights.clear()
        spec.register_vocabulary(vocabulary)
        spec.config.suppress_ids = generation_config["suppress_tokens"]
        spec.config.suppress_ids_begin = generation_config["begin_suppress_tokens"]
        spec.config.lang_ids = sorted(generation_config["lang_to_id"].values())
        spec.config.alignment_heads = generation_config["alignment_heads"]
        spec.validate()
        spec.optimize(quantization="int8")
        self._spec = spec

    def save(self, folder: Path) -> None:
        """Write model.bin, config.json and vocabulary.json to the folder."""
        self._spec.save(str(folder))


def _set_weights(spec: Any, weights: Weights) -> None:
    def tensor(name: str) -> Tensor:
        return weights[f"model.{name}"].astype(np.float32)

    def set_norm(target: Any, name: str) -> None:
        target.gamma = tensor(f"{name}.weight")
        target.beta = tensor(f"{name}.bias")

    def bias(name: str) -> Tensor:
        if name.endswith("k_proj"):  # Whisper's keys have no bias.
            return np.zeros(len(weights[f"model.{name}.weight"]), np.float32)
        return tensor(f"{name}.bias")

    def set_linear(target: Any, *names: str) -> None:
        target.weight = np.concatenate([tensor(f"{name}.weight") for name in names])
        target.bias = np.concatenate([bias(name) for name in names])

    def set_attention(target: Any, name: str, fused_projections: list[list[str]]) -> None:
        for linear, projections in zip(target.linear, fused_projections, strict=True):
            set_linear(linear, *(f"{name}.{projection}_proj" for projection in projections))
        set_norm(target.layer_norm, f"{name}_layer_norm")

    for side, target in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        target.position_encodings.encodings = tensor(f"{side}.embed_positions.weight")
        set_norm(target.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(target.layer):
            name = f"{side}.layers.{index}"
            set_attention(layer.self_attention, f"{name}.self_attn", [["q", "k", "v"], ["out"]])
            if side == "decoder":
                set_attention(layer.attention, f"{name}.encoder_attn", [["q"], ["k", "v"], ["out"]])
            set_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            set_linear(layer.ffn.linear_0, f"{name}.fc1")
            set_linear(layer.ffn.linear_1, f"{name}.fc2")
    set_linear(spec.encoder.conv1, "encoder.conv1")
    set_linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = tensor("decoder.embed_tokens.weight")
    spec.decoder.projection.weight = spec.decoder.embeddings.weight  # Whisper ties the two.
