"""An edit as the writers of all interchange formats see it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from video_context.core import text
from video_context.core.records import MediaFormat
from video_context.edit.interchange.timecode import is_drop_frame
from video_context.edit.timeline import Clip, EditSource, Timeline
from video_context.media.extent import StreamEnds

MARKER_COLOURS = {"verified": "GREEN", "hypothesis": "YELLOW", "refuted": "RED"}
DEFAULT_WIDTH = 1920  # Editors need a picture size even for a sequence of sound alone.
DEFAULT_HEIGHT = 1080


class Marker(NamedTuple):
    """A note on a clip, as an editor shows it."""

    offset: int  # frames into its clip
    status: str
    text: str


class SequenceItem(NamedTuple):
    """A clip or a part of one, which lies wholly within its media."""

    clip: Clip
    has_picture: bool
    markers: list[Marker]


@dataclass
class EditorSequence:
    """A timeline with the places, the true lengths and the notes of its media."""

    name: str
    timeline: Timeline
    urls: dict[str, str]  # by video id
    markers: dict[str, list[Marker]]  # by clip id
    ends: dict[str, StreamEnds]  # by video id

    @cached_property
    def items(self) -> list[SequenceItem]:
        """The clips, cut short where their media ends. Sound that outlasts its picture is an item of its own."""
        rate = self.format.rate
        items = []
        for clip in self.timeline.clips:
            ends = self.ends[clip.video_id]
            picture_frames = self._frames_before(ends.picture, clip)
            media_frames = self._frames_before(ends.whole, clip)
            for low, high, has_picture in ((0, picture_frames, True), (picture_frames, media_frames, False)):
                if low >= high:
                    continue
                part = clip._replace(
                    start=clip.start + low / rate,
                    position=clip.position + low,
                    length=high - low,
                    fade_in=clip.fade_in if low == 0 else 0,
                    fade_out=clip.fade_out if high == media_frames else 0,
                )
                markers = [
                    marker._replace(offset=marker.offset - low)
                    for marker in self.markers[clip.id]
                    if low <= marker.offset < high
                ]
                items.append(SequenceItem(part, has_picture, markers))
        return items

    def _frames_before(self, source_seconds: Fraction, clip: Clip) -> int:
        return min(clip.length, max(0, math.floor((source_seconds - clip.start) * self.format.rate)))

    @property
    def length(self) -> int:
        """The number of frames up to the end of the last item."""
        return self.items[-1].clip.end

    def in_point(self, item: SequenceItem, rate: Fraction) -> int:
        """Return the item's first frame in its media, at that rate: the nearest from which it does not overrun."""
        clip = item.clip
        ends = self.ends[clip.video_id]
        latest = (ends.picture if item.has_picture else ends.whole) - clip.length / self.format.rate
        return min(round(clip.start * rate), math.floor(latest * rate))

    def media_frames(self, source: EditSource, rate: Fraction) -> int:
        """Return the length of the media, in whole frames at that rate."""
        return math.floor(self.ends[source.video_id].whole * rate)

    @property
    def format(self) -> MediaFormat:
        """The edit's size, rate and sound."""
        assert self.timeline.format
        return self.timeline.format

    @cached_property
    def sources(self) -> list[EditSource]:
        """The sources in the order of their first clip."""
        return self.timeline.used_sources

    @property
    def drop_frame(self) -> bool:
        """Whether the sequence's timecode is drop-frame, in which it follows its first source."""
        return is_drop_frame(self.sources[0].format) and self.sources[0].format.rate == self.format.rate

    def source(self, clip: Clip) -> EditSource:
        """Return the source of a clip."""
        return self.timeline.sources[clip.video_id]

    def file_name(self, source: EditSource) -> str:
        """Return the name of the media with its extension, by which Resolve finds it."""
        url = self.urls[source.video_id]
        return text.clean(unquote(url.rpartition("/")[2])) if url.startswith("file:") else source.title


def as_xml(root: ElementTree.Element) -> str:
    """Return an indented XML document, with the DOCTYPE that Final Cut expects."""
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n{ElementTree.tostring(root, "unicode")}\n'
