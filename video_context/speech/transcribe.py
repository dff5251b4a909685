"""Transcribing quickly, then hearing again whatever the quick pass skipped, looped on or may have translated."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import fmean
from typing import NamedTuple

from video_context.media.audio import Samples
from video_context.records import Segment, Span
from video_context.speech import segments, windows
from video_context.speech.whisper import SURE_OF_LANGUAGE, Heard, Whisper
from video_context.speech.windows import Block, Window

BLOCK_SECONDS = 300  # bounds memory, and how much work an interruption loses
SKIPPED_SECONDS = 1.8  # speech this long without a word was skipped
_WORTH_A_WINDOW_SECONDS = 3  # A shorter gap that a second hearing leaves is usually a laugh or a mumble.
_SHORTEST_CUT_SECONDS = 8  # below this, cutting through speech loses more than it finds
_GUESSING = 0.35  # mean word probability of a phrase that is probably in another language


Reached = Callable[[float], None]  # told how far, in seconds, the work has come


class Part(NamedTuple):
    segments: list[Segment]
    end: float
    languages: Counter[str]  # seconds of speech in each
    missed: list[Span]  # speech that still has no words


def transcribe(
    audio: Iterator[Samples], start: float, load: Callable[[], Whisper], likely: str | None, reached: Reached
) -> Iterator[Part]:
    """Consecutive parts of the transcript. The model is not loaded unless someone speaks."""
    listener: _Listener | None = None
    waiting: list[tuple[Block, list[Future[Heard]]]] = []

    def finish() -> Part:
        block, futures = waiting.pop(0)
        return _part(listener.settle(futures) if listener else [], block.end)

    try:
        for block in windows.blocks(audio, start, BLOCK_SECONDS):
            reached(start)
            if block.windows and not listener:
                listener = _Listener(load(), likely, reached)
            # The next block is queued before this one is settled, so that no worker runs dry.
            waiting.append((block, listener.submit(block.windows, listener.likely) if listener else []))
            if len(waiting) > (listener.whisper.workers // 4 + 1 if listener else 0):
                yield finish()
        while waiting:
            yield finish()
    finally:
        if listener:
            listener.pool.shutdown(cancel_futures=True)


class _Listener:
    def __init__(self, whisper: Whisper, likely: str | None, reached: Reached) -> None:
        self.whisper, self.reached = whisper, reached
        self.likely = likely if likely in whisper.languages else None
        self.pool = ThreadPoolExecutor(whisper.workers)

    def submit(self, batch: list[Window], likely: str | None, again: bool = False) -> list[Future[Heard]]:
        return [self.pool.submit(self.whisper.hear, window, likely, again) for window in batch]

    def collect(self, futures: list[Future[Heard]]) -> list[Heard]:
        results = []
        for future in futures:
            results.append(future.result())
            self.reached(results[-1].window[-1].span[1])
        return results

    def settle(self, futures: list[Future[Heard]]) -> list[Heard]:
        results = self.collect(futures)
        likely = self.likely or next(iter(dict(_languages(results).most_common(1))), None)
        pieces = [piece for heard in self._sort_out_languages(results, likely) for piece in heard.by_piece()]
        # Skipped speech is heard again: first packed together, which is cheap, then alone, then in halves.
        for regroup in (_packed, _alone, _halved):
            longest = SKIPPED_SECONDS if regroup is _packed else _WORTH_A_WINDOW_SECONDS
            failed = [heard for heard in pieces if any(end - start > longest for start, end in _skipped(heard))]
            retried = self.collect(self.submit(regroup(failed), likely, again=regroup is not _packed))
            fresh = [piece for heard in retried for piece in heard.by_piece()]
            pieces = [better for heard in pieces for better in _better(heard, fresh)]
        return pieces

    def _sort_out_languages(self, results: list[Heard], likely: str | None) -> list[Heard]:
        """Whisper translates or drops the lesser language of a window, so cut windows where languages may meet."""
        while True:
            again, kept = [], []
            for index, heard in enumerate(results):
                if len(heard.window) > 1 and _may_mix(heard, results[max(0, index - 1) : index + 2]):
                    again += windows.halves(heard.window)
                elif heard.language_probability < SURE_OF_LANGUAGE and likely and heard.language != likely:
                    again.append(heard.window)
                else:
                    kept.append(heard)
            if not again:
                return results
            results = sorted(kept + self.collect(self.submit(again, likely)), key=lambda heard: heard.window[0].start)


def _may_mix(heard: Heard, around: list[Heard]) -> bool:
    return (
        heard.language_probability < SURE_OF_LANGUAGE
        or any(other.language != heard.language for other in around if other.language_probability >= SURE_OF_LANGUAGE)
        or any(
            part.words and windows.length(part.window) > SKIPPED_SECONDS and fmean(part.probabilities) < _GUESSING
            for part in heard.by_piece()
        )
    )


def _packed(failed: list[Heard]) -> list[Window]:
    languages = sorted({heard.language for heard in failed})
    return [w for language in languages for w in windows.pack([h.window[0] for h in failed if h.language == language])]


def _alone(failed: list[Heard]) -> list[Window]:
    return [heard.window for heard in failed]


def _halved(failed: list[Heard]) -> list[Window]:
    return [
        half for h in failed if windows.length(h.window) > _SHORTEST_CUT_SECONDS for half in windows.halves(h.window)
    ]


def _better(old: Heard, fresh: list[Heard]) -> list[Heard]:
    def lost(results: list[Heard]) -> float:
        return sum(end - start for heard in results for start, end in _skipped(heard))

    start, end = old.window[0].span
    new = [heard for heard in fresh if start <= heard.window[0].start < end - 0.01]
    return new if new and lost(new) < lost([old]) else [old]


def _skipped(heard: Heard) -> list[Span]:
    said = [] if heard.loops else [(word.start, word.end) for word in heard.words]
    return [gap for piece in heard.window for gap in segments.gaps(said, piece.span, SKIPPED_SECONDS)]


def _languages(results: list[Heard]) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for heard in results:
        if heard.words:
            seconds[heard.language] += 1 + round(windows.length(heard.window) * heard.language_probability)
    return seconds


def _part(results: list[Heard], end: float) -> Part:
    words = [
        word._replace(text=" " + word.text) if index == 0 and word.text[0].isascii() and word.text[0] != " " else word
        for heard in results
        if not heard.loops
        for index, word in enumerate(heard.words)
    ]
    missed = [span for heard in results for span in _skipped(heard)]
    return Part(list(segments.sentences(words)), end, _languages(results), missed)
