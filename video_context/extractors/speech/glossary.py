"""Making Whisper prefer the user's spellings, without letting the prompt change any other word."""

import logging
from difflib import SequenceMatcher
from itertools import accumulate

import regex

from video_context.core import text

logger = logging.getLogger(__name__)

_MAX_TERM_WORDS = 6  # A longer difference is more than a spelling.
_WORD = rf"\s*(?:[{text.UNSPACED}]|[^\s{text.UNSPACED}]+)"


def as_prompt(terms: list[str], language: str) -> str:
    """Return the terms as earlier speech, from which Whisper takes a spelling far more readily than from a list."""
    listed = ", ".join(terms)
    return f"We spoke about {listed}. Yes, {listed}" if language == "en" else f"{listed}. {listed}"


def with_terms(plain: str, prompted: str, terms: list[str]) -> str:
    """Return the plain text, with the prompted text's words only where those spell a glossary term."""
    old = regex.findall(_WORD, plain)
    new = regex.findall(_WORD, prompted)
    term_places = [found.span() for term in terms for found in regex.finditer(regex.escape(term), prompted, regex.I)]
    offsets = list(accumulate(map(len, new), initial=0))
    merged = []
    for change, old_low, old_high, new_low, new_high in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        old_words = old[old_low:old_high]
        new_words = new[new_low:new_high]
        has_term = any(start < offsets[new_high] and end > offsets[new_low] for start, end in term_places)
        if change == "replace" and has_term and max(len(old_words), len(new_words)) <= _MAX_TERM_WORDS:
            logger.debug("The glossary changes %r to %r.", old_words, new_words)
            merged += new_words
        else:
            merged += old_words
    return "".join(merged)
