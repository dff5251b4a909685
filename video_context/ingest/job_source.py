"""The source of a running job: opening it, and finding out that it is a playlist or another video's copy."""

from pathlib import Path
from urllib.parse import urlsplit

from video_context.core import paths, text
from video_context.core.errors import VideoContextError
from video_context.core.records import MediaFormat, Metadata
from video_context.ingest import batches, file_registration, pacing, retention, submit
from video_context.ingest.extraction import Extraction, LocalExtraction
from video_context.ingest.payloads import MeasurePayload, read_payload
from video_context.jobs import payloads
from video_context.jobs.reporter import Cancelled
from video_context.jobs.runner import RunningJob
from video_context.sources import identity, local, naming, urls
from video_context.store import job_queue, retained, videos
from video_context.store.video_record import Video

_OPENED_SHARE = 0.02  # of a job


class Redirected(Exception):
    """The source turned out to be a playlist, or a video that the library has under another name. The job is over."""


class JobSource:
    """One video's file or URL, for the length of one job."""

    def __init__(self, running: RunningJob) -> None:
        video = videos.find(running.db, running.job.subject)
        if not video:
            raise Cancelled
        self._running = running
        self._db = running.db
        self._reporter = running.reporter
        self._key = video.key
        self._origin = video.source
        self._path = naming.source_path(video)
        self._whole_url: str | None = None  # The stored one lacks its secrets.
        self.extraction = self._extraction_for(self._path or video.source.locator)

    @property
    def video(self) -> Video:
        """The video as it is stored now."""
        video = videos.by_key(self._db, self._key)
        if not video:
            raise Cancelled
        return video

    def open(self) -> None:
        """Read and store what the source says of itself. Raise Redirected if it is not this video's."""
        self._reporter.begin("reading the source", _OPENED_SHARE)
        self.check_unchanged()
        if not self._path and not self._whole_url:
            self._use_whole_url()
        found = self.extraction.describe()
        if found.entries is not None:
            batches.convert_to_batch(self._running, self.video, found.about.title)
            batches.queue_ingests(self._running, found.entries, from_web=True)
            raise Redirected
        if found.site_name:
            self._also_known_as(found.site_name)
        self.store_description()

    def close(self) -> None:
        """Give up what the extraction holds."""
        self.extraction.close()

    def store_description(self) -> None:
        """Store what the source says of itself, to which a stage's download may have added.

        A measurement of an ingested video updates only its length and its format.
        """
        found = self.extraction.describe()
        with self._reporter.writing():
            video = self.video
            measured = {
                "duration": found.about.duration or video.about.duration,
                "format": _fuller_format(found.about, video.about),
            }
            if self._running.job.kind == MeasurePayload.kind and (video.transcript or video.screen):
                # It may be reading a copy with another name, or without the .info.json that gave the title.
                videos.update(self._db, video, about=video.about.model_copy(update=measured))
                return
            about = found.about.model_copy(update=measured)
            source = video.source.model_copy(update={"provider": found.provider})
            video = videos.update(self._db, video, about=about, source=source)
            videos.set_notes(self._db, video, "source", found.notes)

    def check_unchanged(self) -> None:
        """Raise if the file no longer holds what the job was queued for."""
        if not self._path or paths.stamp(self._path) == self._origin.stamp:
            return
        if naming.source_state(self._db, self.video.model_copy(update={"source": self._origin})) != "intact":
            problem = f"{text.readable(self._path.name)} was changed or moved while it waited or was read."
            raise VideoContextError("INGEST_INTERRUPTED", problem, "Ingest it again once it is complete.")

    def stop_batch_at_rate_limit(self) -> None:
        """Cancel the waiting videos from the same site in this job's batch."""
        batches.stop_at_rate_limit(self._db, self._running.job, urlsplit(self._origin.locator).hostname or "")

    def hash_whole_file(self, only_if_doubtful: bool) -> None:
        """Hash a large file, which got its id from samples. It is doubtful if those equal another file's."""
        if not self._path or videos.alias_after(self._db, self._key, "sha256:") or not self._path.exists():
            return
        if only_if_doubtful and local.identify(self._path).id == self.video.id:
            return
        self._reporter.begin("identifying", 0)
        name = local.content_name(self._path, self._reporter.progress)
        self.check_unchanged()
        with self._reporter.writing():
            self._record_hash(name)
        self._also_known_as(name)

    def _extraction_for(self, source: Path | str) -> Extraction:
        running = self._running
        if not running.cluster:
            return LocalExtraction(source, running.folder, running.settings, running.reporter)
        from video_context.ingest.cluster_extraction import ClusterExtraction

        return ClusterExtraction(source, running.folder, running.settings, running.reporter, running.cluster)

    def _use_whole_url(self) -> None:
        job = self._running.job
        given = payloads.load_sources(self._db, job.id)
        self._whole_url = given[0] if given else urls.to_fetch(job.subject, self._origin.locator)
        self.extraction.close()
        self.extraction = self._extraction_for(self._whole_url)
        if job.batched and urls.youtube_id(self._whole_url):
            self._reporter.begin("waiting for its turn", _OPENED_SHARE)
            pacing.wait_for_turn(self._db, self._reporter.progress)

    def _record_hash(self, name: str) -> None:
        """Store the hash. If the notebook has this content under another id, add that video, to merge this one into."""
        sha256 = name.removeprefix("sha256:")
        video = self.video
        video = videos.update(self._db, video, source=video.source.model_copy(update={"sha256": sha256}))
        known_id = identity.id_by_hash(self._running.notebook, video.source.content_id or video.id, sha256)
        if known_id and not videos.find(self._db, known_id) and not videos.find(self._db, name):
            videos.alias(self._db, videos.add(self._db, known_id, video.source, video.about), name)

    def _also_known_as(self, name: str) -> None:
        """Give the video another name. If that is another video's, merge into it, and hand it the jobs."""
        db, notebook = self._db, self._running.notebook
        with self._reporter.writing():
            video = self.video
            original = videos.find(db, name)
            if not original or original.key == video.key:
                videos.alias(db, video, name)
                return
            videos.merge(db, video, original)
            unfinished = [job for job in job_queue.for_subject(db, video.id) if job.active]
            job_queue.delete_all(db, video.id)
            if self._whole_url:
                urls.remember(original.id, self._whole_url)
            else:
                file_registration.seen_at(db, original, video.source)
            original = retention.apply_choices(db, notebook, videos.current(db, original), None, False)
            with retention.when_writable(db):
                retention.save(db, notebook, original)
                retained.forget(notebook, video.id)
            for job in unfinished:
                submit.queue(db, original, read_payload(job), payloads.caller_of(job))
        raise Redirected


def _fuller_format(new: Metadata, stored: Metadata) -> MediaFormat | None:
    """Choose between two descriptions' formats. A job that fetched only the sound knows nothing of the picture."""
    formats = [about.format for about in (new, stored) if about.format]
    return max(formats, key=lambda known: (known.width > 0) + (known.channels > 0), default=None)
