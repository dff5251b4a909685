"""One pass of Whisper over windows of speech, through faster-whisper's model."""

import zlib
from bisect import bisect_right
from copy import copy
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex

from video_context import text
from video_context.records import Fetching, Span, Word
from video_context.settings import Settings, usable_cores
from video_context.speech import windows
from video_context.speech.windows import Window
from video_context.toolchain import choices, convert, models

SURE_OF_LANGUAGE = 0.7
_MOST_WORKERS = 8  # each holds its own activations, so further cores become threads
_LOOP_COMPRESSION = 2.4  # text that compresses better than this is a loop
_MOST_TOKENS = 440
_TERM_WORDS = 6
_BEAM = 5  # The decoder waits on memory, so a beam costs little more than greedy search.


class Heard(NamedTuple):
    window: Window
    language: str
    language_probability: float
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


class Whisper:
    def __init__(self, location: str, name: str, cuda: bool) -> None:
        from faster_whisper import WhisperModel

        self.name, self._glossary = name, list[str]()
        self.workers = 4 if cuda else min(usable_cores(), _MOST_WORKERS)
        self._model = WhisperModel(
            location,
            device="cuda" if cuda else "cpu",
            compute_type="auto" if cuda else "int8",
            cpu_threads=max(1, usable_cores() // self.workers),
            num_workers=self.workers,
        )
        # In single precision the sum depends on BLAS's thread count, and int8 turns that into other words.
        extractor = self._model.feature_extractor
        extractor.mel_filters = extractor.mel_filters.astype(np.float64)
        self.languages: list[str] = self._model.supported_languages

    def expecting(self, glossary: list[str]) -> "Whisper":
        """The same model, leaning toward these spellings."""
        primed = copy(self)
        primed._glossary = glossary
        return primed

    def align(self, piece: windows.Piece, words: list[str], language: str | None) -> list[Span] | None:
        """When each of the given words is spoken. None if they are too many for one window."""
        from faster_whisper.tokenizer import Tokenizer

        encoded, frames = self._encode((piece,))
        language = language if language in self.languages else self._language(encoded)[0]
        tokenizer = Tokenizer(self._model.hf_tokenizer, self._model.model.is_multilingual, "transcribe", language)
        spelt = [tokenizer.encode(word) for word in words]
        if sum(map(len, spelt)) > _MOST_TOKENS:
            return None
        (result,) = self._model.model.align(
            encoded, tokenizer.sot_sequence, [[t for word in spelt for t in word]], frames
        )
        tokens, steps = np.array(result.alignments).T
        firsts = np.searchsorted(tokens, np.cumsum([0, *map(len, spelt)])).clip(0, len(steps) - 1)
        return list(pairwise((piece.start + steps[firsts] / self._model.tokens_per_second).tolist()))

    def language_of(self, window: Window) -> tuple[str, float]:
        return self._language(self._encode(window)[0])

    def hear(self, window: Window, likely: str | None, again: bool = False, prompt: str = "") -> Heard:
        """A window whose own language is unclear is taken to be in `likely`."""
        from faster_whisper.tokenizer import Tokenizer
        from faster_whisper.transcribe import get_suppressed_tokens

        encoded, frames = self._encode(window)
        language, sure = self._language(encoded)
        if likely and sure < SURE_OF_LANGUAGE:
            language = likely
        tokenizer = Tokenizer(self._model.hf_tokenizer, self._model.model.is_multilingual, "transcribe", language)

        def decode(before: str) -> tuple[Any, list[int]]:
            context = [tokenizer.sot_prev, *tokenizer.encode(f" {before}.")[:200]] if before else []
            (result,) = self._model.model.generate(
                encoded,
                [[*context, *tokenizer.sot_sequence, tokenizer.no_timestamps]],
                beam_size=_BEAM,
                repetition_penalty=1.1 if again else 1,
                return_scores=True,
                return_no_speech_prob=True,
                suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
            )
            return result, [token for token in result.sequences_ids[0] if token < tokenizer.eot]

        result, tokens = decode(prompt)
        if tokens and self._glossary:
            plain, primed = tokenizer.decode(tokens), tokenizer.decode(decode(_as_prompt(self._glossary, language))[1])
            if (merged := _with_terms(plain, primed, self._glossary)) != plain:
                tokens = tokenizer.encode(merged)
        if not tokens or (result.no_speech_prob > 0.6 and result.scores[0] < -1):  # Whisper's own test for noise
            return Heard(window, language, sure, [], [], loops=False)
        return _heard(window, language, sure, self._model.find_alignment(tokenizer, [tokens], encoded, frames)[0])

    def _encode(self, window: Window) -> tuple[Any, int]:
        from faster_whisper.audio import pad_or_trim

        features = self._model.feature_extractor(np.concatenate([piece.samples for piece in window]))[:, :-1]
        return self._model.encode(pad_or_trim(features.astype(np.float32))), features.shape[1]

    def _language(self, encoded: Any) -> tuple[str, float]:
        if not self._model.model.is_multilingual:
            return "en", 1.0
        token, probability = self._model.model.detect_language(encoded)[0][0]
        return token[2:-2], probability


def _as_prompt(glossary: list[str], language: str) -> str:
    """Whisper takes a spelling from earlier speech far more readily than from a list."""
    terms = ", ".join(glossary)
    return f"We spoke about {terms}. Yes, {terms}" if language == "en" else f"{terms}. {terms}"


def _with_terms(plain: str, primed: str, glossary: list[str]) -> str:
    """A prompt disturbs other words too, so only its glossary terms are taken from the primed hearing."""
    old, new = (regex.findall(rf"\s*(?:[{text.UNSPACED}]|[^\s{text.UNSPACED}]+)", each) for each in (plain, primed))
    terms = [found.span() for term in glossary for found in regex.finditer(regex.escape(term), primed, regex.I)]
    offsets, merged = list(accumulate(map(len, new), initial=0)), []
    for tag, low, high, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        is_term = any(start < offsets[last] and end > offsets[first] for start, end in terms)
        merged += (
            new[first:last]
            if tag == "replace" and is_term and max(high - low, last - first) <= _TERM_WORDS
            else old[low:high]
        )
    return "".join(merged)


def _heard(window: Window, language: str, sure: float, aligned: list[dict[str, Any]]) -> Heard:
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
    whole = "".join(word.text for word in words).encode()
    return Heard(
        window, language, sure, words, probabilities, len(whole) > _LOOP_COMPRESSION * len(zlib.compress(whole))
    )


def load(settings: Settings, fetching: Fetching) -> tuple[Whisper, str | None]:
    """The model, kept warm, and a note if a GPU could not be used."""
    cuda, note = choices.cuda_state()
    if cuda:
        try:
            return _load(settings, fetching, cuda=True), None
        except RuntimeError as error:
            note = f"CUDA failed ({error}), so Whisper ran on the CPU."
    return _load(settings, fetching, cuda=False), note


def _load(settings: Settings, fetching: Fetching, cuda: bool) -> Whisper:
    model = choices.asr_model(settings, cuda)
    if isinstance(model, str):
        return _warm(str(Path(model).expanduser()) if model.startswith("~") else model, Path(model).name, cuda)
    folder = models.ensure(model, settings.models_dir, fetching, convert.whisper_to_ctranslate2)
    return _warm(str(folder), model.name, cuda)


@lru_cache(1)
def _warm(location: str, name: str, cuda: bool) -> Whisper:
    whisper = Whisper(location, name, cuda)
    if cuda:  # A broken CUDA install only shows when something is computed.
        whisper.language_of((windows.Piece(0, np.zeros(16_000, np.float32)),))
    return whisper
