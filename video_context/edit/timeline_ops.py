"""The operations that change a timeline. Times are the edit's own, except where they say `source`.

They are stored in edit logs, so their fields must not change. Their docstrings are part of a tool's schema.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from video_context.core.arguments import Timestamp

Text = Annotated[str, Field(max_length=500)]
FadeSeconds = Annotated[float, Field(ge=0, le=60)]
Side = Annotated[int, Field(ge=16, le=8192, multiple_of=2)]


class _Op(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Add(_Op):
    """Add a span of video_id's source, a note's span, or the nth hit of a query, at the end or at `at`."""

    op: Literal["add"]
    video_id: str | None = None
    start: Timestamp | None = None
    end: Timestamp | None = None
    note_id: str | None = None
    query: str | None = None
    hit: Annotated[int, Field(ge=0, le=99)] = 0
    at: Timestamp | None = None
    reason: Text | None = None


class Split(_Op):
    """Split a clip in two."""

    op: Literal["split"]
    at: Timestamp


class Trim(_Op):
    """Give a clip new ends, as source times."""

    op: Literal["trim"]
    clip_id: str
    start: Timestamp | None = None
    end: Timestamp | None = None
    ripple: bool = True


class Move(_Op):
    """Move a clip. With ripple, `at` is a time in the edit without the clip."""

    op: Literal["move"]
    clip_id: str
    at: Timestamp
    ripple: bool = True


class Reorder(_Op):
    """Put all clips in this order."""

    op: Literal["reorder"]
    clip_ids: list[str]


class Remove(_Op):
    """Remove a clip. ripple closes the gap."""

    op: Literal["remove"]
    clip_id: str
    ripple: bool = True


class Cut(_Op):
    """Remove these [start, end] ranges, and close the gaps."""

    op: Literal["cut"]
    ranges: list[tuple[Timestamp, Timestamp]]


class Volume(_Op):
    """Set the volume of one clip, or of all."""

    op: Literal["volume"]
    gain_db: Annotated[float, Field(ge=-96, le=24)]
    clip_id: str | None = None


class Fade(_Op):
    """Fade picture and sound, in seconds."""

    op: Literal["fade"]
    clip_id: str
    fade_in: FadeSeconds = 0
    fade_out: FadeSeconds = 0


class SetCaptions(_Op):
    """Replace the captions with these [start, end, text]. They move with their clips."""

    op: Literal["captions"]
    cues: list[tuple[Timestamp, Timestamp, Text]]


class SetFormat(_Op):
    """Set the size and frame rate."""

    op: Literal["format"]
    width: Side | None = None
    height: Side | None = None
    fps: Annotated[float, Field(ge=1, le=240)] | None = None


Op = Annotated[
    Add | Split | Trim | Move | Reorder | Remove | Cut | Volume | Fade | SetCaptions | SetFormat,
    Field(discriminator="op"),
]
