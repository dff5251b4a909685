"""What the operations on videos return."""

from video_context.core.records import Box, Verdict
from video_context.core.results import ImageResult, Result, TimeRange
from video_context.ingest.results import Capabilities, Fact, SourceInfo


class ChapterEntry(Result):
    """One of the video's own chapters."""

    title: str
    start_seconds: float


class OutlineEntry(Result):
    """One section of a video that has no chapters."""

    start_seconds: float
    text: str


class NoteSummary(TimeRange):
    """A note, with its text shortened."""

    note_id: str
    status: Verdict
    text: str
    stale: bool = False


class Overview(Result):
    """What a video is, and what is known about each part of it."""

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
    """One line of text in a frame."""

    text: str
    bbox: Box
    conf: float


class FrameView(ImageResult):
    """A frame or a crop of it. `exact` is false if it is a stored keyframe rather than the file's own frame."""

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
    """A contact sheet."""

    video_id: str
    tiles: list[float]  # the time of each, in reading order
    note: str | None = None


class Facts(Result):
    """A video's facts of one kind."""

    video_id: str
    kind: str
    facts: list[Fact]
    total: int
    next_offset: int | None = None
    note: str | None = None


class ListedVideo(Result):
    """One video in a list."""

    video_id: str
    title: str
    stage: str
    duration_seconds: float | None
    retained_mb: float
    last_accessed_at: str
    pinned: bool = False
    progress_pct: int | None = None  # while it is being ingested


class AbsentVideo(Result):
    """A video that is in a collection, or whose text is saved, and that the cache does not hold."""

    video_id: str
    title: str
    locator: str
    text_kept: bool


class VideoList(Result):
    """The library's videos, and how full its cache is."""

    count: int
    videos: list[ListedVideo]
    cache_gb: float
    budget_gb: float
    collections: dict[str, int] = {}
    evicted_count: int = 0
    evicted: list[AbsentVideo] = []
    next_offset: int | None = None


class Deletion(Result):
    """Whether a video or a batch was there to be deleted."""

    video_id: str
    deleted: bool
    already_released: bool


class Pruning(Result):
    """The videos that were evicted or, in a dry run, would be."""

    dry_run: bool
    candidates: list[ListedVideo]
    released_count: int
    before_gb: float
    after_gb: float
    note: str | None = None


class ScriptParagraph(Result):
    """One speaker's words, each with the time at which it starts."""

    speaker: str | None
    words: list[tuple[float, str]]


class SlideEntry(Result):
    """When a slide appears, and the keyframe that shows it finished."""

    start_seconds: float
    keyframe_seconds: float
    title: str


class PlayerScript(Result):
    """What the web UI's player shows beside a video."""

    link: str | None
    playable: bool
    has_picture: bool
    paragraphs: list[ScriptParagraph]
    slides: list[SlideEntry]
    keyframes: list[float]
