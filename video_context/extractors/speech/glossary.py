"""Leaning Whisper toward the user's spellings, and toward nothing else."""

from difflib import SequenceMatcher
from itertools import accumulate

import regex

from video_context.core import text

_TERM_WORDS = 6


def as_prompt(terms: list[str], language: str) -> str:
    """Whisper takes a spelling from earlier speech far more readily than from a list."""
    listed = ", ".join(terms)
    return f"We spoke about {listed}. Yes, {listed}" if language == "en" else f"{listed}. {listed}"


def with_terms(plain: str, primed: str, terms: list[str]) -> str:
    """A prompt disturbs other words too, so only its glossary terms are taken from the primed hearing."""
    old, new = (regex.findall(rf"\s*(?:[{text.UNSPACED}]|[^\s{text.UNSPACED}]+)", each) for each in (plain, primed))
    places = [found.span() for term in terms for found in regex.finditer(regex.escape(term), primed, regex.I)]
    offsets, merged = list(accumulate(map(len, new), initial=0)), []
    for tag, low, high, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        is_term = any(start < offsets[last] and end > offsets[first] for start, end in places)
        merged += (
            new[first:last]
            if tag == "replace" and is_term and max(high - low, last - first) <= _TERM_WORDS
            else old[low:high]
        )
    return "".join(merged)
