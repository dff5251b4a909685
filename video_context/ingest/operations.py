"""The operations that take videos in, and follow their jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import limits
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.ingest import batches, measuring, planner, retention, status, submit
from video_context.ingest.context import Context
from video_context.ingest.payloads import IngestPayload, RepairPayload, StageOptions
from video_context.ingest.results import IngestStart, IngestStatus
from video_context.jobs import workers
from video_context.sources import naming
from video_context.store import job_queue

TrackNumber = Annotated[int, Field(ge=1)]


@operation("ingest", online=True, preparation="open")
def ingest_video(
    context: Context,
    url_or_path: Annotated[
        a.Name | Annotated[list[a.Name], Field(min_length=1)],
        Field(description="A file, URL or YouTube id; or a folder, playlist or list of these, as one batch."),
    ],
    whisper_fallback: Annotated[bool, Field(description="Transcribe where there are no captions.")] = True,
    force: Annotated[bool, Field(description="Index it again, even if that is done.")] = False,
    visual: Annotated[bool, Field(description="Keep keyframes and read the text on screen.")] = True,
    embed: Annotated[bool, Field(description="Make it searchable by meaning as well as by words.")] = True,
    language: a.Language = None,
    force_whisper: Annotated[bool, Field(description="Transcribe even where there are captions.")] = False,
    collection: a.TargetCollection = None,
    use_glossary: Annotated[bool, Field(description="Prompt Whisper with the collection's corrected terms.")] = False,
    pin: Annotated[bool, Field(description="Keep it from being evicted from the cache.")] = False,
    wait_seconds: a.Wait = 0,
    audio_track: Annotated[
        TrackNumber | Annotated[list[TrackNumber], Field(min_length=1)] | None,
        Field(
            description="The audio track or tracks to use, from 1. By default, all with speech, less dubs and copies."
        ),
    ] = None,
) -> Paged[IngestStart]:
    """Index what is said and shown in a video. The work goes on in the background; what is already indexed is
    not done again."""
    tracks = [audio_track] if isinstance(audio_track, int) else audio_track
    options = StageOptions(
        force=force,
        whisper_fallback=whisper_fallback,
        force_whisper=force_whisper,
        language=language,
        audio_tracks=sorted(set(tracks)) if tracks else None,
        use_glossary=use_glossary,
    )
    payload = IngestPayload(stages=planner.stages_for_ingest(visual, embed), options=options, pin=pin)
    submitter = submit.Submitter(context.db, context.notebook, payload, context.caller, collection)
    retention.remember_quota(context.db, context.notebook, context.settings)
    if isinstance(url_or_path, list):
        limits.check("The number of sources", len(url_or_path), limits.BATCH_VIDEOS, "Ingest them in parts.")
        return _followed(context, submitter.submit_batch(url_or_path), wait_seconds)
    return _followed(context, submitter.submit(url_or_path), wait_seconds)


@operation("ingest", read_only=True, preparation="open")
def get_ingest_status(context: Context, video_id: a.VideoName, wait_seconds: a.Wait = 0) -> Paged[IngestStatus]:
    """Show how far the ingest of a video or batch has come, and what is usable. Its last stage is done or error."""
    subject = _subject(context, video_id)
    status.wait(context.db, subject, wait_seconds)
    return status.build_status(context.db, context.settings, subject).paged()


@operation("ingest", preparation="open")
def repair_embeddings(
    context: Context,
    video_id: a.VideoName,
    force: Annotated[bool, Field(description="Replace vectors that are already there.")] = False,
    wait_seconds: a.Wait = 0,
) -> Paged[IngestStart]:
    """Make a video searchable by meaning, from its stored text."""
    video = naming.require(context.db, video_id)
    payload = RepairPayload(options=StageOptions(force=force))
    return _followed(context, submit.queue(context.db, video, payload, context.caller), wait_seconds)


@operation(preparation="open")
def register(context: Context, source: a.Name) -> str:
    """Return the id of a source, with only as much work as it takes to know its length."""
    submitter = submit.Submitter(context.db, context.notebook, IngestPayload(stages=[]), context.caller, None)
    video = naming.require(context.db, submitter.submit(source).subject)
    if video.about.duration is None:
        measuring.ensure(context, [video], ["levels"], 1)
    return video.id


@operation(preparation="open")
def wait(context: Context, video_id: a.VideoName) -> IngestStatus:
    """Block until the ingest of a video or batch has ended, however long that takes."""
    while (state := get_ingest_status(context, video_id, a.MOST_WAIT_SECONDS).whole()).running:
        pass
    return state


@operation(preparation="open")
def stop_ingest(context: Context, video_id: a.VideoName) -> None:
    """Stop the ingest of a video or batch. What is done is kept, and ingesting again resumes."""
    batches.stop(context.db, _subject(context, video_id))


@operation(preparation="open")
@contextmanager
def on_cluster(context: Context, address: str) -> Iterator[None]:
    """Run the stages of the jobs that start inside the block on a Dask cluster. They stop when it is left."""
    from video_context.ingest.handlers import HANDLERS
    from video_context.jobs import cluster_driver, runner
    from video_context.jobs.cluster import Cluster

    def run_job(job: job_queue.Job, connection: Cluster) -> None:
        runner.run(context.db, job, HANDLERS, connection)

    with cluster_driver.driving(context.db, address, run_job) as context.cluster_slot:
        try:
            yield
        finally:
            context.cluster_slot = None


def _subject(context: Context, name: str) -> str:
    return naming.find_batch(context.db, name) or naming.require(context.db, name).id


def _followed(context: Context, submitted: submit.Submitted, seconds: float) -> Paged[IngestStart]:
    workers.ensure_workers(context.db)
    status.wait(context.db, submitted.subject, seconds)
    state = status.build_status(context.db, context.settings, submitted.subject)
    return IngestStart(
        **dict(state), cached=submitted.cached, already_running=submitted.already_running, next=state.next_step()
    ).paged()
