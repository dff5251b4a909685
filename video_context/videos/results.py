"""What the operations on videos return."""

from video_context.core.records import Box, Verdict
from video_context.core.results import ImageResult, Result, TimeRange
from video_context.ingest.results import Capabilities, Fact, SourceInfo


class ChapterEntry(Result):
    title: str
    start_seconds: float


class OutlineEntry(Result):
    start_seconds: float
    text: str


class NoteSummary(TimeRange):
    note_id: str
    status: Verdict
    text: str
    stale: bool = False


class Overview(Result):
    video_id: str
    title: str
    source: SourceInfo
    creator: str | None
    published_at: str | None
    duration_seconds: float | None
    capabilities: Capabilities
    chapters: list[ChapterEntry]
    outline: list[OutlineEntry]
    known: list[NoteSummary] = []  # from notes
    uncovered: list[TimeRange] = []  # by speech, screen text or notes
    notes: list[str] = []


class TextLine(Result):
    text: str
    bbox: Box
    conf: float


class FrameView(ImageResult):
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


class Facts(Result):
    video_id: str
    kind: str
    facts: list[Fact]
    total: int
    next_offset: int | None = None
    note: str | None = None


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


class VideoList(Result):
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


class ScriptParagraph(Result):
    speaker: str | None
    words: list[tuple[float, str]]


class SlideEntry(Result):
    start_seconds: float
    keyframe_seconds: float
    title: str


class PlayerScript(Result):
    link: str | None
    playable: bool
    has_picture: bool
    paragraphs: list[ScriptParagraph]
    slides: list[SlideEntry]
    keyframes: list[float]
