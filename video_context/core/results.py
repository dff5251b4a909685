"""What the results of all operations share. Each feature has its own results in its `results.py`."""

import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from video_context.core.errors import Code, VideoContextError


class Result(BaseModel):
    """What an operation returns. A field with a default is left out of the JSON while it has that value."""

    model_config = ConfigDict(defer_build=True)

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_json(self) -> str:
        """Return the fields as compact JSON text."""
        return json.dumps(self.as_dict(), ensure_ascii=False, separators=(",", ":"))


class Failure(Result):
    """A `VideoContextError` as data. `detail` is the whole message, which ends with the hint."""

    code: Code
    detail: str
    hint: str | None = None
    retryable: bool = False

    @classmethod
    def from_error(cls, error: VideoContextError) -> Self:
        """Describe an error."""
        return cls(code=error.code, detail=error.detail, hint=error.hint, retryable=error.retryable)

    def as_error(self) -> VideoContextError:
        """Return the error that this describes, so that it can be raised."""
        problem = self.detail.removesuffix(f" {self.hint}") if self.hint else self.detail
        return VideoContextError(self.code, problem, self.hint, self.retryable)


class TimeRange(Result):
    """A result that is about a stretch of time."""

    start_seconds: float
    end_seconds: float


class ImageResult(Result):
    """A result that may come with a JPEG, which is not part of its JSON."""

    image: bytes | None = Field(None, exclude=True, repr=False)
