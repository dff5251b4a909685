"""The only module that imports faster-whisper.

Its `transcribe` cannot reuse an encoding, or tell the language of one part of a window, so this module calls the steps
below it. They are not part of its documented interface, and tests check each of them.
It is imported on first use, because importing it is slow.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from video_context.media.audio import Samples
from video_context.models.ctranslate2_adapter import Tensor, from_batch, to_batch, with_odd_row_count

_MAX_PROMPT_TOKENS = 200  # The prompt shares the decoder's 448 tokens with the output.
_NON_SPEECH_TOKENS = -1  # faster-whisper's code for the symbols that are never spoken


class EncoderOutput(NamedTuple):
    """Up to 30 s of sound, as Whisper's encoder represents it."""

    states: Tensor  # a row for each 20 ms
    frames: int  # of the spectrogram, 10 ms each, without the padding


class Hypothesis(NamedTuple):
    """The decoder's best text for one window."""

    tokens: list[int]  # without special tokens
    mean_log_probability: float
    no_speech_probability: float


class AlignedWord(NamedTuple):
    """A word or a punctuation mark, with its times in seconds from the start of its window."""

    text: str  # with the space before it, if any
    start: float
    end: float
    probability: float


class WhisperBackend:
    """A Whisper model on one device, in terms of arrays and tokens. Several threads may use it at once."""

    def __init__(self, location: str, cuda: bool, workers: int, threads_per_worker: int) -> None:
        from faster_whisper import WhisperModel

        self._model = WhisperModel(
            location,
            device="cuda" if cuda else "cpu",
            compute_type="auto" if cuda else "int8",
            cpu_threads=threads_per_worker,
            num_workers=workers,
        )
        # In single precision the sum depends on BLAS's thread count, and int8 turns that into other words.
        extractor = self._model.feature_extractor
        extractor.mel_filters = extractor.mel_filters.astype(np.float64)
        self.languages: list[str] = self._model.supported_languages
        self.states_per_second: int = self._model.tokens_per_second

    def encode(self, samples: Samples, padded: bool = True) -> EncoderOutput:
        """Run the encoder on 16 kHz mono sound. Only sound that is padded to 30 s can be decoded to text."""
        from faster_whisper.audio import pad_or_trim

        # The extractor adds one frame past the end.
        spectrogram = self._model.feature_extractor(samples)[:, :-1].astype(np.float32)
        frames = spectrogram.shape[1]
        if padded:
            spectrogram = pad_or_trim(spectrogram)
        (states,) = from_batch(self._model.model.encode(to_batch([spectrogram]), to_cpu=True))
        return EncoderOutput(states, frames)

    def language_probabilities(self, states: Tensor, is_excerpt: bool) -> NDArray[np.float64]:
        """Return the probability of each of `languages`, from a whole window's encoder states or from fewer."""
        if not self._model.model.is_multilingual:
            return np.ones(1)
        if is_excerpt:
            states = with_odd_row_count(states)
        (ranked,) = self._model.model.detect_language(to_batch([states]))
        by_token = dict(ranked)
        return np.array([by_token.get(f"<|{language}|>", 0) for language in self.languages])

    def tokenize(self, text: str, language: str) -> list[int]:
        """Return the tokens of a text."""
        return list(self._tokenizer(language).encode(text))

    def detokenize(self, tokens: list[int], language: str) -> str:
        """Return the text of tokens."""
        return str(self._tokenizer(language).decode(tokens))

    def generate(
        self, batch: list[EncoderOutput], language: str, prompt: str, beam_size: int, repetition_penalty: float
    ) -> list[Hypothesis]:
        """Decode each window to text in the language. The model takes a prompt for the sentence before the window."""
        from faster_whisper.transcribe import get_suppressed_tokens

        tokenizer = self._tokenizer(language)
        prefix = [*tokenizer.sot_sequence, tokenizer.no_timestamps]
        if prompt:
            prefix = [tokenizer.sot_prev, *tokenizer.encode(f" {prompt}.")[:_MAX_PROMPT_TOKENS], *prefix]
        results = self._model.model.generate(
            to_batch([output.states for output in batch]),
            [prefix] * len(batch),
            beam_size=beam_size,
            repetition_penalty=repetition_penalty,
            return_scores=True,
            return_no_speech_prob=True,
            suppress_tokens=get_suppressed_tokens(tokenizer, [_NON_SPEECH_TOKENS]),
        )
        return [
            Hypothesis(
                tokens=[token for token in result.sequences_ids[0] if token < tokenizer.eot],
                mean_log_probability=result.scores[0],
                no_speech_probability=result.no_speech_prob,
            )
            for result in results
        ]

    def align_words(self, output: EncoderOutput, tokens: list[int], language: str) -> list[AlignedWord]:
        """Group the tokens into words, and find when each is spoken."""
        states = to_batch([output.states])
        (words,) = self._model.find_alignment(self._tokenizer(language), [tokens], states, output.frames)
        return [
            AlignedWord(word["word"], float(word["start"]), float(word["end"]), float(word["probability"]))
            for word in words
        ]

    def token_boundaries(self, output: EncoderOutput, tokens: list[int], language: str) -> NDArray[np.float64]:
        """Return the seconds at which each token starts, followed by those at which the last one ends."""
        prefix = self._tokenizer(language).sot_sequence
        (result,) = self._model.model.align(to_batch([output.states]), prefix, [tokens], output.frames)
        # The alignment is a path of (token, encoder state) pairs.
        path_tokens, path_states = np.array(result.alignments).T
        first_steps = np.searchsorted(path_tokens, np.arange(len(tokens) + 1)).clip(0, len(path_states) - 1)
        return np.asarray(path_states[first_steps] / self.states_per_second)

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        return Tokenizer(self._model.hf_tokenizer, self._model.model.is_multilingual, "transcribe", language)


def detect_speech(
    samples: Samples, threshold: float, min_pause_seconds: float, max_speech_seconds: float, pad_seconds: float
) -> list[tuple[int, int]]:
    """Return the ranges of 16 kHz samples in which Silero, the voice activity detector it ships, finds speech."""
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(
        threshold=threshold,
        min_silence_duration_ms=round(min_pause_seconds * 1000),
        max_speech_duration_s=max_speech_seconds,
        speech_pad_ms=round(pad_seconds * 1000),
    )
    return [(found["start"], found["end"]) for found in get_speech_timestamps(samples, options)]
