"""A transcript as one page of a reply, as a file, or as one of a folder of files."""

import math
from pathlib import Path

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.paging import Paged
from video_context.core.records import Span
from video_context.export import plain, prose
from video_context.export.document import Document
from video_context.export.files import check_free, safe_name, save
from video_context.export.format_table import FORMATS, TranscriptFormat, format_of, render
from video_context.export.loading import load_document
from video_context.export.results import ExportedFiles, TranscriptPage
from video_context.sources import naming
from video_context.store import stored_segments, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

WHOLE: Span = (0, math.inf)


def read(
    db: Database, video: Video, span: Span, file_format: TranscriptFormat, with_slides: bool, as_file: bool
) -> Paged[TranscriptPage]:
    """Return the transcript as text or, if that is asked for or it is not text alone, as the path of a file."""
    if as_file or with_slides or FORMATS[file_format].binary:
        written = _cached_file(db, video, span, file_format, with_slides)
        return Paged(0, lambda _: written)
    return _inline(db, video, span, file_format)


def as_bytes(db: Database, video: Video, span: Span, file_format: TranscriptFormat, with_slides: bool) -> bytes:
    """Return the transcript as the bytes of a file."""
    return render(load_document(db, video, span, file_format, with_slides), file_format)


def _inline(db: Database, video: Video, span: Span, file_format: TranscriptFormat) -> Paged[TranscriptPage]:
    """Return the transcript as text. Segments have distinct starts, so the first one left out resumes exactly."""
    total = stored_segments.count_segments(db, video.key, *span)

    def first(count: int) -> TranscriptPage:
        most_segments = count + 1 if count < total else math.inf
        document = load_document(db, video, span, file_format, with_slides=False, most_segments=most_segments)
        resume = _transcribed_up_to(document, span)
        note = None
        if len(document.segments) == most_segments:
            resume = document.segments.pop().start
            note = f"There is more. Call again with start={resume}, or with delivery='file' for all of it."
        elif resume is not None:
            note = "Transcription has not got further yet; see get_ingest_status."
        return TranscriptPage(
            video_id=video.id,
            text=render(document, file_format).decode().removeprefix("\ufeff"),
            segment_count=len(document.segments),
            truncated=resume is not None,
            resume_at_seconds=resume,
            file_path=None,
            note=note,
        )

    return Paged(total, first)


def _cached_file(
    db: Database, video: Video, span: Span, file_format: TranscriptFormat, with_slides: bool
) -> TranscriptPage:
    """Write the transcript into the video's folder in the cache."""
    document = load_document(db, video, span, file_format, with_slides)
    name = "transcript"
    if span != WHOLE:
        start, end = span
        name += f"-{start:.3f}-{end:.3f}"
    if with_slides:
        name += "-slides"
    with db.writing():  # so that no deletion takes the folder away meanwhile
        key = naming.require(db, video.id).key
        path = videos.folder(db, key) / videos.EXPORTS / f"{name}.{file_format}"
        _write(document, file_format, path)
        videos.tidy_files(db, key)
    resume = _transcribed_up_to(document, span)
    return TranscriptPage(
        video_id=video.id,
        segment_count=len(document.segments),
        truncated=resume is not None,
        resume_at_seconds=resume,
        file_path=text.readable(path),
    )


def _transcribed_up_to(document: Document, span: Span) -> float | None:
    """Return how far an unfinished transcript has got, if that is before the span's end."""
    _, end = span
    transcript = document.video.transcript
    if transcript and transcript.resume_at is not None and transcript.resume_at < end:
        return transcript.resume_at
    return None


def to_file(
    db: Database,
    video: Video,
    span: Span,
    file_format: TranscriptFormat | None,
    with_slides: bool,
    path: Path,
    overwrite: bool,
) -> ExportedFiles:
    """Write the transcript to a file, or into a folder under its title. By default the extension gives the format."""
    if path.is_dir():
        path /= file_name(video, file_format or "txt")
    file_format = file_format or format_of(path)
    check_free([path], overwrite)
    if with_slides and file_format == "md":
        check_free([_slide_folder(path)], overwrite)
    source = naming.source_path(video)
    if source and path.exists() and source.exists() and path.samefile(source):
        raise VideoContextError("INVALID_ARGUMENT", "That is the video itself.", "Choose another name.")
    _write(load_document(db, video, span, file_format, with_slides), file_format, path)
    return ExportedFiles(files=[text.readable(path)], skipped=[])


def to_folder(
    db: Database,
    collection: str | None,
    file_format: TranscriptFormat,
    with_slides: bool,
    folder: Path,
    overwrite: bool,
) -> ExportedFiles:
    """Write every transcript of the collection, or of the library, with an index.csv that lists all its videos."""
    naming.videos_in(db, None, collection)  # which refuses an unknown collection
    chosen = videos.page(db, collection)[::-1]
    ready = {folder / file_name(video, file_format): video for video in chosen if video.transcript}
    index = folder / "index.csv"
    check_free([index, *ready], overwrite)
    rows = []
    for path, video in ready.items():
        to_file(db, video, WHOLE, file_format, with_slides and video.screen is not None, path, overwrite)
        header = dict(Document(video, None, []).header())
        rows.append([path.name, video.id, video.about.title, video.about.duration, header["Text"], header["Source"]])
    left_out = [video for video in chosen if not video.transcript]
    rows += [[None, v.id, v.about.title, v.about.duration, "no transcript", v.source.locator] for v in left_out]
    save(index, plain.table(["file", "video_id", "title", "duration_seconds", "text", "source"], rows).encode())
    return ExportedFiles(files=[text.readable(path) for path in [*ready, index]], skipped=[v.id for v in left_out])


def file_name(video: Video, file_format: TranscriptFormat) -> str:
    """Return the name for a video's transcript, made from its title and id."""
    return f"{safe_name(video.about.title)} [{video.id}].{file_format}"


def _slide_folder(path: Path) -> Path:
    return path.with_name(f"{path.stem} slides")


def _write(document: Document, file_format: TranscriptFormat, path: Path) -> None:
    if document.slides and file_format == "md":
        document.slide_folder = text.readable(_slide_folder(path).name)
        for number, slide in enumerate(document.slides, 1):
            save(_slide_folder(path) / prose.slide_name(number), slide.jpeg)
    save(path, render(document, file_format))
