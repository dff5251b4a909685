"""What `doctor` and `setup` return."""

from typing import Literal

from video_context.core.results import Result


class Check(Result):
    name: str
    status: Literal["ok", "warning", "error"]
    detail: str
    fix: str | None


class ModelStatus(Result):
    role: Literal["asr", "ocr", "embedding"]
    name: str
    path: str
    state: Literal["not_cached", "verified", "invalid", "custom_unverified"]


class Diagnosis(Result):
    ok: bool
    checks: list[Check]
    models: list[ModelStatus]
