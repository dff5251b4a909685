"""Small facts about text and languages that several features share."""

import os
from pathlib import Path

import regex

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


def clean(text: str) -> str:
    """One line, with nothing in it that could steer a terminal or fail to encode."""
    return " ".join(_CONTROL.sub(" ", _INVISIBLE.sub("", text)).split())


def readable(name: Path | str) -> str:
    """A file's name, whatever bytes it is made of."""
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
    """Whether a character is a letter or a punctuation mark of a script that puts no spaces between words."""
    return not character.isascii() and _UNSPACED_EDGE.match(character) is not None


def splits_word(before: str, after: str) -> bool:
    """Whether a break between two texts falls inside a word, as between "l" and "'été" or "l'" and "été"."""
    if before.endswith(("'", "’")):
        if after.startswith(("'", "’")):
            return False
    elif not after.startswith(("'", "’", "-")) or not before[-1:].isalpha():
        return False
    elif _ACCENTED_TAIL.match(after):
        return True
    return bool(_VOWEL_START.match(after) and _ELIDED_END.search(before[-12:]))


def shortened(text: str, most_bytes: int) -> str:
    if len(text.encode()) <= most_bytes:
        return text
    head = text.encode()[: most_bytes - 3].decode(errors="ignore")
    return (head.rpartition(" ")[0] if " " in head[-20:] else head) + "…"


def counted(count: int, noun: str) -> str:
    """A count with its noun, as "1 cut" or "2 cuts"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text[-12:]) is not None


def word_count(text: str) -> int:
    """Words, counting two characters of an unspaced script as one."""
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED_EDGE.findall(text)) // 2)


def is_latin(text: str) -> bool:
    return text.isascii() or len(regex.findall(r"[\p{L}--\p{Latin}]", text, regex.V1)) < 0.1 * len(text)


def guess_language(text: str) -> str | None:
    """The language or script where the letters give it away, and English by its commonest words."""
    sample = text[:20_000].lower()
    for language, letters in _SCRIPTS.items():
        if len(regex.findall(letters, sample)) > 0.08 * len(sample):
            return language
    words = len(sample.split())
    if len(_ENGLISH_MARKERS.findall(sample)) > 0.04 * words:
        return "en"
    return "und-Latn" if words >= 150 else None


def language_code(tag: str | None) -> str | None:
    """The two-letter code for `en-US`, `ger` or `French`; None for anything else."""
    if not tag or tag.startswith("und"):
        return None
    name = regex.split(r"[-_ ]", tag.strip())[0].lower()
    if name in ("en", "eng"):  # Spares most ingests the loading of the tables.
        return "en"
    from iso639 import Lang, is_language

    name = {"iw": "he", "in": "id", "jw": "jv", "chs": "zh", "cht": "zh", "yue": "zh"}.get(name, name)
    name = name if len(name) <= 3 else name.title()
    return (Lang(name).pt1 or None) if is_language(name) else None
