"""SRT, WebVTT and SBV: blocks of a time line and text.

These files are often edited by hand. The libraries for them skip or refuse a cue with a mistyped time line, and do not
say where it is. Here every line is a time line, a cue's id, a comment or text, or else an error that names it.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from video_context.sources.captions.cues import TIME, Cue, bad_time, seconds, srt_markup

Dialect = Literal["srt", "vtt", "sbv"]

_ARROW = r"[-–—−=_ ]{0,6}(?:>{1,3}|&gt;|→)|[-–—−]{1,4}"
_TIMES = re.compile(rf"({TIME})?\s*+({_ARROW}|[,;]|(?<=\s))\s*+({TIME})?(?:\s+(.*)|)")
# Hours, minutes and seconds, or minutes, seconds and a fraction: no time of day, score or verse is written so.
_CUE_TIME = re.compile(r"\d:\s?\d{1,2}\s?[:.,]\s?\d")
_FRACTION = re.compile(r"\d[:：]\s?\d{1,2}\s?[:.,]\s?\d{3}")
_NUMBER = re.compile(r"[#\ufeff]?(\d{1,9})[.):]?")
_NOT_A_CUE = re.compile(r"(?:WEBVTT|NOTE)(?:\s|$)|(?:STYLE|REGION)$")
_LONGEST_TIME_LINE = 500  # characters that are looked at, which is room for every cue setting


class _Times(NamedTuple):
    start: float | None
    end: float | None
    text: str = ""  # that was typed on the same line


@dataclass
class _Block:
    start: float
    end: float
    lines: list[str] = field(default_factory=list)


def read(text: str, dialect: Dialect) -> list[Cue]:
    lines = [line.strip() for line in text.split("\n")]
    comments = _comment_lines(lines) if dialect == "vtt" else set()
    times = {
        index: found
        for index, line in enumerate(lines)
        if index not in comments and (found := _times(index + 1, line, _opens_block(lines, index, dialect)))
    }
    filled = [index for index, line in enumerate(lines) if line]
    blocks: list[_Block] = []
    number = None  # of the latest cue that has one
    for index, following in zip(filled, [*filled[1:], len(lines)], strict=True):
        line = lines[index]
        numbered = _NUMBER.fullmatch(line)
        after_blank = index == 0 or not lines[index - 1]
        is_next_number = numbered is not None and number is not None and int(numbered[1]) == number + 1
        latest = blocks[-1].end if blocks else 0.0
        if index in comments:
            continue
        if index in times:
            # A cue that lost a time takes the nearest known one.
            start, end, words = times[index]
            start = latest if start is None else start
            blocks.append(_Block(start, start if end is None else end, [words] if words else []))
        elif numbered and following in times and _is_id(after_blank, following == index + 1, is_next_number, blocks):
            number = int(numbered[1])
        elif dialect == "vtt" and after_blank and following == index + 1 and following in times:
            continue  # WebVTT's ids are any text.
        elif numbered and is_next_number and after_blank and blocks and blocks[-1].lines:
            number = int(numbered[1])
            blocks.append(_Block(latest, latest))
        elif blocks:
            blocks[-1].lines.append(line)
    markup = str if dialect == "vtt" else srt_markup
    return [Cue(block.start, block.end, markup("\n".join(block.lines))) for block in blocks]


def _is_id(after_blank: bool, touches_times: bool, is_next_number: bool, blocks: list[_Block]) -> bool:
    """Whether a number before a time line belongs to that cue, and is not the last words of the cue before."""
    if not blocks or (after_blank and blocks[-1].lines):
        return True
    return touches_times and (after_blank or is_next_number)


def _comment_lines(lines: list[str]) -> set[int]:
    """The header, notes and styles of a WebVTT file. Each runs on to the next cue."""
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
    """Whether a time line is due here: after a blank line, or after a cue's id."""
    if index == 0 or not lines[index - 1]:
        return True
    second = index == 1 or not lines[index - 2]
    if second and dialect == "vtt":
        return not _CUE_TIME.search(lines[index - 1])
    return second and _NUMBER.fullmatch(lines[index - 1]) is not None


def _times(number: int, line: str, due: bool) -> _Times | None:
    """The times on a line, or None if it is text. Where no time line is due, it takes more to be one."""
    line = line.lstrip("\ufeff")
    head = line[:_LONGEST_TIME_LINE]
    has_arrow = "-->" in head
    if not has_arrow and not head.lstrip("-")[:1].isdigit():
        return None
    precise = len(_FRACTION.findall(head))
    match = _TIMES.fullmatch(head)
    if match and (match[1] or match[3]):
        both = bool(match[1] and match[3])
        clocks = len(_CUE_TIME.findall(head))
        if (both and precise >= 2) or (has_arrow and (due or clocks)) or (both and due and (clocks or ">" in match[2])):
            start = seconds(match[1]) if match[1] else None
            end = seconds(match[3]) if match[3] else None
            rest = line[match.start(4) :] if match[4] else ""
            if (match[1] and start is None) or (match[3] and end is None) or (rest and not both):
                raise bad_time(number, line)
            is_settings = ":" in rest.partition(" ")[0]
            return _Times(start, end, "" if is_settings else rest)
    if _is_garbled(head, due, precise):
        raise bad_time(number, line)
    return None


def _is_garbled(line: str, due: bool, precise: int) -> bool:
    """Whether a line that did not parse was meant as a time line."""
    if due:
        return ("-->" in line and ":" in line) or (line[0].isdigit() and _CUE_TIME.search(line[:16]) is not None)
    return "-->" in line and line[0].isdigit() and precise > 0
