"""What the operations that search return."""

from typing import Literal

from video_context.core.records import Kind, Verdict
from video_context.core.results import Result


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


class SearchResults(Result):
    hits: list[Hit]
    weak: bool
    semantic_search: SemanticSearch
    total: int | None = None
    counts: list[VideoCount] | None = None
    next_offset: int | None = None
    note: str | None = None
