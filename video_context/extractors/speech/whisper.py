"""One pass of Whisper over windows of speech, through faster-whisper's model."""

import threading
import zlib
from bisect import bisect_right
from collections.abc import Callable
from copy import copy
from functools import wraps
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress, Span, Word
from video_context.core.settings import Settings, usable_cores
from video_context.extractors.speech import glossary, windows
from video_context.extractors.speech.windows import Window
from video_context.media.audio import RATE
from video_context.models import choices, manifest

_MOST_WORKERS = 8  # each holds its own activations, so further cores become threads
_LOOP_COMPRESSION = 2.4  # text that compresses better than this is a loop
_NOISE = 0.15  # mean probability of the words that Whisper makes of a bark or a bang
_MOST_TOKENS = 440
_BEAM = 5  # The decoder waits on memory, so a beam costs little more than greedy search.

_GPU_WORKERS = 4

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Encoded(NamedTuple):
    window: Window
    states: NDArray[np.float32]  # a row for each 20 ms
    frames: int


class Heard(NamedTuple):
    window: Window
    language: str
    words: list[Word]
    probabilities: list[float]
    loops: bool

    def by_piece(self) -> list["Heard"]:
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
        self._moving = threading.Lock()
        self.cuda = cuda
        self.failure: str | None = None
        self.workers = _GPU_WORKERS if cuda else min(usable_cores(), _MOST_WORKERS)
        self.model = self._open(cuda)

    def move_to_cpu(self, error: Exception) -> None:
        """Load the same weights on the CPU, since windows that are under way were encoded by them."""
        with self._moving:
            if self.cuda:
                self.model = self._open(cuda=False)
                self.failure = text.clean(str(error))
                self.cuda = False

    def _open(self, cuda: bool) -> Any:
        from faster_whisper import WhisperModel

        model = WhisperModel(
            self._location,
            device="cuda" if cuda else "cpu",
            compute_type="auto" if cuda else "int8",
            cpu_threads=max(1, usable_cores() // self.workers),
            num_workers=self.workers,
        )
        # In single precision the sum depends on BLAS's thread count, and int8 turns that into other words.
        model.feature_extractor.mel_filters = model.feature_extractor.mel_filters.astype(np.float64)
        return model


def _with_cpu_fallback(
    method: "Callable[Concatenate[Whisper, Arguments], Returned]",
) -> "Callable[Concatenate[Whisper, Arguments], Returned]":
    """Repeat a computation on the CPU if the GPU fails in it, as when another program has taken its memory."""

    @wraps(method)
    def run(whisper: "Whisper", /, *values: Arguments.args, **named: Arguments.kwargs) -> Returned:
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
    def __init__(self, location: str, name: str, cuda: bool) -> None:
        self.name = name
        self._glossary: list[str] = []
        self._device = _Device(location, cuda)
        self.workers = self._device.workers
        self.languages: list[str] = self._model.supported_languages

    @property
    def note(self) -> str | None:
        """What to tell the user if the GPU has failed since the model was loaded."""
        failure = self._device.failure
        return f"CUDA failed ({failure}), so Whisper went on more slowly on the CPU." if failure else None

    @property
    def _model(self) -> Any:
        return self._device.model

    def expecting(self, glossary: list[str]) -> "Whisper":
        """The same model, leaning toward these spellings."""
        primed = copy(self)
        primed._glossary = glossary
        return primed

    @_with_cpu_fallback
    def align(self, piece: windows.Piece, words: list[str], language: str | None) -> list[Span] | None:
        """When each of the given words is spoken. None if they are too many for one window."""
        encoded = self.encode((piece,))
        tokenizer = self._tokenizer(language if language in self.languages else self.language_of(encoded)[0])
        spelt = [tokenizer.encode(word) for word in words]
        if sum(map(len, spelt)) > _MOST_TOKENS:
            return None
        (result,) = self._model.model.align(
            _batch([encoded.states]), tokenizer.sot_sequence, [[t for word in spelt for t in word]], encoded.frames
        )
        tokens, steps = np.array(result.alignments).T
        firsts = np.searchsorted(tokens, np.cumsum([0, *map(len, spelt)])).clip(0, len(steps) - 1)
        return list(pairwise((piece.start + steps[firsts] / self._model.tokens_per_second).tolist()))

    def try_out(self) -> None:
        """Compute something, with no fallback, so that a device that cannot do so raises its error."""
        self.language_of(self._encode((windows.Piece(0, np.zeros(RATE, np.float32)),)))

    @_with_cpu_fallback
    def encode(self, window: Window) -> Encoded:
        return self._encode(window)

    @_with_cpu_fallback
    def quick_language_of(self, piece: windows.Piece) -> tuple[str, float]:
        """Encode only the piece and not 30 s, which takes a tenth of the time and is good enough for a guess."""
        samples = np.pad(piece.samples, (0, RATE))[: windows.WINDOW_SECONDS * RATE]
        encoded = self._encode((piece._replace(samples=samples),), padded=False)
        return self.language_of(encoded._replace(states=_odd_rows(encoded.states)))

    def _encode(self, window: Window, padded: bool = True) -> Encoded:
        from ctranslate2 import DataType
        from faster_whisper.audio import pad_or_trim

        features = self._model.feature_extractor(np.concatenate([piece.samples for piece in window]))[:, :-1]
        features = features.astype(np.float32)
        states = self._model.model.encode(_batch([pad_or_trim(features) if padded else features]), to_cpu=True)
        return Encoded(window, np.array(states.to(DataType.float32))[0], features.shape[1])

    def language_of(self, encoded: Encoded) -> tuple[str, float]:
        chances = self._chances(encoded.states)
        return self.languages[int(chances.argmax())], float(chances.max())

    def language_chances(self, encoded: Encoded) -> list[NDArray[np.float64]]:
        """For each piece, over `languages`. Its own rows of the window's states tell, with no second encoding."""
        pace, last = self._model.tokens_per_second, len(encoded.states) - 1
        edges = accumulate((piece.seconds * pace for piece in encoded.window), initial=0)
        rows = (encoded.states[min(int(start), last) : int(end) + 1] for start, end in pairwise(edges))
        return [self._chances(_odd_rows(each)) for each in rows]

    @_with_cpu_fallback
    def write(self, batch: list[Encoded], language: str, strict: bool = False, prompt: str = "") -> list[Heard]:
        """A batch shares the reading of the decoder's weights, and gives each window the words it would get alone."""
        from faster_whisper.transcribe import get_suppressed_tokens

        tokenizer = self._tokenizer(language)

        def decode(before: str) -> Any:
            context = [tokenizer.sot_prev, *tokenizer.encode(f" {before}.")[:200]] if before else []
            return self._model.model.generate(
                _batch([encoded.states for encoded in batch]),
                [[*context, *tokenizer.sot_sequence, tokenizer.no_timestamps]] * len(batch),
                beam_size=_BEAM,
                repetition_penalty=1.1 if strict else 1,
                return_scores=True,
                return_no_speech_prob=True,
                suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
            )

        results, heard = decode(prompt), []
        primed = decode(glossary.as_prompt(self._glossary, language)) if self._glossary else None
        for index, ((window, states, frames), result) in enumerate(zip(batch, results, strict=True)):
            tokens = [token for token in result.sequences_ids[0] if token < tokenizer.eot]
            if primed:
                plain, leaning = tokenizer.decode(tokens), tokenizer.decode(primed[index].sequences_ids[0])
                if (merged := glossary.with_terms(plain, leaning, self._glossary)) != plain:
                    tokens = tokenizer.encode(merged)
            noise = not tokens or (result.no_speech_prob > 0.6 and result.scores[0] < -1)  # Whisper's own test
            aligned = [] if noise else self._model.find_alignment(tokenizer, [tokens], _batch([states]), frames)[0]
            heard.append(_heard(window, language, aligned))
        return heard

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        return Tokenizer(self._model.hf_tokenizer, self._model.model.is_multilingual, "transcribe", language)

    @_with_cpu_fallback
    def _chances(self, states: NDArray[np.float32]) -> NDArray[np.float64]:
        if not self._model.model.is_multilingual:
            return np.ones(1)
        told = dict(self._model.model.detect_language(_batch([states]))[0])
        return np.array([told.get(f"<|{language}|>", 0) for language in self.languages])


def _odd_rows(states: NDArray[np.float32]) -> NDArray[np.float32]:
    """Drop the last of an even number of rows, because CTranslate2 takes 80 or 128 rows for a spectrogram."""
    return states if len(states) % 2 else states[:-1]


def _batch(arrays: list[NDArray[np.float32]]) -> Any:
    from ctranslate2 import StorageView

    return StorageView.from_array(np.ascontiguousarray(np.stack(arrays)))


def _heard(window: Window, language: str, aligned: list[dict[str, Any]]) -> Heard:
    words: list[Word] = []
    probabilities = []
    for entry in aligned:
        said = " " * entry["word"].startswith(" ") + text.clean(entry["word"])
        if any(map(str.isalnum, said)):
            start, end = windows.real_span(window, float(entry["start"]), float(entry["end"]))
            longest = 0.5 + 0.08 * len(said.encode())  # A longer word has swallowed a pause, or skipped speech.
            words.append(Word(round(max(start, end - longest), 3), end, said))
            probabilities.append(float(entry["probability"]))
        elif words and said.strip():
            words[-1] = words[-1]._replace(text=words[-1].text + said)
    if not words or fmean(probabilities) < _NOISE:
        return Heard(window, language, [], [], loops=False)
    whole = "".join(word.text for word in words).encode()
    return Heard(window, language, words, probabilities, len(whole) > _LOOP_COMPRESSION * len(zlib.compress(whole)))


_loaded: dict[tuple[object, ...], Whisper] = {}
_loading = threading.Lock()


def load(settings: Settings, fetching: ModelProgress) -> tuple[Whisper, str | None]:
    """Return the model, kept warm, and a note if a GPU could not be used. `Whisper.note` tells of a later failure."""
    cuda, note = choices.cuda_state()
    if cuda:
        try:
            whisper = _open(choices.asr_model(settings, cuda=True), settings, fetching, cuda=True)
            return whisper, whisper.note
        except (RuntimeError, ValueError) as error:
            note = f"CUDA failed ({text.clean(str(error))}), so Whisper ran on the CPU."
    try:
        return _open(choices.asr_model(settings, cuda=False), settings, fetching, cuda=False), note
    except VideoContextError as error:
        if not cuda or error.code != "NETWORK":
            raise
    # Offline, the CPU's smaller model cannot be had, but the GPU's model runs on the CPU too.
    return _open(choices.asr_model(settings, cuda=True), settings, fetching, cuda=False), note


def _open(model: manifest.Pin | str, settings: Settings, fetching: ModelProgress, cuda: bool) -> Whisper:
    """The files are hashed when they are loaded, and not again while the model is in memory."""
    location = model if isinstance(model, str) else str(model.folder(settings.models_dir))
    with _loading:
        if (location, cuda) not in _loaded:
            if isinstance(model, manifest.Pin):
                manifest.ensure(model, settings.models_dir, fetching)
            whisper = Whisper(location, Path(model).name if isinstance(model, str) else model.name, cuda)
            if cuda:  # A broken CUDA install only shows when something is computed.
                whisper.try_out()
            _loaded.clear()
            _loaded[location, cuda] = whisper
        return _loaded[location, cuda]
