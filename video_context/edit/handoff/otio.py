"""OpenTimelineIO's JSON."""

import json
from fractions import Fraction
from typing import Any

from video_context.edit.handoff.sequence import MARKER_COLOURS, Sequence, first_frame, start_time
from video_context.edit.timeline import Clip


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
    for clip in sequence.timeline.clips:
        form = sequence.source(clip).format
        if form.width if kind == "Video" else form.channels:
            gap = _node("Gap.1", name="", source_range=_range(0, clip.position - position, sequence.format.rate))
            children += [gap] * (clip.position > position) + [_clip(sequence, clip, kind == "Video" or not form.width)]
            position = clip.end
    return _node("Track.1", name=f"{kind} 1", kind=kind, children=children)


def _clip(sequence: Sequence, clip: Clip, marked: bool) -> dict[str, Any]:
    source, rate = sequence.source(clip), sequence.format.rate
    form, start = source.format, start_time(source.format) + clip.start
    available = _range(first_frame(form), round(source.duration * form.rate), form.rate)
    markers = [
        _node(
            "Marker.2",
            name=words,
            color=MARKER_COLOURS[status],
            marked_range=_range(round((start + offset / rate) * form.rate), 0, form.rate),
        )
        for offset, status, words in sequence.markers[clip.id] * marked
    ]
    return _node(
        "Clip.1",
        name=sequence.file_name(source),
        source_range=_node(
            "TimeRange.1", start_time=_time(round(start * form.rate), form.rate), duration=_time(clip.length, rate)
        ),
        media_reference=_node(
            "ExternalReference.1", target_url=sequence.urls[source.video_id], available_range=available
        ),
        markers=markers,
        metadata={"video-context": {"clip_id": clip.id, "video_id": clip.video_id, "reason": clip.reason}},
    )
