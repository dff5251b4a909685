"""Phrases as patterns over canonical text, which also match other ways to write their numbers and characters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import regex

from video_context.core.words import chinese, numbers, terms
from video_context.core.words.terms import SEAM, STOP_WORDS, Token

_MARKS = terms.UNIT_SIGNS + terms.PAUSE
_ANY_MARK = f"[{_MARKS}]?"
_NO_CHARACTER_VARIANTS = ("ja", "ko")  # languages in which 机 and 機 are different words


class Slot(NamedTuple):
    """One word, character or number of a phrase."""

    typed: str  # as canonical text, like the others
    others: tuple[str, ...] = ()  # the other ways to write it
    spelt: tuple[tuple[str, str], ...] = ()  # a number's spellings in words, each canonical and as it is written

    def variants(self) -> list[list[Token]]:
        """Return the tokens of each way to write it, with the typed one first."""
        return [_tokens(variant) for variant in (self.typed, *self.others)]

    def first_tokens(self) -> set[Token]:
        """Return the first token of each variant."""
        return {variant[0] for variant in self.variants()}

    def key_tokens(self) -> set[Token]:
        """Return one token of each variant, which is likely to be its rarest."""
        return {max(variant, key=_rarity) for variant in self.variants()}


@dataclass(frozen=True)
class Phrase:
    """Words in a row. Build one with `phrase`."""

    text: str
    language: str | None  # of the text that it is matched against
    slots: tuple[Slot, ...]

    @cached_property
    def tokens(self) -> list[Token]:
        """The phrase's tokens, as they were typed."""
        return [token for slot in self.slots for token in _tokens(slot.typed)]

    @cached_property
    def most_words(self) -> int:
        """The number of words in the longest text that it matches."""
        return sum(max(map(len, slot.variants())) for slot in self.slots)

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        """The pattern that finds the phrase in canonical text."""
        # One word matches whole words only, so that Donald is not McDonald. Several may match an identifier's parts.
        is_one_word = len(self.slots) == 1 and (len(self.tokens) == 1 or bool(self.slots[0].others))
        edge = " " if is_one_word else f" {SEAM}"
        last = len(self.slots) - 1
        slots = [self._slot_pattern(slot, index == 0, index == last) for index, slot in enumerate(self.slots)]
        return regex.compile(f"(?<![^{edge}])" + f"[ {SEAM}]".join(slots) + f"(?![^{edge}])")

    def _slot_pattern(self, slot: Slot, is_first: bool, is_last: bool) -> str:
        """Return the pattern for any variant of a slot.

        At the phrase's ends, another variant of a number must not be part of a longer one: 20 is not twenty-five.
        """
        if not slot.others:
            return _words_pattern(slot.typed)
        spellings = dict(slot.spelt)
        options = [_words_pattern(slot.typed)]
        for variant in slot.others:
            option = regex.escape(variant, literal_spaces=True)
            opening = next((words for bare, words in slot.spelt if f"{variant} ".startswith(f"{bare} ")), None)
            if is_first and opening and self.language:
                # The cheap lookahead comes first, so that the long lookbehind runs only where the variant is.
                option = f"(?={option}){_not_after_number(opening, self.language)}{option}"
            if is_last and variant.isdigit():
                option += r"(?! 0\d\d)"  # 10 is not 10 000.
            elif is_last and variant in spellings and self.language:
                option += _not_before_number(spellings[variant], self.language)
            options.append(option + _ANY_MARK)
        return f"(?:{'|'.join(options)})"

    def other_terms(self) -> Iterator[tuple[str, list[str]]]:
        """Yield index terms of the typed words, each with the terms that together stand for it in another variant."""
        for slot in self.slots:
            typed, *others = slot.variants()
            for token, variant in product(typed, others):
                if variant != typed and not numbers.is_unit(token[0]):
                    kept = [each for each in variant if each[0] not in STOP_WORDS and not numbers.is_unit(each[0])]
                    yield terms.stem(token[0]), [terms.stem("".join(each)) for each in kept or variant]
        for left, right in pairwise(self.slots):
            if terms.is_character((left.typed,)) and terms.is_character((right.typed,)):
                typed_pair, *pairs = map("".join, product((left.typed, *left.others), (right.typed, *right.others)))
                yield from ((typed_pair, [pair]) for pair in pairs)


@lru_cache(256)
def phrase(text: str, language: str | None = "en") -> Phrase | None:
    """Return a text as a phrase, or None if it has no words.

    `language` is that of the text to search, and decides how numbers are spelt.
    """
    words = [word.removesuffix(terms.PAUSE) for word in terms.canonical(text).split()]
    # The number parser needs the accents, which canonical text has lost.
    accented = {terms.folded(word).casefold(): word for word in regex.findall(r"\p{L}+", text.lower())}
    plain = [accented.get(word, word.replace(SEAM, "")) for word in words]
    slots = []
    position = 0
    while position < len(words):
        found = None
        if language in numbers.LANGUAGES:
            found = numbers.read(plain[position : position + numbers.LONGEST_WORDS], language)
        if found and language:
            number, length = found
            slots.append(_number_slot(" ".join(words[position : position + length]), number, language))
            position += length
        else:
            others = [] if language in _NO_CHARACTER_VARIANTS else chinese.variants(words[position])
            slots.append(Slot(words[position], tuple(others)))
            position += 1
    return Phrase(text, language, tuple(slots)) if slots else None


def _number_slot(typed: str, number: numbers.Number, language: str) -> Slot:
    variants = [*numbers.variants(number, language), *numbers.as_time_of_day(typed, number, language)]
    others = dict.fromkeys(map(terms.canonical, variants))
    others.pop(typed, None)
    bare = numbers.variants(number._replace(unit=""), language)
    return Slot(
        typed, tuple(others), tuple((terms.canonical(variant), variant) for variant in bare if not variant[0].isdigit())
    )


def _rarity(token: Token) -> tuple[bool, int]:
    """Return a sort key by which stop words come first, and then shorter words before longer ones."""
    return token[0] not in STOP_WORDS, len("".join(token))


def _tokens(canonical: str) -> list[Token]:
    return [tuple(word.rstrip(_MARKS).split(SEAM)) for word in canonical.split()]


def _words_pattern(canonical: str) -> str:
    """Return the pattern for canonical words. A sign that was typed is required, and any other mark is optional."""
    patterns = []
    for word in canonical.split():
        bare = word.rstrip(_MARKS)
        parts = [f"{SEAM}?".join(map(regex.escape, part)) for part in bare.split(SEAM)]
        patterns.append(f"[ {SEAM}]?".join(parts) + (regex.escape(word[len(bare) :]) or _ANY_MARK))
    return f"[ {SEAM}]".join(patterns)


def _any_of(phrases: Iterable[str]) -> str:
    return "|".join(terms.folded(each).casefold() for each in phrases) or "(*FAIL)"


def _not_after_number(spelling: str, language: str) -> str:
    """Return a lookbehind that fails where the spelling is the end of a longer number, or one of its decimals."""
    before = _any_of(numbers.extending_prefixes(spelling, language))
    digit = _any_of(numbers.digit_words(language))
    point = terms.folded(numbers.LANGUAGES[language].point)
    whole = _any_of(numbers.cardinal_words(language))
    return rf"(?<!\b(?:{before}) )(?<!\b(?:{whole}) {point} (?:(?:{digit}) ){{0,8}})"


def _not_before_number(spelling: str, language: str) -> str:
    """Return a lookahead that fails where the spelling is the start of a longer number."""
    # "One hundred and two hundred" is two numbers, although it starts like 102.
    repeated = rf"{numbers.LANGUAGES[language].conjunction} \w+ {terms.folded(spelling.split()[-1])}\b"
    return rf"(?! (?!{repeated})(?:{_any_of(numbers.extending_suffixes(spelling, language))})\b)"
