"""Finding fillers and false starts: those that a transcript holds, and those that Whisper left out of it."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from video_context.core import segments, text
from video_context.core.records import Segment, Word
from video_context.extractors.speech import align
from video_context.extractors.speech.whisper import Whisper
from video_context.extractors.speech.windows import Piece

logger = logging.getLogger(__name__)

# Only sounds that are no word in that language: "um" is German and Portuguese, and "er" is German and Dutch.
_FILLERS = {
    "en": "um uh erm er uhm",
    "de": "äh ähm öh öhm ehm",
    "fr": "euh heu hum",
    "es": "eh em ehm",
    "it": "ehm eh uhm",
    "pt": "ahn hum hã éh",
    "nl": "eh ehm uh uhm",
    "sv": "eh öh öhm",
    "pl": "y yhm eh",
    "ru": "э эм",
    "ja": "えー えーと えっと あのー",
    "zh": "呃 嗯",
    "ko": "음",
}
_ENGLISH_PROMPT = "Um, so, uh, I was, um, I mean, uh, we- we could, um, well, uh, like, umm"
# Said twice running, these are a stumble. "That that" and "very very" may be meant.
_STUMBLES = frozenset("i we you he she they it the a an and to of in if but i'm it's we're my this".split())  # noqa: SIM905


@dataclass(frozen=True)
class FillerParameters:
    """What counts as a false start, and which fillers from a prompted pass are believed."""

    max_false_start_words: int = 3  # A longer repetition is likely to be meant.
    max_restart_seconds: float = 1.0  # So is one that comes after a longer pause.
    min_sound_seconds: float = 0.5  # Less has no room for a filler beside its words.
    max_fillers_in_gap: int = 2  # More between two words are an echo of the prompt.
    min_filler_seconds: float = 0.12  # The aligner squeezes an invented filler to less.


PARAMETERS = FillerParameters()


def _normalize(word: str) -> str:
    """Return the word in lower case, without the punctuation around it."""
    return re.sub(r"[^\w'-]", "", word.lower().replace("’", "'")).strip("'")


def is_filler(word: str, language: str | None) -> bool:
    """Tell whether the word is a filler in that language, even if it is drawn out, as "ummm" is."""
    if word.isupper() and len(word.strip()) > 1:  # an abbreviation, such as "ER"
        return False
    known = _FILLERS.get(language or "", "").split()
    normalized = _normalize(word)
    without_doubled_letters = re.sub(r"([^\Wr])\1+", r"\1", normalized)  # "Err" is a word.
    return normalized in known or without_doubled_letters in known


def find_disfluencies(words: list[Word], language: str | None) -> Iterator[tuple[int, int, str]]:
    """Yield the fillers and false starts among the words, each as a first index, an index past its end and a reason."""
    indexes = []  # of the words that are no fillers
    for index, word in enumerate(words):
        if is_filler(word.text, language):
            yield index, index + 1, "filler"
        else:
            indexes.append(index)
    remaining = [words[index] for index in indexes]
    spellings = [_normalize(word.text) for word in remaining]
    at = 0
    while at < len(remaining) - 1:
        if count := _false_start_length(remaining, spellings, at, language):
            logger.debug("The words %r at %.1f s are a false start.", spellings[at : at + count], remaining[at].start)
            yield indexes[at], indexes[at + count - 1] + 1, "false start"
            at += count
        else:
            at += 1


def _false_start_length(words: list[Word], spellings: list[str], at: int, language: str | None) -> int:
    """Return the number of words in the longest false start that begins at that index, or 0."""
    for count in range(PARAMETERS.max_false_start_words, 0, -1):
        if _is_false_start(words, spellings, at, count, language):
            return count
    return 0


def _is_false_start(words: list[Word], spellings: list[str], at: int, count: int, language: str | None) -> bool:
    attempt = spellings[at : at + count]
    repeat = spellings[at + count : at + 2 * count]
    letters = "".join(attempt)
    if len(repeat) < count or not all(attempt) or not text.is_latin(letters) or any(map(str.isdigit, letters)):
        return False
    last = words[at + count - 1]
    following = words[at + count]
    if following.start - last.end > PARAMETERS.max_restart_seconds or text.ends_sentence(last.text.strip()):
        return False
    if attempt[-1].endswith("-"):  # broken off, unlike the "pre-" of "pre- and post-war"
        return attempt[:-1] == repeat[:-1] and len(attempt[-1]) > 1 and repeat[-1].startswith(attempt[-1].rstrip("-"))
    if attempt != repeat:
        return False
    if count > 1:
        return len(set(attempt)) > 1  # "No no no no" is meant.
    return language == "en" and attempt[0] in _STUMBLES and not last.text.endswith(",")


def find_omitted_fillers(
    whisper: Whisper, language: str | None, run: list[Segment], piece: Piece
) -> tuple[list[Segment], list[Word]]:
    """Find the fillers that the segments leave out, by a second Whisper pass with a prompt that is full of them.

    Return the segments with their own words timed again around the fillers, and the fillers.
    Both lists are empty if that pass adds no filler.
    """
    if language not in _FILLERS or piece.seconds < PARAMETERS.min_sound_seconds:
        return [], []
    prompt = _ENGLISH_PROMPT if language == "en" else ", ".join(_FILLERS[language].split() * 2)
    (prompted,) = whisper.decode([whisper.encode((piece,))], language, prompt=prompt)
    if prompted.loops:
        return [], []
    words_by_segment = [segments.whole_words(segment) for segment in run]
    words = [word for of_segment in words_by_segment for word in of_segment]
    merged, filler_indexes = _insert_fillers(words, prompted.words, language)
    timed = align.align_words(whisper, language, merged, piece) if filler_indexes else None
    if not timed:
        return [], []
    own_words = [word for index, word in enumerate(timed) if index not in filler_indexes]
    candidates = [timed[index] for index in filler_indexes]
    fillers = [word for word in candidates if word.end - word.start >= PARAMETERS.min_filler_seconds]
    logger.debug(
        "The prompted pass adds %d fillers from %.1f s, of which %d are long enough to believe.",
        len(candidates),
        piece.start,
        len(fillers),
    )
    return align.replace_words(run, words_by_segment, own_words), fillers


def _insert_fillers(words: list[Word], prompted: list[Word], language: str) -> tuple[list[Word], list[int]]:
    """Return the words with the fillers that the prompted pass has between them, and the indexes of those fillers."""
    old = [_normalize(word.text) for word in words]
    new = [_normalize(word.text) for word in prompted]
    merged: list[Word] = []
    filler_indexes = []
    for change, old_low, old_high, new_low, new_high in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if change == "insert":  # A filler in place of a word of the transcript may be that word.
            fillers = [word for word in prompted[new_low:new_high] if is_filler(word.text, language)]
            if 0 < len(fillers) <= PARAMETERS.max_fillers_in_gap:
                filler_indexes.append(len(merged))
                merged.append(fillers[0])
        merged += words[old_low:old_high]
    return merged, filler_indexes
