"""What `doctor` and `setup` return."""

from typing import Literal, Self

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.results import Result


class Check(Result):
    """One finding about the installation, with its fix."""

    name: str
    status: Literal["ok", "warning", "error"]
    detail: str
    fix: str | None

    @classmethod
    def from_error(cls, name: str, error: VideoContextError) -> Self:
        """Report an error, whose hint is the fix."""
        return cls(name=name, status="error", detail=text.clean(error.problem).removesuffix("."), fix=error.hint)


class ModelStatus(Result):
    """One model that the settings call for."""

    role: str
    name: str
    path: str
    state: Literal["not_cached", "verified", "invalid", "custom_unverified"]


class Diagnosis(Result):
    """Every finding. `ok` is false if any of them is an error."""

    ok: bool
    checks: list[Check]
    models: list[ModelStatus]


class ModelFile(Result):
    """A file that can be downloaded elsewhere and brought to this machine."""

    model: str
    name: str
    url: str
    sha256: str
    size_bytes: int | None
    needed: bool  # by this machine, with its present settings


class ModelFiles(Result):
    """Every file that the models are made from."""

    files: list[ModelFile]
