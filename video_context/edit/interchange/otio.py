"""OpenTimelineIO's JSON. Its library has no wheel for Python 3.14, and installing must not take a compiler."""

import json
from fractions import Fraction
from typing import Any, NamedTuple

from video_context.edit.interchange.sequence import MARKER_COLOURS, EditorSequence, SequenceItem
from video_context.edit.interchange.timecode import first_frame
from video_context.edit.timeline import EditSource

type _Node = dict[str, Any]

_CLIP_SCHEMA = "Clip.1"  # Editors whose OpenTimelineIO is older than 0.15 cannot read Clip.2.


class _Media(NamedTuple):
    """What all clips of one source share."""

    name: str
    first_frame: int  # by its timecode
    reference: _Node


def write(sequence: EditorSequence) -> str:
    """Return the sequence as OpenTimelineIO's JSON."""
    media = {source.video_id: _media(sequence, source) for source in sequence.sources}
    with_picture = [item for item in sequence.items if item.has_picture]
    with_sound = [item for item in sequence.items if sequence.source(item.clip).format.channels]
    tracks = []
    for kind, items in (("Video", with_picture), ("Audio", with_sound)):
        if items:
            tracks.append(_track(sequence, media, kind, items))
    stack = _node("Stack.1", name="tracks", children=tracks)
    timeline = _node("Timeline.1", name=sequence.name, global_start_time=_time(0, sequence.format.rate), tracks=stack)
    return json.dumps(timeline, ensure_ascii=False, indent=1) + "\n"


def _node(schema: str, **fields: Any) -> _Node:
    return {"OTIO_SCHEMA": schema, **fields}


def _time(frames: int, rate: Fraction) -> _Node:
    return _node("RationalTime.1", rate=float(rate), value=float(frames))


def _range(first: int, count: int, rate: Fraction) -> _Node:
    return _node("TimeRange.1", start_time=_time(first, rate), duration=_time(count, rate))


def _media(sequence: EditorSequence, source: EditSource) -> _Media:
    first = first_frame(source.format)
    available = _range(first, sequence.media_frames(source, source.format.rate), source.format.rate)
    reference = _node("ExternalReference.1", target_url=sequence.urls[source.video_id], available_range=available)
    return _Media(sequence.file_name(source), first, reference)


def _track(sequence: EditorSequence, media: dict[str, _Media], kind: str, items: list[SequenceItem]) -> _Node:
    children = []
    position = 0
    for item in items:
        if item.clip.position > position:
            gap = _range(0, item.clip.position - position, sequence.format.rate)
            children.append(_node("Gap.1", name="", source_range=gap))
        with_markers = kind == "Video" or not item.has_picture
        children.append(_clip(sequence, media[item.clip.video_id], item, with_markers))
        position = item.clip.end
    return _node("Track.1", name=f"{kind} 1", kind=kind, children=children)


def _clip(sequence: EditorSequence, media: _Media, item: SequenceItem, with_markers: bool) -> _Node:
    """Return a clip, whose start counts at its source's rate and whose duration at the sequence's."""
    clip = item.clip
    source = sequence.source(clip)
    rate = sequence.format.rate
    source_rate = source.format.rate
    first = media.first_frame + sequence.in_point(item, source_rate)
    markers = []
    if with_markers:
        for marker in item.markers:
            at = _range(first + round(marker.offset / rate * source_rate), 0, source_rate)
            markers.append(_node("Marker.2", name=marker.text, color=MARKER_COLOURS[marker.status], marked_range=at))
    return _node(
        _CLIP_SCHEMA,
        name=media.name,
        source_range=_node("TimeRange.1", start_time=_time(first, source_rate), duration=_time(clip.length, rate)),
        media_reference=media.reference,
        markers=markers,
        metadata={"video-context": {"clip_id": clip.id, "video_id": clip.video_id, "reason": clip.reason}},
    )
