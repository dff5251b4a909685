"""Helpers for text and languages that several features share."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import regex

logger = logging.getLogger(__name__)

# Scripts that put no spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"

_CONTROL = regex.compile(r"[\p{Cc}\u2028\u2029]")
_INVISIBLE = regex.compile(r"[\p{Cs}\u200b\ufeff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")
_UNSPACED_EDGE = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]")
_SENTENCE_END = regex.compile(r"""(?<!\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e))[.?!。？！؟।]["'”’)\]」]*$""")
# The words that French and Italian elide before a vowel, as in l'eau, jusqu'à and dell'anno.
_ELIDED = r"(?<![\w'’])(?:[cdjlmnst]|(?:jus|lors|puis|quoi|quel|pres)?qu|aujourd|(?:a|da|de|ne|su|que)ll|un|quest)"
_ELIDED_END = regex.compile(rf"{_ELIDED}['’]?$", regex.IGNORECASE)
_VOWEL_START = regex.compile(r"['’]?(?!em\b)[aeiouyhàâäéèêëìîïòôöùûüœæ]", regex.IGNORECASE)
# Whisper gives the part of a word after an apostrophe or a hyphen as a piece of its own.
_ACCENTED_TAIL = regex.compile(r"['’-](?=\p{Ll})[a-z]*+[\p{Latin}--\p{ASCII}]", regex.V1)
_SCRIPTS = {
    "ja": r"[\p{Hiragana}\p{Katakana}]",
    "zh": r"\p{Han}",
    "ko": r"\p{Hangul}",
    "th": r"\p{Thai}",
    "vi": r"[\u1ea0-\u1ef9ơưđ]",
    "und-Cyrl": r"\p{Cyrillic}",
    "und-Arab": r"\p{Arabic}",
    "und-Deva": r"\p{Devanagari}",
    "he": r"\p{Hebrew}",
    "el": r"\p{Greek}",
    "ta": r"\p{Tamil}",
    "te": r"\p{Telugu}",
}
_ENGLISH_MARKERS = regex.compile(r"\b(?:the|and|you|that|this|with|have|are|it|what|they|from|be|not|your)\b")
# Codes that sites and file names still use, though ISO 639 has replaced or never had them, and Cantonese.
_LANGUAGE_ALIASES = {"iw": "he", "in": "id", "jw": "jv", "chs": "zh", "cht": "zh", "yue": "zh"}
_TAIL_CHARACTERS = 12  # at the end of a text, which are enough to show an elision or the end of a sentence
_LAST_WORD_CHARACTERS = 20  # A shortened text ends at a space if there is one this near its end.
_ELLIPSIS = "…"


@dataclass(frozen=True)
class LanguageGuessParameters:
    """How a text's script and language are guessed."""

    sample_characters: int = 20_000  # from the start, which bounds the time
    script_share: float = 0.08  # of the characters; low, since text in any script is mixed with Latin letters
    english_share: float = 0.04  # of the words are among English's commonest
    fewest_words: int = 150  # A shorter text may be English without those words, so it gets no guess.
    non_latin_share: float = 0.1  # of the characters, below which a text still counts as Latin


LANGUAGE_GUESS = LanguageGuessParameters()


def clean(text: str) -> str:
    """Return the text as one line, with nothing in it that could steer a terminal or fail to encode."""
    return " ".join(_CONTROL.sub(" ", _INVISIBLE.sub("", text)).split())


def readable(name: Path | str) -> str:
    """Return a file's name as clean text, whatever bytes it is made of."""
    return clean(os.fsencode(name).decode(errors="replace"))


def join(parts: list[str]) -> str:
    """Join with spaces, except inside an elision, and in Chinese, Japanese and the like, which have none."""
    pieces: list[str] = []
    for part in filter(None, parts):
        if pieces and not (is_unspaced(pieces[-1][-1]) and is_unspaced(part[0])) and not splits_word(pieces[-1], part):
            pieces.append(" ")
        pieces.append(part)
    return "".join(pieces)


def is_unspaced(character: str) -> bool:
    """Tell whether a character is a letter or a punctuation mark of a script with no spaces between words."""
    return not character.isascii() and _UNSPACED_EDGE.match(character) is not None


def splits_word(before: str, after: str) -> bool:
    """Tell whether the break between two texts is inside a word, as between "l" and "'été" or "l'" and "été"."""
    if before.endswith(("'", "’")):
        if after.startswith(("'", "’")):
            return False
    elif not after.startswith(("'", "’", "-")) or not before[-1:].isalpha():
        return False
    elif _ACCENTED_TAIL.match(after):
        return True
    return bool(_VOWEL_START.match(after) and _ELIDED_END.search(before[-_TAIL_CHARACTERS:]))


def shortened(text: str, most_bytes: int) -> str:
    """Return the text in at most that many bytes of UTF-8. One that is cut short ends in an ellipsis."""
    if len(text.encode()) <= most_bytes:
        return text
    head = text.encode()[: most_bytes - len(_ELLIPSIS.encode())].decode(errors="ignore")
    if " " in head[-_LAST_WORD_CHARACTERS:]:
        head = head.rpartition(" ")[0]
    return head + _ELLIPSIS


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as "1 cut" or "2 cuts"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def ends_sentence(text: str) -> bool:
    """Tell whether a text ends with the end of a sentence, and not with an abbreviation such as Dr."""
    return _SENTENCE_END.search(text[-_TAIL_CHARACTERS:]) is not None


def word_count(text: str) -> int:
    """Return the number of words, counting two characters of an unspaced script as one."""
    count = len(text.split())
    if not text.isascii():
        count += len(_UNSPACED_EDGE.findall(text)) // 2
    return count


def is_latin(text: str) -> bool:
    """Tell whether a text has few letters, or none, of other scripts than Latin."""
    if text.isascii():
        return True
    other_letters = regex.findall(r"[\p{L}--\p{Latin}]", text, regex.V1)
    return len(other_letters) < LANGUAGE_GUESS.non_latin_share * len(text)


def guess_language(text: str) -> str | None:
    """Return a text's language where its letters or English's commonest words show it.

    Where only the script is known, return a tag such as `und-Cyrl`. Return None for a text too short to tell.
    """
    sample = text[: LANGUAGE_GUESS.sample_characters].lower()
    for language, letters in _SCRIPTS.items():
        count = len(regex.findall(letters, sample))
        if count > LANGUAGE_GUESS.script_share * len(sample):
            logger.debug("The text counts as %s, by %d of its %d characters.", language, count, len(sample))
            return language
    words = len(sample.split())
    markers = len(_ENGLISH_MARKERS.findall(sample))
    guess = None
    if markers > LANGUAGE_GUESS.english_share * words:
        guess = "en"
    elif words >= LANGUAGE_GUESS.fewest_words:
        guess = "und-Latn"
    logger.debug("The text counts as %s: %d of its %d words are common in English.", guess or "unknown", markers, words)
    return guess


def language_code(tag: str | None) -> str | None:
    """Return the two-letter code for a tag such as `en-US`, `ger` or `French`, or None if it names no language."""
    if not tag or tag.startswith("und"):
        return None
    name = regex.split(r"[-_ ]", tag.strip())[0].lower()
    if name in ("en", "eng"):  # Spares most ingests the loading of the tables.
        return "en"
    from iso639 import Lang, is_language

    name = _LANGUAGE_ALIASES.get(name, name)
    if len(name) > 3:  # It is a name rather than a code, and the tables capitalise names.
        name = name.title()
    if not is_language(name):
        return None
    return Lang(name).pt1 or None
