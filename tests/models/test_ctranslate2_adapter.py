"""CTranslate2 still computes Whisper from our conversion, as a small model in plain NumPy shows."""

import json
import math

import ctranslate2
import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from video_context.models import convert_whisper
from video_context.models.ctranslate2_adapter import from_batch, to_batch, with_odd_row_count

WIDTH = 32
HEADS = 2
MELS = 80
# CTranslate2 tells a multilingual model by its vocabulary, so this one has the real size and special tokens.
VOCABULARY_SIZE = 51_865
LANGUAGES = ["<|en|>", "<|de|>", "<|fr|>"]
SPECIAL = ["<|endoftext|>", "<|startoftranscript|>", *LANGUAGES, "<|transcribe|>", "<|nospeech|>", "<|notimestamps|>"]
IDS = {token: index for index, token in enumerate(["", *map(str, range(50_355)), *SPECIAL])}


def changed(what):
    return f"CTranslate2 has changed: {what}. Update models/ctranslate2_adapter.py."


def random_weights():
    shapes = {
        "encoder.conv1": (WIDTH, MELS, 3),
        "encoder.conv2": (WIDTH, WIDTH, 3),
        "encoder.embed_positions": (1500, WIDTH),
        "decoder.embed_positions": (448, WIDTH),
        "decoder.embed_tokens": (VOCABULARY_SIZE, WIDTH),
    }
    for side, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        layer = f"{side}.layers.0"
        shapes[f"{side}.layer_norm"] = (WIDTH,)
        shapes[f"{layer}.final_layer_norm"] = (WIDTH,)
        shapes[f"{layer}.fc1"] = (2 * WIDTH, WIDTH)
        shapes[f"{layer}.fc2"] = (WIDTH, 2 * WIDTH)
        for attention in attentions:
            shapes[f"{layer}.{attention}_layer_norm"] = (WIDTH,)
            shapes |= {f"{layer}.{attention}.{part}_proj": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
    generator = np.random.default_rng(1)
    weights = {}
    for name, shape in shapes.items():
        weights[f"model.{name}.weight"] = generator.normal(0, math.prod(shape[1:]) ** -0.5, shape)
        if "embed" not in name and "k_proj" not in name:
            weights[f"model.{name}.bias"] = generator.normal(0, 0.3, shape[0])
    return {name: values.astype(np.float32) for name, values in weights.items()}


class ReferenceWhisper:
    """Whisper with one layer on each side, computed from the checkpoint's own weights."""

    def __init__(self, weights):
        self.weights = {name.removeprefix("model."): values for name, values in weights.items()}

    def encode(self, spectrogram):
        rows = gelu(self.convolve(gelu(self.convolve(spectrogram.T, "encoder.conv1")), "encoder.conv2"))[::2]
        rows = rows + self.weights["encoder.embed_positions.weight"][: len(rows)]
        return self.finish(self.attend(rows, "encoder.layers.0.self_attn"), "encoder")

    def language_probabilities(self, states):
        embeddings = self.weights["decoder.embed_tokens.weight"]
        rows = embeddings[[IDS["<|startoftranscript|>"]]] + self.weights["decoder.embed_positions.weight"][:1]
        rows = self.attend(self.attend(rows, "decoder.layers.0.self_attn"), "decoder.layers.0.encoder_attn", states)
        (row,) = self.finish(rows, "decoder")
        return softmax(embeddings[[IDS[language] for language in LANGUAGES]] @ row)

    def convolve(self, rows, name):
        patches = np.lib.stride_tricks.sliding_window_view(np.pad(rows, [(1, 1), (0, 0)]), 3, axis=0)
        return np.einsum("tik,oik->to", patches, self.weights[f"{name}.weight"]) + self.weights[f"{name}.bias"]

    def linear(self, rows, name):
        return rows @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)

    def normalize(self, rows, name):
        standard = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)
        return standard * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, rows, name, memory=None):
        normalized = self.normalize(rows, f"{name}_layer_norm")
        memory = normalized if memory is None else memory
        queries = np.hsplit(self.linear(normalized, f"{name}.q_proj"), HEADS)
        keys = np.hsplit(self.linear(memory, f"{name}.k_proj"), HEADS)
        values = np.hsplit(self.linear(memory, f"{name}.v_proj"), HEADS)
        heads = [softmax(q @ k.T / math.sqrt(WIDTH / HEADS)) @ v for q, k, v in zip(queries, keys, values, strict=True)]
        return rows + self.linear(np.hstack(heads), f"{name}.out_proj")

    def finish(self, rows, side):
        layer = f"{side}.layers.0"
        hidden = gelu(self.linear(self.normalize(rows, f"{layer}.final_layer_norm"), f"{layer}.fc1"))
        return self.normalize(rows + self.linear(hidden, f"{layer}.fc2"), f"{side}.layer_norm")


def gelu(values):
    return values * (1 + np.vectorize(math.erf)(values / math.sqrt(2))) / 2


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)


@pytest.fixture(scope="module")
def reference():
    return ReferenceWhisper(random_weights())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    save_file(random_weights(), folder / "model.safetensors")
    Tokenizer(WordLevel(IDS, "<|endoftext|>")).save(str(folder / "tokenizer.json"))
    config = {"vocab_size": VOCABULARY_SIZE}
    for side in ("encoder", "decoder"):
        config |= {f"{side}_layers": 1, f"{side}_attention_heads": HEADS}
    generation_config = {
        "suppress_tokens": [1],
        "begin_suppress_tokens": [2],
        "lang_to_id": {language: IDS[language] for language in LANGUAGES},
        "alignment_heads": [[0, 1]],
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").write_text(json.dumps(generation_config))
    try:
        convert_whisper.whisper_to_ctranslate2(folder)
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        pytest.fail(changed(f"WhisperSpec cannot be filled ({error!r})"))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return ctranslate2.models.Whisper(str(folder), compute_type="float32", intra_threads=1)


def noise(*shape):
    return np.random.default_rng(2).normal(0, 1, shape).astype(np.float32)


def language_probabilities(model, states):
    (ranked,) = model.detect_language(to_batch([states]))
    return [dict(ranked)[language] for language in LANGUAGES]


def test_the_conversion_leaves_the_files_and_settings_that_are_expected(folder):
    names = {path.name for path in folder.iterdir()}
    assert names == {"config.json", "model.bin", "tokenizer.json", "vocabulary.json"}, changed(
        "the files that it saves"
    )
    config = json.loads((folder / "config.json").read_bytes())
    saved = [config.get(name) for name in ("suppress_ids", "suppress_ids_begin", "alignment_heads")]
    assert saved == [[1], [2], [[0, 1]]], changed("how the settings are saved")
    vocabulary = json.loads((folder / "vocabulary.json").read_bytes())
    assert (len(vocabulary), vocabulary[len(IDS)], vocabulary[-1]) == (VOCABULARY_SIZE, "<|0.00|>", "<|30.00|>")


def test_the_converted_encoder_computes_the_checkpoints_states(model, reference):
    spectrogram = noise(MELS, 50)
    (states,) = from_batch(model.encode(to_batch([spectrogram])))
    assert states == pytest.approx(reference.encode(spectrogram), abs=0.15), changed("the encoder's layout of weights")


def test_the_converted_decoder_computes_the_checkpoints_probabilities(model, reference):
    states = noise(5, WIDTH)
    expected = pytest.approx(reference.language_probabilities(states), abs=0.01)
    assert language_probabilities(model, states) == expected, changed("the decoder's layout of weights")


def test_only_an_odd_row_count_keeps_states_from_being_taken_for_a_spectrogram(model, reference):
    states = noise(MELS, WIDTH)
    odd = with_odd_row_count(states)
    expected = pytest.approx(reference.language_probabilities(odd), abs=0.01)
    assert language_probabilities(model, odd) == expected, changed("how it tells encoder states from a spectrogram")
    encoded_again = pytest.approx(reference.language_probabilities(reference.encode(states)), abs=0.01)
    assert language_probabilities(model, states) == encoded_again, changed("with_odd_row_count may not be needed")
