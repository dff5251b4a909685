"""What operations return. A field with a default is left out of a reply while it has that value."""

import json
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from video_context.core import limits
from video_context.core.errors import Code
from video_context.core.records import Box, Kind, TrackUse, Verdict


class Result(BaseModel):
    model_config = ConfigDict(defer_build=True)

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_json(self) -> str:
        return json.dumps(self.as_dict(), ensure_ascii=False, separators=(",", ":"))


Item = TypeVar("Item", bound=Result)


def fitting(items: Sequence[Item], most_bytes: int = limits.REPLY_BYTES) -> list[Item]:
    """As many of the first items as one reply has room for."""
    for count, item in enumerate(items):
        if (most_bytes := most_bytes - len(item.as_json().encode()) - 1) < 0:
            return list(items[:count])
    return list(items)


def following(offset: int, shown: Sequence[object], total: int) -> int | None:
    return offset + len(shown) if offset + len(shown) < total else None


class Source(Result):
    kind: Literal["local", "url", "batch"]
    provider: str
    locator: str


class Failure(Result):
    code: Code
    detail: str


class TranscriptCapability(Result):
    available: bool
    source: Literal["captions", "whisper"] | None
    segment_count: int
    detail: str | None = None
    language: str | None = None
    translation: bool = False
    incomplete: bool = False
    speech_coverage: float | None = None


class FramesCapability(Result):
    available: bool
    count: int


class OcrCapability(Result):
    available: bool
    block_count: int


class VectorsCapability(Result):
    available: bool
    vector_count: int


class Capabilities(Result):
    metadata: bool
    chapters: bool
    transcript: TranscriptCapability
    frames: FramesCapability
    ocr: OcrCapability
    semantic_search: VectorsCapability


class BatchEntry(Result):
    source: str
    video_id: str | None
    stage: str
    progress_pct: int
    error: Failure | None = None


class Batch(Result):
    collection: str
    total: int
    done: int
    skipped: int
    failed: int
    running: list[BatchEntry]
    failures: list[BatchEntry]


class AudioTrack(Result):
    track: int
    title: str | None
    language: str | None
    used: bool
    reason: TrackUse


class Status(Result):
    video_id: str
    title: str
    source: Source
    stage: str
    progress_pct: int
    running: bool
    capabilities: Capabilities | None
    error: Failure | None
    notes: list[str]
    audio_tracks: list[AudioTrack] = []  # of a file that has several
    batch: Batch | None = None

    def next_step(self) -> str:
        if self.running:
            return "Call get_ingest_status with wait_seconds=50. The transcript is searchable before the job ends."
        if self.error and self.stage == "error":
            return self.error.detail
        return "Call search_videos, or get_video_timeline for an overview."


class Ingest(Status):
    cached: bool
    already_running: bool
    next: str


class ChapterEntry(Result):
    title: str
    start_seconds: float


class OutlineEntry(Result):
    start_seconds: float
    text: str


class TimeRange(Result):
    start_seconds: float
    end_seconds: float


class Known(TimeRange):
    note_id: str
    status: Verdict
    text: str
    stale: bool = False


class Timeline(Result):
    video_id: str
    title: str
    source: Source
    creator: str | None
    published_at: str | None
    duration_seconds: float | None
    capabilities: Capabilities
    chapters: list[ChapterEntry]
    outline: list[OutlineEntry]
    known: list[Known] = []  # from notes
    uncovered: list[TimeRange] = []  # by speech, screen text or notes
    notes: list[str] = []


class TranscriptPage(Result):
    video_id: str
    text: str | None = None
    segment_count: int
    truncated: bool
    resume_at_seconds: float | None
    file_path: str | None
    note: str | None = None


class Hit(Result):
    video_id: str
    title: str
    timestamp_seconds: float
    end_seconds: float
    kind: Kind
    snippet: str
    url: str | None
    matched: Literal["words", "meaning", "both"]
    chapter: str | None = None
    speaker: str | None = None
    again_at_seconds: list[float] = []
    note_id: str | None = None
    status: Verdict | None = None
    stale: bool = False


class SemanticSearch(Result):
    available: bool
    note: str | None


class VideoCount(Result):
    video_id: str
    title: str
    count: int


class Search(Result):
    hits: list[Hit]
    weak: bool
    semantic_search: SemanticSearch
    total: int | None = None
    counts: list[VideoCount] | None = None
    next_offset: int | None = None
    note: str | None = None


class TextLine(Result):
    text: str
    bbox: Box
    conf: float


class ImageResult(Result):
    image: bytes | None = Field(None, exclude=True, repr=False)  # JPEG


class Frame(ImageResult):
    video_id: str
    requested_timestamp_seconds: float
    frame_timestamp_seconds: float
    exact: bool
    width: int
    height: int
    ocr: list[TextLine]
    bbox: Box | None = None
    note: str | None = None


class Filmstrip(ImageResult):
    video_id: str
    tiles: list[float]  # the time of each, in reading order
    note: str | None = None


class Fact(TimeRange):
    text: str | None = None
    speaker: str | None = None
    start_frame: int | None = None
    transition: Literal["cut", "dissolve"] | None = None
    level_db: float | None = None
    peak_db: float | None = None
    score: float | None = None
    reason: str | None = None


class Facts(Result):
    video_id: str
    kind: str
    facts: list[Fact]
    total: int
    next_offset: int | None = None
    note: str | None = None


class CitedFrame(Result):
    timestamp_seconds: float
    sha256: str
    path: str


class Note(TimeRange):
    note_id: str
    video_id: str
    title: str
    text: str
    status: Verdict
    stale: bool
    url: str | None
    created_at: str
    stale_reason: str | None = None
    unchecked: bool = False  # It was imported, and its video is not here to check its quote against.
    quote: str | None = None
    quoted_from: Literal["speech", "screen"] | None = None
    frames: list[CitedFrame] = []
    tags: list[str] = []
    supersedes: str | None = None
    superseded_by: str | None = None


class AddedNote(Note):
    created: bool  # false when the same note was there already


class Notes(Result):
    count: int
    notes: list[Note]
    next_offset: int | None = None


class Corrected(Result):
    video_id: str
    changed: int


class CorrectionEntry(Result):
    start_seconds: float
    end_seconds: float | None
    find: str | None
    replace: str | None
    speaker: str | None


class Change(TimeRange):
    original: str
    corrected: str


class Corrections(Result):
    video_id: str
    corrections: list[CorrectionEntry]
    changes: list[Change]
    glossary: list[str]


class Count(Result):
    what: str
    count: int


class ListedVideo(Result):
    video_id: str
    title: str
    stage: str
    duration_seconds: float | None
    retained_mb: float
    last_accessed_at: str
    pinned: bool = False
    progress_pct: int | None = None  # while it is being ingested


class AbsentVideo(Result):
    """One that is in a collection, or whose text is saved, and that the cache does not hold."""

    video_id: str
    title: str
    locator: str
    text_kept: bool


class Listing(Result):
    count: int
    videos: list[ListedVideo]
    cache_gb: float
    budget_gb: float
    collections: dict[str, int] = {}
    evicted_count: int = 0
    evicted: list[AbsentVideo] = []
    next_offset: int | None = None


class Deletion(Result):
    video_id: str
    deleted: bool
    already_released: bool


class Pruning(Result):
    dry_run: bool
    candidates: list[ListedVideo]
    released_count: int
    before_gb: float
    after_gb: float
    note: str | None = None


class Paragraph(Result):
    speaker: str | None
    words: list[tuple[float, str]]


class SlideEntry(Result):
    start_seconds: float
    keyframe_seconds: float
    title: str


class Script(Result):
    link: str | None
    playable: bool
    has_picture: bool
    paragraphs: list[Paragraph]
    slides: list[SlideEntry]
    keyframes: list[float]


class Export(Result):
    files: list[str]
    skipped: list[str]


class Check(Result):
    name: str
    status: Literal["ok", "warning", "error"]
    detail: str
    fix: str | None


class Model(Result):
    role: Literal["asr", "ocr", "embedding"]
    name: str
    path: str
    state: Literal["not_cached", "verified", "invalid", "custom_unverified"]


class Diagnosis(Result):
    ok: bool
    checks: list[Check]
    models: list[Model]
