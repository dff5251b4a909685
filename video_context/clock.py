"""Times as people write them. Inside, a time is seconds from the first presented frame."""

import math
import re

from video_context.errors import VideoContextError

_WRITTEN = re.compile(r"\d{1,9}(:[0-5]?\d){0,2}(\.\d*)?|\.\d+", re.ASCII)


def parse(time: float | str) -> float:
    if isinstance(time, str):
        if _WRITTEN.fullmatch(time.strip()):
            return round(sum(float(part) * 60**place for place, part in enumerate(time.split(":")[::-1])), 6)
    elif math.isfinite(time) and time >= 0:
        return float(time)
    raise VideoContextError("INVALID_ARGUMENT", f"{time!r:.60} is not a time. Give seconds, MM:SS or H:MM:SS.")


def parse_range(start: float | str | None, end: float | str | None) -> tuple[float, float]:
    low, high = parse(start or 0), math.inf if end is None else parse(end)
    if high <= low:
        raise VideoContextError("INVALID_ARGUMENT", f"end ({high:g} s) must be after start ({low:g} s).")
    return low, high


def precise(seconds: float) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{milliseconds:03}"


def stamp(seconds: float) -> str:
    whole = int(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
