"""A phrase matches the same words in another written form, and nothing else."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from video_context.core.words import numbers, terms
from video_context.search import query, query_operators


def count(typed, text, language="en"):
    return len(query.phrase(typed, language).pattern.findall(terms.canonical(text)))


@pytest.mark.parametrize(
    ("digits", "words", "language"),
    [
        ("300 people", "three hundred people", "en"),
        ("25%", "twenty-five percent", "en"),
        ("25%", "25 per cent", "en"),
        ("$1,250", "one thousand two hundred and fifty dollars", "en"),
        ("1250", "twelve hundred fifty", "en"),
        ("$2.5 million", "two point five million dollars", "en"),
        ("2,500,000", "2.5 million", "en"),
        ("$3.50", "three dollars and fifty cents", "en"),
        ("105", "a hundred and five", "en"),
        ("21st", "twenty-first", "en"),
        ("3.14", "three point one four", "en"),
        ("1984", "nineteen eighty-four", "en"),
        ("2005", "twenty oh five", "en"),
        ("2024", "two thousand and twenty-four", "en"),
        ("11:30", "eleven thirty", "en"),
        ("97 %", "quatre-vingt-dix-sept pour cent", "fr"),
        ("25 €", "fünfundzwanzig Euro", "de"),
        ("22", "veintidós", "es"),
        ("開始通車", "开始通车", "zh"),
        ("頭髮", "头发", "zh"),
    ],
)
def test_each_form_finds_the_other(digits, words, language):
    assert count(digits, f"Well, {words} then.", language) == 1
    assert count(words, f"Well, {digits} then.", language) == 1


@pytest.mark.parametrize(
    ("typed", "text", "language"),
    [
        ("ten", "110 or 10,000 or 10.5 or 10 000 or 10th", "en"),
        ("20", "twenty-five, twenty first, one hundred and twenty, twenty thousand", "en"),
        ("5", "twenty five; five hundred; three point five; five point two", "en"),
        ("84", "nineteen eighty four", "en"),
        ("100", "three hundred, hundreds, one hundred and two", "en"),
        ("25%", "25 people and $25", "en"),
        ("25 percent", "25 people", "en"),
        ("2030", "twenty, thirty people", "en"),
        ("2nd", "one second, twenty-second", "en"),
        ("11", "once", "en"),
        ("10", "ten dom", "pl"),
        ("1", "un chat", "fr"),
        ("20", "quatre-vingt-dix, vingt et un", "fr"),
        ("髮", "發現", "zh"),
        ("机", "機械", "ja"),
    ],
)
def test_another_number_or_word_is_not_counted(typed, text, language):
    assert count(typed, text, language) == 0


@pytest.mark.parametrize(
    ("typed", "text"),
    [("25 last year", "25% last year"), ("twenty", "twenty-five"), ("20", "twenty, five"), ("100", "one hundred and two hundred")],
)  # fmt: skip
def test_marks_and_neighbours_hide_no_match(typed, text):
    assert count(typed, text) == 1


@settings(max_examples=15)
@given(st.integers(0, 10**7), st.integers(0, 120))
def test_a_spelt_number_is_read_back_and_matches_only_its_own_digits(value, other):
    for variant in numbers.variants(numbers.Number(str(value)), "en"):
        if not variant[0].isdigit():
            assert numbers.read(variant.split(), "en") == (numbers.Number(str(value)), len(variant.split()))
    spelt = next(variant for variant in numbers.variants(numbers.Number(str(value)), "en") if not variant[0].isdigit())
    assert count(str(other), spelt) == (other == value)


PIECES = ["one ", "a ", "hundred ", "point ", "0", "9" * 20, "1", ".", ",", "%", "$", "th ", "'", '"', "*", "学", "٣", "²", "\0", "ß", "\u0301"]  # fmt: skip


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(["en", "fr", None]))
def test_any_query_with_words_matches_itself(typed, language):
    assert bool(query.parse(typed).whole) == bool(terms.canonical(typed))
    if terms.canonical(typed):
        assert count(typed, typed, language) >= 1


def test_only_what_looks_like_an_operator_is_warned_of():
    assert all(map(query_operators.warning, ["dépend*", "a OR b", "a NEAR/3 b", "a|b", "cats -dogs", "wom?n", "NOT x"]))
    assert not any(map(query_operators.warning, ["to be or not", "C++", "e-mail", "25%", "why?", "-5 degrees"]))
