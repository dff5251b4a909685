"""Transcribing sound block by block: each piece in its own language, with retries for what Whisper skips."""

import logging
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from video_context.core import segments
from video_context.core.records import Segment, Span
from video_context.core.spans import merge_spans
from video_context.extractors.speech import echoes, languages, retries, translations, windows
from video_context.extractors.speech.speech_blocks import SpeechBlock, split_into_blocks
from video_context.extractors.speech.whisper import DecodedWindow, EncodedWindow, Whisper
from video_context.extractors.speech.windows import Window
from video_context.media.audio import Samples

logger = logging.getLogger(__name__)

_BATCH_WINDOWS = 4  # More would take memory and save little.
_WORKERS_PER_BLOCK = 4  # About so many are kept busy by one block.
_SPARE_BLOCKS = 2  # so that no worker idles during a block's last retries

TimeProgress = Callable[[float], None]  # told how far, in seconds, the work has come; may raise to stop it


class TranscriptPart(NamedTuple):
    """The transcript of one block. A run that is stopped can resume at its `end`."""

    segments: list[Segment]
    end: float
    languages: Counter[str]  # seconds of speech in each
    missed: list[Span]  # speech that still has no words


def transcribe(
    audio: Iterator[Samples],
    start: float,
    load: Callable[[], Whisper],
    asked_language: str | None,
    progress: TimeProgress,
) -> Iterator[TranscriptPart]:
    """Yield the transcript of sound that begins at `start`, in order. The model is loaded only if someone speaks."""
    transcriber: _Transcriber | None = None
    pending: deque[Future[TranscriptPart]] = deque()
    try:
        for block in split_into_blocks(audio, start):
            progress(start)
            if block.signals and not transcriber:
                transcriber = _Transcriber(load(), asked_language, progress)
            if not transcriber:
                yield _build_part([], block.end)
                continue
            pending.append(transcriber.submit(block))
            if len(pending) >= transcriber.blocks_at_once:
                yield pending.popleft().result()
        yield from (part.result() for part in pending)
    finally:
        if transcriber:
            transcriber.close()


class _Transcriber:
    """Transcribes several blocks at once, on one pool of Whisper's workers."""

    def __init__(self, whisper: Whisper, asked_language: str | None, progress: TimeProgress) -> None:
        self._whisper = whisper
        self._progress = progress
        self._asked_column = whisper.languages.index(asked_language) if asked_language in whisper.languages else None
        self.blocks_at_once = whisper.workers // _WORKERS_PER_BLOCK + _SPARE_BLOCKS
        self._block_pool = ThreadPoolExecutor(self.blocks_at_once)
        self._worker_pool = ThreadPoolExecutor(whisper.workers)

    def submit(self, block: SpeechBlock) -> Future[TranscriptPart]:
        """Start to transcribe the block."""
        return self._block_pool.submit(self._transcribe_block, block)

    def close(self) -> None:
        """Drop the work that has not started, and wait for the rest."""
        self._worker_pool.shutdown(cancel_futures=True)
        self._block_pool.shutdown(cancel_futures=True)

    def _transcribe_block(self, block: SpeechBlock) -> TranscriptPart:
        return _build_part([self._transcribe_signal(signal) for signal in block.signals], block.end)

    def _transcribe_signal(self, signal: list[Window]) -> list[DecodedWindow]:
        """Return one result for each piece in the windows."""
        decoder = _SignalDecoder(self._whisper, self._worker_pool, self._progress, signal)
        results = decoder.decode(decoder.assign_languages(self._asked_column), windows.pack)
        results = retries.resolve_strays(results, decoder.decode(retries.around_strays(results), windows.pack_runs))
        for retry in retries.PASSES:
            lacking = [result for result in results if retries.skipped_seconds(result) >= retry.min_skipped_seconds]
            retried = decoder.decode(lacking, retry.packing, retry.penalize_repetition)
            results = [better for result in results for better in retries.choose_better(result, retried)]
        checked = self._worker_pool.map(partial(translations.run_second_pass, self._whisper), results)
        return [result for sentences in checked for result in sentences]


class _SignalDecoder:
    """Decodes the pieces of one signal in any packing. It reuses the first encodings, and repeats no attempt."""

    def __init__(
        self, whisper: Whisper, pool: ThreadPoolExecutor, progress: TimeProgress, signal: list[Window]
    ) -> None:
        self._whisper = whisper
        self._pool = pool
        self._progress = progress
        self._encoded = {_spans(encoded.window): encoded for encoded in pool.map(self._encode, signal)}
        self._attempts = set[tuple[tuple[Span, ...], bool]]()

    def assign_languages(self, asked_column: int | None) -> list[DecodedWindow]:
        """Return each piece with its language, and no words yet."""
        encoded = list(self._encoded.values())
        pieces = [piece for each in encoded for piece in each.window]
        seconds = [piece.seconds for piece in pieces]
        probabilities = np.concatenate(list(self._pool.map(self._whisper.language_probabilities, encoded)))
        doubtful = languages.doubtful(probabilities, seconds, asked_column)
        encoded_alone = self._pool.map(self._encode, [(pieces[index],) for index in doubtful])
        for index, alone in zip(doubtful, encoded_alone, strict=True):
            probabilities[index] *= self._whisper.language_probabilities(alone)[0]
        codes = [
            self._whisper.languages[column] for column in languages.likeliest(probabilities, seconds, asked_column)
        ]
        logger.debug(
            "The pieces from %.1f s have the languages %s, after %d doubtful ones were encoded alone.",
            pieces[0].start,
            dict(Counter(codes)),
            len(doubtful),
        )
        return [DecodedWindow((piece,), code, [], [], loops=False) for piece, code in zip(pieces, codes, strict=True)]

    def decode(
        self, chosen: list[DecodedWindow], packing: retries.Packing, penalize_repetition: bool = False
    ) -> list[DecodedWindow]:
        """Decode the chosen pieces in their languages, and return one result for each piece, in order of time."""
        jobs = []
        # Whisper translates or drops a window's lesser language, so each window holds one.
        for language in {result.language for result in chosen}:
            packed = packing([result.piece for result in chosen if result.language == language])
            untried = [window for window in packed if (_spans(window), penalize_repetition) not in self._attempts]
            self._attempts.update((_spans(window), penalize_repetition) for window in untried)
            batch_count = min(len(untried), max(self._whisper.workers, math.ceil(len(untried) / _BATCH_WINDOWS)))
            for first in range(batch_count):
                batch = untried[first::batch_count]
                jobs.append(self._pool.submit(self._decode_batch, batch, language, penalize_repetition))
        return sorted((result for job in jobs for result in job.result()), key=lambda result: result.piece.start)

    def _decode_batch(self, batch: list[Window], language: str, penalize_repetition: bool) -> list[DecodedWindow]:
        encoded = [self._encoded.get(_spans(window)) or self._encode(window) for window in batch]
        results = self._whisper.decode(encoded, language, penalize_repetition)
        self._progress(batch[-1][-1].end)
        return [of_piece for result in results for of_piece in result.by_piece()]

    def _encode(self, window: Window) -> EncodedWindow:
        self._progress(0)  # lets a stopped job end here
        return self._whisper.encode(window)


def _spans(window: Window) -> tuple[Span, ...]:
    return tuple(piece.span for piece in window)


def _build_part(signals: list[list[DecodedWindow]], end: float) -> TranscriptPart:
    results = [result for signal in signals for result in signal]
    transcripts = [_sentences(signal) for signal in signals]
    merged = transcripts[0] if len(transcripts) == 1 else echoes.merge_transcripts(transcripts)
    missed = merge_spans([span for result in results for span in retries.skipped_spans(result)])
    return TranscriptPart(merged, end, _seconds_by_language(results), missed)


def _seconds_by_language(results: list[DecodedWindow]) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for result in results:
        if result.words:
            seconds[result.language] += math.ceil(windows.length(result.window))
    return seconds


def _sentences(results: list[DecodedWindow]) -> list[Segment]:
    words = []
    for result in results:
        if result.loops or not result.words:
            continue
        first, *rest = result.words
        if first.text[0].isascii() and first.text[0] != " ":  # It would run into the word before the pause.
            first = first._replace(text=f" {first.text}")
        words += [first, *rest]
    return list(segments.sentences(words))
