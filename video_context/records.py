"""Plain records that extractors return and the store keeps."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Box = tuple[float, float, float, float]  # x0, y0, x1, y1, from 0 to 1, origin top left
Span = tuple[float, float]
Kind = Literal["speech", "screen"]
Progress = Callable[[float], None]  # the share done, from 0 to 1; may raise to stop the work
Fetching = Callable[[str, float], None]  # a model's name and the share of it downloaded


class Word(NamedTuple):
    start: float
    end: float
    text: str  # with the space before it, if any, so that words join without a separator


class Segment(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None = None
    words: tuple[Word, ...] = ()


class Chapter(NamedTuple):
    start: float
    title: str


class Reading(NamedTuple):
    """One line of text in one picture."""

    text: str
    box: Box
    confidence: float


class Placement(NamedTuple):
    start: float
    end: float
    box: Box


class ScreenLine(NamedTuple):
    text: str
    confidence: float
    placements: list[Placement]
    searchable: bool = True  # false for a clock's tick or a half-typed line, kept only to describe a keyframe


class Passage(NamedTuple):
    """The unit of search: about a sentence or two of speech, or one line on screen."""

    start: float
    end: float
    text: str
    speaker: str | None = None


def merge_spans(spans: list[Span], gap: float = 0.0) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + gap:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
