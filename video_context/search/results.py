"""What the operations that search return."""

from typing import Literal

from video_context.core.records import Kind, Verdict
from video_context.core.results import Result

Matched = Literal["words", "meaning", "both"]


class Hit(Result):
    """A moment that matches. Only a note has `note_id`, `status` and `stale`."""

    video_id: str
    title: str
    timestamp_seconds: float
    end_seconds: float
    kind: Kind
    snippet: str
    url: str | None
    matched: Matched
    chapter: str | None = None
    speaker: str | None = None
    again_at_seconds: list[float] = []
    note_id: str | None = None
    status: Verdict | None = None
    stale: bool = False


class SemanticSearch(Result):
    """Whether the search matched by meaning as well as by words, and what kept it from doing so."""

    available: bool
    note: str | None


class VideoCount(Result):
    """How often an exact phrase occurs in one video and its notes."""

    video_id: str
    title: str
    count: int


class SearchResults(Result):
    """A page of hits. Only exact mode has `total` and `counts`."""

    hits: list[Hit]
    weak: bool
    semantic_search: SemanticSearch
    total: int | None = None
    counts: list[VideoCount] | None = None
    next_offset: int | None = None
    note: str | None = None
