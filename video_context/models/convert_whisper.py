"""Converting a downloaded Whisper checkpoint to CTranslate2's format, once, in place and without torch."""

import json
from pathlib import Path

_TIMESTAMP_STEP_SECONDS = 0.02  # between Whisper's timestamp tokens


def whisper_to_ctranslate2(folder: Path) -> None:
    """Replace the Hugging Face checkpoint in the folder with a model that faster-whisper loads."""
    from safetensors.numpy import load_file

    from video_context.models.ctranslate2_adapter import QuantizedWhisper

    config = json.loads((folder / "config.json").read_bytes())
    generation_config = json.loads((folder / "generation_config.json").read_bytes())
    vocabulary = _vocabulary(folder / "tokenizer.json", config["vocab_size"])
    model = QuantizedWhisper(load_file(folder / "model.safetensors"), config, generation_config, vocabulary)
    for name in ("model.safetensors", "config.json", "generation_config.json"):
        (folder / name).unlink()
    model.save(folder)


def _vocabulary(tokenizer_file: Path, size: int) -> list[str]:
    """Return the tokens in order of their ids, with the timestamp tokens that some tokenizer files leave out."""
    from tokenizers import Tokenizer

    ids = Tokenizer.from_file(str(tokenizer_file)).get_vocab(with_added_tokens=True)
    timestamps = [f"<|{_TIMESTAMP_STEP_SECONDS * step:.2f}|>" for step in range(size - len(ids))]
    return sorted(ids, key=ids.__getitem__) + timestamps
