"""What a job is asked to do, and what of that a video still lacks."""

import json
from pathlib import Path
from typing import Any, Literal

from video_context.records import Signal, Stored
from video_context.settings import Settings
from video_context.sources import local, sidecars
from video_context.store import content, quota
from video_context.store.database import Database
from video_context.store.video import Video
from video_context.toolchain import choices

Stage = Literal["speech", "screen", "vectors", "signals"]


class Request(Stored):
    whisper_fallback: bool = True
    force_whisper: bool = False
    force: bool = False
    speech: bool = True
    visual: bool = True
    embed: bool = True
    language: str | None = None
    use_glossary: bool = False
    signals: list[Signal] = []
    render: dict[str, Any] | None = None  # set for a render, which is no ingest
    pin: bool = False
    slot: int | None = None  # of the process that must run it; otherwise any worker may
    settings: dict[str, Any] = {}

    def encoded(self) -> str:
        return json.dumps(self.model_dump(), default=str)

    @staticmethod
    def decoded(stored: str) -> "Request":
        return Request.model_validate(json.loads(stored))

    def job_settings(self) -> Settings:
        """The caller's, whatever environment the worker was started in."""
        paths: dict[str, Any] = {
            name: Path(value) for name, value in self.settings.items() if value and name.endswith(("_dir", "_file"))
        }
        return Settings.model_construct(**(self.settings | paths))

    def with_wishes_of(self, later: "Request") -> "Request":
        """A job that is under way takes on what a second caller adds. Forcing it would only do it twice."""
        wishes = ("whisper_fallback", "force_whisper", "speech", "visual", "embed")
        merged = {wish: getattr(self, wish) or getattr(later, wish) for wish in wishes}
        return self.model_copy(
            update={
                **merged,
                "signals": sorted({*self.signals, *later.signals}),
                "language": later.language or self.language,
                "force": self.force if self.speech else later.force,
            }
        )


def lacking(db: Database, video: Video, request: Request) -> list[Stage]:
    stages: list[Stage] = []
    redo, screen = request.force, video.screen
    if request.speech and (redo or _needs_speech(video, request)):
        stages.append("speech")
    script = request.settings.get("ocr_language") or request.language
    if request.visual and (redo or not screen or (screen.engine and script and script != screen.language)):
        stages.append("screen")
    if request.embed and (redo or stages or video.embed_model != choices.embed_identity(db.setting("embed_model"))):
        stages.append("vectors")
    if content.missing_signals(db, video.key, request.signals):
        stages.append("signals")
    return stages


def _needs_speech(video: Video, request: Request) -> bool:
    known = video.transcript
    return (
        known is None
        or known.resume_at is not None
        or (request.force_whisper and known.source == "captions")
        or (request.whisper_fallback and known.unchecked_gaps)
        or request.language not in (None, known.asked_language, known.language)
        or captions_changed(video)
    )


def captions_changed(video: Video) -> bool:
    """A copy of the video with no captions beside it leaves those that came with the original."""
    known = video.transcript
    if not known or video.source.kind != "local" or not local.exists(path := local.from_uri(video.source.locator)):
        return False
    signature = sidecars.beside(path).signature
    return signature != known.captions_signature and bool(signature or known.captions_beside == video.source.locator)


def save_sources(db: Database, job: int, sources: list[str]) -> None:
    """In the job's private folder, which goes when it ends: a URL may hold credentials."""
    folder = quota.work_folder(db, job)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sources.json").write_text(json.dumps(sources))


def load_sources(db: Database, job: int) -> list[str]:
    path = quota.work_folder(db, job) / "sources.json"
    return list(json.loads(path.read_bytes())) if path.exists() else []
