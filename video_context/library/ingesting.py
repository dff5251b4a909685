"""Taking videos in, and following their jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import limits, results
from video_context.core.operations import operation
from video_context.ingest import measuring, retention, status, submit, upkeep
from video_context.ingest.request import Request
from video_context.jobs import workers
from video_context.library.base import Base
from video_context.sources import naming
from video_context.store import job_queue

TrackNumber = Annotated[int, Field(ge=1)]


class Ingesting(Base):
    @operation(online=True)
    def ingest_video(
        self,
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
        use_glossary: Annotated[bool, Field(description="Tell Whisper the terms corrected in its collection.")] = False,
        pin: Annotated[bool, Field(description="Keep it from being evicted from the cache.")] = False,
        wait_seconds: a.Wait = 0,
        audio_track: Annotated[
            TrackNumber | Annotated[list[TrackNumber], Field(min_length=1)] | None,
            Field(description="The audio track or tracks to hear, from 1. By default, all that complete each other."),
        ] = None,
    ) -> results.Ingest:
        """Index what is said and shown in a video. The work goes on in the background; what is already indexed is
        not done again."""
        tracks = [audio_track] if isinstance(audio_track, int) else audio_track
        request = Request(
            audio_tracks=sorted(set(tracks)) if tracks else None,
            whisper_fallback=whisper_fallback,
            force=force,
            visual=visual,
            embed=embed,
            language=language,
            force_whisper=force_whisper,
            use_glossary=use_glossary,
            pin=pin,
            slot=self._slot,
            settings=dict(self.settings),
        )
        retention.remember_quota(self._db, self._notebook, self.settings)
        if isinstance(url_or_path, list):
            limits.check("The number of sources", len(url_or_path), limits.BATCH_VIDEOS, "Ingest them in parts.")
            return self._followed(submit.submit_batch(self._db, url_or_path, request, collection), wait_seconds)
        return self._followed(submit.submit(self._db, self._notebook, url_or_path, request, collection), wait_seconds)

    @operation(read_only=True)
    def get_ingest_status(self, video_id: a.VideoName, wait_seconds: a.Wait = 0) -> results.Status:
        """How far the ingest of a video or batch has come, what can be used so far, and what is missing. The last
        stage is done or error."""
        subject = self._subject(video_id)
        status.wait(self._db, subject, wait_seconds)
        return status.build_status(self._db, subject)

    @operation()
    def repair_embeddings(
        self,
        video_id: a.VideoName,
        force: Annotated[bool, Field(description="Replace vectors that are already there.")] = False,
        wait_seconds: a.Wait = 0,
    ) -> results.Ingest:
        """Make a video searchable by meaning, from its stored text."""
        video, request = naming.require(self._db, video_id), upkeep.repair(self.settings, force)
        return self._followed(submit.queue(self._db, video, request, batched=False), wait_seconds)

    def register(self, source: str) -> str:
        """The id of a source, with only as much work as it takes to know its length."""
        request = Request(speech=False, visual=False, embed=False, settings=dict(self.settings))
        video = naming.require(self._db, submit.submit(self._db, self._notebook, source, request, None).subject)
        if video.about.duration is None:
            measuring.ensure(self._db, self.settings, [video], ["levels"], 1)
        return video.id

    def wait(self, video_id: str) -> results.Status:
        """Block until the ingest of a video or batch has ended, however long that takes."""
        while (state := self.get_ingest_status(video_id, a.MOST_WAIT_SECONDS)).running:
            pass
        return state

    def stop_ingest(self, video_id: str) -> None:
        """Stop the ingest of a video or batch. What is done is kept, and ingesting again resumes."""
        job_queue.stop(self._db, self._subject(video_id), job_queue.STOPPED)

    @contextmanager
    def on_cluster(self, address: str) -> Iterator[None]:
        """Ingests that start inside the block are extracted by a Dask cluster, and stop when it is left."""
        from video_context.ingest import cluster

        with cluster.driving(self._db, address) as self._slot:
            try:
                yield
            finally:
                self._slot = None

    def _followed(self, submitted: submit.Submitted, seconds: float) -> results.Ingest:
        workers.ensure_workers(self._db)
        status.wait(self._db, submitted.subject, seconds)
        state = status.build_status(self._db, submitted.subject)
        return results.Ingest(
            **dict(state), cached=submitted.cached, already_running=submitted.already_running, next=state.next_step()
        )
