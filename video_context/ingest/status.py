"""How far a video or a batch has come, and what can be done with it."""

import time
from contextlib import suppress

from video_context.core import paths, text
from video_context.core.errors import Code, VideoContextError
from video_context.core.results import Failure
from video_context.ingest import request as requests
from video_context.ingest.results import (
    AudioTrackStatus,
    BatchEntry,
    BatchStatus,
    Capabilities,
    FramesCapability,
    IngestStatus,
    OcrCapability,
    SourceInfo,
    TranscriptCapability,
    VectorsCapability,
)
from video_context.jobs import workers
from video_context.models import choices
from video_context.sources import local, naming, sidecars
from video_context.store import job_queue, quota, videos
from video_context.store.database import Database
from video_context.store.video_record import Origin, Video

_NAMED_VIDEOS = 30
_POLL_SECONDS = 0.02
_LONGEST_WAIT_SECONDS = 47  # leaves the rest of a call room within a client's 50


def wait(db: Database, subject: str, seconds: float) -> None:
    deadline = time.monotonic() + min(seconds, _LONGEST_WAIT_SECONDS)
    while True:
        workers.ensure_workers(db, if_due=True)
        video = videos.find(db, subject)  # Its job may have found it to be another video.
        if time.monotonic() >= deadline or not job_queue.is_under_way(db, video.id if video else subject):
            return
        time.sleep(_POLL_SECONDS if video else 10 * _POLL_SECONDS)


def build_status(db: Database, subject: str) -> IngestStatus:
    with db.reading():
        if not videos.find(db, subject) and (collection := job_queue.batch_collection(db, subject)):
            return _of_batch(db, subject, collection)
        video = naming.require(db, subject)
        job = job_queue.of(db, video.id)
        running = bool(job and job.active)
        stage, error = outcome(video, job)
        evictions = [each for each in quota.evictions_since(db, job.queued_at) if each.cause == video.id] if job else []
        tracks = video.transcript.audio_tracks if video.transcript else []
        return IngestStatus(
            video_id=video.id,
            title=video.about.title,
            source=source(video),
            stage=stage,
            progress_pct=int(100 * job.progress) if job else 100,
            running=running,
            capabilities=capabilities(db, video),
            error=error,
            notes=_eviction_notes(evictions) + notes(db, video, running),
            audio_tracks=[
                AudioTrackStatus(track=t.number, title=t.title, language=t.language, used=t.used, reason=t.use)
                for t in tracks
            ],
        )


def outcome(video: Video, job: job_queue.Job | None) -> tuple[str, Failure | None]:
    """The stage and the error. A video has one job row, so a measurement's must not hide how its ingest ended."""
    if job and job.active:
        return job.stage, None
    if video.failure:
        return video.failure.stage, _failure(video.failure.code, video.failure.detail)
    if job and job.error_code:
        return job.stage, _failure(job.error_code, job.error_detail)
    if not video.transcript and not video.screen:
        return "error", _failure("NOT_INGESTED", "Nothing of it is indexed yet. Ingest it.")
    return "done", None


def _eviction_notes(evictions: list[quota.Eviction]) -> list[str]:
    if not evictions:
        return []
    names = [f"{each.title[:60]} ({each.video_id})" for each in evictions[:_NAMED_VIDEOS]]
    if len(evictions) > len(names):
        names.append(f"{len(evictions) - len(names)} more")
    found = [f"To stay within VCM_MAX_CACHE_GB, this ingest evicted {', '.join(names)}."]
    if saved := sum(each.text_kept for each in evictions):
        found.append(f"The text of {text.counted(saved, 'video')} is kept in the data folder, and returns when named.")
    return found


def _failure(code: Code | None, detail: str | None) -> Failure | None:
    return Failure(code=code, detail=detail or "") if code else None


def source(video: Video) -> SourceInfo:
    return SourceInfo(kind=video.source.kind, provider=video.source.provider, locator=shown_locator(video.source))


def shown_locator(origin: Origin) -> str:
    return text.readable(paths.from_uri(origin.locator)) if origin.kind == "local" else origin.locator


def capabilities(db: Database, video: Video) -> Capabilities:
    said, screen = video.transcript, video.screen
    transcript = TranscriptCapability(available=False, source=None, segment_count=0)
    if said:
        transcript = TranscriptCapability(
            available=said.segment_count > 0,
            incomplete=said.resume_at is not None or said.outdated,
            speech_coverage=said.speech_coverage,
            **said.model_dump(include={"source", "segment_count", "detail", "language", "translation"}),
        )
    frames, lines = (screen.frame_count, screen.line_count) if screen else (0, 0)
    embedded = video.embed_model == choices.embed_identity(db.setting("embed_model"))
    return Capabilities(
        metadata=video.about.duration is not None,
        chapters=bool(video.about.chapters),
        transcript=transcript,
        frames=FramesCapability(available=frames > 0, count=frames),
        ocr=OcrCapability(available=frames > 0 or lines > 0, block_count=lines),
        semantic_search=VectorsCapability(
            available=embedded and video.vector_count > 0, vector_count=video.vector_count
        ),
    )


def notes(db: Database, video: Video, running: bool) -> list[str]:
    found = [note for stage in video.notes.values() for note in stage][:20]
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
    elif requests.captions_changed(video):
        found.append("The captions beside the file have changed since. Ingest it again to use them.")
    found += _transcript_notes(video, state)
    if quota.retained(video) > quota.budget(db):
        found.append("This video alone exceeds VCM_MAX_CACHE_GB. It is kept for now, and the next ingest evicts it.")
    return found


def _transcript_notes(video: Video, state: naming.SourceState) -> list[str]:
    said, path, found = video.transcript, naming.source_path(video), []
    if not said or not path or state != "intact":
        return []
    for locator in [video.source.locator, *video.source.copies]:
        copy = paths.from_uri(locator)
        if locator == said.captions_beside or not said.segment_count or not local.exists(copy):
            continue
        if sidecars.beside(copy).signature not in ("", said.captions_signature):
            found.append(
                f"{text.readable(copy)} is the same video as {text.readable(paths.from_uri(said.captions_beside))}, "
                "whose transcript is kept. To use the captions beside that copy instead, ingest it with force=true."
            )
    if said.source == "whisper" and not said.all_tracks_heard:
        from video_context.media import probe

        with suppress(VideoContextError):
            media = probe.probe(path)
            if len(media.audio) > 1 or media.audio_channels > 2:
                found.append("An earlier version heard only some of its sound. Ingest it with force=true to hear all.")
    return found


def _of_batch(db: Database, batch: str, collection: str) -> IngestStatus:
    items, job = job_queue.items(db, batch), job_queue.of(db, batch)
    running = job_queue.is_under_way(db, batch)

    def entries(chosen: list[job_queue.Item]) -> list[BatchEntry]:
        return [
            BatchEntry(
                source=item.source,
                video_id=item.subject,
                stage=item.stage,
                progress_pct=int(100 * item.progress),
                error=_failure(item.error_code, item.error_detail),
            )
            for item in chosen
        ]

    ended = [item for item in items if item.state in ("done", "error")]
    failed = [item for item in ended if item.error_code and not item.skipped]
    fresh = [1 if item.state in ("done", "error") else item.progress for item in items if not item.skipped]
    stopped = (item for item in failed if item.error_code == "INSUFFICIENT_DISK" or len(failed) == len(items))
    cause = job if job and job.error_code else next(stopped, None)
    error = None if running or not cause else _failure(cause.error_code, cause.error_detail)
    failures = entries(failed)
    remarks = []
    if job and (evictions := quota.evictions_since(db, job.queued_at)):
        subjects = {item.subject for item in items}
        remarks += _eviction_notes([each for each in evictions if each.cause in subjects])
    if not running and (
        noted := videos.with_notes(db, [item.subject for item in ended if item.subject and not item.error_code])
    ):
        names = ", ".join(noted[:_NAMED_VIDEOS]) + (" and more" if len(noted) > _NAMED_VIDEOS else "")
        remarks.append(f"The status of {text.counted(len(noted), 'video')} has notes worth reading: {names}.")
    return IngestStatus(
        video_id=batch,
        title=collection,
        source=SourceInfo(kind="batch", provider="batch", locator=collection),
        stage="error" if error else "done" if not running else "listing" if job and job.active else "ingesting",
        progress_pct=int(100 * sum(fresh) / max(1, len(fresh))) if running else 100,
        running=running,
        capabilities=None,
        error=error,
        notes=remarks,
        batch=BatchStatus(
            collection=collection,
            total=len(items),
            done=len(ended) - len(failed),
            skipped=sum(item.skipped for item in items),
            failed=len(failed),
            running=entries([item for item in items if item.state == "running"]),
            failures=failures,
        ),
    )
