"""Reading and writing times. Inside the program, a time is seconds from the first presented frame."""

import math
import re
import sys
from collections.abc import Iterable

from video_context.core.errors import VideoContextError

_TYPED_TIME = re.compile(r"\d{1,9}(:[0-5]?\d){0,2}(\.\d*)?|\.\d+", re.ASCII)


def from_fields(fields: Iterable[float]) -> float:
    """Return the seconds in a clock's fields: hours, minutes and seconds, or only the last one or two of these."""
    return sum(field * 60**place for place, field in enumerate(reversed(list(fields))))


def parse(time: float | str) -> float:
    """Return the seconds in a number, or in a string of seconds, MM:SS or H:MM:SS. Raise INVALID_ARGUMENT otherwise."""
    if isinstance(time, str):
        if _TYPED_TIME.fullmatch(time.strip()):
            return round(from_fields(map(float, time.strip().split(":"))), 6)
    elif 0 <= time <= sys.float_info.max:
        return float(time)
    is_too_long_to_show = isinstance(time, int) and time.bit_length() > 64
    shown = "That" if is_too_long_to_show else f"{time!r:.60}"
    raise VideoContextError("INVALID_ARGUMENT", f"{shown} is not a time.", "Give seconds, MM:SS or H:MM:SS.")


def parse_range(start: float | str | None, end: float | str | None) -> tuple[float, float]:
    """Return a range's start and end in seconds. By default it starts at 0 and never ends."""
    low = parse(start or 0)
    high = math.inf if end is None else parse(end)
    if high <= low:
        raise VideoContextError("INVALID_ARGUMENT", f"end ({high:g} s) must be after start ({low:g} s).")
    return low, high


def within_frame(stored: float) -> float:
    """Return a time at which a player shows the frame whose start was stored.

    Stored times are rounded to milliseconds, so a frame may begin just after its own: 47.180467 is kept as 47.18.
    """
    return round(stored + 0.001, 3) if stored else 0.0


def precise(seconds: float) -> str:
    """Return a time as HH:MM:SS.mmm."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"


def stamp(seconds: float) -> str:
    """Return a time as H:MM:SS, rounded down."""
    whole = int(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
