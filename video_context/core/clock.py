"""Times as people write them. Inside, a time is seconds from the first presented frame."""

import math
import re
import sys

from video_context.core.errors import VideoContextError

_WRITTEN = re.compile(r"\d{1,9}(:[0-5]?\d){0,2}(\.\d*)?|\.\d+", re.ASCII)


def parse(time: float | str) -> float:
    if isinstance(time, str):
        if _WRITTEN.fullmatch(time.strip()):
            return round(sum(float(part) * 60**place for place, part in enumerate(time.strip().split(":")[::-1])), 6)
    elif 0 <= time <= sys.float_info.max:
        return float(time)
    shown = "That" if isinstance(time, int) and time.bit_length() > 64 else f"{time!r:.60}"
    raise VideoContextError("INVALID_ARGUMENT", f"{shown} is not a time.", "Give seconds, MM:SS or H:MM:SS.")


def parse_range(start: float | str | None, end: float | str | None) -> tuple[float, float]:
    low, high = parse(start or 0), math.inf if end is None else parse(end)
    if high <= low:
        raise VideoContextError("INVALID_ARGUMENT", f"end ({high:g} s) must be after start ({low:g} s).")
    return low, high


def within_frame(stored: float) -> float:
    """A time at which a player shows the frame whose start was stored.

    Stored times are rounded to milliseconds, so a frame may begin just after its own: 47.180467 is kept as 47.18.
    """
    return round(stored + 0.001, 3) if stored else 0.0


def precise(seconds: float) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"


def stamp(seconds: float) -> str:
    whole = int(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
