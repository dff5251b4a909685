"""The dialogue of ASS and SSA files and tracks."""

import html
import re
from collections.abc import Iterator

from video_context.sources.captions.cues import TIME, Cue, parse_time, time_error

_USUAL_COLUMNS = ["layer", "start", "end", "style", "name", "marginl", "marginr", "marginv", "effect", "text"]
_PACKET_COLUMNS = ["readorder", "layer", "style", "name", "marginl", "marginr", "marginv", "effect", "text"]
_OVERRIDES = re.compile(r"\{[^{}]*+\}")
_DRAWING = re.compile(r"\\p[1-9]")
_TIME = re.compile(TIME)


def markup(text: str, speaker: str) -> str:
    """Return an event's text as WebVTT markup, with its speaker and without its styling. A drawing has no text."""
    if any(map(_DRAWING.search, _OVERRIDES.findall(text))):
        return ""
    words = _OVERRIDES.sub("", text).replace("\\h", " ").replace("\\n", "\n").replace("\\N", "\n")
    voice = f"<v {html.escape(speaker)}>" if speaker.strip() else ""
    return voice + html.escape(words)


def packet_markup(packet: str) -> str:
    """Return the markup of an event in an embedded track, which has an order and a layer in place of its times."""
    fields = packet.split(",", len(_PACKET_COLUMNS) - 1)
    if len(fields) < len(_PACKET_COLUMNS):
        return markup(fields[-1], "")
    event = dict(zip(_PACKET_COLUMNS, fields, strict=True))
    return markup(event["text"], event["name"])


def read(text: str) -> Iterator[Cue]:
    """Yield a cue for each Dialogue line of a file. Raise ValueError, naming the line, if one cannot be read."""
    columns = _USUAL_COLUMNS
    for number, line in enumerate(text.split("\n"), 1):
        kind, _, values = line.partition(":")
        kind = kind.strip().lower()
        if kind == "format":
            named = [name.strip().lower() for name in values.split(",")]
            if {"start", "end", "text"} <= set(named):  # The styles have a Format line too.
                columns = named
        elif kind == "dialogue":
            event = dict(zip(columns, values.split(",", len(columns) - 1), strict=False))
            start = _parse_time(event.get("start", ""))
            end = _parse_time(event.get("end", ""))
            if start is None or end is None:
                raise time_error(number, line)
            if "text" not in event:
                raise ValueError(f"line {number} has {len(event)} of the {len(columns)} fields of a Dialogue line")
            yield Cue(start, end, markup(event["text"], event.get("name", event.get("actor", ""))))


def _parse_time(time: str) -> float | None:
    match = _TIME.fullmatch(time.strip())
    return parse_time(match[0]) if match else None
