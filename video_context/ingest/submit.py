"""Taking a source in: naming it, and queueing whatever work it still needs. Quick for a source of any size."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from video_context import text
from video_context.errors import VideoContextError, failing_as
from video_context.ingest import request as requests
from video_context.ingest.request import Request
from video_context.records import About
from video_context.sources import guard, local, naming, urls
from video_context.store import jobs, videos
from video_context.store.database import Database
from video_context.store.video import Origin, Video


class Submitted(NamedTuple):
    subject: str
    cached: bool
    already_running: bool


def submit(db: Database, name: str, request: Request, collection: str | None, batched: bool = False) -> Submitted:
    path, bare = local.as_path(name), local.unquoted(name)
    if not bare:
        raise VideoContextError("INVALID_ARGUMENT", "Give a file, a folder or a URL.")
    if not local.exists(path):
        if url := urls.as_url(bare):
            return _submit_url(db, url, request, collection, batched)
        if known := naming.find(db, name):
            return _submit_known(db, known, request, collection, batched)
        if urls.YOUTUBE_ID.fullmatch(bare):
            return _submit_url(db, urls.watch_url(bare), request, collection, batched)
        raise _missing(path)
    if path.is_dir():
        return submit_batch(db, [str(path)], request, collection or text.readable(path.resolve().name))
    video = _register_file(db, path)
    return queue(db, video, request, collection, batched)


def submit_batch(db: Database, names: list[str], request: Request, collection: str | None) -> Submitted:
    """The worker lists and names the sources, which may take long."""
    sources = [str(path) if local.exists(path := local.as_path(name)) else name for name in names]
    batch = naming.batch_id(sources)
    with db.writing():
        if jobs.is_under_way(db, batch):
            return Submitted(batch, cached=False, already_running=True)
        jobs.open_batch(db, batch, collection or batch)
        _enqueue(db, batch, request, sources, batched=False)
    return Submitted(batch, cached=False, already_running=False)


def queue(
    db: Database, video: Video, request: Request, collection: str | None, batched: bool, url: str | None = None
) -> Submitted:
    with db.writing():
        current = videos.by_keys(db, [video.key]).get(video.key)
        if not current:
            raise VideoContextError("INGEST_INTERRUPTED", "The video was deleted just now. Ingest it again.")
        if collection:
            videos.collect(db, current, collection)
        if request.pin:
            videos.update(db, current, pinned=True)
        videos.touch(db, [current.key])
        job = jobs.of(db, current.id)
        if job and job.active:
            jobs.amend(db, job.id, Request.decoded(job.request).with_wishes_of(request).encoded(), batched)
            return Submitted(current.id, cached=False, already_running=True)
        if cached := not requests.lacking(db, current, request):
            if job and job.state == "error":
                jobs.clear(db, current.id)
        else:
            _enqueue(db, current.id, request, [url] if url else [], batched)
        return Submitted(current.id, cached, already_running=False)


def _enqueue(db: Database, subject: str, request: Request, sources: list[str], batched: bool) -> None:
    job = jobs.enqueue(db, subject, request.encoded(), batched, request.slot)
    with failing_as("CACHE_WRITE_FAILED", OSError):
        requests.save_sources(db, job, sources)


def _missing(path: Path) -> VideoContextError:
    return VideoContextError("FILE_NOT_FOUND", f"There is no file at {text.readable(path)[:300]}. Give its full path.")


def _submit_known(db: Database, video: Video, request: Request, collection: str | None, batched: bool) -> Submitted:
    path = naming.source_path(video)
    if not path:
        return queue(db, video, request, collection, batched)
    if naming.source_state(db, video) == "intact":
        return queue(db, _register_file(db, path), request, collection, batched)
    if set(requests.lacking(db, video, request)) - {"vectors"}:
        raise VideoContextError(
            "FILE_NOT_FOUND", f"{text.readable(path)} is gone or has changed. Give the file's path."
        )
    return queue(db, video, request, collection, batched)


def _register_file(db: Database, path: Path) -> Video:
    origin = Origin(kind="local", provider="file", locator=path.as_uri(), stamp=local.stamp(path))
    if (known := videos.find(db, origin.locator)) and known.source == origin:
        return known
    identity = local.identify(path)
    about = None if videos.find(db, identity.name) else _described(path)
    with db.writing():
        if video := videos.find(db, identity.name):
            video = videos.update(db, video, source=origin)
        else:
            taken = videos.find(db, identity.id)
            video = videos.add(
                db, local.spare_id(identity) if taken else identity.id, origin, about or _described(path)
            )
        videos.alias(db, video, identity.name, origin.locator)
    return video


def _described(path: Path) -> About:
    from video_context.media import probe
    from video_context.sources import recording

    return recording.described(probe.probe(path))


def _submit_url(db: Database, url: str, request: Request, collection: str | None, batched: bool) -> Submitted:
    video_id, locator = urls.video_id(url), urls.public(url)
    if not request.settings.get("allow_private_urls") and not videos.find(db, video_id):
        guard.check_host(urlsplit(url).hostname or "", resolve=False)
    with db.writing():
        if jobs.batch_collection(db, video_id) and jobs.is_under_way(db, video_id):
            return Submitted(video_id, cached=False, already_running=True)
        provider = "youtube" if urls.youtube_id(url) else "generic"
        origin = Origin(kind="url", provider=provider, locator=locator)
        video = videos.find(db, video_id) or videos.add(db, video_id, origin, About(title=text.clean(locator)[:200]))
        return queue(db, video, request, collection, batched, url)
