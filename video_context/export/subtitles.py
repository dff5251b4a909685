"""SRT and WebVTT, in cues of at most two short lines."""

import html
import re
import textwrap
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from video_context.core import clock
from video_context.core.records import Segment, Word
from video_context.export.document import Document, label

LINE_CHARACTERS = 42
# SRT has no escapes. An invisible joiner keeps a player from taking such words for styling or for a cue's times.
_SRT_MARKUP = re.compile(r"(?<=<)(?=/?(?:[bius]|font|br|p|span)\b)|(?<=\{)(?=\\)|(?<=--)(?=>)", re.IGNORECASE)


def as_srt(document: Document) -> str:
    return srt(document.segments, document.speaker_before)


def srt(segments: list[Segment], speaker_before: str | None = None) -> str:
    cues = []
    for number, (start, end, lines, _) in enumerate(_cues(segments, named=True, speaker_before=speaker_before), 1):
        times = f"{clock.precise(start)} --> {clock.precise(end)}".replace(".", ",")
        cues.append(f"{number}\n{times}\n" + _SRT_MARKUP.sub("\u2060", "\n".join(lines)) + "\n\n")
    return "".join(cues)


def as_vtt(document: Document) -> str:
    header = "\n".join([document.title, *(f"{name}: {value}" for name, value in document.facts())])
    cues = [f"WEBVTT\n\nNOTE\n{header.replace('-->', '→')}\n\n"]
    for start, end, lines, speaker in _cues(document.segments, named=False):
        voice, words = (
            f"<v {html.escape(speaker, quote=False)}>" if speaker else "",
            html.escape("\n".join(lines), quote=False),
        )
        cues.append(f"{clock.precise(start)} --> {clock.precise(end)}\n{voice}{words}\n\n")
    return "".join(cues)


def as_ass(segments: list[Segment], width: int, height: int, font: str) -> str:
    """For drawing into a picture of that size."""
    from pysubs2 import SSAEvent, SSAFile, SSAStyle

    script, size = SSAFile(), min(height / 14, width / 16)
    script.info |= {"PlayResX": str(width), "PlayResY": str(height)}
    margin = round(height * (0.18 if height > width else 0.06))  # clear of a phone's controls
    script.styles["Default"] = SSAStyle(fontname=font, fontsize=size, outline=size / 14, shadow=0, marginv=margin)
    for segment in segments:
        words = segment.text.replace("\\", "\\\u2060").replace("{", "\\{")  # so that none of it is a command
        script.append(SSAEvent(round(1000 * segment.start), round(1000 * segment.end), words))
    return script.to_string("ass")


def _cues(
    segments: list[Segment], named: bool, speaker_before: str | None = None
) -> Iterator[tuple[float, float, list[str], str | None]]:
    """`named` puts a new speaker's name into the text."""
    speaker = None
    for segment in segments:
        shown = label(segment.speaker, speaker_before)
        speaker_before = segment.speaker
        name = f"{shown}: " if named and shown and shown != speaker else ""
        whole, speaker = name + segment.text, segment.speaker
        lines = [whole] if len(whole) <= LINE_CHARACTERS else _wrapped(whole)
        start, position = segment.start, 0
        for index in range(0, len(lines), 2):
            for line in lines[index : index + 2]:
                position = whole.index(line, position) + len(line)
            end = segment.end if index + 2 >= len(lines) else _time_of(segment, position + 1 - len(name))
            end = max(end, start + 0.001)
            yield start, end, lines[index : index + 2], speaker
            start = end


def _wrapped(whole: str) -> list[str]:
    """In lines of like length, so that no cue is left with one word."""

    def wrap(width: int) -> list[str]:
        unspaced = " " not in whole or (not whole.isascii() and max(map(len, whole.split())) > LINE_CHARACTERS)
        return textwrap.wrap(whole, width, break_on_hyphens=False, break_long_words=unspaced and not whole.isascii())

    fewest = wrap(LINE_CHARACTERS)
    count = len(fewest) + len(fewest) % 2
    even = wrap(min(LINE_CHARACTERS, len(whole) // count + 5))
    return even if len(even) <= count else fewest


def _time_of(segment: Segment, character: int) -> float:
    words = segment.words or (Word(*segment[:3]),)
    offsets = [0, *accumulate(len(word.text) for word in words)]
    index = min(max(bisect_right(offsets, character) - 1, 0), len(words) - 1)
    start, end, said = words[index]
    return start + (end - start) * max(0, character - offsets[index] - 1) / len(said)
