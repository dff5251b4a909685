"""Having a worker measure the signals that a caller needs and the index lacks."""

import time

from video_context.core.errors import VideoContextError
from video_context.core.records import Signal
from video_context.core.settings import Settings
from video_context.ingest import status, submit
from video_context.ingest.request import Request
from video_context.jobs import workers
from video_context.sources import naming
from video_context.store import content, job_queue
from video_context.store.database import Database
from video_context.store.video_record import Video


def ensure(db: Database, settings: Settings, chosen: list[Video], wanted: list[Signal], seconds: float) -> None:
    def is_ready(video: Video) -> bool:
        transcribed = video.transcript and video.transcript.resume_at is None
        return not content.missing_signals(db, video.key, wanted) and bool(transcribed or "words" not in wanted)

    waiting, deadline = (
        [video for video in chosen if not is_ready(video)],
        time.monotonic() + seconds,
    )
    request = Request(
        speech=False, visual=False, embed=False, whisper_fallback=False, signals=wanted, settings=dict(settings)
    )
    for video in waiting:
        if (state := naming.source_state(db, video)) in ("gone", "changed"):
            raise VideoContextError(
                "FILE_NOT_FOUND", f"That needs {video.id}'s file, which is {state}.", "Ingest it where it is now."
            )
        if "words" in wanted and not video.transcript and not job_queue.is_under_way(db, video.id):
            raise VideoContextError(
                "STAGE_NOT_READY", f"That needs {video.id}'s transcript.", "Ingest it with whisper_fallback=true."
            )
        job = job_queue.of(db, video.id)
        # A failure is reported once, also to a caller that was not waiting when it came. The next call tries again.
        if job and _is_failed_measurement(job):
            _report(db, job)
        submit.queue(db, video, request, batched=False)
    workers.ensure_workers(db)
    for video in waiting:
        status.wait(db, video.id, deadline - time.monotonic())
        if not is_ready(video := naming.require(db, video.id)):
            if (job := job_queue.of(db, video.id)) and job.error_code:
                _report(db, job)
            doing = (
                f"It is being measured ({job.stage}, {job.progress:.0%}). Call again." if job and job.active else None
            )
            raise VideoContextError(
                "STAGE_NOT_READY", doing or f"{video.id} is only partly transcribed. Ingest it again."
            )


def _is_failed_measurement(job: job_queue.Job) -> bool:
    return bool(job.error_code and Request.decoded(job.request).signals)


def _report(db: Database, job: job_queue.Job) -> None:
    assert job.error_code
    job_queue.clear(db, job.subject)
    raise VideoContextError(job.error_code, job.error_detail or "")
