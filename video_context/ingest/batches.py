"""Folders, playlists and lists: one job names their videos and queues a job for each."""

from collections.abc import Iterator
from itertools import islice
from urllib.parse import urlsplit

from video_context.core import limits
from video_context.core.errors import VideoContextError
from video_context.ingest import retention, submit
from video_context.ingest.payloads import IngestPayload
from video_context.jobs import payloads, workers
from video_context.jobs.runner import RunningJob
from video_context.sources import local, naming
from video_context.store import batch_items, job_queue, quota, retained, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video

_DEEPEST = 3  # a channel, its tabs, their playlists


def convert_to_batch(running: RunningJob, video: Video, title: str) -> None:
    """Turn the video of a URL that has proved to be a playlist into a batch, which keeps its id."""
    db, subject = running.db, running.job.subject
    with running.reporter.writing():
        holders = job_queue.batches_of(db, [subject])
        if len(holders) > _DEEPEST:
            raise VideoContextError(
                "LIMIT_EXCEEDED", "These playlists lead to further playlists.", "Ingest one of them."
            )
        collections = videos.collections_of(db, video.key)
        collections += [batch_items.batch_collection(db, holder) or title for holder in holders if holder != subject]
        videos.forget(db, video)
        with retention.when_writable(db):
            retained.forget(running.notebook, video.id)
        batch_items.open_batch(db, subject, collections[0] if collections else title)


def queue_ingests(running: RunningJob, sources: list[str], from_web: bool) -> None:
    """Queue an ingest, like the running job's own, for each video that the sources hold. Then end that job."""
    db, job, reporter = running.db, running.job, running.reporter
    reporter.begin("listing", 1)
    unique = list(dict.fromkeys(sources))
    names = list(islice(unique if from_web else _with_folders_listed(db, unique), limits.BATCH_VIDEOS + 1))
    limits.check("The number of videos", len(names), limits.BATCH_VIDEOS, "Ingest them in parts.")
    if not names:
        raise VideoContextError("UNSUPPORTED_MEDIA", "There is no video or audio in it.")
    caller = payloads.caller_of(job)._replace(batched=True)
    collection = batch_items.batch_collection(db, job.subject)
    submitter = submit.Submitter(db, running.notebook, IngestPayload.from_job(job), caller, collection)
    for index, name in enumerate(names):
        reporter.progress(index / len(names))
        submitted = error = None
        try:
            if from_web and not name.startswith(("http://", "https://")):  # A page must not name a local file.
                raise VideoContextError("UNSUPPORTED_URL", "This entry is not an http or https URL.")
            submitted = submitter.submit(name)
        except VideoContextError as refusal:
            if refusal.code in ("INSUFFICIENT_DISK", "CACHE_WRITE_FAILED"):
                raise
            error = refusal
        subject = submitted.subject if submitted else None
        skipped = submitted is not None and submitted.cached
        with reporter.writing():
            batch_items.add_item(db, job.subject, index, naming.display_name(name), subject, skipped, error)
        workers.ensure_workers(db, if_due=index > 0)
    job_queue.finish(db, job.id, "done", None)
    workers.ensure_workers(db)


def _with_folders_listed(db: Database, sources: list[str]) -> Iterator[str]:
    for name in sources:
        path = local.as_path(name)
        if path.is_dir():
            yield from map(str, local.media_in(path, db.root))
        else:
            yield name


def check_room(db: Database, notebook: Notebook, job: job_queue.Job) -> None:
    """Make room for a batch's next video. A batch never evicts its own videos, and stops when they fill the quota."""
    if retention.prune(db, notebook, after=job).after <= quota.budget(db):
        return
    error = VideoContextError(
        "INSUFFICIENT_DISK",
        f"The quota of {quota.budget(db) / quota.GIGABYTE:g} GB is too small for this batch.",
        "Raise VCM_MAX_CACHE_GB and ingest it again; what is done is kept.",
    )
    if not videos.holds_anything(db):
        return  # One oversized result is kept, as for a single video.
    with db.writing():
        for batch in job_queue.batches_of(db, [job.subject]):
            job_queue.cancel(db, batch, error, only_waiting=True)
    raise error


def stop_at_rate_limit(db: Database, job: job_queue.Job, site: str) -> None:
    """Fail the batch's waiting videos from that site, since each further request would prolong the limit."""
    why = VideoContextError(
        "NETWORK", f"{site} limits requests, so the batch stopped.", "Ingest it again in an hour; what is done is kept."
    )
    with db.writing():
        for batch in job_queue.batches_of(db, [job.subject]):
            for item in batch_items.items(db, batch):
                video = videos.find(db, item.subject or "") if item.state == "queued" else None
                if video and urlsplit(video.source.locator).hostname == site:
                    job_queue.cancel(db, video.id, why)


def stop(db: Database, subject: str) -> None:
    """Cancel the jobs of a video, or of a batch and everything in it. What they have stored is kept."""
    job_queue.cancel(
        db, subject, VideoContextError("INGEST_INTERRUPTED", "The ingest was stopped.", IngestPayload.retry_hint)
    )
