"""Loading Whisper, and running one pass of it over windows of speech, on the GPU or the CPU."""

import logging
import threading
import zlib
from bisect import bisect_right
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import wraps
from itertools import accumulate, chain, pairwise
from pathlib import Path
from statistics import fmean
from typing import Concatenate, NamedTuple

import numpy as np
from numpy.typing import NDArray

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress, Span, Word
from video_context.core.settings import Settings, usable_cores
from video_context.extractors.speech import glossary, windows
from video_context.extractors.speech.faster_whisper_adapter import (
    AlignedWord,
    EncoderOutput,
    Hypothesis,
    WhisperBackend,
)
from video_context.extractors.speech.windows import Piece, Window
from video_context.media.audio import RATE
from video_context.models import choices, installer, manifest
from video_context.models.warm_cache import WarmCache

logger = logging.getLogger(__name__)

_MAX_CPU_WORKERS = 8  # Each holds its own activations, so further cores become threads.
_GPU_WORKERS = 4
_MAX_ALIGNED_TOKENS = 440  # The decoder holds 448, with its special tokens.


@dataclass(frozen=True)
class DecodingParameters:
    """How Whisper decodes, and which of its output is not believed."""

    beam_size: int = 5  # The decoder waits on memory, so a beam costs little more than greedy search.
    repetition_penalty: float = 1.1  # for the retries, where it breaks a loop
    # Whisper's own test for silence: the no-speech probability is above the first, and the text's score below the next.
    no_speech_probability: float = 0.6
    no_speech_log_probability: float = -1
    noise_probability: float = 0.15  # The words that Whisper makes of a bark or a bang have a lower mean probability.
    loop_compression_ratio: float = 2.4  # Text that compresses better than this is a loop.
    # A word that lasts longer than these two allow has swallowed a pause, or skipped speech.
    max_word_seconds: float = 0.5
    max_word_seconds_per_byte: float = 0.08


PARAMETERS = DecodingParameters()


class EncodedWindow(NamedTuple):
    """A window of speech with the encoder's output for it, which can be decoded many times."""

    window: Window
    output: EncoderOutput


class DetectedLanguage(NamedTuple):
    """The likeliest language of some speech."""

    code: str
    probability: float


class DecodedWindow(NamedTuple):
    """The words that Whisper found in a window, on the recording's clock."""

    window: Window
    language: str
    words: list[Word]
    probabilities: list[float]  # one for each word
    loops: bool  # The decoder repeated itself, so the words are not to be believed.

    @property
    def piece(self) -> Piece:
        """The only piece of a window that has just one, as after `by_piece`."""
        (piece,) = self.window
        return piece

    def by_piece(self) -> list[DecodedWindow]:
        """Split the result into one for each piece. A word goes to the piece that holds its middle."""
        starts = [piece.start for piece in self.window]
        parts = [self._replace(window=(piece,), words=[], probabilities=[]) for piece in self.window]
        for word, probability in zip(self.words, self.probabilities, strict=True):
            part = parts[max(0, bisect_right(starts, (word.start + word.end) / 2) - 1)]
            part.words.append(word)
            part.probabilities.append(probability)
        return parts


class _Device:
    """The loaded weights, which all copies of a `Whisper` share, and which can move from the GPU to the CPU."""

    def __init__(self, location: str, cuda: bool) -> None:
        self._location = location
        self._lock = threading.Lock()
        self.cuda = cuda
        self.failure: str | None = None
        self.workers = _GPU_WORKERS if cuda else min(usable_cores(), _MAX_CPU_WORKERS)
        self.backend = self._open(cuda)

    def move_to_cpu(self, error: Exception) -> None:
        """Load the same weights on the CPU, since windows that are under way were encoded by them."""
        with self._lock:
            if self.cuda:
                logger.debug("Whisper moves to the CPU, because the GPU failed with %r.", error)
                self.backend = self._open(cuda=False)
                self.failure = text.clean(str(error))
                self.cuda = False

    def _open(self, cuda: bool) -> WhisperBackend:
        threads_per_worker = max(1, usable_cores() // self.workers)
        return WhisperBackend(self._location, cuda, self.workers, threads_per_worker)


def _with_cpu_fallback[**Arguments, Returned](
    method: Callable[Concatenate[Whisper, Arguments], Returned],
) -> Callable[Concatenate[Whisper, Arguments], Returned]:
    """Repeat a computation on the CPU if the GPU fails in it, as when another program has taken its memory."""

    @wraps(method)
    def run(whisper: Whisper, /, *values: Arguments.args, **named: Arguments.kwargs) -> Returned:
        on_gpu = whisper._device.cuda
        try:
            return method(whisper, *values, **named)
        except RuntimeError as error:  # CTranslate2 has no class of its own for CUDA's errors.
            if not on_gpu:
                raise
            whisper._device.move_to_cpu(error)
        return method(whisper, *values, **named)

    return run


class Whisper:
    """A loaded Whisper model. As many threads as `workers` can compute with it at once."""

    def __init__(self, location: str, name: str, cuda: bool) -> None:
        self.name = name
        self._glossary: list[str] = []
        self._device = _Device(location, cuda)
        self.workers = self._device.workers
        self.languages = self._backend.languages

    @property
    def note(self) -> str | None:
        """What to tell the user if the GPU has failed since the model was loaded."""
        failure = self._device.failure
        return f"CUDA failed ({failure}), so Whisper went on more slowly on the CPU." if failure else None

    @property
    def _backend(self) -> WhisperBackend:
        return self._device.backend

    def with_glossary(self, terms: list[str]) -> Whisper:
        """Return a model that shares these weights, and prefers the given spellings."""
        model = copy(self)
        model._glossary = terms
        return model

    def try_out(self) -> None:
        """Compute something, with no fallback, so that a device that cannot do so raises its error."""
        silence = Piece(0, np.zeros(RATE, np.float32))
        self.detect_language(self._encode((silence,)))

    @_with_cpu_fallback
    def encode(self, window: Window) -> EncodedWindow:
        """Run the encoder on the window's pieces, joined without their pauses."""
        return self._encode(window)

    def _encode(self, window: Window) -> EncodedWindow:
        return EncodedWindow(window, self._backend.encode(np.concatenate([piece.samples for piece in window])))

    @_with_cpu_fallback
    def detect_language(self, encoded: EncodedWindow) -> DetectedLanguage:
        """Return the likeliest language of the whole window."""
        return self._likeliest(self._backend.language_probabilities(encoded.output.states, is_excerpt=False))

    @_with_cpu_fallback
    def guess_language(self, piece: Piece) -> DetectedLanguage:
        """Return the piece's likeliest language without padding it to 30 s, which takes a tenth of the time."""
        with_silence_after = np.pad(piece.samples, (0, RATE))[: windows.WINDOW_SECONDS * RATE]
        output = self._backend.encode(with_silence_after, padded=False)
        return self._likeliest(self._backend.language_probabilities(output.states, is_excerpt=True))

    def _likeliest(self, probabilities: NDArray[np.float64]) -> DetectedLanguage:
        return DetectedLanguage(self.languages[int(probabilities.argmax())], float(probabilities.max()))

    @_with_cpu_fallback
    def language_probabilities(self, encoded: EncodedWindow) -> list[NDArray[np.float64]]:
        """Return the probabilities of `languages` for each piece, from its own rows of the window's encoder states."""
        states = encoded.output.states
        edges = accumulate((piece.seconds * self._backend.states_per_second for piece in encoded.window), initial=0)
        excerpts = (states[min(int(start), len(states) - 1) : int(end) + 1] for start, end in pairwise(edges))
        return [self._backend.language_probabilities(excerpt, is_excerpt=True) for excerpt in excerpts]

    @_with_cpu_fallback
    def decode(
        self, batch: list[EncodedWindow], language: str, penalize_repetition: bool = False, prompt: str = ""
    ) -> list[DecodedWindow]:
        """Return the timed words of each window. A batch is quicker, and gives the same words as one at a time."""
        outputs = [encoded.output for encoded in batch]
        penalty = PARAMETERS.repetition_penalty if penalize_repetition else 1
        hypotheses = self._backend.generate(outputs, language, prompt, PARAMETERS.beam_size, penalty)
        if self._glossary:
            glossary_prompt = glossary.as_prompt(self._glossary, language)
            prompted = self._backend.generate(outputs, language, glossary_prompt, PARAMETERS.beam_size, penalty)
            hypotheses = [
                self._with_glossary_terms(plain, other, language)
                for plain, other in zip(hypotheses, prompted, strict=True)
            ]
        return [
            self._with_times(encoded, hypothesis, language)
            for encoded, hypothesis in zip(batch, hypotheses, strict=True)
        ]

    def _with_glossary_terms(self, plain: Hypothesis, prompted: Hypothesis, language: str) -> Hypothesis:
        plain_text = self._backend.detokenize(plain.tokens, language)
        merged = glossary.with_terms(plain_text, self._backend.detokenize(prompted.tokens, language), self._glossary)
        if merged == plain_text:
            return plain
        return plain._replace(tokens=self._backend.tokenize(merged, language))

    def _with_times(self, encoded: EncodedWindow, hypothesis: Hypothesis, language: str) -> DecodedWindow:
        is_silence = (
            hypothesis.no_speech_probability > PARAMETERS.no_speech_probability
            and hypothesis.mean_log_probability < PARAMETERS.no_speech_log_probability
        )
        if is_silence or not hypothesis.tokens:
            logger.debug(
                "The window at %.1f s has no words: its no-speech probability is %.2f, and its score is %.2f.",
                encoded.window[0].start,
                hypothesis.no_speech_probability,
                hypothesis.mean_log_probability,
            )
            return DecodedWindow(encoded.window, language, [], [], loops=False)
        aligned = self._backend.align_words(encoded.output, hypothesis.tokens, language)
        return _decoded_window(encoded.window, language, aligned)

    @_with_cpu_fallback
    def align(self, piece: Piece, words: list[str], language: str | None) -> list[Span] | None:
        """Return when each of the given words is spoken, or None if they are too many for one window."""
        encoded = self.encode((piece,))
        if language is None or language not in self.languages:
            language = self.detect_language(encoded).code
        tokens_by_word = [self._backend.tokenize(word, language) for word in words]
        tokens = list(chain.from_iterable(tokens_by_word))
        if len(tokens) > _MAX_ALIGNED_TOKENS:
            logger.debug(
                "The words at %.1f s are not aligned, because %d tokens are too many.", piece.start, len(tokens)
            )
            return None
        boundaries = self._backend.token_boundaries(encoded.output, tokens, language)
        first_tokens = list(accumulate(map(len, tokens_by_word), initial=0))
        return list(pairwise((piece.start + boundaries[first_tokens]).tolist()))


def _decoded_window(window: Window, language: str, aligned: list[AlignedWord]) -> DecodedWindow:
    """Move the words to the recording's clock, join punctuation to them, and test them for noise and loops."""
    words: list[Word] = []
    probabilities = []
    for entry in aligned:
        spelling = text.clean(entry.text)
        if entry.text.startswith(" "):
            spelling = f" {spelling}"
        if any(map(str.isalnum, spelling)):
            start, end = windows.recording_span(window, entry.start, entry.end)
            longest = PARAMETERS.max_word_seconds + PARAMETERS.max_word_seconds_per_byte * len(spelling.encode())
            words.append(Word(round(max(start, end - longest), 3), end, spelling))
            probabilities.append(entry.probability)
        elif words and spelling.strip():
            words[-1] = words[-1]._replace(text=words[-1].text + spelling)
    confidence = fmean(probabilities) if words else 0
    if confidence < PARAMETERS.noise_probability:
        logger.debug("The window at %.1f s is noise: its mean word probability is %.2f.", window[0].start, confidence)
        return DecodedWindow(window, language, [], [], loops=False)
    whole = "".join(word.text for word in words).encode()
    compressed_size = len(zlib.compress(whole))
    loops = len(whole) > PARAMETERS.loop_compression_ratio * compressed_size
    if loops:
        logger.debug(
            "The window at %.1f s is a loop: %d bytes compress to %d.", window[0].start, len(whole), compressed_size
        )
    return DecodedWindow(window, language, words, probabilities, loops)


_warm_models = WarmCache[Whisper]("speech")


def load(settings: Settings, fetching: ModelProgress) -> tuple[Whisper, str | None]:
    """Return the model, kept warm, and a note if a GPU could not be used. `Whisper.note` tells of a later failure."""
    state = choices.cuda_state()
    cuda = state.usable
    note = f"{state.problem}. {state.hint}" if state.problem else None
    if cuda:
        try:
            whisper = _open_on_gpu(settings, fetching)
            return whisper, whisper.note
        except (RuntimeError, ValueError) as error:
            logger.debug("Whisper is loaded on the CPU, because the GPU failed with %r.", error)
            note = f"CUDA failed ({text.clean(str(error))}), so Whisper ran on the CPU."
    try:
        return _open(choices.asr_model(settings, cuda=False), settings, fetching, cuda=False), note
    except VideoContextError as error:
        if not cuda or error.code != "NETWORK":
            raise
    logger.debug("The CPU's smaller model cannot be downloaded, so the GPU's model runs on the CPU.")
    return _open(choices.asr_model(settings, cuda=True), settings, fetching, cuda=False), note


def _open_on_gpu(settings: Settings, fetching: ModelProgress) -> Whisper:
    """Return the GPU's model, or the CPU's smaller one on the GPU if only that can be had."""
    try:
        return _open(choices.asr_model(settings, cuda=True), settings, fetching, cuda=True)
    except VideoContextError as error:
        smaller = choices.asr_model(settings, cuda=False)
        is_installed = isinstance(smaller, manifest.Pin) and smaller.folder(settings.models_dir).exists()
        if error.code != "NETWORK" or not is_installed:
            raise
    logger.debug("The GPU's model cannot be downloaded, so the CPU's smaller one runs on the GPU.")
    return _open(smaller, settings, fetching, cuda=True)


def _open(model: manifest.Pin | str, settings: Settings, fetching: ModelProgress, cuda: bool) -> Whisper:
    """Return the model on that device. Its files are hashed when it is loaded, and not while it stays in memory."""
    if isinstance(model, str):
        location = model
        name = Path(model).name
    else:
        location = str(model.folder(settings.models_dir))
        name = model.name

    def load_from_disk() -> Whisper:
        if isinstance(model, manifest.Pin):
            installer.ensure(model, settings.models_dir, fetching)
        whisper = Whisper(location, name, cuda)
        if cuda:  # A broken CUDA install only shows when something is computed.
            whisper.try_out()
        return whisper

    return _warm_models.get((location, cuda), load_from_disk)
