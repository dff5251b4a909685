"""OpenTimelineIO's JSON."""

import json
from fractions import Fraction
from typing import Any

from video_context.edit.interchange.sequence import MARKER_COLOURS, Item, Sequence, first_frame


def write(sequence: Sequence) -> str:
    tracks = [_track(sequence, kind) for kind in ("Video", "Audio")]
    stack = _node("Stack.1", name="tracks", children=[track for track in tracks if track["children"]])
    timeline = _node("Timeline.1", name=sequence.name, global_start_time=_time(0, sequence.format.rate), tracks=stack)
    return json.dumps(timeline, ensure_ascii=False, indent=1) + "\n"


def _node(schema: str, **fields: Any) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, **fields}


def _time(frames: int | Fraction, rate: Fraction) -> dict[str, Any]:
    return _node("RationalTime.1", rate=float(rate), value=float(frames))


def _range(first: int | Fraction, count: int | Fraction, rate: Fraction) -> dict[str, Any]:
    return _node("TimeRange.1", start_time=_time(first, rate), duration=_time(count, rate))


def _track(sequence: Sequence, kind: str) -> dict[str, Any]:
    children, position = [], 0
    for item in sequence.items:
        clip = item.clip
        if item.has_picture if kind == "Video" else sequence.source(clip).format.channels:
            if clip.position > position:
                gap = _range(0, clip.position - position, sequence.format.rate)
                children.append(_node("Gap.1", name="", source_range=gap))
            children.append(_clip(sequence, item, marked=kind == "Video" or not item.has_picture))
            position = clip.end
    return _node("Track.1", name=f"{kind} 1", kind=kind, children=children)


def _clip(sequence: Sequence, item: Item, marked: bool) -> dict[str, Any]:
    clip = item.clip
    source, rate = sequence.source(clip), sequence.format.rate
    form = source.format
    first = first_frame(form) + sequence.in_point(item, form.rate)
    available = _range(first_frame(form), sequence.media_frames(source, form.rate), form.rate)
    markers = [
        _node(
            "Marker.2",
            name=words,
            color=MARKER_COLOURS[status],
            marked_range=_range(first + round(offset / rate * form.rate), 0, form.rate),
        )
        for offset, status, words in item.markers
        if marked
    ]
    return _node(
        "Clip.1",
        name=sequence.file_name(source),
        source_range=_node("TimeRange.1", start_time=_time(first, form.rate), duration=_time(clip.length, rate)),
        media_reference=_node(
            "ExternalReference.1", target_url=sequence.urls[source.video_id], available_range=available
        ),
        markers=markers,
        metadata={"video-context": {"clip_id": clip.id, "video_id": clip.video_id, "reason": clip.reason}},
    )
