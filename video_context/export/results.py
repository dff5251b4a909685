"""What the operations that export return."""

from video_context.core.results import Result


class TranscriptPage(Result):
    video_id: str
    text: str | None = None
    segment_count: int
    truncated: bool
    resume_at_seconds: float | None
    file_path: str | None
    note: str | None = None


class ExportedFiles(Result):
    files: list[str]
    skipped: list[str]
