"""What the operations on notes and corrections return."""

from typing import Literal

from video_context.core.records import Verdict
from video_context.core.results import Result, TimeRange


class CitedFrameFile(Result):
    """A frame that a note cites, with the path of its saved JPEG."""

    timestamp_seconds: float
    sha256: str
    path: str


class CheckedNote(TimeRange):
    """A note as users see it, with whether its evidence still holds."""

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
    """The note that was added, or that was there already."""

    created: bool  # false when the same note was there already


class NoteList(Result):
    """Notes by video and time. `count` is the number that match, whether or not they are shown."""

    count: int
    notes: list[CheckedNote]
    next_offset: int | None = None


class CorrectionCount(Result):
    """The number of places in which a correction changed the transcript."""

    video_id: str
    changed: int


class CorrectionEntry(Result):
    """One correction, as it was given."""

    start_seconds: float
    end_seconds: float | None
    find: str | None
    replace: str | None
    speaker: str | None


class CorrectedSegment(TimeRange):
    """A segment before and after all corrections."""

    original: str
    corrected: str


class CorrectionList(Result):
    """A video's corrections, the segments that they changed, and its collections' glossary."""

    video_id: str
    corrections: list[CorrectionEntry]
    changes: list[CorrectedSegment]
    glossary: list[str]


class Count(Result):
    """How many notes and corrections were imported or purged."""

    what: str
    count: int
