"""Words in a row, as a pattern over canonical text that also matches their other written forms."""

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
_OWN_CHARACTERS = ("ja", "ko")  # languages in which 机 and 機 are different words


class Slot(NamedTuple):
    """One word, character or number of a phrase."""

    typed: str  # in canonical form, like the others
    others: tuple[str, ...] = ()
    spelt: tuple[tuple[str, str], ...] = ()  # those of the others that are a bare number in words, and their spelling

    def forms(self) -> list[list[Token]]:
        return [_tokens(form) for form in (self.typed, *self.others)]

    def first_tokens(self) -> set[Token]:
        return {form[0] for form in self.forms()}

    def key_tokens(self) -> set[Token]:
        """One token of each form, likely to be its rarest."""
        return {max(form, key=lambda token: (token[0] not in STOP_WORDS, len("".join(token)))) for form in self.forms()}


@dataclass(frozen=True)
class Phrase:
    text: str
    language: str | None  # of the text that it is matched against
    slots: tuple[Slot, ...]

    @cached_property
    def tokens(self) -> list[Token]:
        """As they were typed."""
        return [token for slot in self.slots for token in _tokens(slot.typed)]

    @cached_property
    def most_words(self) -> int:
        return sum(max(map(len, slot.forms())) for slot in self.slots)

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        """Over canonical text."""
        # One word matches whole words only, so that Donald is not McDonald. Several may match an identifier's parts.
        edge = " " if len(self.slots) == 1 and (len(self.tokens) == 1 or self.slots[0].others) else f" {SEAM}"
        last = len(self.slots) - 1
        slots = [self._slot_pattern(slot, index == 0, index == last) for index, slot in enumerate(self.slots)]
        return regex.compile(f"(?<![^{edge}])" + f"[ {SEAM}]".join(slots) + f"(?![^{edge}])")

    def _slot_pattern(self, slot: Slot, first: bool, last: bool) -> str:
        """At the phrase's ends, another form of a number must not be part of a longer number: 20 is not twenty-five."""
        if not slot.others:
            return _words_pattern(slot.typed)
        spellings = dict(slot.spelt)
        options = [_words_pattern(slot.typed)]
        for form in slot.others:
            option = regex.escape(form, literal_spaces=True)
            opening = next((words for bare, words in slot.spelt if f"{form} ".startswith(f"{bare} ")), None)
            before = _start_guard(opening, self.language) if first and opening and self.language else ""
            after = _end_guard(spellings[form], self.language) if last and form in spellings and self.language else ""
            if last and form.isdigit():
                after = r"(?! 0\d\d)"  # 10 000
            options.append(f"(?={option}){before}{option}{after}{_ANY_MARK}" if before else option + after + _ANY_MARK)
        return f"(?:{'|'.join(options)})"

    def other_terms(self) -> Iterator[tuple[str, list[str]]]:
        """Index terms of the typed words, each with terms that together stand for it in another form."""
        for slot in self.slots:
            typed, *others = slot.forms()
            for token, form in product(typed, others):
                if form != typed and not numbers.is_unit(token[0]):
                    kept = [each for each in form if each[0] not in STOP_WORDS and not numbers.is_unit(each[0])]
                    yield terms.stem(token[0]), [terms.stem("".join(each)) for each in kept or form]
        for left, right in pairwise(self.slots):
            if terms.is_character((left.typed,)) and terms.is_character((right.typed,)):
                typed_pair, *pairs = map("".join, product((left.typed, *left.others), (right.typed, *right.others)))
                yield from ((typed_pair, [pair]) for pair in pairs)


@lru_cache(256)
def phrase(text: str, language: str | None = "en") -> Phrase | None:
    """None if the text has no words. `language` is that of the text to search, and decides how numbers are spelt."""
    words = [word.removesuffix(terms.PAUSE) for word in terms.canonical(text).split()]
    # The number parser needs the accents, which canonical text has lost.
    accented = {terms.folded(word).casefold(): word for word in regex.findall(r"\p{L}+", text.lower())}
    plain = [accented.get(word, word.replace(SEAM, "")) for word in words]
    slots = []
    at = 0
    while at < len(words):
        found = (
            numbers.read(plain[at : at + numbers.LONGEST_WORDS], language) if language in numbers.LANGUAGES else None
        )
        if found and language:
            number, length = found
            slots.append(_number_slot(" ".join(words[at : at + length]), number, language))
            at += length
        else:
            others = [] if language in _OWN_CHARACTERS else chinese.other_forms(words[at])
            slots.append(Slot(words[at], tuple(others)))
            at += 1
    return Phrase(text, language, tuple(slots)) if slots else None


def _number_slot(typed: str, number: numbers.Number, language: str) -> Slot:
    forms = [*numbers.forms(number, language), *numbers.as_two_numbers(typed, number, language)]
    others = dict.fromkeys(map(terms.canonical, forms))
    others.pop(typed, None)
    bare = numbers.forms(number._replace(unit=""), language)
    return Slot(typed, tuple(others), tuple((terms.canonical(form), form) for form in bare if not form[0].isdigit()))


def _tokens(canonical: str) -> list[Token]:
    return [tuple(word.rstrip(_MARKS).split(SEAM)) for word in canonical.split()]


def _words_pattern(canonical: str) -> str:
    """A sign that was typed is required. Any other mark may be there or not."""
    patterns = []
    for word in canonical.split():
        bare = word.rstrip(_MARKS)
        parts = [f"{SEAM}?".join(map(regex.escape, part)) for part in bare.split(SEAM)]
        patterns.append(f"[ {SEAM}]?".join(parts) + (regex.escape(word[len(bare) :]) or _ANY_MARK))
    return f"[ {SEAM}]".join(patterns)


def _any_of(phrases: Iterable[str]) -> str:
    return "|".join(terms.folded(each).casefold() for each in phrases) or "(*FAIL)"


def _start_guard(spelt: str, language: str) -> str:
    before = _any_of(numbers.longer_before(spelt, language))
    digit = _any_of(numbers.decimal_words(language))
    point = terms.folded(numbers.LANGUAGES[language].point)
    whole = _any_of(numbers.cardinal_words(language))
    return rf"(?<!\b(?:{before}) )(?<!\b(?:{whole}) {point} (?:(?:{digit}) ){{0,8}})"


def _end_guard(spelt: str, language: str) -> str:
    # "One hundred and two hundred" is two numbers, although it starts like 102.
    repeated = rf"{numbers.LANGUAGES[language].conjunction} \w+ {terms.folded(spelt.split()[-1])}\b"
    return rf"(?! (?!{repeated})(?:{_any_of(numbers.longer_after(spelt, language))})\b)"
