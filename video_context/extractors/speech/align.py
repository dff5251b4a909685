"""Forced alignment: finding when each word of an existing transcript is spoken."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched, islice

import numpy as np

from video_context.core import segments, text
from video_context.core.records import Progress, Segment, Word
from video_context.extractors.sound import levels
from video_context.extractors.speech import channels
from video_context.extractors.speech.whisper import Whisper
from video_context.extractors.speech.windows import WINDOW_SECONDS, Piece
from video_context.media.audio import RATE, Samples

logger = logging.getLogger(__name__)

_QUEUED_RUNS_PER_WORKER = 4  # bounds the sound that is held in memory


@dataclass(frozen=True)
class AlignmentParameters:
    """How segments are grouped into runs that fit a window, and how their words are timed."""

    slack_seconds: float = 0.5  # by which a cue's times may be off
    max_pause_seconds: float = 3  # A longer one may hold speech without captions, which would draw words to it.
    max_text_bytes: int = 700  # in a run, well inside Whisper's 448 tokens
    min_sound_seconds: float = 0.2  # Less holds no word.
    min_pause_seconds: float = 0.12  # A silence this long is trimmed from a word. A shorter one may be a consonant.


PARAMETERS = AlignmentParameters()

# Takes the model, the language, a run of segments and the sound of that run.
type SecondPass[Outcome] = Callable[[Whisper, str | None, list[Segment], Piece], Outcome]


def map_runs[Outcome](
    transcript: list[Segment],
    sound: Iterator[Samples],
    process: Callable[[list[Segment], Piece], Outcome],
    workers: int,
    progress: Progress,
) -> list[Outcome]:
    """Call `process` on each run of segments that fits a window, with its part of the mono sound."""
    runs = _group_into_runs(transcript)
    jobs = zip(runs, _sound_of_runs(runs, sound), strict=True)
    outcomes: list[Outcome] = []
    with ThreadPoolExecutor(workers) as pool:
        for batch in batched(jobs, _QUEUED_RUNS_PER_WORKER * workers, strict=False):
            for outcome in pool.map(lambda job: process(*job), batch):
                outcomes.append(outcome)
                progress(len(outcomes) / len(runs))
    return outcomes


def _group_into_runs(transcript: list[Segment]) -> list[list[Segment]]:
    runs: list[list[Segment]] = []
    for segment in transcript:
        if runs and _fits(runs[-1], segment):
            runs[-1].append(segment)
        else:
            runs.append([segment])
    return runs


def _fits(run: list[Segment], segment: Segment) -> bool:
    return (
        segment.end - run[0].start <= WINDOW_SECONDS - 2 * PARAMETERS.slack_seconds
        and segment.start - run[-1].end < PARAMETERS.max_pause_seconds
        and sum(len(each.text.encode()) for each in [*run, segment]) < PARAMETERS.max_text_bytes
    )


def _sound_of_runs(runs: list[list[Segment]], sound: Iterator[Samples]) -> Iterator[Piece]:
    """Yield the sound of each run, from one pass through the recording."""
    buffer = np.zeros(0, np.float32)
    buffer_start = 0
    for index, run in enumerate(runs):
        # The slack stops at a neighbouring cue, whose words would otherwise be in the sound and not in the text.
        previous_end = runs[index - 1][-1].end if index else 0
        next_start = runs[index + 1][0].start if index + 1 < len(runs) else np.inf
        run_start = run[0].start
        run_end = max(segment.end for segment in run)
        start = max(run_start - PARAMETERS.slack_seconds, min(previous_end, run_start))
        end = min(run_end + PARAMETERS.slack_seconds, max(next_start, run_end))
        low = max(buffer_start, round(start * RATE))
        high = min(round(end * RATE), low + WINDOW_SECONDS * RATE)
        blocks = [buffer]
        buffer_end = buffer_start + len(buffer)
        while buffer_end < high:
            samples = next(sound, None)
            if samples is None:
                break
            if buffer_end <= low:  # All that is held lies before the run.
                blocks = []
                buffer_start = buffer_end
            blocks.append(samples)
            buffer_end += len(samples)
        buffer = np.concatenate(blocks)[low - buffer_start :]
        buffer_start = low
        yield Piece(low / RATE, buffer[: max(0, high - low)])


def align_segments(whisper: Whisper, language: str | None, run: list[Segment], piece: Piece) -> list[Segment]:
    """Return the segments with a time for each word. Where alignment fails, words share their segment's time."""
    words_by_segment = [list(segments.timed_words(segment)) for segment in run]
    words = [word for of_segment in words_by_segment for word in of_segment]
    return replace_words(run, words_by_segment, align_words(whisper, language, words, piece) or words)


def replace_words(run: list[Segment], old_by_segment: list[list[Word]], new: list[Word]) -> list[Segment]:
    """Deal the new words out to the segments in order, so that each gets as many as it had."""
    remaining = iter(new)
    return [
        segment._replace(words=tuple(islice(remaining, len(old))))
        for segment, old in zip(run, old_by_segment, strict=True)
    ]


def align_words(whisper: Whisper, language: str | None, words: list[Word], piece: Piece) -> list[Word] | None:
    """Return the words with the times at which they are spoken in the piece, or None if they cannot be aligned."""
    if piece.seconds < PARAMETERS.min_sound_seconds or channels.is_silent(piece.samples):
        logger.debug(
            "The words at %.1f s are not aligned: their %.1f s are too short or silent.", piece.start, piece.seconds
        )
        return None
    spans = whisper.align(piece, [_with_leading_space(word.text) for word in words], language)
    if not spans:
        return None
    silences = levels.silences(levels.measure(piece.samples), PARAMETERS.min_pause_seconds)
    pauses = [(piece.start + start, piece.start + end) for start, end in silences]
    return [
        segments.trimmed(Word(start, end, word.text), pauses) for word, (start, end) in zip(words, spans, strict=True)
    ]


def _with_leading_space(word: str) -> str:
    """Spell a word as Whisper does, which puts a space even before a segment's first word in the Latin script."""
    return word if word[0] == " " or not text.is_latin(word) else f" {word}"
