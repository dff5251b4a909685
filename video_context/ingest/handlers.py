"""What a worker does for each kind of job that runs stages."""

from collections.abc import Callable
from contextlib import closing, suppress

from video_context.core.errors import RateLimited, VideoContextError
from video_context.ingest import batches, retention
from video_context.ingest.job_source import JobSource, Redirected
from video_context.ingest.payloads import (
    BatchPayload,
    IngestPayload,
    MeasurePayload,
    RepairPayload,
    StagesPayload,
    read_payload,
)
from video_context.ingest.pipeline import Pipeline
from video_context.jobs import payloads
from video_context.jobs.runner import Handlers, RunningJob
from video_context.store import job_queue, videos
from video_context.store.video_record import Video


def ingest(running: RunningJob, payload: IngestPayload) -> None:
    """Index a video, and then bring the cache back under its quota."""
    db, notebook = running.db, running.notebook
    with suppress(Redirected), closing(JobSource(running)) as source:
        if running.job.batched:
            batches.check_room(db, notebook, running.job)
        source.hash_whole_file(only_if_doubtful=True)

        def after_stages() -> None:
            source.hash_whole_file(only_if_doubtful=False)
            videos.tidy_files(db, source.video.key)
            with retention.when_writable(db):
                with running.reporter.writing():
                    retention.save(db, notebook, source.video)
                retention.prune(db, notebook, after=running.job)

        _run_to_end(running, source, payload, after_stages)


def run_stages(running: RunningJob, payload: MeasurePayload | RepairPayload) -> None:
    """Run stages and nothing else. A call that only reads may have started this, so it evicts nothing."""
    with suppress(Redirected), closing(JobSource(running)) as source:
        _run_to_end(running, source, payload, lambda: videos.tidy_files(running.db, source.video.key))


def expand_batch(running: RunningJob, _payload: BatchPayload) -> None:
    """Queue an ingest for each video in the batch's folders and list."""
    batches.queue_ingests(running, payloads.load_sources(running.db, running.job.id), from_web=False)


HANDLERS: Handlers = {
    IngestPayload: ingest,
    BatchPayload: expand_batch,
    MeasurePayload: run_stages,
    RepairPayload: run_stages,
}


def _run_to_end(
    running: RunningJob, source: JobSource, payload: StagesPayload, after_stages: Callable[[], None]
) -> None:
    """Run the stages and end the job. If a second caller has asked for more meanwhile, do that first."""
    pipeline = Pipeline(running, source)
    while True:
        try:
            pipeline.run(payload)
        except RateLimited:
            source.stop_batch_at_rate_limit()
            raise
        after_stages()
        with running.reporter.writing() as job:
            amended = read_payload(job)
            if amended == payload:
                _finish(running, source.video, payload, next(iter(pipeline.errors.values()), None))
                return
            is_newly_forced = amended.options.force and not payload.options.force
            options = amended.options.model_copy(update={"force": is_newly_forced})
            payload = amended.model_copy(update={"options": options})
            job_queue.set_payload(running.db, job.id, payload.as_json())


def _finish(running: RunningJob, video: Video, payload: StagesPayload, error: VideoContextError | None) -> None:
    db = running.db
    has_speech = video.transcript is not None and video.transcript.segment_count > 0
    has_frames = video.screen is not None and video.screen.frame_count > 0
    # An ingest that leaves something to search is done, and keeps its error as a warning.
    is_usable = isinstance(payload, IngestPayload) and not payload.options.force and (has_speech or has_frames)
    videos.touch(db, [video.key])
    job_queue.finish(db, running.job.id, "error" if error and not is_usable else "done", error)
    if video.embed_model:
        for job in job_queue.for_subject(db, video.id):
            if job.id != running.job.id and job.error and job.error.code == "EMBED_FAILED":
                job_queue.forget_error(db, job.id)
