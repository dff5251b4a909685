"""The arguments that operations share, each with its description for a model or a person."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from video_context.core import text

MOST_WAIT_SECONDS = 50


Preset = Literal["source", "1080p", "720p", "vertical", "square", "audio"]
CaptionMode = Literal["none", "burn", "beside"]


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _possible_name(value: str) -> str:
    if not 0 < len(value) <= 8000 or "\0" in value:
        raise ValueError("it must be 1 to 8,000 characters, with no NUL")
    value.encode(errors="surrogateescape")
    return value


def _collection(value: str | None) -> str | None:
    return text.clean(value or "")[:200] or None


def _language(value: str | None) -> str | None:
    if value in (None, "", "auto"):
        return None
    if code := text.language_code(value):
        return code
    raise ValueError("give a language code such as en or de")


def _clamp_wait(seconds: float) -> float:
    """A caller that asks for too long a wait gets the longest one, and can call again."""
    return min(max(seconds, 0), MOST_WAIT_SECONDS)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give seconds, MM:SS or H:MM:SS")
    return value


Name = Annotated[str, BeforeValidator(_path_as_text), AfterValidator(_possible_name)]
if TYPE_CHECKING:
    PathName = str | Path  # what a caller may give; the operation receives text
else:
    PathName = Name
Timestamp = Annotated[float | str, BeforeValidator(_not_boolean)]
Tag = Annotated[str, Field(max_length=100)]

VideoName = Annotated[Name, Field(description="The video's id, path or URL.")]
Time = Annotated[Timestamp, Field(description="Seconds, MM:SS or H:MM:SS.")]
Start = Annotated[Timestamp | None, Field(description="From this time: seconds, MM:SS or H:MM:SS.")]
End = Annotated[Timestamp | None, Field(description="Up to this time.")]
Wait = Annotated[
    float,
    AfterValidator(_clamp_wait),
    Field(description=f"Wait this long for the job to end, at most {MOST_WAIT_SECONDS}."),
]
Offset = Annotated[int, Field(ge=0, le=10**9, description="Skip this many, as next_offset says, to see the rest.")]
CollectionFilter = Annotated[str | None, AfterValidator(_collection), Field(description="Only this collection.")]
TargetCollection = Annotated[
    str | None, AfterValidator(_collection), Field(description="Add it to the collection of this name.")
]
Language = Annotated[
    str | None,
    AfterValidator(_language),
    Field(description="The language to prefer for captions, sound and OCR, such as de. Detected if not given."),
]
ReturnImage = Annotated[bool, Field(description="False gives only the text, which costs far fewer tokens.")]
Slides = Annotated[bool, Field(description="Lecture notes: each slide with what was said. For md, docx and html.")]
