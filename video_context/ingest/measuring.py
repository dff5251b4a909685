"""Having a worker run the on-demand stages whose results a caller needs."""

import time

from video_context.core.errors import VideoContextError
from video_context.ingest import planner, status, submit
from video_context.ingest.context import Context
from video_context.ingest.payloads import MeasurePayload, StageOptions
from video_context.ingest.registry import STAGES
from video_context.ingest.stage import Stage, VideoState
from video_context.jobs import workers
from video_context.sources import naming
from video_context.store import job_queue
from video_context.store.database import Database
from video_context.store.video_record import Video


def ensure(context: Context, videos: list[Video], stages: list[str], seconds: float) -> None:
    """See to it that each video has those stages' results, and wait for at most that long.

    If the time runs out, the work goes on, and the error is a STAGE_NOT_READY that is retryable.
    """
    db = context.db
    deadline = time.monotonic() + seconds
    waiting = [video for video in videos if not _is_ready(context, video, stages)]
    for video in waiting:
        _check_possible(context, video, stages)
        # A failure is reported once, also to a caller that was not waiting when it came. The next call tries again.
        _raise_failure(db, video, stages, also_if_cancelled=False)
        submit.queue(db, video, MeasurePayload(stages=_with_vectors(video, stages)), context.caller)
    workers.ensure_workers(db)
    for video in waiting:
        status.wait(db, video.id, deadline - time.monotonic())
        video = naming.require(db, video.id)
        if not _is_ready(context, video, stages):
            _raise_failure(db, video, stages, also_if_cancelled=True)
            _check_possible(context, video, stages)
            raise _not_ready(db, video)


def _not_ready(db: Database, video: Video) -> VideoContextError:
    if job := status.active_job(db, video.id):
        problem = f"It is being measured ({job.activity}, {job.progress:.0%})."
        return VideoContextError("STAGE_NOT_READY", problem, "Call again.", retryable=True)
    problem = "The measurement is out of date already: the video was ingested anew, or an older release measured it."
    return VideoContextError("STAGE_NOT_READY", problem, "Try again in a minute, when any older worker has exited.")


def _state(context: Context, video: Video) -> VideoState:
    return VideoState(context.db, video, StageOptions(), context.settings)


def _is_ready(context: Context, video: Video, stages: list[str]) -> bool:
    state = _state(context, video)
    return not _lacking_from_ingest(state, stages) and not planner.plan(state, stages)


def _lacking_from_ingest(state: VideoState, stages: list[str]) -> list[Stage]:
    """Return the stages that these require, that only an ingest runs, and that have no whole result."""
    required = [STAGES[name] for stage in planner.with_requirements(stages) for name in stage.requires]
    return [stage for stage in required if not stage.on_demand and not stage.has_result(state)]


def _check_possible(context: Context, video: Video, stages: list[str]) -> None:
    state = _state(context, video)
    source_state = naming.source_state(context.db, video)
    if source_state in ("gone", "changed") and planner.needs_source(planner.with_requirements(stages)):
        problem = f"That needs {video.id}'s file, which is {source_state}."
        raise VideoContextError("FILE_NOT_FOUND", problem, "Ingest it where it is now.")
    lacking = _lacking_from_ingest(state, stages)
    if lacking and not job_queue.is_under_way(context.db, video.id):
        raise planner.missing_result(video, lacking[0])


def _with_vectors(video: Video, stages: list[str]) -> list[str]:
    """Add the vectors stage if the stages store passages, and the video is searchable by meaning."""
    stores_passages = any(stage.searchable for stage in planner.with_requirements(stages))
    return [*stages, "vectors"] if stores_passages and video.embed_model else stages


def _raise_failure(db: Database, video: Video, stages: list[str], also_if_cancelled: bool) -> None:
    """Raise the error of the video's last measurement, if that was asked for any of these stages, and forget it."""
    job = job_queue.find(db, video.id, MeasurePayload.kind)
    if not job or not job.error or (job.state == "cancelled" and not also_if_cancelled):
        return
    if set(stages) & set(MeasurePayload.from_job(job).stages):
        job_queue.forget_error(db, job.id)
        raise job.error.as_error()
