"""Notes and corrections as the notebook holds them. Every way into the notebook passes these models."""

import json
import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from video_context.core import limits, text
from video_context.core.records import Record, Verdict

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")  # except white space
_LATEST_DATE = 32_503_680_000  # the year 3000, in seconds; a date in milliseconds is far past it
_LONGEST_SECONDS = limits.DURATION_SECONDS + 1


def _without_controls(value: str) -> str:
    if _CONTROL.search(value):
        raise ValueError("it holds control characters")
    return value


def clean_lines(value: str) -> str:
    """Clean each line of a text, and drop the empty ones."""
    return "\n".join(filter(None, map(text.clean, value.splitlines())))


Line = Annotated[str, AfterValidator(_without_controls), AfterValidator(text.clean)]
Lines = Annotated[str, AfterValidator(_without_controls), AfterValidator(clean_lines)]
Identifier = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Date = Annotated[float, Field(ge=0, le=_LATEST_DATE, allow_inf_nan=False)]


class CitedFrame(Record):
    """A frame that a note cites, by its time and the hash of its saved JPEG."""

    seconds: Annotated[Seconds, Field(le=_LONGEST_SECONDS)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Note(Record):
    """A claim about a span of a video, with its evidence. It never changes, but a later note may supersede it."""

    id: Identifier
    video_id: Identifier
    start: Seconds
    end: Annotated[Seconds, Field(le=_LONGEST_SECONDS)]
    text: Annotated[Lines, Field(min_length=1, max_length=4000)]
    status: Verdict
    quote: Annotated[Line, Field(max_length=2000)] | None
    quoted_from: Literal["speech", "screen"] | None
    frames: Annotated[list[CitedFrame], Field(max_length=8)]
    tags: Annotated[list[Annotated[Line, Field(min_length=1, max_length=100)]], Field(max_length=20)]
    supersedes: Identifier | None
    created_at: Date
    source: str  # the locator that it was checked against
    transcript: str | None  # the digest of the whole transcript as it was ingested
    words: str | None  # the digest of the words in its span, with corrections

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.end < self.start:
            raise ValueError("end is before start")
        if self.status == "verified" and not (self.quote or self.frames):
            raise ValueError("a verified note needs a quote or a frame. Give one, or call it a hypothesis")
        if self.supersedes == self.id:
            raise ValueError("a note cannot supersede itself")
        return self


class Correction(Record):
    """A rule that replaces words or names a speaker, from `start` to `end` or to the end of the video."""

    start: Seconds
    end: Seconds | None
    find: Annotated[Line, Field(min_length=1, max_length=500)] | None
    replace: Annotated[Line, Field(max_length=500)] | None
    speaker: Annotated[Line, Field(min_length=1, max_length=100)] | None
    was_speaker: Annotated[Line, Field(max_length=100)] | None
    collections: list[Line]
    created_at: Date

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.find is None) != (self.replace is None) or not (self.find or self.speaker):
            raise ValueError("give find with replace, or speaker, or both")
        if self.end is not None and self.end <= self.start:
            raise ValueError("end is not after start")
        return self


def first_problem(error: ValidationError) -> str:
    """Describe the first problem of a failed validation, with the name of its field."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    return text.clean(f"{'.'.join(map(str, problem['loc']))}: {message}" if problem["loc"] else message)[:300]


def read_note(body: str) -> Note:
    """Parse a stored note. One that was stored without validation is repaired as it is read, and keeps its words."""
    try:
        return Note.model_validate_json(body)
    except ValidationError:
        fields = json.loads(body)
    start = min(_time(fields["start"], 0), _LONGEST_SECONDS)
    end = min(max(start, _time(fields["end"], start)), _LONGEST_SECONDS)
    quote = text.clean(fields["quote"] or "")[:2000].strip() or None
    frames = [
        CitedFrame.model_construct(seconds=min(_time(frame["seconds"], start), end + 1), sha256=frame["sha256"])
        for frame in fields["frames"]
    ]
    has_evidence = (quote or frames) and (start, end) == (fields["start"], fields["end"])
    repaired = {
        "start": start,
        "end": end,
        "text": clean_lines(fields["text"]) or "(empty)",
        "status": "hypothesis" if fields["status"] == "verified" and not has_evidence else fields["status"],
        "quote": quote,
        "frames": frames,
        "tags": list(filter(None, map(text.clean, fields["tags"]))),
        "created_at": _date(fields["created_at"]),
    }
    return Note.model_construct(**(fields | repaired))


def read_correction(body: str) -> Correction | None:
    """Parse a stored correction and repair it if need be. Returns None if it cannot be applied."""
    try:
        return Correction.model_validate_json(body)
    except ValidationError:
        fields = json.loads(body)
    for name in ("find", "replace", "speaker", "was_speaker"):
        fields[name] = fields[name] and text.clean(fields[name])
    fields["collections"] = list(map(text.clean, fields["collections"]))
    fields["created_at"] = _date(fields["created_at"])
    try:
        return Correction.model_validate(fields)
    except ValidationError:
        return None


def _time(value: Any, otherwise: float) -> float:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) and value >= 0 else otherwise


def _date(value: Any) -> float:
    seconds = _time(value, 0)
    while seconds > _LATEST_DATE:
        seconds /= 1000
    return seconds
