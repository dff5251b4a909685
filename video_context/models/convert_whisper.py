"""One-time conversions of downloaded models, done in place and without torch."""

import json
from pathlib import Path
from typing import Any


def whisper_to_ctranslate2(folder: Path) -> None:
    import numpy as np
    from ctranslate2.specs import WhisperSpec
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights = load_file(folder / "model.safetensors")
    shape = json.loads((folder / "config.json").read_bytes())
    generation = json.loads((folder / "generation_config.json").read_bytes())
    spec = WhisperSpec(
        *(shape[f"{side}_{size}"] for side in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    )

    def tensor(name: str) -> Any:
        return weights[f"model.{name}"].astype(np.float32)

    def set_norm(target: Any, name: str) -> None:
        target.gamma, target.beta = tensor(f"{name}.weight"), tensor(f"{name}.bias")

    def set_linear(target: Any, *names: str) -> None:
        matrices = [tensor(f"{name}.weight") for name in names]
        target.weight = np.concatenate(matrices)
        target.bias = np.concatenate([
            np.zeros(len(matrix), np.float32) if name.endswith("k_proj") else tensor(f"{name}.bias")
            for name, matrix in zip(names, matrices, strict=True)
        ])  # fmt: skip

    def set_attention(target: Any, name: str, groups: list[list[str]]) -> None:
        for linear, group in zip(target.linear, groups, strict=True):
            set_linear(linear, *(f"{name}.{part}_proj" for part in group))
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
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensor("decoder.embed_tokens.weight")
    weights.clear()

    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab(with_added_tokens=True)
    tokens = sorted(ids, key=ids.__getitem__)
    spec.register_vocabulary(tokens + [f"<|{0.02 * step:.2f}|>" for step in range(shape["vocab_size"] - len(tokens))])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.validate()
    spec.optimize(quantization="int8")
    for name in ("model.safetensors", "config.json", "generation_config.json"):
        (folder / name).unlink()
    spec.save(str(folder))
