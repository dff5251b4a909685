"""Which pieces of speech are decoded again, and when the new words replace the old.

Each `DecodedWindow` here holds one piece.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from video_context.core import spans, text
from video_context.core.records import Span
from video_context.extractors.speech import windows
from video_context.extractors.speech.whisper import DecodedWindow
from video_context.extractors.speech.windows import Piece, Window

logger = logging.getLogger(__name__)

_ROUNDING_SECONDS = 0.01  # A piece that starts this close to another's end is its neighbour, not a part of it.

Packing = Callable[[list[Piece]], list[Window]]


@dataclass(frozen=True)
class RetryParameters:
    """What counts as skipped speech, and what a retry must achieve."""

    skipped_seconds: float = 1.8  # Speech this long without a word was skipped.
    skipped_share: float = 0.6  # So was this share of a short piece, because Whisper drops short phrases whole.
    repack_seconds: float = 1  # of skipped speech. A retry in full windows is cheap, so little is needed.
    repack_runs_seconds: float = 1.25  # of skipped speech. Runs fill their windows less, and so cost more.
    min_halved_seconds: float = 8  # In a shorter piece, cutting through speech loses more than it finds.
    min_word_probability: float = 0.4  # mean. A gap that is reported is better than words that are invented.
    stray_seconds: float = 1.5  # A piece this short may be a noise.


PARAMETERS = RetryParameters()


class RetryPass(NamedTuple):
    """One more attempt at the pieces in which speech was skipped."""

    min_skipped_seconds: float  # in a piece, for it to be tried
    packing: Packing  # how such pieces share windows
    penalize_repetition: bool


def _pack_alone(pieces: list[Piece]) -> list[Window]:
    return [(piece,) for piece in pieces]


def _pack_halves(pieces: list[Piece]) -> list[Window]:
    long_pieces = [piece for piece in pieces if piece.seconds > PARAMETERS.min_halved_seconds]
    return [(half,) for piece in long_pieces for half in windows.halves(piece)]


# Cheapest first.
PASSES = (
    RetryPass(PARAMETERS.repack_seconds, windows.pack, penalize_repetition=False),
    RetryPass(PARAMETERS.repack_runs_seconds, windows.pack_runs, penalize_repetition=False),
    RetryPass(PARAMETERS.skipped_seconds, _pack_alone, penalize_repetition=True),
    RetryPass(PARAMETERS.skipped_seconds, _pack_halves, penalize_repetition=True),
)


def skipped_spans(result: DecodedWindow) -> list[Span]:
    """Return the stretches of the piece that should have words and have none. A loop counts as no words."""
    covered = [] if result.loops else [(word.start, word.end) for word in result.words]
    shortest = min(PARAMETERS.skipped_seconds, PARAMETERS.skipped_share * result.piece.seconds)
    return spans.gaps(covered, result.piece.span, shortest)


def skipped_seconds(result: DecodedWindow) -> float:
    """Return the total length of `skipped_spans`."""
    return sum(end - start for start, end in skipped_spans(result))


def choose_better(old: DecodedWindow, retried: list[DecodedWindow]) -> list[DecodedWindow]:
    """Return the retried results within the old one's piece if they are confident and skip less, and else the old."""
    new = [result for result in retried if old.piece.start <= result.piece.start < old.piece.end - _ROUNDING_SECONDS]
    probabilities = [probability for result in new for probability in result.probabilities]
    if not probabilities:
        return [old]
    confidence = fmean(probabilities)
    skipped_before = skipped_seconds(old)
    skipped_now = sum(map(skipped_seconds, new))
    is_better = confidence > PARAMETERS.min_word_probability and skipped_now < skipped_before
    logger.debug(
        "The retry at %.1f s is %s: it skips %.1f s against %.1f s, with a mean word probability of %.2f.",
        old.piece.start,
        "taken" if is_better else "dropped",
        skipped_now,
        skipped_before,
        confidence,
    )
    return new if is_better else [old]


def around_strays(results: list[DecodedWindow]) -> list[DecodedWindow]:
    """Return the short pieces whose sentence runs on across a long pause, and the speech on the other side.

    A drumbeat that the detector took for speech shares a window with real speech, and can be given its words.
    """
    with_words = [result for result in results if result.words]
    chosen = set[int]()
    for index, (before, after) in enumerate(pairwise(with_words)):
        pause = after.piece.start - before.piece.end
        if pause <= windows.PARAMETERS.run_pause_seconds or text.ends_sentence(before.words[-1].text):
            continue
        if min(before.piece.seconds, after.piece.seconds) <= PARAMETERS.stray_seconds:
            chosen |= {index, index + 1}
    return [with_words[index] for index in sorted(chosen)]


def resolve_strays(results: list[DecodedWindow], retried: list[DecodedWindow]) -> list[DecodedWindow]:
    """Merge in the retries of `around_strays`. A short piece keeps only its new words, and a longer one may gain."""
    retried_by_start = {result.piece.start: result for result in retried}
    resolved = []
    for old in results:
        new = retried_by_start.get(old.piece.start)
        resolved.append(old if new is None else _resolve_stray(old, new))
    return resolved


def _resolve_stray(old: DecodedWindow, new: DecodedWindow) -> DecodedWindow:
    confidence = fmean(new.probabilities) if new.words and not new.loops else 0
    is_confident = confidence > PARAMETERS.min_word_probability
    if old.piece.seconds <= PARAMETERS.stray_seconds:
        chosen = new if is_confident else old._replace(words=[], probabilities=[])
    else:
        chosen = new if is_confident and len(new.words) > len(old.words) else old
    logger.debug(
        "The %.1f s at %.1f s go from %d words to %d: without distant speech, their mean word probability is %.2f.",
        old.piece.seconds,
        old.piece.start,
        len(old.words),
        len(chosen.words),
        confidence,
    )
    return chosen
