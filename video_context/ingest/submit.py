"""Taking a source in: naming it, and queueing whatever work it still needs. It is quick for a source of any size."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Metadata
from video_context.ingest import file_registration, planner, retention
from video_context.ingest.payloads import BatchPayload, IngestPayload, StagesPayload, read_payload
from video_context.ingest.registry import STAGES
from video_context.ingest.stage import VideoState
from video_context.jobs import payloads
from video_context.jobs.payloads import Caller
from video_context.sources import local, naming, urls
from video_context.store import batch_items, job_queue, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Origin, Video

_PATH_CHARACTERS = 300  # in a message
_TITLE_CHARACTERS = 200


class Submitted(NamedTuple):
    """What came of asking for a job."""

    subject: str
    cached: bool = False  # There was nothing left to do.
    already_running: bool = False


def queue(db: Database, video: Video, payload: StagesPayload, caller: Caller) -> Submitted:
    """Queue a job for what the video lacks, or add to the job of that kind that is under way."""
    with db.writing():
        video = videos.current(db, video)
        videos.touch(db, [video.key])
        stages = planner.plan(VideoState(db, video, payload.options, caller.settings), payload.stages)
        job = job_queue.find(db, video.id, payload.kind)
        if isinstance(payload, IngestPayload) and payload.stages:
            _forget_errors(db, video)
        if job and job.active:
            job_queue.set_payload(db, job.id, read_payload(job).merged_with(payload).as_json())
            job_id = job.id
        elif stages:
            job_id = payloads.enqueue(db, video.id, payload, caller)
        else:
            if job and job.error and payload.stages:  # All that is asked for is there now.
                job_queue.forget_error(db, job.id)
            return Submitted(video.id, cached=True)
        if not caller.batched:
            job_queue.prioritize(db, video.id)
        if video.source.kind == "url" and planner.needs_source(stages) and not payloads.load_sources(db, job_id):
            payloads.save_sources(db, job_id, [_whole_url(db, video)])
        return Submitted(video.id, already_running=job is not None and job.active)


def _forget_errors(db: Database, video: Video) -> None:
    """Let a new ingest take the place of whatever failed before it, since it may remove the cause."""
    for job in job_queue.for_subject(db, video.id):
        if job.error:
            job_queue.forget_error(db, job.id)


def _whole_url(db: Database, video: Video) -> str:
    """Return the URL with its secrets, which another of the video's jobs may hold where this process does not."""
    for job in job_queue.for_subject(db, video.id):
        if job.active and (sources := payloads.load_sources(db, job.id)):
            return sources[0]
    return urls.to_fetch(video.id, video.source.locator)


@dataclass(frozen=True)
class Submitter:
    """Queues the same ingest for any number of sources."""

    db: Database
    notebook: Notebook
    payload: IngestPayload
    caller: Caller
    collection: str | None

    def submit(self, name: str) -> Submitted:
        """Take in a file, a folder, a URL, a YouTube id, or the id of a video that the library knows."""
        path, bare = local.as_path(name), local.unquoted(name)
        if not bare:
            raise VideoContextError("INVALID_ARGUMENT", "The name is empty.", "Give a file, a folder or a URL.")
        if path.is_dir():
            return self.submit_batch([str(path)], text.readable(path.resolve().name))
        if path.exists():
            return self._submit_file(path, self.payload)
        if url := urls.as_url(bare):
            return self._submit_url(url)
        if known := naming.find(self.db, name) or self._restored(name):
            return self._submit_known(known)
        if urls.YOUTUBE_ID.fullmatch(bare):
            return self._submit_url(urls.watch_url(bare))
        problem = f"There is no file at {text.readable(path)[:_PATH_CHARACTERS]}."
        hint = "Check the path." if Path(bare).is_absolute() else "Give its full path."
        raise VideoContextError("FILE_NOT_FOUND", problem, hint)

    def submit_batch(self, names: list[str], default_collection: str | None = None) -> Submitted:
        """Queue a job that lists and names the sources, which may take long."""
        sources = []
        for name in names:
            path = local.as_path(name)
            sources.append(str(path) if path.exists() else name)
        batch = naming.batch_id(sources)
        with self.db.writing():
            if job_queue.is_under_way(self.db, batch):
                return Submitted(batch, already_running=True)
            batch_items.open_batch(self.db, batch, self.collection or default_collection or batch)
            payload = BatchPayload(**dict(self.payload))
            job_id = payloads.enqueue(self.db, batch, payload, self.caller._replace(batched=False))
            payloads.save_sources(self.db, job_id, sources)
        return Submitted(batch)

    def _restored(self, name: str) -> Video | None:
        saved = retention.saved_as(self.notebook, name)
        return retention.restore(self.db, self.notebook, saved) if saved else None

    def _queue(self, video: Video, payload: IngestPayload) -> Submitted:
        with self.db.writing():
            video = retention.apply_choices(self.db, self.notebook, video, self.collection, payload.pin)
            return queue(self.db, video, payload, self.caller)

    def _submit_file(self, path: Path, payload: IngestPayload) -> Submitted:
        file = file_registration.examine(self.db, path)
        with self.db.writing():  # so that no new video is ever seen without its job
            return self._queue(file_registration.register(self.db, self.notebook, file), payload)

    def _submit_known(self, video: Video) -> Submitted:
        """Take in a video that is named by its id. Without its file, only what is stored can be worked on."""
        payload = self.payload
        path = naming.source_path(video)
        if not path:
            return self._queue(video, payload)
        if naming.source_state(self.db, video) == "intact":
            return self._submit_file(path, payload)
        state = VideoState(self.db, video, payload.options, self.caller.settings)
        if not payload.options.force:  # Without the file, whatever was read from its picture has to do.
            has_picture_results = video.screen is not None
            stages = [name for name in payload.stages if STAGES[name].reads != "picture" or not has_picture_results]
            payload = payload.model_copy(update={"stages": stages})
        if planner.needs_source(planner.plan(state, payload.stages)):
            problem = f"{text.readable(path)} is gone or has changed."
            raise VideoContextError("FILE_NOT_FOUND", problem, "Give the file's path.")
        return self._queue(video, payload)

    def _submit_url(self, url: str) -> Submitted:
        from video_context.sources import address_guard

        db = self.db
        video_id, locator = urls.video_id(url), urls.public(url)
        if not self.caller.settings.allow_private_urls and not videos.find(db, video_id):
            address_guard.check_host(urlsplit(url).hostname or "", resolve=False)
        with db.writing():
            if batch_items.batch_collection(db, video_id) and job_queue.is_under_way(db, video_id):
                return Submitted(video_id, already_running=True)
            video = videos.find(db, video_id)
            if not video:
                origin = Origin(kind="url", provider="youtube" if urls.youtube_id(url) else "generic", locator=locator)
                video = videos.add(db, video_id, origin, Metadata(title=text.clean(locator)[:_TITLE_CHARACTERS]))
            urls.remember(video.id, url)
            return self._queue(video, self.payload)
