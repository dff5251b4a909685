"""The dialogue of ASS and SSA files and tracks."""

import html
import re
from collections.abc import Iterator

from video_context.sources.captions.cues import TIME, Cue, bad_time, seconds

_USUAL_COLUMNS = ["layer", "start", "end", "style", "name", "marginl", "marginr", "marginv", "effect", "text"]
_OVERRIDES = re.compile(r"\{[^{}]*+\}")
_DRAWING = re.compile(r"\\p[1-9]")
_TIME = re.compile(TIME)


def markup(text: str, speaker: str) -> str:
    """The words of an event, without its styling. A drawing has none."""
    if any(map(_DRAWING.search, _OVERRIDES.findall(text))):
        return ""
    words = _OVERRIDES.sub("", text).replace("\\h", " ").replace("\\n", "\n").replace("\\N", "\n")
    voice = f"<v {html.escape(speaker)}>" if speaker.strip() else ""
    return voice + html.escape(words)


def read(text: str) -> Iterator[Cue]:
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
            start = _seconds(event.get("start", ""))
            end = _seconds(event.get("end", ""))
            if start is None or end is None:
                raise bad_time(number, line)
            if "text" not in event:
                raise ValueError(f"line {number} has {len(event)} of the {len(columns)} fields of a Dialogue line")
            yield Cue(start, end, markup(event["text"], event.get("name", event.get("actor", ""))))


def _seconds(written: str) -> float | None:
    match = _TIME.fullmatch(written.strip())
    return seconds(match[0]) if match else None
