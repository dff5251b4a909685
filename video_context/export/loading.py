"""Reading a transcript, or a range of it, from the index into a Document."""

import math

from video_context.core import clock
from video_context.core.errors import VideoContextError
from video_context.core.records import Span
from video_context.core.segments import with_whole_words
from video_context.export import slides
from video_context.export.document import Document
from video_context.export.format_table import FORMATS, TranscriptFormat
from video_context.ingest.payloads import IngestPayload
from video_context.sources import naming
from video_context.store import job_queue, stored_segments
from video_context.store.database import Database
from video_context.store.video_record import Video

_CONTEXT_SECONDS = 120  # that are read on each side of a range


def load_document(
    db: Database,
    video: Video,
    span: Span,
    file_format: TranscriptFormat,
    with_slides: bool,
    most_segments: float = math.inf,
) -> Document:
    """Return the segments in the span, with what that format needs beside them."""
    start, end = span
    if with_slides and not FORMATS[file_format].slides:
        *others, last = (name for name, each in FORMATS.items() if each.slides)
        raise VideoContextError("INVALID_ARGUMENT", f"Slides go with the formats {', '.join(others)} and {last}.")
    _check_start(db, video, start)
    with db.reading():
        video = naming.require(db, video.id)
        if not video.transcript:
            raise _not_ready(db, video)
        if with_slides and not video.screen:
            raise VideoContextError("STAGE_NOT_READY", "Its screen has not been read.", "Ingest it with visual=true.")
        document = Document(video, naming.link(video), [], slides.within(db, video, span) if with_slides else [])
        first = next(stored_segments.segments(db, video.key, start, end), None)
        if not first:
            return document
        # The segments around the range say who spoke before it, and may hold a part of its first or last word.
        wider = max(0, first.start - _CONTEXT_SECONDS), end + _CONTEXT_SECONDS
        for segment in with_whole_words(
            stored_segments.segments(db, video.key, *wider, words=FORMATS[file_format].word_times)
        ):
            if segment.start < first.start:
                document.speaker_before = segment.speaker
                continue
            if segment.start >= end:
                break
            document.segments.append(segment)
            if len(document.segments) >= most_segments:
                break
    return document


def _check_start(db: Database, video: Video, start: float) -> None:
    """Refuse a start past the end. Captions may go on for longer than their video."""
    duration = video.about.duration
    if duration and start > duration:
        _, last_end = stored_segments.last_segment(db, video.key) or (0, 0)
        if start > last_end:
            raise VideoContextError("INVALID_ARGUMENT", f"start is past the end, which is {clock.stamp(duration)}.")


def _not_ready(db: Database, video: Video) -> VideoContextError:
    job = job_queue.find(db, video.id, IngestPayload.kind)
    if job and job.active:
        hint = "Call get_ingest_status with wait_seconds."
        return VideoContextError("STAGE_NOT_READY", "There is no transcript yet.", hint, retryable=True)
    if job and job.error:
        cause = job.error.as_error()
        return VideoContextError(cause.code, f"There is no transcript. {cause.problem}", cause.hint, retryable=False)
    return VideoContextError("STAGE_NOT_READY", "There is no transcript yet.", "Ingest the video again.")
