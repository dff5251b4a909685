"""How far the ingest of a video or a batch has come, and what can be done with it so far."""

from contextlib import suppress
from typing import NamedTuple

from video_context.core import paths, text
from video_context.core.errors import VideoContextError
from video_context.core.results import Failure
from video_context.core.settings import Settings
from video_context.ingest import batch_status, transcript_state
from video_context.ingest.batch_status import (
    eviction_notes,
    public_stage,
)
from video_context.ingest.payloads import IngestPayload, MeasurePayload, StageOptions
from video_context.ingest.registry import STAGES
from video_context.ingest.results import (
    AudioTrackStatus,
    Capabilities,
    FramesCapability,
    IngestStatus,
    OcrCapability,
    SourceInfo,
    TranscriptCapability,
    VectorsCapability,
)
from video_context.ingest.stage import VideoState
from video_context.jobs import workers
from video_context.sources import naming, sidecars
from video_context.store import batch_items, job_queue, quota, videos
from video_context.store.database import Database
from video_context.store.video_record import Origin, Video

_MOST_NOTES = 20
_VIDEO_POLL_SECONDS = 0.02
_BATCH_POLL_SECONDS = 0.2


class JobSummary(NamedTuple):
    """What a status shows of a video's jobs."""

    stage: str  # what is being done, or else done or error
    progress: float
    running: bool
    error: Failure | None


def wait(db: Database, subject: str, seconds: float) -> None:
    """Wait until a video or a batch has no job under way, for at most that long."""

    def has_ended() -> bool:
        video = videos.find(db, subject)  # Its job may have found it to be another video.
        return not job_queue.is_under_way(db, video.id if video else subject)

    poll_seconds = _VIDEO_POLL_SECONDS if videos.find(db, subject) else _BATCH_POLL_SECONDS
    workers.wait_until(db, has_ended, seconds, poll_seconds)


def active_job(db: Database, subject: str) -> job_queue.Job | None:
    """Return the subject's job that is running or is next to run."""
    return next((job for job in job_queue.for_subject(db, subject) if job.active), None)


def build_status(db: Database, settings: Settings, subject: str) -> IngestStatus:
    """Return the status of a video or a batch."""
    with db.reading():
        if not videos.find(db, subject) and (collection := batch_items.batch_collection(db, subject)):
            return batch_status.build(db, subject, collection)
        video = naming.require(db, subject)
        state = summarize_jobs(db, video)
        ingest = job_queue.find(db, video.id, IngestPayload.kind)
        evictions = quota.evictions_since(db, ingest.queued_at) if ingest else []
        tracks = video.transcript.audio_tracks if video.transcript else []
        return IngestStatus(
            video_id=video.id,
            title=video.about.title,
            source=source(video),
            stage=state.stage,
            progress_pct=int(100 * state.progress),
            running=state.running,
            capabilities=capabilities(db, settings, video),
            error=state.error,
            notes=eviction_notes(evictions, {video.id}) + notes(db, video, state.running),
            audio_tracks=[
                AudioTrackStatus(track=t.number, title=t.title, language=t.language, used=t.used, reason=t.use)
                for t in tracks
            ],
        )


def summarize_jobs(db: Database, video: Video) -> JobSummary:
    """Say what a video's jobs are doing or, once they have ended, how its ingest or a later repair ended."""
    jobs = job_queue.for_subject(db, video.id)
    for job in jobs:
        if job.active:
            return JobSummary(job.activity, job.progress, True, None)
    for job in jobs:
        if job.error and job.kind != MeasurePayload.kind:  # A measurement's failure goes to its caller.
            return JobSummary(public_stage(job), job.progress, False, job.error)
    if not video.transcript and not video.screen:
        error = VideoContextError("NOT_INGESTED", "Nothing of it is indexed yet.", "Ingest it.")
        return JobSummary("error", 1, False, Failure.from_error(error))
    return JobSummary("done", 1, False, None)


def source(video: Video) -> SourceInfo:
    """Say where a video is from."""
    return SourceInfo(kind=video.source.kind, provider=video.source.provider, locator=shown_locator(video.source))


def shown_locator(origin: Origin) -> str:
    """Return a source's path or URL as a person reads it."""
    return text.readable(paths.from_uri(origin.locator)) if origin.kind == "local" else origin.locator


def capabilities(db: Database, settings: Settings, video: Video) -> Capabilities:
    """Say what is stored of a video, and so what can be asked of it."""
    transcript = TranscriptCapability(available=False, source=None, segment_count=0)
    if stored := video.transcript:
        transcript = TranscriptCapability(
            available=stored.segment_count > 0,
            incomplete=stored.resume_at is not None or stored.outdated,
            speech_coverage=stored.speech_coverage,
            **stored.model_dump(include={"source", "segment_count", "detail", "language", "translation"}),
        )
    frame_count = video.screen.frame_count if video.screen else 0
    line_count = video.screen.line_count if video.screen else 0
    state = VideoState(db, video, StageOptions(), settings)
    stages = [stage.name for stage in STAGES.values() if stage.has_result(state)]
    return Capabilities(
        metadata=video.about.duration is not None,
        chapters=bool(video.about.chapters),
        transcript=transcript,
        frames=FramesCapability(available=frame_count > 0, count=frame_count),
        ocr=OcrCapability(available=frame_count > 0 or line_count > 0, block_count=line_count),
        semantic_search=VectorsCapability(
            available="vectors" in stages and video.vector_count > 0, vector_count=video.vector_count
        ),
        stages=stages,
    )


def notes(db: Database, video: Video, running: bool) -> list[str]:
    """Return what the stages noted and, once no job is running, what has changed about the source since."""
    found = [note for topic in video.notes.values() for note in topic][:_MOST_NOTES]
    if running:
        return found
    state = naming.source_state(db, video)
    if state == "changed":
        found.append("The file has changed since. This is the index of its earlier content; ingest the file again.")
    elif state == "gone":
        left = "frames come from stored keyframes" if video.screen and video.screen.file else "only its text is left"
        found.append(f"The file is gone, so {left}. If it was moved, ingest its new path.")
    elif video.transcript and video.transcript.outdated:
        found.append("The file has grown since, and only its beginning is indexed. Ingest it again.")
    elif transcript_state.captions_changed(video):
        found.append("The captions beside the file have changed since. Ingest it again to use them.")
    if state == "intact":
        found += _transcript_notes(video)
    if quota.retained(video) > quota.budget(db):
        found.append("This video alone exceeds VCM_MAX_CACHE_GB. It is kept for now, and the next ingest evicts it.")
    return found


def _transcript_notes(video: Video) -> list[str]:
    transcript, path = video.transcript, naming.source_path(video)
    if not transcript or not path:
        return []
    found = []
    for locator in [video.source.locator, *video.source.copies]:
        copy = paths.from_uri(locator)
        if locator == transcript.captions_beside or not transcript.segment_count or not copy.exists():
            continue
        if sidecars.find(copy).signature not in ("", transcript.captions_signature):
            original = paths.from_uri(transcript.captions_beside)
            found.append(
                f"{text.readable(copy)} is the same video as {text.readable(original)}, whose transcript is kept. "
                "To use the captions beside that copy instead, ingest it with force=true."
            )
    if transcript.source == "whisper" and not transcript.all_tracks_heard:
        from video_context.media import probe

        with suppress(VideoContextError):
            media = probe.probe(path)
            if len(media.audio) > 1 or media.audio_channels > 2:
                found.append("An earlier version heard only some of its sound. Ingest it with force=true to hear all.")
    return found
