"""Fillers and false starts: those that a transcript holds, and those that Whisper left out of it."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from video_context.core import segments, text
from video_context.core.records import Segment, Word
from video_context.extractors.speech import align
from video_context.extractors.speech.whisper import Whisper
from video_context.extractors.speech.windows import Piece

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
_LONGEST_RESTART = 3  # words
_RESTART_SECONDS = 1.0
_SHORTEST_SECONDS = 0.12


def _bare(word: str) -> str:
    return re.sub(r"[^\w'-]", "", word.lower().replace("’", "'")).strip("'")


def is_filler(word: str, language: str | None) -> bool:
    known = _FILLERS.get(language or "", "").split()
    drawn_out = {_bare(word), re.sub(r"([^\Wr])\1+", r"\1", _bare(word))}
    return not (word.isupper() and len(word.strip()) > 1) and any(form in known for form in drawn_out)


def written(words: list[Word], language: str | None) -> Iterator[tuple[int, int, str]]:
    """Ranges of words that can go, each with its reason."""
    real = []
    for index, word in enumerate(words):
        if is_filler(word.text, language):
            yield index, index + 1, "filler"
        else:
            real.append(index)
    bare, at = [_bare(words[index].text) for index in real], 0
    while at < len(real) - 1:
        count = next((n for n in range(_LONGEST_RESTART, 0, -1) if _restarts(words, real, bare, at, n, language)), 0)
        if count:
            yield real[at], real[at + count - 1] + 1, "false start"
        at += count or 1


def _restarts(words: list[Word], real: list[int], bare: list[str], at: int, count: int, language: str | None) -> bool:
    first, again = bare[at : at + count], bare[at + count : at + 2 * count]
    if (
        len(again) < count
        or not all(first)
        or not text.is_latin("".join(first))
        or any(map(str.isdigit, "".join(first)))
    ):
        return False
    last, following = words[real[at + count - 1]], words[real[at + count]]
    if following.start - last.end > _RESTART_SECONDS or text.ends_sentence(last.text.strip()):
        return False
    if first[-1].endswith("-"):  # broken off, unlike the "pre-" of "pre- and post-war"
        return first[:-1] == again[:-1] and len(first[-1]) > 1 and again[-1].startswith(first[-1].rstrip("-"))
    return first == again and (
        len(set(first)) > 1 if count > 1 else language == "en" and first[0] in _STUMBLES and last.text[-1] != ","
    )


def unwritten(
    whisper: Whisper, language: str | None, run: list[Segment], piece: Piece
) -> tuple[list[Segment], list[Word]]:
    """A second hearing, prompted to write fillers, says only where they are. The transcript keeps its own words.

    Returns the segments with their words timed again around the fillers, and the fillers.
    """
    spelt = [segments.whole_words(segment) for segment in run]
    words = [word for each in spelt for word in each]
    if language not in _FILLERS or piece.seconds < 0.5:
        return [], []
    prompt = _ENGLISH_PROMPT if language == "en" else ", ".join(_FILLERS[language].split() * 2)
    (heard,) = whisper.write([whisper.encode((piece,))], language, prompt=prompt)
    merged, extra = list[Word](), set()
    matcher = SequenceMatcher(
        None, [_bare(w.text) for w in words], [_bare(w.text) for w in heard.words], autojunk=False
    )
    for tag, low, high, first, last in matcher.get_opcodes():
        fresh = [word for word in heard.words[first:last] if is_filler(word.text, language)]
        # In place of a word of the transcript, it may be that word.
        if tag == "insert" and 0 < len(fresh) <= 2 and not heard.loops:
            extra.add(len(merged))
            merged.append(fresh[0])
        merged += words[low:high]
    timed = align.timed(whisper, language, merged, piece) if extra else None
    if not timed:
        return [], []
    own = iter(word for index, word in enumerate(timed) if index not in extra)
    retimed = [segment._replace(words=tuple(islice(own, len(each)))) for segment, each in zip(run, spelt, strict=True)]
    return retimed, [
        timed[index] for index in sorted(extra) if timed[index].end - timed[index].start >= _SHORTEST_SECONDS
    ]
