"""Taking a source in: naming it, and queueing whatever work it still needs. Quick for a source of any size."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Metadata
from video_context.ingest import registering, retention
from video_context.ingest import request as requests
from video_context.ingest.request import Request
from video_context.sources import guard, local, naming, urls
from video_context.store import job_queue, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Origin, Video


class Submitted(NamedTuple):
    subject: str
    cached: bool
    already_running: bool


def submit(
    db: Database, notebook: Notebook, name: str, request: Request, collection: str | None, batched: bool = False
) -> Submitted:
    path, bare = local.as_path(name), local.unquoted(name)
    if not bare:
        raise VideoContextError("INVALID_ARGUMENT", "Give a file, a folder or a URL.")
    if local.exists(path) and path.is_dir():
        return submit_batch(db, [str(path)], request, collection or text.readable(path.resolve().name))
    if not local.exists(path):
        if url := urls.as_url(bare):
            return _submit_url(db, notebook, url, request, collection, batched)
        if known := naming.find(db, name) or _restored(db, notebook, name):
            return _submit_known(db, notebook, known, request, collection, batched)
        if urls.YOUTUBE_ID.fullmatch(bare):
            return _submit_url(db, notebook, urls.watch_url(bare), request, collection, batched)
        raise VideoContextError(
            "FILE_NOT_FOUND", f"There is no file at {text.readable(path)[:300]}.", "Give its full path."
        )
    return _submit_file(db, notebook, path, request, collection, batched)


def submit_batch(db: Database, names: list[str], request: Request, collection: str | None) -> Submitted:
    """The worker lists and names the sources, which may take long."""
    sources = [str(path) if local.exists(path := local.as_path(name)) else name for name in names]
    batch = naming.batch_id(sources)
    with db.writing():
        if job_queue.is_under_way(db, batch):
            return Submitted(batch, cached=False, already_running=True)
        job_queue.open_batch(db, batch, collection or batch)
        _enqueue(db, batch, request, sources, batched=False)
    return Submitted(batch, cached=False, already_running=False)


def queue(db: Database, video: Video, request: Request, batched: bool) -> Submitted:
    """Queue a job for what the video lacks, or add to the one that it has."""
    with db.writing():
        current = videos.by_keys(db, [video.key]).get(video.key)
        if not current:
            raise VideoContextError("INGEST_INTERRUPTED", "The video was deleted just now.", "Ingest it again.")
        videos.touch(db, [current.key])
        job = job_queue.of(db, current.id)
        stages = requests.lacking(db, current, request)
        needs_download = current.source.kind == "url" and set(stages) - {"vectors"}
        if job and job.active:
            job_queue.amend(db, job.id, Request.decoded(job.request).with_wishes_of(request).encoded(), batched)
            if needs_download and not requests.load_sources(db, job.id):
                requests.save_sources(db, job.id, [urls.to_fetch(current.id, current.source.locator)])
            return Submitted(current.id, cached=False, already_running=True)
        if stages:
            sources = [urls.to_fetch(current.id, current.source.locator)] if needs_download else []
            _enqueue(db, current.id, request, sources, batched)
        elif request.speech and (current.failure or (job and job.error_code)):  # All that is asked for is there.
            videos.update(db, current, failure=None)
            job_queue.clear(db, current.id)
        return Submitted(current.id, cached=not stages, already_running=False)


def _enqueue(db: Database, subject: str, request: Request, sources: list[str], batched: bool) -> None:
    job = job_queue.enqueue(db, subject, request.encoded(), batched, request.slot)
    if sources:
        requests.save_sources(db, job, sources)


def _restored(db: Database, notebook: Notebook, name: str) -> Video | None:
    known = retention.saved_as(notebook, name)
    return known and retention.restore(db, notebook, known)


def _submit_file(
    db: Database, notebook: Notebook, path: Path, request: Request, collection: str | None, batched: bool
) -> Submitted:
    file = registering.examine(db, path)
    with db.writing():  # so that no new video is ever seen without its job
        video = registering.register(db, notebook, file)
        return queue(db, retention.apply_choices(db, notebook, video, collection, request.pin), request, batched)


def _submit_known(
    db: Database, notebook: Notebook, video: Video, request: Request, collection: str | None, batched: bool
) -> Submitted:
    """For a video that is named by its id. Without its file, only what is stored can be worked on."""
    if path := naming.source_path(video):
        if naming.source_state(db, video) == "intact":
            return _submit_file(db, notebook, path, request, collection, batched)
        if video.screen and not request.force:
            request = request.model_copy(update={"visual": False})
        if set(requests.lacking(db, video, request)) - {"vectors"}:
            raise VideoContextError(
                "FILE_NOT_FOUND", f"{text.readable(path)} is gone or has changed.", "Give the file's path."
            )
    with db.writing():
        return queue(db, retention.apply_choices(db, notebook, video, collection, request.pin), request, batched)


def _submit_url(
    db: Database, notebook: Notebook, url: str, request: Request, collection: str | None, batched: bool
) -> Submitted:
    video_id, locator = urls.video_id(url), urls.public(url)
    if not request.settings.get("allow_private_urls") and not videos.find(db, video_id):
        guard.check_host(urlsplit(url).hostname or "", resolve=False)
    with db.writing():
        if job_queue.batch_collection(db, video_id) and job_queue.is_under_way(db, video_id):
            return Submitted(video_id, cached=False, already_running=True)
        provider = "youtube" if urls.youtube_id(url) else "generic"
        origin = Origin(kind="url", provider=provider, locator=locator)
        video = videos.find(db, video_id) or videos.add(db, video_id, origin, Metadata(title=text.clean(locator)[:200]))
        urls.remember(video.id, url)
        return queue(db, retention.apply_choices(db, notebook, video, collection, request.pin), request, batched)
