"""SRT, WebVTT and SBV: blocks of a time line and text.

These files are often edited by hand. The libraries for them skip or refuse a cue with a mistyped time line, and do not
say where it is. Here every line is a time line, a cue's id, a comment or text, or else an error that names it.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from video_context.sources.captions.cues import TIME, Cue, parse_time, srt_markup, time_error

Dialect = Literal["srt", "vtt", "sbv"]

_ARROW = r"[-–—−=_ ]{0,6}(?:>{1,3}|&gt;|→)|[-–—−]{1,4}"
_TIMES = re.compile(rf"(?P<start>{TIME})?\s*+(?P<arrow>{_ARROW}|[,;]|(?<=\s))\s*+(?P<end>{TIME})?(?:\s+(?P<rest>.*)|)")
# Hours, minutes and seconds, or minutes, seconds and a fraction: no time of day, score or verse is written so.
_CUE_TIME = re.compile(r"\d:\s?\d{1,2}\s?[:.,]\s?\d")
_FRACTION = re.compile(r"\d[:：]\s?\d{1,2}\s?[:.,]\s?\d{3}")
_NUMBER = re.compile(r"[#\ufeff]?(\d{1,9})[.):]?")
_NOT_A_CUE = re.compile(r"(?:WEBVTT|NOTE)(?:\s|$)|(?:STYLE|REGION)$")
_LONGEST_TIME = 16  # characters
_LONGEST_TIME_LINE = 500  # characters that are looked at, which is room for every cue setting


class _TimeLine(NamedTuple):
    """A cue's times in seconds. One of them may be missing."""

    start: float | None
    end: float | None
    text: str  # that was typed on the same line


@dataclass
class _Block:
    start: float
    end: float
    lines: list[str] = field(default_factory=list)


def read(text: str, dialect: Dialect) -> list[Cue]:
    """Return the cues of a file. Raise ValueError, naming the line, if a time line cannot be read."""
    lines = [line.strip() for line in text.split("\n")]
    comments = _comment_lines(lines) if dialect == "vtt" else set()
    time_lines = _time_lines(lines, comments, dialect)
    filled = [index for index, line in enumerate(lines) if line]
    blocks: list[_Block] = []
    number = None  # of the latest cue that has one
    for index, following in zip(filled, [*filled[1:], len(lines)], strict=True):
        if index in comments:
            continue
        latest_end = blocks[-1].end if blocks else 0.0
        if index in time_lines:
            blocks.append(_start_block(time_lines[index], latest_end))
            continue
        line = lines[index]
        numbered = _NUMBER.fullmatch(line)
        after_blank = index == 0 or not lines[index - 1]
        before_times = following in time_lines
        touches_times = before_times and following == index + 1
        is_next_number = numbered is not None and number is not None and int(numbered[1]) == number + 1
        if numbered and before_times and _is_id(after_blank, touches_times, is_next_number, blocks):
            number = int(numbered[1])
        elif dialect == "vtt" and after_blank and touches_times:
            continue  # WebVTT's ids are any text.
        elif numbered and is_next_number and after_blank and blocks and blocks[-1].lines:
            # This cue has lost its whole time line.
            number = int(numbered[1])
            blocks.append(_Block(latest_end, latest_end))
        elif blocks:
            blocks[-1].lines.append(line)
    to_markup = str if dialect == "vtt" else srt_markup
    return [Cue(block.start, block.end, to_markup("\n".join(block.lines))) for block in blocks]


def _time_lines(lines: list[str], comments: set[int], dialect: Dialect) -> dict[int, _TimeLine]:
    """Return the time lines, by their indexes."""
    found = {}
    for index, line in enumerate(lines):
        if index in comments:
            continue
        if time_line := _parse_time_line(index + 1, line, _opens_block(lines, index, dialect)):
            found[index] = time_line
    return found


def _start_block(time_line: _TimeLine, latest_end: float) -> _Block:
    """Return the block that a time line opens. A cue that has lost one time takes the nearest known one."""
    start = latest_end if time_line.start is None else time_line.start
    end = start if time_line.end is None else time_line.end
    return _Block(start, end, [time_line.text] if time_line.text else [])


def _is_id(after_blank: bool, touches_times: bool, is_next_number: bool, blocks: list[_Block]) -> bool:
    """Tell whether a number before a time line belongs to that cue, and is not the last words of the cue before."""
    if not blocks or (after_blank and blocks[-1].lines):
        return True
    return touches_times and (after_blank or is_next_number)


def _comment_lines(lines: list[str]) -> set[int]:
    """Return the indexes of the lines in a WebVTT file's header, notes and styles. Each runs on to the next cue."""
    found = set()
    inside = False
    in_first_paragraph = False
    for index, line in enumerate(lines):
        if not line:
            in_first_paragraph = False
        elif _NOT_A_CUE.match(line) and (index == 0 or not lines[index - 1]):
            inside = True
            in_first_paragraph = True
        elif line[0].isdigit() and ("-->" in line or (not in_first_paragraph and _CUE_TIME.search(line))):
            inside = False
        if inside:
            found.add(index)
    return found


def _opens_block(lines: list[str], index: int, dialect: Dialect) -> bool:
    """Tell whether a time line is expected here: after a blank line, or after a cue's id."""
    if index == 0 or not lines[index - 1]:
        return True
    is_second_line = index == 1 or not lines[index - 2]
    if is_second_line and dialect == "vtt":
        return not _CUE_TIME.search(lines[index - 1])
    return is_second_line and _NUMBER.fullmatch(lines[index - 1]) is not None


def _parse_time_line(number: int, line: str, is_expected: bool) -> _TimeLine | None:
    """Return the times on a line, or None if it is text. Where no time line is expected, it takes more to be one."""
    line = line.lstrip("\ufeff")
    head = line[:_LONGEST_TIME_LINE]
    if "-->" not in head and not head.lstrip("-")[:1].isdigit():
        return None
    match = _TIMES.fullmatch(head)
    if not match or not _is_time_line(match, is_expected):
        if _is_garbled(head, is_expected):
            raise time_error(number, line)
        return None
    start = parse_time(match["start"]) if match["start"] else None
    end = parse_time(match["end"]) if match["end"] else None
    rest = line[match.start("rest") :] if match["rest"] else ""
    is_ambiguous = (match["start"] and start is None) or (match["end"] and end is None)
    if is_ambiguous or (rest and (start is None or end is None)):
        raise time_error(number, line)
    is_settings = ":" in rest.partition(" ")[0]
    return _TimeLine(start, end, "" if is_settings else rest)


def _is_time_line(match: re.Match[str], is_expected: bool) -> bool:
    """Tell whether a match of _TIMES is a time line, rather than text such as "10:30 -> 11:30"."""
    line = match.string
    if not (match["start"] or match["end"]):
        return False
    has_both = bool(match["start"] and match["end"])
    if has_both and len(_FRACTION.findall(line)) >= 2:
        return True
    has_cue_time = _CUE_TIME.search(line) is not None
    if "-->" in line and (is_expected or has_cue_time):
        return True
    return has_both and is_expected and (has_cue_time or ">" in match["arrow"])


def _is_garbled(line: str, is_expected: bool) -> bool:
    """Tell whether a line that did not parse was meant as a time line."""
    if is_expected:
        return ("-->" in line and ":" in line) or (
            line[0].isdigit() and _CUE_TIME.search(line[:_LONGEST_TIME]) is not None
        )
    return "-->" in line and line[0].isdigit() and _FRACTION.search(line) is not None
