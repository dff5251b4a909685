"""What every hand-off format needs to know, and timecode."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from video_context import text
from video_context.edit.timeline import Clip, Source, Timeline
from video_context.records import Format

MARKER_COLOURS = {"verified": "GREEN", "hypothesis": "YELLOW", "refuted": "RED"}


class Marker(NamedTuple):
    offset: int  # frames into its clip
    status: str
    text: str


@dataclass
class Sequence:
    name: str
    timeline: Timeline
    urls: dict[str, str]
    markers: dict[str, list[Marker]]

    @property
    def format(self) -> Format:
        assert self.timeline.format
        return self.timeline.format

    @property
    def sources(self) -> list[Source]:
        return self.timeline.used_sources

    @property
    def drop_frame(self) -> bool:
        """The sequence counts as its first source does."""
        return is_drop_frame(self.sources[0].format) and self.sources[0].format.rate == self.format.rate

    def source(self, clip: Clip) -> Source:
        return self.timeline.sources[clip.video_id]

    def file_name(self, source: Source) -> str:
        """With its extension, by which Resolve finds the media."""
        url = self.urls[source.video_id]
        return text.clean(unquote(url.rpartition("/")[2])) if url.startswith("file:") else source.title


def is_drop_frame(form: Format) -> bool:
    return ";" in (form.timecode or "") and form.rate.denominator == 1001 and round(form.rate) % 30 == 0


def first_frame(form: Format) -> int:
    """The number that the embedded timecode gives the source's first frame."""
    if not (found := re.fullmatch(r"(\d+):(\d+):(\d+)[:;.](\d+)", form.timecode or "")):
        return 0
    hours, minutes, seconds, frames = map(int, found.groups())
    base, minutes = round(form.rate), 60 * hours + minutes
    return (60 * minutes + seconds) * base + frames - is_drop_frame(form) * (base // 15) * (minutes - minutes // 10)


def start_time(form: Format) -> Fraction:
    return first_frame(form) / form.rate


def timecode(frame: int, rate: Fraction, drop_frame: bool) -> str:
    base = round(rate)
    if drop_frame:  # The first numbers of each minute are skipped, except in every tenth.
        skipped = base // 15
        tens, rest = divmod(frame, 600 * base - 9 * skipped)
        frame += skipped * (9 * tens + max(0, rest - skipped) // (60 * base - skipped))
    seconds, frames = divmod(frame, base)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{';' if drop_frame else ':'}{frames:02}"


def as_xml(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n{ElementTree.tostring(root, "unicode")}\n'
