"""Folders, playlists and lists: one job names their videos and queues a job for each."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from urllib.parse import urlsplit

from video_context.core import limits
from video_context.core.errors import VideoContextError
from video_context.ingest import retention, submit
from video_context.ingest.request import Request
from video_context.jobs import workers
from video_context.jobs.reporter import Reporter
from video_context.sources import local, naming
from video_context.store import job_queue, quota, retained, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video

_DEEPEST = 3  # a channel, its tabs, their playlists


def convert_to_batch(
    db: Database, notebook: Notebook, job: job_queue.Job, video: Video, title: str, reporter: Reporter
) -> None:
    """A URL that turns out to be a playlist keeps its id, as a batch."""
    with reporter.writing():
        if len(job_queue.batches_of(db, [job.subject])) > _DEEPEST:
            raise VideoContextError(
                "LIMIT_EXCEEDED", "These playlists lead to further playlists.", "Ingest one of them."
            )
        parents = map(
            partial(job_queue.batch_collection, db), set(job_queue.batches_of(db, [job.subject])) - {job.subject}
        )
        collection = next(iter(videos.collections_of(db, video.key)), next(parents, title))
        videos.forget(db, video)
        with retention.when_writable(db):
            retained.forget(notebook, video.id)
        job_queue.open_batch(db, job.subject, collection or title)


def expand(db: Database, notebook: Notebook, job: job_queue.Job, sources: list[str], reporter: Reporter) -> None:
    reporter.begin("listing", 1)
    request, collection = Request.decoded(job.request), job_queue.batch_collection(db, job.subject)
    from_web = job.subject.startswith("url-")
    names = list(islice(dict.fromkeys(sources) if from_web else _files(db, sources), limits.BATCH_VIDEOS + 1))
    limits.check("The number of videos", len(names), limits.BATCH_VIDEOS, "Ingest them in parts.")
    if not names:
        raise VideoContextError("UNSUPPORTED_MEDIA", "There is no video or audio in it.")
    for index, name in enumerate(names):
        reporter.progress(index / len(names))
        subject, skipped, error = None, False, None
        try:
            if from_web and not name.startswith(("http://", "https://")):  # A page must not name a local file.
                raise VideoContextError("UNSUPPORTED_URL", "This entry is not an http or https URL.")
            subject, skipped, _ = submit.submit(db, notebook, name, request, collection, batched=True)
        except VideoContextError as refusal:
            if refusal.code in ("INSUFFICIENT_DISK", "CACHE_WRITE_FAILED"):
                raise
            error = refusal
        with reporter.writing():
            job_queue.add_item(db, job.subject, index, naming.display_name(name), subject, skipped, error)
        workers.ensure_workers(db, if_due=index > 0)
    job_queue.finish(db, job.id, "done", None)
    workers.ensure_workers(db)


def _files(db: Database, sources: list[str]) -> Iterator[str]:
    for name in dict.fromkeys(sources):
        path = local.as_path(name)
        yield from map(str, local.media_in(path, db.root)) if local.exists(path) and path.is_dir() else [name]


def check_room(db: Database, notebook: Notebook, job: job_queue.Job) -> None:
    """A batch never evicts its own videos. When they alone fill the quota, it stops."""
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
            job_queue.stop(db, batch, error, only_waiting=True)
    raise error


def stop_at_rate_limit(db: Database, job: job_queue.Job, site: str) -> None:
    """Fail the batch's waiting videos from that site, since each further request would prolong the limit."""
    why = VideoContextError(
        "NETWORK", f"{site} limits requests, so the batch stopped.", "Ingest it again in an hour; what is done is kept."
    )
    with db.writing():
        for batch in job_queue.batches_of(db, [job.subject]):
            for item in job_queue.items(db, batch):
                video = videos.find(db, item.subject or "") if item.state == "queued" else None
                if video and urlsplit(video.source.locator).hostname == site:
                    job_queue.stop(db, video.id, why)
