"""Words as the index and queries see them: folded, split and stemmed."""

import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import regex
import Stemmer

from video_context.core.text import UNSPACED

# Korean has spaces, but its particles cling to the words, so it is matched by characters too.
_BY_CHARACTER = UNSPACED + r"\p{Hangul}"
_LETTER = rf"[\p{{L}}\p{{M}}\p{{N}}--[{_BY_CHARACTER}]]"
_TOKEN = regex.compile(
    rf"[{_BY_CHARACTER}]\p{{M}}*|{_LETTER}+(?:(?:'|(?<=\d)[.,](?=\d)){_LETTER}+)*(?:(?<=\p{{L}})(?:\+\+|#)(?!\w))?",
    regex.V1,
)
_CHARACTER = regex.compile(f"[{_BY_CHARACTER}]")
# Between the parts of getUser, HTTPServer, v2 and l'eau, but not of don't, whose first part is not a word.
_SEAM = regex.compile(
    r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})|'(?![tT]$)"
)
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\u00ad\u200c\u200d]")
_PLAIN = str.maketrans({"’": "'", "ʼ": "'", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "ı": "i"})
_PLAIN |= str.maketrans({"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe"})
_THOUSANDS = regex.compile(r",(?=\d{3}(?!\d))")
_APOSTROPHE = regex.compile(r"['’ʼ](?![tT]\b)")

SEAM = "/"  # In canonical text, it stands between the parts of a word: get/user.
UNIT_SIGNS = "%$€£¥₹"  # In canonical text, a number's sign follows it, wherever it was written.
PAUSE = ","  # In canonical text, it ends a number word that punctuation parts from the next: "twenty, thirty".
_CANONICAL_TOKEN = regex.compile(
    rf"(?:([{UNIT_SIGNS[1:]}]) ?(?=\d))?({_TOKEN.pattern})(?:(?<=\d) ?([{UNIT_SIGNS}])(?!\w)|([,.;:?!]))?", regex.V1
)
# Number words that another one can continue, as "five" does "twenty".
_OPEN_NUMBER = regex.compile(
    r"ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred"
)
# A quick test of whether a text may need a unit's sign or a PAUSE. Most need neither.
_NEEDS_MARKS = regex.compile(rf"[{UNIT_SIGNS}]|(?:ty|een|ten|ven|lve|red)[,.;:?!]", regex.IGNORECASE)
FUZZY_LETTERS = 5  # in a shorter word, one wrong letter usually makes another word
# The prefixes of the terms that spell a word forwards and backwards. No word begins with either.
FORWARD = "+"
BACKWARD = "#"

STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being but by can could d did didnt do
    does doesnt doing dont for from had has have having he her here him his how i if in into is isnt it its just ll m
    me my of on or our re s said say says she should so some such than that the their them then there these they this
    those to uh um us ve was we were what when where whether which while who whom why will with would you your
    """.split()  # noqa: SIM905
)

# Frequent in any talk, so no sign of its topic.
COMMON_SPOKEN_WORDS = frozenset(
    """actually again anything back basically come down even every first going gonna good gotta guess inaudible kind
    know like little look make many maybe mean more much need next okay only other over pretty probably quite really
    right something sort still stuff sure take thank thanks thing things think through time very wanna want well yeah
    """.split()  # noqa: SIM905
)

Token = tuple[str, ...]  # one word, as its folded parts

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


def folded(text: str) -> str:
    """Return the text without accents, ligatures or width variants. Its case is kept."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).translate(_PLAIN)


def tokens(text: str) -> list[Token]:
    """Return a text's words, each as its folded parts in lower case. In an unspaced script, a character is a word."""
    return [_parts(word) for word in _TOKEN.findall(folded(text))]


@lru_cache(1 << 16)
def _parts(word: str) -> Token:
    word = _THOUSANDS.sub("", word).replace(",", ".")
    return tuple(part.replace("'", "").casefold() for part in _SEAM.split(word) if part)


@lru_cache(1 << 16)
def stem(word: str) -> str:
    """Return the English stem of a word in lower case."""
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def is_character(token: Token) -> bool:
    """Tell whether a token is one character of a script that is matched by characters."""
    return not token[0].isascii() and _CHARACTER.match(token[0]) is not None


def pairs(sequence: list[Token]) -> list[str]:
    """Return each two neighbouring characters joined, which stand in for the words of an unspaced script."""
    return [a[0] + b[0] for a, b in pairwise(sequence) if is_character(a) and is_character(b)]


def neighbours(sequence: list[Token]) -> list[str]:
    """Return a term for each two successive content words. These reward a passage with the query's words together."""
    stems = [stem(part) for token in sequence if not is_character(token) for part in token if part not in STOP_WORDS]
    return [f"{a}_{b}" for a, b in pairwise(stems)]


def canonical(text: str) -> str:
    """Return the text as phrases are matched against it: folded words between spaces, their parts between SEAMs."""
    text = folded(_APOSTROPHE.sub(" ", text))
    if not _NEEDS_MARKS.search(text):
        return " ".join(SEAM.join(_parts(word)) for word in _TOKEN.findall(text))
    words = []
    for sign_before, written, sign_after, punctuation in _CANONICAL_TOKEN.findall(text):
        word = SEAM.join(_parts(written))
        if sign := sign_before or sign_after:
            word += sign
        elif punctuation and _OPEN_NUMBER.fullmatch(word):
            word += PAUSE
        words.append(word)
    return " ".join(words)


def index_terms(text: str, spellings: bool = False) -> str:
    """Return the terms that the full-text index holds for a passage, between spaces.

    `spellings` adds each word forwards and backwards, so that a misread word can be found from either end.
    """
    sequence = tokens(text)
    words = {"".join(token) for token in sequence} | {part for token in sequence for part in token}
    terms = {stem(word) for word in words} | set(pairs(sequence)) | set(neighbours(sequence))
    if spellings:
        for word in words:
            if len(word) >= FUZZY_LETTERS - 1 and not word.isdigit():
                terms |= {FORWARD + word, BACKWARD + word[::-1]}
    return " ".join(sorted(terms))
