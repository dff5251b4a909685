"""What the operations on notes and corrections return."""

from typing import Literal

from video_context.core.records import Verdict
from video_context.core.results import Result, TimeRange


class CitedFrameFile(Result):
    timestamp_seconds: float
    sha256: str
    path: str


class CheckedNote(TimeRange):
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
    frames: list[CitedFrameFile] = []
    tags: list[str] = []
    supersedes: str | None = None
    superseded_by: str | None = None


class AddedNote(CheckedNote):
    created: bool  # false when the same note was there already


class NoteList(Result):
    count: int
    notes: list[CheckedNote]
    next_offset: int | None = None


class CorrectionCount(Result):
    video_id: str
    changed: int


class CorrectionEntry(Result):
    start_seconds: float
    end_seconds: float | None
    find: str | None
    replace: str | None
    speaker: str | None


class CorrectedSegment(TimeRange):
    original: str
    corrected: str


class CorrectionList(Result):
    video_id: str
    corrections: list[CorrectionEntry]
    changes: list[CorrectedSegment]
    glossary: list[str]


class Count(Result):
    what: str
    count: int
