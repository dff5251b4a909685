"""Giving the captions' own words their times, by aligning them to the sound."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np

from video_context.core import segments as shaping
from video_context.core import text
from video_context.core.records import Progress, Segment, Word
from video_context.extractors.sound import levels
from video_context.extractors.speech.whisper import Whisper
from video_context.extractors.speech.windows import WINDOW_SECONDS, Piece
from video_context.media.audio import RATE, Samples

_SLACK_SECONDS = 0.5  # by which a cue's times may be off
_PAUSE_SECONDS = 3  # A longer one may hold speech without captions, which would draw words to it.
_MOST_BYTES = 700  # of text in a window, well inside Whisper's 448 tokens


Outcome = TypeVar("Outcome")
Hearing = Callable[[Whisper, str | None, list[Segment], Piece], Outcome]


def over_runs(
    said: list[Segment],
    sound: Iterator[Samples],
    hear: Callable[[list[Segment], Piece], Outcome],
    workers: int,
    progress: Progress,
) -> list[Outcome]:
    """Hears each run of segments that fits a window, with its sound."""
    done: list[Outcome] = []
    jobs = _with_sound(runs := _runs(said), sound)
    with ThreadPoolExecutor(workers) as pool:
        while batch := list(islice(jobs, 4 * workers)):
            for outcome in pool.map(lambda job: hear(*job), batch):
                done.append(outcome)
                progress(len(done) / len(runs))
    return done


def _runs(said: list[Segment]) -> list[list[Segment]]:
    runs: list[list[Segment]] = []
    for segment in said:
        run = runs[-1] if runs else []
        fits = run and segment.end - run[0].start <= WINDOW_SECONDS - 2 * _SLACK_SECONDS
        if (
            fits
            and segment.start - run[-1].end < _PAUSE_SECONDS
            and sum(len(s.text.encode()) for s in [*run, segment]) < _MOST_BYTES
        ):
            run.append(segment)
        else:
            runs.append([segment])
    return runs


def _with_sound(runs: list[list[Segment]], sound: Iterator[Samples]) -> Iterator[tuple[list[Segment], Piece]]:
    buffer, begins = np.zeros(0, np.float32), 0
    for index, run in enumerate(runs):
        # The slack stops at a neighbouring cue, whose words would otherwise be heard and not written.
        before = runs[index - 1][-1].end if index else 0
        after = runs[index + 1][0].start if index + 1 < len(runs) else np.inf
        start, end = run[0].start, max(segment.end for segment in run)
        start, end = max(start - _SLACK_SECONDS, min(before, start)), min(end + _SLACK_SECONDS, max(after, end))
        low = max(begins, round(start * RATE))
        high = min(round(end * RATE), low + WINDOW_SECONDS * RATE)
        pieces, reached = [buffer], begins + len(buffer)
        while reached < high and (samples := next(sound, None)) is not None:
            if reached <= low:
                pieces, begins = [], reached
            pieces.append(samples)
            reached += len(samples)
        buffer, begins = np.concatenate(pieces)[low - begins :], low
        yield run, Piece(low / RATE, buffer[: max(0, high - low)])


def aligned(whisper: Whisper, language: str | None, run: list[Segment], piece: Piece) -> list[Segment]:
    spread = [segment._replace(words=tuple(shaping.timed_words(segment))) for segment in run]
    words = [word for segment in spread for word in segment.words]
    found = iter(timed(whisper, language, words, piece) or words)
    return [segment._replace(words=tuple(islice(found, len(segment.words)))) for segment in spread]


def timed(whisper: Whisper, language: str | None, words: list[Word], piece: Piece) -> list[Word] | None:
    if piece.seconds < 0.2 or np.abs(piece.samples).max() < 1e-4:
        return None
    spoken = [word.text if word.text[0] == " " or not text.is_latin(word.text) else f" {word.text}" for word in words]
    if not (spans := whisper.align(piece, spoken, language)):
        return None
    meter = levels.Meter()
    list(meter.passing(iter([piece.samples])))
    pauses = [(piece.start + a, piece.start + b) for a, b in levels.silences(levels.unpack(meter.packed), 0.12)]
    return [shaping.trimmed(Word(*span, word.text), pauses) for word, span in zip(words, spans, strict=True)]
