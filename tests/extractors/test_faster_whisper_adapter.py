"""The undocumented parts of faster-whisper that we call still exist, and still mean the same."""

import inspect
from importlib import import_module
from operator import attrgetter

import numpy as np
import pytest

from tests import voices
from video_context.extractors.speech import faster_whisper_adapter

SECONDS = 5.3
SENTENCE = " We now renew everything automatically, a whole month before the deadline."


def changed(what):
    return f"faster-whisper or CTranslate2 has changed: {what}. Update extractors/speech/faster_whisper_adapter.py."


@pytest.fixture(scope="module")
def backend():
    return voices.whisper_model()._backend


@pytest.fixture(scope="module")
def encoded(backend):
    return backend.encode(voices.speech(SECONDS, deadline=0))


@pytest.mark.parametrize(
    ("module", "name", "leading_parameters"),
    [
        ("audio", "pad_or_trim", "array"),
        ("feature_extractor", "FeatureExtractor.__call__", "self waveform"),
        ("tokenizer", "Tokenizer", "tokenizer multilingual task language"),
        ("transcribe", "get_suppressed_tokens", "tokenizer suppress_tokens"),
        ("transcribe", "WhisperModel.find_alignment", "self tokenizer text_tokens encoder_output num_frames"),
        ("vad", "get_speech_timestamps", "audio vad_options"),
    ],
)
def test_the_functions_take_the_arguments_that_are_passed_by_position(module, name, leading_parameters):
    try:
        function = attrgetter(name)(import_module(f"faster_whisper.{module}"))
    except ImportError, AttributeError:
        pytest.fail(changed(f"{module}.{name} is gone"))
    expected = leading_parameters.split()
    assert list(inspect.signature(function).parameters)[: len(expected)] == expected, changed(f"{name}'s parameters")


def test_the_model_and_its_tokenizer_have_the_attributes_that_are_read(backend):
    for name in ("encode", "generate", "align", "detect_language", "is_multilingual"):
        assert hasattr(backend._model.model, name), changed(f"the inner model has no {name}")
    for name in ("sot_sequence", "sot_prev", "no_timestamps", "eot"):
        assert hasattr(backend._tokenizer("en"), name), changed(f"the tokenizer has no {name}")


def test_the_spectrogram_is_summed_in_double_precision(backend):
    spectrogram = backend._model.feature_extractor(voices.speech(1, deadline=0))
    assert spectrogram.dtype == np.float64, changed("replacing mel_filters has no effect")


def test_the_encoder_pads_to_thirty_seconds_unless_told_not_to(backend, encoded):
    assert backend.states_per_second == 50, changed("the rate of encoder states")
    assert (len(encoded.states), encoded.frames) == (1500, 530), changed("the number of frames or their padding")
    unpadded = backend.encode(voices.speech(2, deadline=0), padded=False)
    assert len(unpadded.states) == 100, changed("the encoder's output for a short input")


@pytest.mark.parametrize("rows", [1500, 128, 80])
def test_the_language_is_told_from_any_number_of_encoder_states(backend, encoded, rows):
    probabilities = backend.language_probabilities(encoded.states[:rows], is_excerpt=rows < 1500)
    assert probabilities.sum() == pytest.approx(1, abs=0.01), changed("the form of detect_language's result")
    assert probabilities[backend.languages.index("en")] > 0.5, changed("what detect_language takes")


def test_decoding_gives_plain_text_tokens_and_their_scores(backend, encoded):
    (hypothesis,) = backend.generate([encoded], "en", "", beam_size=1, repetition_penalty=1)
    assert hypothesis.tokens[-3:] == backend.tokenize(" the deadline.", "en"), changed("the tokens of generate")
    assert backend.detokenize(hypothesis.tokens, "en").startswith(" We now renew"), changed("the tokenizer's decode")
    assert -0.5 < hypothesis.mean_log_probability < 0, changed("the score is no mean log probability")
    assert 0 < hypothesis.no_speech_probability < 0.2, changed("the no-speech probability")


def test_symbols_are_suppressed_and_words_are_not(backend):
    from faster_whisper.transcribe import get_suppressed_tokens

    suppressed = get_suppressed_tokens(backend._tokenizer("en"), [faster_whisper_adapter._NON_SPEECH_TOKENS])
    bracket, word = backend.tokenize(" [ month", "en")
    assert bracket in suppressed and word not in suppressed, changed("which tokens -1 stands for")


def test_both_alignments_give_seconds_from_the_start_of_the_window(backend, encoded):
    tokens = backend.tokenize(SENTENCE, "en")
    words = backend.align_words(encoded, tokens, "en")
    assert "".join(word.text for word in words) == SENTENCE, changed("the words of find_alignment")
    deadline = words[-2]
    assert 4 < deadline.start < deadline.end < SECONDS, changed("the times of find_alignment")
    assert 0.5 < deadline.probability <= 1, changed("the probabilities of find_alignment")
    boundaries = backend.token_boundaries(encoded, tokens, "en")
    assert len(boundaries) == len(tokens) + 1
    assert boundaries[-3:-1] == pytest.approx([deadline.start, deadline.end]), changed("the path that align returns")


def test_the_voice_activity_detector_gives_padded_ranges_of_samples():
    def seconds(pad_seconds):
        ranges = faster_whisper_adapter.detect_speech(voices.speech(10, deadline=2), 0.4, 1, 30, pad_seconds)
        return np.array(ranges) / voices.RATE

    bare = seconds(0)
    assert bare == pytest.approx(np.array([[2, 7.2]]), abs=0.5), changed("the ranges of get_speech_timestamps")
    assert seconds(0.3) - bare == pytest.approx(np.array([[-0.3, 0.3]])), changed("the meaning of speech_pad_ms")
