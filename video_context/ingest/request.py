"""What a job is asked to do, and what of that a video still lacks."""

import json
from pathlib import Path
from typing import Any, Literal

from video_context.core import paths
from video_context.core.errors import failing_as
from video_context.core.records import Record, Signal, Transcript
from video_context.core.settings import Settings
from video_context.models import choices
from video_context.sources import local, sidecars
from video_context.store import content, quota
from video_context.store.database import Database
from video_context.store.video_record import Video

Stage = Literal["speech", "screen", "vectors", "signals"]


class Request(Record):
    whisper_fallback: bool = True
    force_whisper: bool = False
    force: bool = False
    speech: bool = True
    visual: bool = True
    embed: bool = True
    language: str | None = None
    audio_tracks: list[int] | None = None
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
        folders: dict[str, Any] = {
            name: Path(value) for name, value in self.settings.items() if value and name.endswith(("_dir", "_file"))
        }
        return Settings.model_construct(**(self.settings | folders))

    def with_wishes_of(self, later: "Request") -> "Request":
        """A job that is under way takes on what a second caller adds. Forcing it would only do it twice."""
        wishes = ("whisper_fallback", "force_whisper", "speech", "visual", "embed")
        merged = {wish: getattr(self, wish) or getattr(later, wish) for wish in wishes}
        return self.model_copy(
            update={
                **merged,
                "signals": sorted({*self.signals, *later.signals}),
                "language": later.language or self.language,
                "audio_tracks": later.audio_tracks or self.audio_tracks,
                "force": self.force if self.speech else later.force,
            }
        )


def lacking(db: Database, video: Video, request: Request) -> list[Stage]:
    stages: list[Stage] = []
    redo, screen = request.force, video.screen
    if request.speech and (redo or _needs_speech(video, request)):
        stages.append("speech")
    script = request.settings.get("ocr_language") or request.language
    other_script = screen and screen.engine and script and script != screen.language
    if request.visual and (redo or not screen or screen.outdated or other_script):
        stages.append("screen")
    if request.embed and (redo or stages or video.embed_model != choices.embed_identity(db.setting("embed_model"))):
        stages.append("vectors")
    if content.missing_signals(db, video.key, request.signals):
        stages.append("signals")
    return stages


def asks_for_another_transcript(known: Transcript, request: Request) -> bool:
    tracks_in_use = known.tracks_in_use or known.asked_tracks
    return (
        request.force
        or (request.force_whisper and known.source == "captions")
        or request.language not in (None, known.asked_language, known.language)
        or request.audio_tracks not in (None, tracks_in_use)
    )


def _needs_speech(video: Video, request: Request) -> bool:
    known = video.transcript
    return (
        known is None
        or known.outdated
        or known.resume_at is not None
        or known.captions_pending
        or (request.whisper_fallback and known.unchecked_gaps)
        or asks_for_another_transcript(known, request)
        or captions_changed(video)
    )


def captions_changed(video: Video) -> bool:
    """Whether the transcript's own captions have changed. Those beside a copy count only if there are no words yet."""
    known = video.transcript
    if not known or video.source.kind != "local" or not local.exists(path := paths.from_uri(video.source.locator)):
        return False
    signature = sidecars.beside(path).signature
    if signature == known.captions_signature or known.whisper_forced:
        return False
    return known.captions_beside == video.source.locator or bool(signature and not known.segment_count)


def save_sources(db: Database, job: int, sources: list[str]) -> None:
    """In the job's private folder, which goes when it ends: a URL may hold credentials."""
    folder = quota.work_folder(db, job)
    with failing_as("CACHE_WRITE_FAILED", OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "sources.json").write_text(json.dumps(sources))


def load_sources(db: Database, job: int) -> list[str]:
    path = quota.work_folder(db, job) / "sources.json"
    return list(json.loads(path.read_bytes())) if path.exists() else []
