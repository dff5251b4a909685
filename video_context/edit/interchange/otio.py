"""OpenTimelineIO's own format, written by its library."""

from fractions import Fraction
from typing import Any, NamedTuple

import opentimelineio as otio  # type: ignore[import-untyped]

from video_context.edit.interchange.sequence import MARKER_COLOURS, EditorSequence, SequenceItem
from video_context.edit.interchange.timecode import first_frame
from video_context.edit.timeline import EditSource

_SCHEMA_VERSIONS = {"Clip": 1}  # which editors with an OpenTimelineIO from before 0.15 can read too


class _Media(NamedTuple):
    """What all clips of one source share."""

    name: str
    first_frame: int  # by its timecode
    reference: Any


def write(sequence: EditorSequence) -> str:
    """Return the sequence as OpenTimelineIO's JSON."""
    timeline = otio.schema.Timeline(sequence.name, global_start_time=_time(0, sequence.format.rate))
    media = {source.video_id: _media(sequence, source) for source in sequence.sources}
    with_picture = [item for item in sequence.items if item.has_picture]
    with_sound = [item for item in sequence.items if sequence.source(item.clip).format.channels]
    for kind, items in (("Video", with_picture), ("Audio", with_sound)):
        if items:
            timeline.tracks.append(_track(sequence, media, kind, items))
    written: str = otio.core.serialize_json_to_string(timeline, _SCHEMA_VERSIONS, indent=1)
    return written + "\n"


def _time(frames: int, rate: Fraction) -> Any:
    return otio.opentime.RationalTime(frames, float(rate))


def _range(first: int, count: int, rate: Fraction) -> Any:
    return otio.opentime.TimeRange(_time(first, rate), _time(count, rate))


def _media(sequence: EditorSequence, source: EditSource) -> _Media:
    first = first_frame(source.format)
    available = _range(first, sequence.media_frames(source, source.format.rate), source.format.rate)
    return _Media(
        sequence.file_name(source), first, otio.schema.ExternalReference(sequence.urls[source.video_id], available)
    )


def _track(sequence: EditorSequence, media: dict[str, _Media], kind: str, items: list[SequenceItem]) -> Any:
    children = []
    position = 0
    for item in items:
        if item.clip.position > position:
            children.append(
                otio.schema.Gap(source_range=_range(0, item.clip.position - position, sequence.format.rate))
            )
        with_markers = kind == "Video" or not item.has_picture
        children.append(_clip(sequence, media[item.clip.video_id], item, with_markers))
        position = item.clip.end
    return otio.schema.Track(f"{kind} 1", children, kind=kind)


def _clip(sequence: EditorSequence, media: _Media, item: SequenceItem, with_markers: bool) -> Any:
    """Return a clip, whose start counts at its source's rate and whose duration at the sequence's."""
    clip = item.clip
    source = sequence.source(clip)
    rate = sequence.format.rate
    source_rate = source.format.rate
    first = media.first_frame + sequence.in_point(item, source_rate)
    written = otio.schema.Clip(
        name=media.name,
        media_reference=media.reference,
        source_range=otio.opentime.TimeRange(_time(first, source_rate), _time(clip.length, rate)),
        metadata={"video-context": {"clip_id": clip.id, "video_id": clip.video_id, "reason": clip.reason}},
    )
    if with_markers:
        for marker in item.markers:
            at = _range(first + round(marker.offset / rate * source_rate), 0, source_rate)
            written.markers.append(otio.schema.Marker(marker.text, at, MARKER_COLOURS[marker.status]))
    return written
