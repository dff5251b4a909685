"""Having a worker measure the signals that a caller needs and the index lacks."""

from video_context.errors import VideoContextError
from video_context.ingest import status, submit, workers
from video_context.ingest.request import Request
from video_context.settings import Settings
from video_context.sources import naming
from video_context.store import content, jobs
from video_context.store.content import Signal
from video_context.store.database import Database
from video_context.store.video import Video


def ensure(db: Database, settings: Settings, video: Video, wanted: list[Signal], seconds: float) -> None:
    transcribing = "words" in wanted and not (video.transcript and video.transcript.resume_at is None)
    if not transcribing and not content.missing_signals(db, video.key, wanted):
        return
    if (state := naming.source_state(db, video)) in ("gone", "changed"):
        raise VideoContextError("FILE_NOT_FOUND", f"That needs the file, which is {state}. Ingest it where it is now.")
    request = Request(
        speech=False, visual=False, embed=False, whisper_fallback=False, signals=wanted, settings=dict(settings)
    )
    submit.queue(db, video, request, None, batched=False)
    workers.tend(db)
    status.wait(db, video.id, seconds)
    video, job = naming.require(db, video.id), jobs.of(db, video.id)
    if content.missing_signals(db, video.key, wanted) or (
        transcribing and (not video.transcript or (job and job.active))
    ):
        if job and job.error_code:
            raise VideoContextError(job.error_code, job.error_detail or "")
        doing = (
            f"It is being measured ({job.stage}, {job.progress:.0%}). Call again."
            if job and job.active
            else "Ingest it first."
        )
        raise VideoContextError("STAGE_NOT_READY", doing)
