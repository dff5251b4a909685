"""What every caption format is read into: cues whose text is in WebVTT's markup."""

import html
import re
from typing import NamedTuple

# A time of two to four fields. People mistype the separators, so any of the usual ones may stand between them.
_SEPARATOR = r"(?:[ \t]{0,3}[:：.,，،;][ \t]{0,3}| (?=\d{3}(?![\d:])))"
TIME = rf"-?\d{{1,6}}(?:{_SEPARATOR}\d{{1,9}}){{1,3}}"

_FIELD = re.compile(r"(\D*)(\d+)")
_SRT_STYLE = re.compile(r"</?(?:[biusp]|font|span)(?: (?=[^<>=]*+=)[^<>]*+)?>|\{\\[^{}]*+\}", re.IGNORECASE)
_SRT_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
_QUOTED_CHARACTERS = 60  # of a line, in an error


class Cue(NamedTuple):
    start: float
    end: float
    markup: str


def seconds(written: str) -> float | None:
    """The value of a match of TIME, or None where it has no one meaning. A negative time is taken as 0."""
    fields = _FIELD.findall(written)
    numbers = [digits for _, digits in fields]
    after_colon = fields[-1][0].strip() in (":", "：", ";")
    milliseconds = len(numbers) > 2 and len(numbers[-1]) == 3
    fraction = 0.0
    if len(numbers) == 4 and after_colon and not milliseconds:
        return None  # It may count frames, at a rate that the file does not give.
    if len(numbers) == 3 and not milliseconds and fields[1][0].strip() not in (":", "："):
        return None  # 00.01.02 may be h.m.s or m.s.fraction.
    if milliseconds or not after_colon:
        fraction = float(f"0.{numbers.pop()}")
    if any(int(number) > 99 for number in numbers[1:]):
        return None
    if written.startswith("-"):
        return 0.0
    return round(fraction + sum(int(number) * 60**place for place, number in enumerate(reversed(numbers))), 3)


def bad_time(number: int, line: str) -> ValueError:
    """The error for a line whose times cannot be read."""
    return ValueError(f'line {number} has a time that cannot be read; correct "{line.strip()[:_QUOTED_CHARACTERS]}"')


def srt_markup(text: str) -> str:
    """SRT text without its styling. Anything else in angle brackets is words."""
    return html.escape(_SRT_BREAK.sub("\n", html.unescape(_SRT_STYLE.sub("", text))))
