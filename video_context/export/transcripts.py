"""A transcript as one page of a reply, as a file, or as one of a folder of files."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from video_context.core import clock, text
from video_context.core.arguments import TranscriptFormat
from video_context.core.errors import VideoContextError
from video_context.core.paging import Paged
from video_context.core.records import Span
from video_context.core.segments import with_whole_words
from video_context.export import plain, prose, slides, subtitles, word
from video_context.export.document import Document
from video_context.export.files import check_free, safe_name, save
from video_context.export.results import ExportedFiles, TranscriptPage
from video_context.sources import local, naming
from video_context.store import content, job_queue, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

WHOLE: Span = (0, math.inf)
_CONTEXT_SECONDS = 120
_WRITERS: dict[TranscriptFormat, Callable[[Document], str | bytes]] = {
    "txt": plain.as_txt,
    "json": plain.as_json,
    "csv": plain.as_csv,
    "srt": subtitles.as_srt,
    "vtt": subtitles.as_vtt,
    "md": prose.as_md,
    "html": prose.as_html,
    "docx": word.as_docx,
}


def render(document: Document, form: TranscriptFormat) -> bytes:
    written = _WRITERS[form](document)
    return written.encode() if isinstance(written, str) else written


def format_for(output: Path | None, asked: TranscriptFormat | None) -> TranscriptFormat:
    suffix = output.suffix[1:].lower() if output else "txt"
    for form in get_args(TranscriptFormat):
        if form == (asked or {"markdown": "md", "htm": "html", "": "txt"}.get(suffix, suffix)):
            return form  # type: ignore[no-any-return]
    raise VideoContextError(
        "INVALID_ARGUMENT", f"No format is called {suffix!r}.", f"Choose from {', '.join(_WRITERS)}."
    )


def load(
    db: Database, video: Video, span: Span, form: TranscriptFormat, with_slides: bool, most_segments: float = math.inf
) -> Document:
    if with_slides and form not in ("md", "docx", "html"):
        raise VideoContextError("INVALID_ARGUMENT", "Slides go with the formats md, docx and html.")
    if span[0] > (video.about.duration or math.inf) and span[0] > (content.last_segment(db, video.key) or (0, 0))[1]:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"start is past the end, which is {clock.stamp(video.about.duration or 0)}."
        )
    with db.reading():
        video = naming.require(db, video.id)
        if not video.transcript:
            raise _not_ready(db, video)
        if with_slides and not video.screen:
            raise VideoContextError("STAGE_NOT_READY", "Its screen has not been read.", "Ingest it with visual=true.")
        document = Document(video, naming.link(video), [], slides.within(db, video, span) if with_slides else [])
        first = next(content.segments(db, video.key, *span), None)
        if not first:
            return document
        # The segments around the range say who spoke before it, and may hold a part of its first or last word.
        wider = max(0, first.start - _CONTEXT_SECONDS), span[1] + _CONTEXT_SECONDS
        for segment in with_whole_words(content.segments(db, video.key, *wider, words=form in ("json", "srt", "vtt"))):
            if segment.start < first.start:
                document.speaker_before = segment.speaker
                continue
            if segment.start >= span[1]:
                break
            document.segments.append(segment)
            if len(document.segments) >= most_segments:
                break
    return document


def _not_ready(db: Database, video: Video) -> VideoContextError:
    job = job_queue.find(db, video.id, "ingest")
    if job and job.active:
        hint = "Call get_ingest_status with wait_seconds."
        return VideoContextError("STAGE_NOT_READY", "There is no transcript yet.", hint, retryable=True)
    if job and job.error:
        cause = job.error.as_error()
        return VideoContextError(cause.code, f"There is no transcript. {cause.problem}", cause.hint, retryable=False)
    return VideoContextError("STAGE_NOT_READY", "There is no transcript yet.", "Ingest the video again.")


def inline(db: Database, video: Video, span: Span, form: TranscriptFormat) -> Paged[TranscriptPage]:
    """Return the transcript as text. Segments have distinct starts, so the first one left out resumes exactly."""
    total = content.count_segments(db, video.key, *span)

    def first(count: int) -> TranscriptPage:
        most_segments = count + 1 if count < total else math.inf
        document = load(db, video, span, form, with_slides=False, most_segments=most_segments)
        resume = note = None
        transcript = document.video.transcript
        if len(document.segments) == most_segments:
            resume = document.segments.pop().start
            note = f"There is more. Call again with start={resume}, or with delivery='file' for all of it."
        elif transcript and transcript.resume_at is not None and transcript.resume_at < span[1]:
            resume = transcript.resume_at
            note = "Transcription has not got further yet; see get_ingest_status."
        return TranscriptPage(
            video_id=video.id,
            text=render(document, form).decode().removeprefix("\ufeff"),
            segment_count=len(document.segments),
            truncated=resume is not None,
            resume_at_seconds=resume,
            file_path=None,
            note=note,
        )

    return Paged(total, first)


def cached_file(db: Database, video: Video, span: Span, form: TranscriptFormat, with_slides: bool) -> TranscriptPage:
    document = load(db, video, span, form, with_slides)
    name = "transcript" + ("" if span == WHOLE else f"-{span[0]:.3f}-{span[1]:.3f}") + "-slides" * with_slides
    with db.writing():  # so that no deletion takes the folder away meanwhile
        key = naming.require(db, video.id).key
        _write(document, form, path := videos.folder(db, key) / videos.EXPORTS / f"{name}.{form}")
        videos.tidy_files(db, key)
    said = document.video.transcript
    resume = said.resume_at if said and said.resume_at is not None and said.resume_at < span[1] else None
    return TranscriptPage(
        video_id=video.id,
        segment_count=len(document.segments),
        truncated=resume is not None,
        resume_at_seconds=resume,
        file_path=text.readable(path),
    )


def to_file(
    db: Database, video: Video, span: Span, form: TranscriptFormat, with_slides: bool, path: Path, overwrite: bool
) -> None:
    check_free([path, *[_slide_folder(path)] * (with_slides and form == "md")], overwrite)
    source = naming.source_path(video)
    if source and local.exists(path) and local.exists(source) and path.samefile(source):
        raise VideoContextError("INVALID_ARGUMENT", "That is the video itself.", "Choose another name.")
    _write(load(db, video, span, form, with_slides), form, path)


def to_folder(
    db: Database, chosen: list[Video], form: TranscriptFormat, with_slides: bool, folder: Path, overwrite: bool
) -> ExportedFiles:
    ready = {folder / file_name(video, form): video for video in chosen if video.transcript}
    index = folder / "index.csv"
    check_free([index, *ready], overwrite)
    rows = []
    for path, video in ready.items():
        to_file(db, video, WHOLE, form, with_slides and video.screen is not None, path, overwrite)
        facts = dict(Document(video, None, []).facts())
        rows.append([path.name, video.id, video.about.title, video.about.duration, facts["Text"], facts["Source"]])
    left_out = [video for video in chosen if not video.transcript]
    rows += [[None, v.id, v.about.title, v.about.duration, "no transcript", v.source.locator] for v in left_out]
    save(index, plain.table(["file", "video_id", "title", "duration_seconds", "text", "source"], rows).encode())
    return ExportedFiles(files=[text.readable(path) for path in [*ready, index]], skipped=[v.id for v in left_out])


def file_name(video: Video, form: TranscriptFormat) -> str:
    return f"{safe_name(video.about.title)} [{video.id}].{form}"


def _slide_folder(path: Path) -> Path:
    return path.with_name(f"{path.stem} slides")


def _write(document: Document, form: TranscriptFormat, path: Path) -> None:
    if document.slides and form == "md":
        document.slide_folder = text.readable(_slide_folder(path).name)
        for number, slide in enumerate(document.slides, 1):
            save(_slide_folder(path) / prose.slide_name(number), slide.jpeg)
    save(path, render(document, form))
