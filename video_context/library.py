"""The public API. Each method marked as an operation is also an MCP tool and a command."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field

from video_context import arguments as a
from video_context import clock, limits, results, settings
from video_context.errors import VideoContextError, failing_as
from video_context.ingest import status, submit, upkeep, workers
from video_context.ingest.request import Request
from video_context.operation import operation
from video_context.records import Box, Fetching, Kind
from video_context.sources import local, naming
from video_context.store import content, jobs, passages, quota, videos
from video_context.store.database import Database
from video_context.store.video import Video

if TYPE_CHECKING:
    from video_context.search.answer import Searcher

_EVERY = 1 << 60


class Library:
    """The videos indexed under one cache folder. Keyword arguments override settings, as `cache_dir=...` does."""

    def __init__(self, **overrides: Any) -> None:
        self.settings = settings.load(**overrides)
        self._database = Database(self.settings.root)
        self._slot: int | None = None
        self._opened, self._opening = False, threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Jobs go on in their workers."""
        self._database.close()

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
        collection: a.Into = None,
        pin: Annotated[bool, Field(description="Keep it from being evicted from the cache.")] = False,
        wait_seconds: a.Wait = 0,
    ) -> results.Ingest:
        """Index what is said and shown in a video. The work goes on in the background; what is already indexed is
        not done again."""
        request = Request(
            whisper_fallback=whisper_fallback,
            force=force,
            visual=visual,
            embed=embed,
            language=language,
            force_whisper=force_whisper,
            pin=pin,
            slot=self._slot,
            settings=dict(self.settings),
        )
        if isinstance(url_or_path, list):
            limits.check("The number of sources", len(url_or_path), limits.BATCH_VIDEOS, "Ingest them in parts.")
            return self._followed(submit.submit_batch(self._db, url_or_path, request, collection), wait_seconds)
        return self._followed(submit.submit(self._db, url_or_path, request, collection), wait_seconds)

    @operation(read_only=True)
    def get_ingest_status(self, video_id: a.Video, wait_seconds: a.Wait = 0) -> results.Status:
        """How far the ingest of a video or batch has come, what can be used so far, and what is missing. The last
        stage is done or error."""
        subject = self._subject(video_id)
        status.wait(self._db, subject, wait_seconds)
        return status.of(self._db, subject)

    @operation(read_only=True)
    def search_videos(
        self,
        query: Annotated[str, Field(description='A question, keywords or an "exact phrase".')],
        video_id: Annotated[a.Name | list[a.Name] | None, Field(description="Only this video, or these.")] = None,
        limit: Annotated[int, Field(ge=1, le=100, description="The most hits to return.")] = 8,
        collection: a.Within = None,
        kind: Annotated[Kind | None, Field(description="Only what is said, or only what is shown.")] = None,
        start: a.Start = None,
        end: a.End = None,
        mode: Annotated[
            Literal["hybrid", "exact"], Field(description="exact lists every occurrence in order, with counts.")
        ] = "hybrid",
        offset: a.Offset = 0,
    ) -> results.Search:
        """Find the moments at which something is said or shown, by words and by meaning. If weak is true, nothing
        matches well."""
        scope = self._scope(video_id, collection, kind, start, end)
        return self._searcher.search(query, scope, mode, offset, limit)

    @operation(read_only=True)
    def get_video_timeline(self, video_id: a.Video) -> results.Timeline:
        """An overview of one video: its details, and its chapters or else an outline of its slides and topics."""
        from video_context.search import outline

        db, video = self._db, self._use(video_id)
        about = video.about
        chapters = [results.ChapterEntry(title=title, start_seconds=start) for start, title in about.chapters]
        shown = results.fitting(chapters, 20_000)
        with db.reading():
            speech = list(passages.of_video(db, video.key, "speech").values())
            screen = content.placements(db, video.key)
        entries = [] if len(chapters) > 1 else outline.outline(speech, screen, about.duration or 1)
        running = jobs.is_under_way(db, video.id)
        notes = status.notes(db, video, running) + ["It is still being ingested."] * running
        return results.Timeline(
            video_id=video.id,
            title=about.title,
            source=status.source(video),
            creator=about.creator,
            published_at=about.published_at,
            duration_seconds=about.duration,
            capabilities=status.capabilities(db, video),
            chapters=shown,
            outline=[results.OutlineEntry(start_seconds=start, text=label) for start, label in entries],
            notes=notes + [f"Only {len(shown)} of {len(chapters)} chapters are listed."] * (len(shown) < len(chapters)),
        )

    @operation(read_only=True)
    def get_transcript(
        self,
        video_id: a.Video,
        start: a.Start = None,
        end: a.End = None,
        delivery: Annotated[
            Literal["inline", "file"], Field(description="file writes the whole range and returns its path.")
        ] = "inline",
        format: Annotated[a.Format, Field(description="docx always comes as a file.")] = "txt",
        slides: a.Slides = False,
    ) -> results.TranscriptPage:
        """Read what is said, with timestamps. If truncated, call again with start set to resume_at_seconds."""
        from video_context.export import transcripts

        video, span = self._use(video_id), clock.parse_range(start, end)
        if delivery == "file" or format == "docx" or slides:
            return transcripts.cached_file(self._db, video, span, format, slides)
        return transcripts.page(self._db, video, span, format)

    @operation(read_only=True)
    def peek_frame(self, video_id: a.Video, timestamp: a.Time, return_image: a.ReturnImage = True) -> results.Frame:
        """See the frame at a moment, with its lines of text and their boxes."""
        return self._look(video_id, timestamp, None, return_image)

    @operation(read_only=True)
    def crop_region(
        self,
        video_id: a.Video,
        timestamp: a.Time,
        bbox: Annotated[
            Sequence[float],
            Field(min_length=4, max_length=4, description="[x0, y0, x1, y1], from 0 to 1, origin top left."),
        ],
        return_image: a.ReturnImage = True,
    ) -> results.Frame:
        """Zoom in on part of a frame at full resolution, and read its text again. Boxes are in the frame's terms."""
        return self._look(video_id, timestamp, (bbox[0], bbox[1], bbox[2], bbox[3]), return_image)

    @operation()
    def repair_embeddings(
        self,
        video_id: a.Video,
        force: Annotated[bool, Field(description="Replace vectors that are already there.")] = False,
        wait_seconds: a.Wait = 0,
    ) -> results.Ingest:
        """Make a video searchable by meaning, from its stored text."""
        video, request = naming.require(self._db, video_id), upkeep.repair(self.settings, force)
        return self._followed(submit.queue(self._db, video, request, None, batched=False), wait_seconds)

    @operation(read_only=True)
    def list_videos(
        self,
        collection: a.Within = None,
        limit: Annotated[int, Field(ge=1, le=500, description="The most videos to return.")] = 50,
        offset: a.Offset = 0,
    ) -> results.Listing:
        """List the videos in the library, newest first, with its collections and its size."""
        db = self._db
        workers.tend(db)
        with db.reading():
            page = [status.listed(video, jobs.of(db, video.id)) for video in videos.page(db, collection, offset, limit)]
            page, count = results.fitting(page, 26_000), videos.count(db, collection)
            return results.Listing(
                count=count,
                videos=page,
                cache_gb=quota.gigabytes(videos.used_bytes(db)),
                budget_gb=quota.gigabytes(quota.budget(db)),
                collections=dict(list(videos.collections(db).items())[:50]),
                next_offset=offset + len(page) if offset + len(page) < count else None,
            )

    @operation(destructive=True)
    def delete_video(self, video_id: a.Video) -> results.Deletion:
        """Remove a video's index and cancel its ingest. The source file is never touched."""
        db = self._db
        video = naming.find(db, video_id)
        if not video and (batch := naming.find_batch(db, video_id)):
            self.stop_ingest(batch)
            jobs.delete_batch(db, batch)
            return results.Deletion(video_id=batch, deleted=True, already_released=False)
        if video:
            quota.release(db, [video])
            db.shrink()
        name = video.id if video else naming.shown(video_id)
        return results.Deletion(video_id=name, deleted=video is not None, already_released=video is None)

    @operation(destructive=True)
    def prune_cache(
        self, dry_run: Annotated[bool, Field(description="Only say what would be removed.")] = True
    ) -> results.Pruning:
        """If the cache is over its quota, evict the least recently used videos, down to 90% of it."""
        db = self._open(prune=False)
        victims, before, after = quota.prune(db, partial(naming.is_replaceable, db), dry_run)
        shown = results.fitting([status.listed(video, None) for video in victims])
        notes = [f"Only {len(shown)} of {len(victims)} candidates are listed."] * (len(shown) < len(victims))
        notes += ["What remains is pinned, being ingested or just ingested."] * (after > quota.budget(db))
        return results.Pruning(
            dry_run=dry_run,
            candidates=shown,
            released_count=0 if dry_run else len(victims),
            before_gb=quota.gigabytes(before),
            after_gb=quota.gigabytes(after),
            note=" ".join(notes) or None,
        )

    def wait(self, video_id: str) -> results.Status:
        """Block until the ingest of a video or batch has ended, however long that takes."""
        while (state := self.get_ingest_status(video_id, a.MOST_WAIT_SECONDS)).running:
            pass
        return state

    def pin_video(self, video_id: str, pinned: bool = True) -> results.ListedVideo:
        """Keep a video from being evicted when the cache is over its quota."""
        video = videos.update(self._db, naming.require(self._db, video_id), pinned=pinned)
        return status.listed(video, jobs.of(self._db, video.id))

    @contextmanager
    def on_cluster(self, address: str) -> Iterator[None]:
        """Ingests that start inside the block are extracted by a Dask cluster, and stop when it is left."""
        from video_context.ingest import cluster

        with cluster.driving(self._db, address) as self._slot:
            try:
                yield
            finally:
                self._slot = None

    def script(self, video_id: str) -> results.Script:
        """What a player needs: every word and slide with its time."""
        from video_context.export import script

        return script.of(self._db, self._use(video_id))

    def thumbnail(self, video_id: str, timestamp: a.Start = None, side: int = 400) -> bytes | None:
        """A small JPEG, or None where there is no picture."""
        from video_context import looking

        seconds = None if timestamp is None else clock.parse(timestamp)
        return looking.thumbnail(self._db, self.settings, naming.require(self._db, video_id), seconds, side)

    def source_file(self, video_id: str) -> Path | None:
        """The local file, while it still holds what was indexed."""
        video = naming.require(self._db, video_id)
        return naming.source_path(video) if naming.source_state(self._db, video) == "intact" else None

    def export_name(self, video_id: str, format: a.Format) -> str:
        from video_context.export import transcripts

        return transcripts.file_name(naming.require(self._db, video_id), format)

    def stop_ingest(self, video_id: str) -> None:
        """Stop the ingest of a video or batch. What is done is kept, and ingesting again resumes."""
        why = VideoContextError("INGEST_INTERRUPTED", "The ingest was stopped. Ingest again to resume.")
        jobs.stop(self._db, self._subject(video_id), why)

    def render_transcript(
        self, video_id: str, format: a.Format = "txt", start: a.Start = None, end: a.End = None, slides: bool = False
    ) -> bytes:
        """The complete transcript, as the bytes of a file in that format."""
        from video_context.export import transcripts

        form, span = transcripts.format_for(None, format), clock.parse_range(start, end)
        return transcripts.render(transcripts.load(self._db, self._use(video_id), span, form, slides), form)

    def export_transcript(
        self,
        video_id: str,
        output: str | Path,
        format: a.Format | None = None,
        start: a.Start = None,
        end: a.End = None,
        slides: bool = False,
        overwrite: bool = False,
    ) -> results.Export:
        """Write the complete transcript to a file, by default in the format of its extension."""
        from video_context.export import transcripts

        path, video = local.as_path(str(output)), self._use(video_id)
        if path.is_dir():
            path /= transcripts.file_name(video, format or "txt")
        form, span = transcripts.format_for(path, format), clock.parse_range(start, end)
        transcripts.to_file(self._db, video, span, form, slides, path, overwrite)
        return results.Export(files=[local.readable(path)], skipped=[])

    def export_library(
        self,
        folder: str | Path,
        format: a.Format = "txt",
        collection: str | None = None,
        slides: bool = False,
        overwrite: bool = False,
    ) -> results.Export:
        """Write every transcript to a folder, with index.csv."""
        from video_context.export import transcripts

        naming.videos_in(self._db, None, collection)
        chosen, form = videos.page(self._db, collection)[::-1], transcripts.format_for(None, format)
        return transcripts.to_folder(self._db, chosen, form, slides, local.as_path(str(folder)), overwrite)

    def mentions(
        self,
        query: str,
        video_id: str | list[str] | None = None,
        collection: str | None = None,
        kind: Kind | None = None,
        start: a.Start = None,
        end: a.End = None,
    ) -> results.Search:
        """Every exact occurrence at once, with no paging."""
        scope = self._scope(video_id, collection, kind, start, end)
        return self._searcher.search(query, scope, "exact", 0, _EVERY, paged=False)

    def doctor(self) -> results.Diagnosis:
        """Check the installation. Changes nothing, and needs no network."""
        from video_context.toolchain import doctor

        return doctor.examine(self.settings)

    def setup(
        self, everything: bool = False, update: bool = False, fetching: Fetching | None = None
    ) -> results.Diagnosis:
        """Download and load the models now, rather than on first use."""
        from video_context.ingest import setup

        setup.install(self.settings, self._db.setting("embed_model"), everything, update, fetching or (lambda *_: None))
        return self.doctor()

    def open(self) -> None:
        """Do the upkeep now that the first call would do: apply the quota, and resume what is queued."""
        self._open(prune=True)

    @property
    def _db(self) -> Database:
        return self._open(prune=True)

    def _open(self, prune: bool) -> Database:
        with self._opening, failing_as("CACHE_WRITE_FAILED", OSError):
            if not self._opened:
                upkeep.on_opening(self._database, self.settings, prune)
                self._opened = True
        return self._database

    @cached_property
    def _searcher(self) -> "Searcher":
        from video_context.search.answer import Searcher

        return Searcher(self._db, self.settings)

    def _scope(
        self, named: str | list[str] | None, collection: str | None, kind: Kind | None, start: a.Start, end: a.End
    ) -> Any:
        from video_context.search.catalog import Scope

        keys = naming.videos_in(self._db, [named] if isinstance(named, str) else named, collection)
        return Scope(keys, kind, *clock.parse_range(start, end))

    def _subject(self, name: str) -> str:
        return naming.find_batch(self._db, name) or naming.require(self._db, name).id

    def _use(self, name: str) -> Video:
        video = naming.require(self._db, name)
        with self._db.unless_busy():
            videos.touch(self._db, [video.key])
        return video

    def _look(self, name: str, timestamp: float | str, box: Box | None, with_image: bool) -> results.Frame:
        from video_context import looking

        return looking.look(self._db, self.settings, self._use(name), clock.parse(timestamp), box, with_image)

    def _followed(self, submitted: submit.Submitted, seconds: float) -> results.Ingest:
        workers.tend(self._db)
        status.wait(self._db, submitted.subject, seconds)
        state = status.of(self._db, submitted.subject)
        return results.Ingest(
            **dict(state), cached=submitted.cached, already_running=submitted.already_running, next=state.next_step()
        )
