"""What every hand-off format needs to know, and timecode."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from video_context.core import text
from video_context.core.records import MediaFormat
from video_context.edit.timeline import Clip, Source, Timeline
from video_context.media.extent import Ends

MARKER_COLOURS = {"verified": "GREEN", "hypothesis": "YELLOW", "refuted": "RED"}


class Marker(NamedTuple):
    offset: int  # frames into its clip
    status: str
    text: str


class Item(NamedTuple):
    """A clip or a part of one, which lies wholly within its media."""

    clip: Clip
    has_picture: bool
    markers: list[Marker]


@dataclass
class Sequence:
    name: str
    timeline: Timeline
    urls: dict[str, str]
    markers: dict[str, list[Marker]]  # by clip id
    ends: dict[str, Ends]  # by video id

    @cached_property
    def items(self) -> list[Item]:
        """The clips, cut short where their media ends. Sound that outlasts its picture is an item of its own."""
        rate = self.format.rate
        items = []
        for clip in self.timeline.clips:
            ends = self.ends[clip.video_id]
            seen, heard = (min(clip.length, max(0, math.floor((end - clip.start) * rate))) for end in ends)
            for low, high, has_picture in ((0, seen, True), (seen, heard, False)):
                if low < high:
                    part = clip._replace(
                        start=clip.start + low / rate,
                        position=clip.position + low,
                        length=high - low,
                        fade_in=clip.fade_in if low == 0 else 0,
                        fade_out=clip.fade_out if high == heard else 0,
                    )
                    markers = [
                        m._replace(offset=m.offset - low) for m in self.markers[clip.id] if low <= m.offset < high
                    ]
                    items.append(Item(part, has_picture, markers))
        return items

    @property
    def length(self) -> int:
        return self.items[-1].clip.end

    def in_point(self, item: Item, rate: Fraction) -> int:
        """The item's first frame in its media, counted at that rate: the nearest from which it does not overrun."""
        clip = item.clip
        ends = self.ends[clip.video_id]
        latest = (ends.picture if item.has_picture else ends.whole) - clip.length / self.format.rate
        return min(round(clip.start * rate), math.floor(latest * rate))

    def media_frames(self, source: Source, rate: Fraction) -> int:
        """The length of the media, in whole frames at that rate."""
        return math.floor(self.ends[source.video_id].whole * rate)

    @property
    def format(self) -> MediaFormat:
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


def is_drop_frame(form: MediaFormat) -> bool:
    return ";" in (form.timecode or "") and form.rate.denominator == 1001 and round(form.rate) % 30 == 0


def first_frame(form: MediaFormat) -> int:
    """The number that the embedded timecode gives the source's first frame."""
    if not (found := re.fullmatch(r"(\d+):(\d+):(\d+)[:;.](\d+)", form.timecode or "")):
        return 0
    hours, minutes, seconds, frames = map(int, found.groups())
    base, minutes = round(form.rate), 60 * hours + minutes
    return (60 * minutes + seconds) * base + frames - is_drop_frame(form) * (base // 15) * (minutes - minutes // 10)


def start_time(form: MediaFormat) -> Fraction:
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
