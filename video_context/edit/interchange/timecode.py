"""SMPTE timecode at any frame rate. OpenTimelineIO's refuses those of screen recordings and phones, like 15 and 120."""

import re
from fractions import Fraction

from video_context.core.records import MediaFormat


def is_drop_frame(media_format: MediaFormat) -> bool:
    """Tell whether the embedded timecode skips numbers to keep in step with the clock, as at 29.97 and 59.94 fps."""
    rate = media_format.rate
    return ";" in (media_format.timecode or "") and rate.denominator == 1001 and round(rate) % 30 == 0


def first_frame(media_format: MediaFormat) -> int:
    """Return the number that the embedded timecode gives the first frame, or 0 if there is no timecode."""
    match = re.fullmatch(r"(\d+):(\d+):(\d+)[:;.](\d+)", media_format.timecode or "")
    if not match:
        return 0
    hours, minutes, seconds, frames = map(int, match.groups())
    base = round(media_format.rate)
    total_minutes = 60 * hours + minutes
    number = (60 * total_minutes + seconds) * base + frames
    if is_drop_frame(media_format):
        number -= _skipped_per_minute(base) * (total_minutes - total_minutes // 10)
    return number


def start_time(media_format: MediaFormat) -> Fraction:
    """Return the embedded timecode in seconds."""
    return first_frame(media_format) / media_format.rate


def format_timecode(frame: int, rate: Fraction, drop_frame: bool) -> str:
    """Return a frame's number as HH:MM:SS:FF, with a semicolon before the frames if it is drop-frame."""
    base = round(rate)
    if drop_frame:
        skipped = _skipped_per_minute(base)
        tens, rest = divmod(frame, 600 * base - 9 * skipped)
        frame += skipped * (9 * tens + max(0, rest - skipped) // (60 * base - skipped))
    seconds, frames = divmod(frame, base)
    separator = ";" if drop_frame else ":"
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{frames:02}"


def _skipped_per_minute(base: int) -> int:
    """Return how many numbers drop-frame skips at the start of each minute, except every tenth."""
    return base // 15
