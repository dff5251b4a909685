"""What every caption format is read into: cues whose text is in WebVTT's markup."""

import html
import re
from typing import NamedTuple

from video_context.core import clock

# A time of two to four fields. People mistype the separators, so any of the usual ones may stand between them.
_SEPARATOR = r"(?:[ \t]{0,3}[:：.,，،;][ \t]{0,3}| (?=\d{3}(?![\d:])))"
TIME = rf"-?\d{{1,6}}(?:{_SEPARATOR}\d{{1,9}}){{1,3}}"

_FIELD = re.compile(r"(\D*)(\d+)")
_SRT_STYLE = re.compile(r"</?(?:[biusp]|font|span)(?: (?=[^<>=]*+=)[^<>]*+)?>|\{\\[^{}]*+\}", re.IGNORECASE)
_SRT_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
_QUOTED_CHARACTERS = 60  # of a line, in an error


class Cue(NamedTuple):
    """One caption, with its times in seconds and its text in WebVTT's markup."""

    start: float
    end: float
    markup: str


def parse_time(time: str) -> float | None:
    """Return the seconds in a match of TIME, or None where it is ambiguous. A negative time is taken as 0."""
    fields = _FIELD.findall(time)
    separators = [separator.strip() for separator, _ in fields]
    numbers = [digits for _, digits in fields]
    last_follows_colon = separators[-1] in (":", "：", ";")
    last_is_milliseconds = len(numbers) > 2 and len(numbers[-1]) == 3
    if len(numbers) == 4 and last_follows_colon and not last_is_milliseconds:
        return None  # It may count frames, at a rate that the file does not give.
    if len(numbers) == 3 and not last_is_milliseconds and separators[1] not in (":", "："):
        return None  # 00.01.02 may be h.m.s or m.s.fraction.
    fraction = 0.0
    if last_is_milliseconds or not last_follows_colon:
        fraction = float(f"0.{numbers.pop()}")
    if any(int(number) > 99 for number in numbers[1:]):
        return None
    if time.startswith("-"):
        return 0.0
    return round(fraction + clock.from_fields(map(int, numbers)), 3)


def time_error(number: int, line: str) -> ValueError:
    """Return the error for the line with that number, whose times cannot be read."""
    return ValueError(f'line {number} has a time that cannot be read; correct "{line.strip()[:_QUOTED_CHARACTERS]}"')


def srt_markup(text: str) -> str:
    """Return SRT text as WebVTT markup, without its styling. Anything else in angle brackets is kept as words."""
    return html.escape(_SRT_BREAK.sub("\n", html.unescape(_SRT_STYLE.sub("", text))))
