"""What the operations that export return."""

from video_context.core.results import Result


class TranscriptPage(Result):
    """A transcript or a part of it, as `text` or in the file at `file_path`."""

    video_id: str
    text: str | None = None
    segment_count: int
    truncated: bool
    resume_at_seconds: float | None
    file_path: str | None
    note: str | None = None


class ExportedFiles(Result):
    """The paths that were written, and the ids of the videos that had nothing to export."""

    files: list[str]
    skipped: list[str]
