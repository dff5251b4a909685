"""Finding sentences that Whisper translated, and transcribing them in their own language.

Whisper translates speech that it is told is in another language. That happens where the language changes without a
pause, or where the rest of a window has swayed the detection. It is less sure of such words than of spoken ones.
"""

import logging
from itertools import pairwise
from statistics import fmean

from video_context.core import text
from video_context.extractors.speech import windows
from video_context.extractors.speech.whisper import Heard, Whisper
from video_context.extractors.speech.windows import Piece
from video_context.media.audio import RATE

_SHORTEST_SECONDS = 3  # The language of a shorter sentence cannot be told.
_SUSPECT_PROBABILITY = 0.7  # mean of a sentence's words
_LEAST_LANGUAGE_PROBABILITY = 0.4
_LEAST_PROBABILITY = 0.6  # of the words that replace others
_LEAST_GAIN = 0.1  # in mean word probability
_LEAST_TEXT = 0.5  # of the length of the words that are replaced, so that one sure word cannot replace a sentence
_SEARCH_SECONDS = 0.4  # after a sentence's last word, for the quietest moment

logger = logging.getLogger(__name__)


def redecode(whisper: Whisper, heard: Heard) -> list[Heard]:
    """Return the piece as it is, or as its sentences if any of them proves to be in another language."""
    if heard.loops or not heard.words:
        return [heard]
    sentences = _sentences(heard)
    originals = [_original(whisper, sentence) for sentence in sentences]
    if not any(originals):
        return [heard]
    return [original or sentence for original, sentence in zip(originals, sentences, strict=True)]


def _sentences(heard: Heard) -> list[Heard]:
    (piece,) = heard.window
    cuts = [(0, 0)]  # the first word and the first sample of each sentence
    for index, word in enumerate(heard.words[:-1], 1):
        low = round((word.end - piece.start) * RATE)
        high = low + round(_SEARCH_SECONDS * RATE)
        if text.ends_sentence(word.text) and cuts[-1][1] + RATE < low and high + RATE < len(piece.samples):
            cuts.append((index, windows.quietest(piece.samples, low, high)))
    cuts.append((len(heard.words), len(piece.samples)))
    return [
        heard._replace(
            window=(Piece(piece.start + low / RATE, piece.samples[low:high]),),
            words=heard.words[first:last],
            probabilities=heard.probabilities[first:last],
        )
        for (first, low), (last, high) in pairwise(cuts)
    ]


def _original(whisper: Whisper, sentence: Heard) -> Heard | None:
    (piece,) = sentence.window
    before = fmean(sentence.probabilities)
    if piece.seconds < _SHORTEST_SECONDS or before >= _SUSPECT_PROBABILITY:
        return None
    language, probability = whisper.quick_language_of(piece)
    if language == sentence.language or probability < _LEAST_LANGUAGE_PROBABILITY:
        return None
    (fresh,) = whisper.write([whisper.encode(sentence.window)], language)
    if fresh.loops or _length(fresh) < _LEAST_TEXT * _length(sentence):
        return None
    after = fmean(fresh.probabilities)
    logger.debug("Speech at %.1f s: %.2f as %s, %.2f as %s", piece.start, before, sentence.language, after, language)
    return fresh if after >= max(_LEAST_PROBABILITY, before + _LEAST_GAIN) else None


def _length(heard: Heard) -> int:
    """In bytes, which compare better between scripts than characters do."""
    return sum(len(word.text.encode()) for word in heard.words)
