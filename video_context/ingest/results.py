"""What the operations that ingest return."""

from typing import Any, Literal, Self

from video_context.core.paging import Paged
from video_context.core.records import Box, TrackUse
from video_context.core.results import (
    Failure,
    Result,
    TimeRange,
)


class SourceInfo(Result):
    """Where a video is from."""

    kind: Literal["local", "url", "batch"]
    provider: str
    locator: str


class TranscriptCapability(Result):
    """What there is of a video's transcript."""

    available: bool
    source: Literal["captions", "whisper"] | None
    segment_count: int
    detail: str | None = None
    language: str | None = None
    translation: bool = False
    incomplete: bool = False
    speech_coverage: float | None = None


class FramesCapability(Result):
    """How many keyframes are stored."""

    available: bool
    count: int


class OcrCapability(Result):
    """How many lines of screen text are stored."""

    available: bool
    block_count: int


class VectorsCapability(Result):
    """Whether a video can be searched by meaning."""

    available: bool
    vector_count: int


class Capabilities(Result):
    """What is stored of a video."""

    metadata: bool
    chapters: bool
    transcript: TranscriptCapability
    frames: FramesCapability
    ocr: OcrCapability
    semantic_search: VectorsCapability
    stages: list[str] = []  # that have a result


class BatchEntry(Result):
    """One source of a batch."""

    source: str
    video_id: str | None
    stage: str
    progress_pct: int
    error: Failure | None = None


class BatchStatus(Result):
    """How far a batch has come. `done` includes the `skipped` videos, which were indexed before."""

    collection: str
    total: int
    done: int
    skipped: int
    failed: int
    running: list[BatchEntry]
    failures: list[BatchEntry]


class AudioTrackStatus(Result):
    """One audio track of a file that has several, and why it is or is not used."""

    track: int
    title: str | None
    language: str | None
    used: bool
    reason: TrackUse


class IngestStatus(Result):
    """How far the ingest of a video or a batch has come."""

    video_id: str
    title: str
    source: SourceInfo
    stage: str
    progress_pct: int
    running: bool
    capabilities: Capabilities | None
    error: Failure | None
    notes: list[str]
    audio_tracks: list[AudioTrackStatus] = []  # of a file that has several
    batch: BatchStatus | None = None

    def paged(self) -> Paged[Self]:
        """Return this status in the form that lets a reply leave out some of a batch's entries."""
        batch = self.batch

        def first(count: int) -> Any:
            if not batch:
                return self
            shorter = batch.model_copy(update={"running": batch.running[:count], "failures": batch.failures[:count]})
            left_out = [f"Only the first {count} failures are listed."] if count < len(batch.failures) else []
            return self.model_copy(update={"batch": shorter, "notes": self.notes + left_out})

        return Paged(max(len(batch.running), len(batch.failures)) if batch else 0, first)

    def next_step(self) -> str:
        """Say what an agent should call next."""
        if self.running:
            return "Call get_ingest_status with wait_seconds=50. The transcript is searchable before the job ends."
        if self.error and self.stage == "error":
            return self.error.detail
        return "Call search_videos, or get_video_timeline for an overview."


class IngestStart(IngestStatus):
    """The status of an ingest that has just been asked for."""

    cached: bool
    already_running: bool
    next: str


class Fact(TimeRange):
    """One measured fact. Which fields it has depends on its kind."""

    text: str | None = None
    speaker: str | None = None
    start_frame: int | None = None
    transition: Literal["cut", "dissolve"] | None = None
    level_db: float | None = None
    peak_db: float | None = None
    score: float | None = None
    reason: str | None = None
    label: str | None = None
    bbox: Box | None = None
    track: int | None = None
