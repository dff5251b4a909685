"""Transcribing quickly, each piece in its own language, then hearing again whatever was skipped or looped on."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from video_context.core import segments, spans, text
from video_context.core.records import Segment, Span
from video_context.core.spans import merge_spans
from video_context.extractors.speech import echoes, languages, translations, windows
from video_context.extractors.speech.whisper import Encoded, Heard, Whisper
from video_context.extractors.speech.windows import Block, Piece, Window
from video_context.media.audio import Samples

BLOCK_SECONDS = 300  # bounds memory, and how much work an interruption loses
SKIPPED_SECONDS = 1.8  # speech this long without a word was skipped
_SHORTEST_CUT_SECONDS = 8  # below this, cutting through speech loses more than it finds
_GUESSING = 0.4  # mean word probability; a gap that is reported is better than words that are invented
_STRAY_SECONDS = 1.5  # A piece this short may be a noise.
_BATCH = 4  # windows; more would take memory and save little

Reached = Callable[[float], None]  # told how far, in seconds, the work has come
Regroup = Callable[[list[Piece]], list[Window]]


class Part(NamedTuple):
    segments: list[Segment]
    end: float
    languages: Counter[str]  # seconds of speech in each
    missed: list[Span]  # speech that still has no words


def transcribe(
    audio: Iterator[Samples], start: float, load: Callable[[], Whisper], named: str | None, reached: Reached
) -> Iterator[Part]:
    """Consecutive parts of the transcript. The model is not loaded unless someone speaks."""
    listener: _Listener | None = None
    waiting: deque[Future[Part]] = deque()
    try:
        for block in windows.blocks(audio, start, BLOCK_SECONDS):
            reached(start)
            if block.signals and not listener:
                listener = _Listener(load(), named, reached)
            if not listener:
                yield _part([], block.end)
                continue
            waiting.append(listener.submit(block))
            if len(waiting) >= listener.blocks_at_once:
                yield waiting.popleft().result()
        yield from (part.result() for part in waiting)
    finally:
        if listener:
            listener.close()


class _Listener:
    def __init__(self, whisper: Whisper, named: str | None, reached: Reached) -> None:
        self._whisper, self._reached = whisper, reached
        self._named = whisper.languages.index(named) if named in whisper.languages else None
        self.blocks_at_once = whisper.workers // 4 + 2  # so that no worker runs dry while one block is settled
        self._blocks, self._workers = ThreadPoolExecutor(self.blocks_at_once), ThreadPoolExecutor(whisper.workers)

    def submit(self, block: Block) -> Future[Part]:
        return self._blocks.submit(lambda: _part([self._hear(packed) for packed in block.signals], block.end))

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._blocks.shutdown(cancel_futures=True)

    def _hear(self, packed: list[Window]) -> list[Heard]:
        """The words of each piece in the windows."""
        encoded = dict(zip(map(_spans, packed), self._workers.map(self._encode, packed), strict=True))
        tried = set[object]()

        def write(batch: list[Window], language: str, strict: bool) -> list[Heard]:
            ready = [encoded.get(_spans(window)) or self._encode(window) for window in batch]
            results = self._whisper.write(ready, language, strict)
            self._reached(batch[-1][-1].span[1])
            return [piece for heard in results for piece in heard.by_piece()]

        def decode(chosen: list[Heard], regroup: Regroup, strict: bool = False) -> list[Heard]:
            jobs = []
            # Whisper translates or drops a window's lesser language, so each window holds one.
            for language in {heard.language for heard in chosen}:
                wanted = regroup([heard.window[0] for heard in chosen if heard.language == language])
                wanted = [window for window in wanted if (_spans(window), strict) not in tried]
                tried.update((_spans(window), strict) for window in wanted)
                count = min(len(wanted), max(self._whisper.workers, math.ceil(len(wanted) / _BATCH)))
                jobs += [self._workers.submit(write, wanted[n::count], language, strict) for n in range(count)]
            return sorted((heard for job in jobs for heard in job.result()), key=lambda heard: heard.window[0].start)

        pieces = decode(self._unheard(list(encoded.values())), windows.pack)
        pieces = _with_strays_settled(pieces, decode(_around_strays(pieces), windows.runs))
        for least_lost, regroup, strict in _RETRIES:
            fresh = decode([heard for heard in pieces if _lost(heard) >= least_lost], regroup, strict)
            pieces = [better for heard in pieces for better in _better(heard, fresh)]
        checked = self._workers.map(partial(translations.redecode, self._whisper), pieces)
        return [heard for parts in checked for heard in parts]

    def _encode(self, window: Window) -> Encoded:
        self._reached(0)
        return self._whisper.encode(window)

    def _unheard(self, encoded: list[Encoded]) -> list[Heard]:
        """Each piece with its language, and no words yet."""
        pieces = [piece for each in encoded for piece in each.window]
        seconds = [piece.seconds for piece in pieces]
        chances = np.concatenate(list(self._workers.map(self._whisper.language_chances, encoded)))
        doubtful = languages.doubtful(chances, seconds, self._named)
        for index, alone in zip(
            doubtful, self._workers.map(self._encode, [(pieces[n],) for n in doubtful]), strict=True
        ):
            chances[index] *= self._whisper.language_chances(alone)[0]
        chosen = languages.likeliest(chances, seconds, self._named)
        return [Heard((p,), self._whisper.languages[n], [], [], False) for p, n in zip(pieces, chosen, strict=True)]


def _spans(window: Window) -> tuple[Span, ...]:
    return tuple(piece.span for piece in window)


def _alone(pieces: list[Piece]) -> list[Window]:
    return [(piece,) for piece in pieces]


def _halved(pieces: list[Piece]) -> list[Window]:
    return [(half,) for piece in pieces if piece.seconds > _SHORTEST_CUT_SECONDS for half in windows.halves(piece)]


# Retry passes, cheapest first. Each has the seconds without words that trigger it, the way in which such pieces
# share windows, and whether repetition is penalised.
_RETRIES: list[tuple[float, Regroup, bool]] = [
    (1, windows.pack, False),
    (1.25, windows.runs, False),
    (SKIPPED_SECONDS, _alone, True),
    (SKIPPED_SECONDS, _halved, True),
]


def _around_strays(pieces: list[Heard]) -> list[Heard]:
    """The short pieces whose sentence runs on across a long pause, and the speech on the other side.

    A drumbeat that the detector took for speech shares a window with real speech, and can be given its words.
    """
    worded = [heard for heard in pieces if heard.words]
    chosen = set[int]()
    for index, (before, after) in enumerate(pairwise(worded)):
        pause = after.window[0].start - before.window[0].span[1]
        if pause <= windows.RUN_PAUSE_SECONDS or text.ends_sentence(before.words[-1].text):
            continue
        if min(before.window[0].seconds, after.window[0].seconds) <= _STRAY_SECONDS:
            chosen |= {index, index + 1}
    return [worded[index] for index in sorted(chosen)]


def _with_strays_settled(pieces: list[Heard], fresh: list[Heard]) -> list[Heard]:
    """A short piece keeps only what is heard in it without its neighbours. A longer one may gain words."""
    by_start = {heard.window[0].start: heard for heard in fresh}
    settled = []
    for old in pieces:
        new = by_start.get(old.window[0].start, old)
        sure = bool(new.words) and not new.loops and fmean(new.probabilities) > _GUESSING
        if new is not old and old.window[0].seconds <= _STRAY_SECONDS:
            settled.append(new if sure else old._replace(words=[], probabilities=[]))
        else:
            settled.append(new if sure and len(new.words) > len(old.words) else old)
    return settled


def _lost(heard: Heard) -> float:
    return sum(end - start for start, end in _skipped(heard))


def _better(old: Heard, fresh: list[Heard]) -> list[Heard]:
    start, end = old.window[0].span
    new = [heard for heard in fresh if start <= heard.window[0].start < end - 0.01]
    chances = [chance for heard in new for chance in heard.probabilities]
    return new if chances and fmean(chances) > _GUESSING and sum(map(_lost, new)) < _lost(old) else [old]


def _skipped(heard: Heard) -> list[Span]:
    """The gaps in one piece. Whisper drops short phrases whole, so a gap also counts where it is most of the piece."""
    (piece,) = heard.window
    said = [] if heard.loops else [(word.start, word.end) for word in heard.words]
    return spans.gaps(said, piece.span, min(SKIPPED_SECONDS, 0.6 * piece.seconds))


def _languages(results: list[Heard]) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for heard in results:
        if heard.words:
            seconds[heard.language] += math.ceil(windows.length(heard.window))
    return seconds


def _part(signals: list[list[Heard]], end: float) -> Part:
    results = [heard for signal in signals for heard in signal]
    said = [_sentences(signal) for signal in signals]
    found = said[0] if len(said) == 1 else echoes.merged(said)
    missed = merge_spans([span for heard in results for span in _skipped(heard)])
    return Part(found, end, _languages(results), missed)


def _sentences(results: list[Heard]) -> list[Segment]:
    words = [
        word._replace(text=" " + word.text) if index == 0 and word.text[0].isascii() and word.text[0] != " " else word
        for heard in results
        if not heard.loops
        for index, word in enumerate(heard.words)
    ]
    return list(segments.sentences(words))
