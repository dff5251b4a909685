"""The ways in which one number is written: in digits or in words, with its unit.

text2num reads number words, and the Unicode CLDR's rules spell them. Both work on one language at a time, since
"once" is 11 only in Spanish.
"""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from video_context.core.words import terms

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine


class _Language(NamedTuple):
    """The words and endings with which one language writes numbers."""

    conjunction: str  # inside a number, as in "a hundred and five"
    point: str
    percent: tuple[str, ...]
    ordinal_endings: tuple[str, ...] = ()  # after digits


LANGUAGES = {
    "en": _Language("and", "point", ("percent", "per cent")),
    "fr": _Language("et", "virgule", ("pour cent", "pourcent"), ("e", "ème", "er", "re", "ère")),
    "es": _Language("y", "coma", ("por ciento",), ("º", "ª")),
    "pt": _Language("e", "vírgula", ("por cento",), ("º", "ª")),
    "it": _Language("e", "virgola", ("per cento", "percento"), ("º", "ª")),
    "de": _Language("und", "komma", ("prozent",)),
    "nl": _Language("en", "komma", ("procent",), ("e", "de", "ste")),
}
_CURRENCIES = {
    "$": ("dollar", "dollars", "dólar", "dólares", "dollari"),
    "€": ("euro", "euros"),
    "£": ("pound", "pounds"),
    "¥": ("yen", "yuan"),
    "₹": ("rupee", "rupees"),
}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
# More often an article than a number.
_ARTICLES = re.compile(r"un[aeo]?|uma?|ein(?:e[mnrs]?)?|een")
_DIGITS = re.compile(r"((?:0|[1-9]\d{0,14})(?:\.\d{1,12})?)(st|nd|rd|th|e|eme|er|re|ere|o|a|de|ste)?", re.ASCII)
_YEARS = range(1000, 2100)  # which English says in two halves
LONGEST_WORDS = 24  # of one number, which bounds the work for a query of nothing but number words


class Number(NamedTuple):
    """A number's meaning, however it was written."""

    value: str  # in digits, with any decimals as they were given: 3.10 is not 3.1
    ordinal: bool = False
    unit: str = ""  # one of terms.UNIT_SIGNS


def read(words: list[str], language: str) -> tuple[Number, int] | None:
    """Return the number that some lower-case words begin with, and how many words it takes, or None.

    Digits may end in a unit's sign, as they do in canonical text.
    """
    if not words[0].isascii() and terms.is_character((words[0],)):
        return None
    if language != "en":
        words = [_vocabulary(language).get(word, word) for word in words]
    found = _longest_number(words, language)
    if not found:
        return None
    number, length = found
    if not number.unit and not number.ordinal:
        for sign in terms.UNIT_SIGNS:
            for name in map(str.split, _unit_names(sign, language)):
                if words[length : length + len(name)] == name:
                    number = number._replace(unit=sign)
                    length += len(name)
    is_whole_amount = number.unit in _CURRENCIES and number.value.isdigit()
    found_cents = _read_cents(words[length:]) if is_whole_amount and language == "en" else None
    if found_cents:
        cents, cents_length = found_cents
        return number._replace(value=f"{number.value}.{cents:0>2}"), length + cents_length
    return number, length


def _read_cents(words: list[str]) -> tuple[str, int] | None:
    """Return the digits of the "and fifty cents" that English words begin with, and how many words it takes."""
    start = 1 if words[:1] == ["and"] else 0
    found = _longest_number(words[start:], "en")
    if not found:
        return None
    cents, length = found
    end = start + length
    if words[end : end + 1] in (["cent"], ["cents"], ["pence"]) and re.fullmatch(r"\d\d?", cents.value):
        return cents.value, end + 1
    return None


def _longest_number(words: list[str], language: str) -> tuple[Number, int] | None:
    """Return the number that the longest run of the first words spells, and the length of that run."""
    if not words or not (_parse_whole(words[0], language) or words[0] == "a"):
        return None
    for length in range(len(words), 0, -1):
        phrase = " ".join(words[:length])
        number = _parse_whole(phrase, language)
        # The parser also takes "hundreds" and "o". A number is in one of its own spellings, or begins with digits.
        if number and (phrase[0].isdigit() or _letters(phrase) in map(_letters, _spellings(number, language))):
            return number, length
    return None


def _letters(phrase: str) -> str:
    return "".join(part for token in terms.tokens(phrase) for part in token)


@lru_cache(1 << 14)
def _parse_whole(phrase: str, language: str) -> Number | None:
    """Return the number if the whole phrase is one, and else None."""
    head, _, last = phrase.rpartition(" ")
    if language == "en" and last in _SCALES:
        factor = _parse_whole(head, language)
        if factor and not factor.ordinal and Decimal(factor.value) < 1000:
            return factor._replace(value=_decimal_string(Decimal(factor.value) * _SCALES[last]))
    if phrase[:1].isdigit():
        return _parse_digits(phrase, language)
    return _parse_words(phrase, language)


def _parse_digits(phrase: str, language: str) -> Number | None:
    digits = phrase.rstrip(terms.UNIT_SIGNS)
    unit = phrase[len(digits) :]
    if _has_dotted_thousands(digits, language):
        digits = digits.replace(".", "")
    match = _DIGITS.fullmatch(digits)
    if not match:
        return None
    value, ordinal_ending = match.groups()
    if ordinal_ending and digits not in _ordinal_digits(value, language):
        return None
    return Number(value, bool(ordinal_ending), unit)


def _parse_words(phrase: str, language: str) -> Number | None:
    from text_to_num import alpha2digit

    if language == "en":
        phrase = re.sub(r"^a (?=hundred|thousand|[mb]illion|trillion)", "one ", phrase)
    parsed = terms.folded(alpha2digit(phrase, language, 0)).replace(",", ".")
    if match := re.fullmatch(r"(\d{1,15}(?:\.\d{1,12})?)(\.?[a-z]*)", parsed, re.ASCII):
        value, ordinal_ending = match.groups()
        return Number(value, bool(ordinal_ending))
    if language != "en":
        return None
    if halves := re.fullmatch(r"(\d\d) (oh \d|0?[1-9]\d|0\d)", parsed):
        year = int(halves[1] + halves[2].replace("oh ", "0"))
        if year in _YEARS:
            return Number(str(year))
    return None


def _has_dotted_thousands(digits: str, language: str) -> bool:
    return language != "en" and re.fullmatch(r"[1-9]\d{0,2}(?:\.000|(?:\.\d{3}){2,})", digits) is not None


def _decimal_string(value: Decimal) -> str:
    return format(value.normalize(), "f")


def _unit_names(sign: str, language: str) -> tuple[str, ...]:
    return LANGUAGES[language].percent if sign == "%" else _CURRENCIES[sign]


@lru_cache(1 << 10)
def variants(number: Number, language: str) -> tuple[str, ...]:
    """Return every usual way to write the number, with its unit."""
    if number.ordinal:
        return (*_ordinal_digits(number.value, language), *_spellings(number, language))
    digits = _in_digits(number, language)
    amounts = [*digits, *_spellings(number._replace(unit=""), language)]
    if not number.unit:
        return tuple(amounts)
    names = _unit_names(number.unit, language)
    found = [f"{amount} {name}" for amount in amounts for name in names]
    # In canonical text, the sign follows the last digit: 2.5$ million.
    found += [re.sub(r"\d(?!.*\d)", rf"\g<0>{number.unit}", each) for each in digits]
    whole, _, cents = number.value.partition(".")
    if number.unit in _CURRENCIES and len(cents) == 2 and language == "en":
        for major in variants(Number(whole, unit=number.unit), language):
            for minor in variants(Number(str(int(cents))), language):
                found += [f"{major} {minor}", f"{major} {minor} cents", f"{major} and {minor} cents"]
    return tuple(found)


def as_time_of_day(typed: str, number: Number, language: str) -> list[str]:
    """Return the hour and minutes that words for a year may also mean, if any: "eleven thirty" is also 11:30."""
    is_year = number == Number(number.value) and number.value.isdigit() and int(number.value) in _YEARS
    if is_year and language == "en" and not re.search(r"\d|hundred|thousand", typed):
        return [f"{number.value[:2]} {number.value[2:]}"]
    return []


def is_unit(word: str) -> bool:
    """Tell whether a folded word is part of a unit's name. The index holds no sign that could stand for it."""
    return word in _unit_words()


@cache
def _unit_words() -> frozenset[str]:
    names = [name for language in LANGUAGES for sign in terms.UNIT_SIGNS for name in _unit_names(sign, language)]
    return frozenset(terms.folded(" ".join(names)).split())


def _in_digits(number: Number, language: str) -> list[str]:
    found = [number.value]
    if language == "en":
        found += [f"{factor} {scale}" for factor, scale in _scaled(number.value)]
    if number.value.isdigit() and int(number.value) >= 1000:
        grouped = f"{int(number.value):,}"
        found.append(grouped.replace(",", " "))
        if _has_dotted_thousands(grouped.replace(",", "."), language):
            found.append(grouped.replace(",", "."))
    return found


def _scaled(value: str) -> list[tuple[str, str]]:
    """Return 2500000 as 2.5 and "million", where that takes no more than two decimals."""
    factors = ((Decimal(value) / size, scale) for scale, size in _SCALES.items())
    return [
        (_decimal_string(factor), scale)
        for factor, scale in factors
        if 1 <= factor < 1000 and factor == round(factor, 2)
    ]


def _ordinal_digits(value: str, language: str) -> list[str]:
    if language != "en":
        return [terms.folded(value + ending) for ending in LANGUAGES[language].ordinal_endings]
    if value[-2:-1] == "1":  # 11th, 112th
        return [f"{value}th"]
    return [value + {"1": "st", "2": "nd", "3": "rd"}.get(value[-1], "th")]


@cache
def _speller(language: str) -> RbnfEngine:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


def _spell(value: int | str, language: str, purpose: str = "CARDINAL") -> list[str]:
    """Return a number in words, in each gender and case. Some languages have no rule for some purposes."""
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    with suppress(RbnfError, ValueError):
        found = _speller(language).format_number(value, FormatPurpose[purpose]).text_by_ruleset.values()
        return sorted({each.lower().replace("-", " ") for each in found})
    return []


@lru_cache(1 << 12)
def _spellings(number: Number, language: str) -> tuple[str, ...]:
    """Return every usual way to write a number in words, without its unit."""
    whole, _, decimals = number.value.partition(".")
    value = int(whole)
    found = _spell(value, language, "ORDINAL" if number.ordinal else "CARDINAL")
    if decimals:
        tails = [" ".join(_spell(int(digit), language)[0] for digit in decimals)]
        if language == "en":
            tails.append(tails[0].replace("zero", "oh"))
        elif decimals[0] != "0":
            tails += _spell(int(decimals), language)
        found = [f"{head} {LANGUAGES[language].point} {tail}" for head in found for tail in tails]
    elif not number.ordinal and value in _YEARS:
        found += _spell(value, language, "YEAR")
    if language == "en":
        if not decimals and not number.ordinal:
            found += _colloquial(value)
        # Add the British "and", after the last hundred or thousand and then after each hundred, and "a" for "one".
        found += [re.sub(r"\b(hundred|thousand) (?!.*hundred)(?!\w+ion|thousand|point)", r"\1 and ", f) for f in found]
        found += [re.sub(r"\bhundred (?!and|\w+ion|thousand|point)", "hundred and ", each) for each in found]
        found += [re.sub(r"^one (?=hundred|thousand|\w+illion)", "a ", each) for each in found]
    elif language == "de":
        found += [re.sub(r"^ein(?=hundert|tausend)", "", each) for each in found]
    return tuple(each for each in dict.fromkeys(found) if not _ARTICLES.fullmatch(each))


def _colloquial(value: int) -> list[str]:
    """Return the informal English spellings, such as "twelve hundred fifty" and "twenty oh five"."""
    found = [f"{each} {scale}" for factor, scale in _scaled(str(value)) for each in _spellings(Number(factor), "en")]
    hundreds, rest = divmod(value, 100)
    if 10 < hundreds < 100 and hundreds % 10:
        spelling = f"{_spell(hundreds, 'en')[0]} hundred"
        if rest:
            spelling += f" {_spell(rest, 'en')[0]}"
        found.append(spelling)
    if hundreds == 20 and 0 < rest < 10:
        found.append(f"twenty oh {_spell(rest, 'en')[0]}")
    return found


@cache
def _vocabulary(language: str) -> dict[str, str]:
    """Return the words that numbers are made of, by their spelling without accents."""
    values = [*range(32), *range(40, 100, 10), *range(100, 1000, 100), 1000, 10**6, 2 * 10**6, 10**9, 10**12]
    spellings = [
        each for value in values for purpose in ("CARDINAL", "ORDINAL") for each in _spell(value, language, purpose)
    ]
    return {terms.folded(word): word for each in [*spellings, LANGUAGES[language].point] for word in each.split()}


@lru_cache(1 << 10)
def extending_prefixes(spelling: str, language: str) -> list[str]:
    """Return the words that make a spelling the end of another number, as "twenty" does before "five"."""
    conjunction = LANGUAGES[language].conjunction
    words = cardinal_words(language)
    openings = [*words, *(f"{word} {conjunction}" for word in words)]
    found = [opening for opening in openings if _parse_whole(f"{opening} {spelling}", language)]
    if language == "en" and spelling.startswith("a "):
        found += ["half", "quarter of"]
    if language == "en" and spelling in ("second", "third", "fourth", "fifth", "sixth", "eighth", "tenth"):
        # Neither "one second" nor "one third" is a place in an order.
        found += ["per", *cardinal_words(language)]
    if language == "en" and spelling in digit_words(language):
        found += ["nineteen oh", "twenty oh"]
    return found


@lru_cache(1 << 10)
def extending_suffixes(spelling: str, language: str) -> list[str]:
    """Return the words that make a spelling the start of another number, as "hundred" does after "five"."""
    conjunction = LANGUAGES[language].conjunction
    words = [word for word in _vocabulary(language).values() if _parse_whole(word, language)]
    endings = [*words, *(f"{conjunction} {word}" for word in words)]
    endings += [f"{LANGUAGES[language].point} {word}" for word in digit_words(language)]
    found = [ending for ending in endings if _parse_whole(f"{spelling} {ending}", language)]
    return [*found, "hundred", *_SCALES] if language == "en" else found


@cache
def cardinal_words(language: str) -> list[str]:
    """Return the words that are a whole number on their own."""
    parsed = {word: _parse_whole(word, language) for word in _vocabulary(language).values()}
    return [word for word, number in parsed.items() if number and not number.ordinal]


@cache
def digit_words(language: str) -> list[str]:
    """Return the words for single digits."""
    return [word for digit in range(10) for word in _spell(digit, language)]
