"""Finding sentences that Whisper translated, and transcribing them in their own language.

Whisper translates speech that it is told is in another language. That happens where the language changes without a
pause, or where the rest of a window has swayed the detection. It is less sure of such words than of spoken ones.
"""

import logging
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from video_context.core import text
from video_context.extractors.speech import windows
from video_context.extractors.speech.whisper import DecodedWindow, Whisper
from video_context.extractors.speech.windows import Piece
from video_context.media.audio import RATE

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TranslationParameters:
    """Which sentences are suspected of being translated, and what a second decoding must achieve."""

    cut_search_seconds: float = 0.4  # A sentence is cut off at the quietest moment this soon after its last word.
    min_cut_seconds: float = 1  # of sound on each side of a cut
    min_sentence_seconds: float = 3  # The language of a shorter sentence cannot be told.
    suspect_probability: float = 0.7  # Translated words have a lower mean probability.
    min_language_probability: float = 0.4  # of the other language, for a second decoding to be worth its time
    min_word_probability: float = 0.6  # mean, of the words that replace others
    min_gain: float = 0.1  # in mean word probability
    min_length_share: float = 0.5  # of the replaced text, so that one sure word cannot replace a sentence


PARAMETERS = TranslationParameters()


def run_second_pass(whisper: Whisper, result: DecodedWindow) -> list[DecodedWindow]:
    """Return the piece as it is, or as its sentences if any of them proves to be in another language."""
    if result.loops or not result.words:
        return [result]
    sentences = _split_sentences(result)
    originals = [_decode_in_own_language(whisper, sentence) for sentence in sentences]
    if not any(originals):
        return [result]
    return [original or sentence for original, sentence in zip(originals, sentences, strict=True)]


def _split_sentences(result: DecodedWindow) -> list[DecodedWindow]:
    piece = result.piece
    margin = PARAMETERS.min_cut_seconds * RATE
    word_cuts = [0]
    sample_cuts = [0]
    for index, word in enumerate(result.words[:-1], 1):
        low = round((word.end - piece.start) * RATE)
        high = low + round(PARAMETERS.cut_search_seconds * RATE)
        if text.ends_sentence(word.text) and sample_cuts[-1] + margin < low and high + margin < len(piece.samples):
            word_cuts.append(index)
            sample_cuts.append(windows.quietest(piece.samples, low, high))
    word_cuts.append(len(result.words))
    sample_cuts.append(len(piece.samples))
    return [
        result._replace(
            window=(Piece(piece.start + low / RATE, piece.samples[low:high]),),
            words=result.words[first:stop],
            probabilities=result.probabilities[first:stop],
        )
        for (first, stop), (low, high) in zip(pairwise(word_cuts), pairwise(sample_cuts), strict=True)
    ]


def _decode_in_own_language(whisper: Whisper, sentence: DecodedWindow) -> DecodedWindow | None:
    """Return the sentence in another language if that fits its sound clearly better, and else None."""
    before = fmean(sentence.probabilities)
    if sentence.piece.seconds < PARAMETERS.min_sentence_seconds or before >= PARAMETERS.suspect_probability:
        return None
    language = whisper.guess_language(sentence.piece)
    if language.code == sentence.language or language.probability < PARAMETERS.min_language_probability:
        return None
    (retried,) = whisper.decode([whisper.encode(sentence.window)], language.code)
    if retried.loops or _text_bytes(retried) < PARAMETERS.min_length_share * _text_bytes(sentence):
        return None
    after = fmean(retried.probabilities)
    is_better = after >= max(PARAMETERS.min_word_probability, before + PARAMETERS.min_gain)
    logger.debug(
        "The sentence at %.1f s has a mean word probability of %.2f in %s and %.2f in %s, so it is taken for %s.",
        sentence.piece.start,
        before,
        sentence.language,
        after,
        language.code,
        language.code if is_better else sentence.language,
    )
    return retried if is_better else None


def _text_bytes(result: DecodedWindow) -> int:
    """Return the length of the text in bytes, which compare better between scripts than characters do."""
    return sum(len(word.text.encode()) for word in result.words)
