"""SRT and WebVTT in cues of at most two short lines, and ASS for drawing into a picture.

pysubs2 writes only the ASS. It reads all text as ASS, so it would drop braces and backslash sequences from the
others, and it writes no WebVTT voices.
"""

import html
import re
import textwrap
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from video_context.core import clock
from video_context.core.records import Segment, Word
from video_context.export.document import Document, speaker_label

LINE_CHARACTERS = 42
# SRT has no escapes. An invisible joiner keeps a player from taking such words for styling or for a cue's times.
_SRT_MARKUP = re.compile(r"(?<=<)(?=/?(?:[bius]|font|br|p|span)\b)|(?<=\{)(?=\\)|(?<=--)(?=>)", re.IGNORECASE)


class _SubtitleCue(NamedTuple):
    start: float
    end: float
    lines: list[str]
    speaker: str | None


def as_srt(document: Document) -> str:
    """Return the document as SRT."""
    return srt(document.segments, document.speaker_before)


def srt(segments: list[Segment], speaker_before: str | None = None) -> str:
    """Return segments as SRT, with a speaker's name wherever the speaker changes."""
    cues = []
    for number, cue in enumerate(_cues(segments, with_names=True, speaker_before=speaker_before), 1):
        times = f"{clock.precise(cue.start)} --> {clock.precise(cue.end)}".replace(".", ",")
        cues.append(f"{number}\n{times}\n" + _SRT_MARKUP.sub("\u2060", "\n".join(cue.lines)) + "\n\n")
    return "".join(cues)


def as_vtt(document: Document) -> str:
    """Return WebVTT, with the header as a note and the speakers as voices."""
    header = "\n".join([document.title, *(f"{name}: {value}" for name, value in document.header())])
    cues = [f"WEBVTT\n\nNOTE\n{header.replace('-->', '→')}\n\n"]
    for cue in _cues(document.segments, with_names=False):
        voice = f"<v {html.escape(cue.speaker, quote=False)}>" if cue.speaker else ""
        words = html.escape("\n".join(cue.lines), quote=False)
        cues.append(f"{clock.precise(cue.start)} --> {clock.precise(cue.end)}\n{voice}{words}\n\n")
    return "".join(cues)


def as_ass(segments: list[Segment], width: int, height: int, font: str) -> str:
    """Return an ASS script that draws the segments at the foot of a picture of that size."""
    from pysubs2 import SSAEvent, SSAFile, SSAStyle

    script = SSAFile()
    size = min(height / 14, width / 16)
    script.info |= {"PlayResX": str(width), "PlayResY": str(height)}
    margin = round(height * (0.18 if height > width else 0.06))  # clear of a phone's controls
    script.styles["Default"] = SSAStyle(fontname=font, fontsize=size, outline=size / 14, shadow=0, marginv=margin)
    for segment in segments:
        words = segment.text.replace("\\", "\\\u2060").replace("{", "\\{")  # so that none of it is a command
        script.append(SSAEvent(round(1000 * segment.start), round(1000 * segment.end), words))
    return script.to_string("ass")


def _cues(segments: list[Segment], with_names: bool, speaker_before: str | None = None) -> Iterator[_SubtitleCue]:
    """Split the segments into cues of two lines. `with_names` puts a new speaker's name into the text."""
    speaker = None
    for segment in segments:
        label = speaker_label(segment.speaker, speaker_before)
        name = f"{label}: " if with_names and label and label != speaker else ""
        speaker = speaker_before = segment.speaker
        whole = name + segment.text
        lines = [whole] if len(whole) <= LINE_CHARACTERS else _wrapped(whole)
        start = segment.start
        position = 0
        for index in range(0, len(lines), 2):
            for line in lines[index : index + 2]:
                position = whole.index(line, position) + len(line)
            end = segment.end if index + 2 >= len(lines) else _time_of(segment, position + 1 - len(name))
            end = max(end, start + 0.001)
            yield _SubtitleCue(start, end, lines[index : index + 2], speaker)
            start = end


def _wrapped(whole: str) -> list[str]:
    """Break a text into lines of similar length, so that no cue is left with one word."""

    def wrap(width: int) -> list[str]:
        unspaced = " " not in whole or (not whole.isascii() and max(map(len, whole.split())) > LINE_CHARACTERS)
        return textwrap.wrap(whole, width, break_on_hyphens=False, break_long_words=unspaced and not whole.isascii())

    fewest = wrap(LINE_CHARACTERS)
    count = len(fewest) + len(fewest) % 2
    even = wrap(min(LINE_CHARACTERS, len(whole) // count + 5))
    return even if len(even) <= count else fewest


def _time_of(segment: Segment, character: int) -> float:
    """Estimate when the character at that position of a segment's text is spoken."""
    words = segment.words or (Word(segment.start, segment.end, segment.text),)
    offsets = [0, *accumulate(len(word.text) for word in words)]
    index = min(max(bisect_right(offsets, character) - 1, 0), len(words) - 1)
    word = words[index]
    return word.start + (word.end - word.start) * max(0, character - offsets[index] - 1) / len(word.text)
