"""Looking after the cache."""

from functools import partial
from typing import Annotated

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import results, text
from video_context.core.operations import operation
from video_context.ingest import retention, status
from video_context.jobs import workers
from video_context.library.base import Base
from video_context.sources import naming
from video_context.store import job_queue, quota, reserve, retained, videos


class Keeping(Base):
    @operation(read_only=True)
    def list_videos(
        self,
        collection: a.CollectionFilter = None,
        limit: Annotated[int, Field(ge=1, le=500, description="The most videos to return.")] = 50,
        offset: a.Offset = 0,
    ) -> results.Listing:
        """List the videos in the library, newest first, with its collections and its size."""
        db = self._db
        workers.ensure_workers(db)
        with db.reading():
            page = [
                status.listed(video, job_queue.of(db, video.id)) for video in videos.page(db, collection, offset, limit)
            ]
            page, count = results.fitting(page, 24_000), videos.count(db, collection)
            memberships = retained.memberships(self._notebook)
            collections = dict.fromkeys(sorted({name for _, name in memberships}), 0) | videos.collections(db)
            absent = videos.absent(db, retained.ids(self._notebook, collection))
            evicted = [
                results.AbsentVideo(
                    video_id=known.video_id,
                    title=known.title,
                    locator=status.shown_locator(known.source),
                    text_kept=known.has_text,
                )
                for video_id in sorted(absent)[max(0, offset - count) :][:limit]
                if (known := retained.find(self._notebook, video_id))
            ]
            more = results.following(offset, page, count)
            evicted = [] if more else results.fitting(evicted, 8000)
            return results.Listing(
                count=count,
                videos=page,
                cache_gb=quota.gigabytes(videos.used_bytes(db)),
                budget_gb=quota.gigabytes(quota.budget(db, self.settings.max_cache_gb)),
                collections=dict(list(collections.items())[:50]),
                evicted_count=len(absent),
                evicted=evicted,
                next_offset=results.following(offset, [*page, *evicted], count + len(absent)),
            )

    @operation(destructive=True)
    def delete_video(self, video_id: a.VideoName) -> results.Deletion:
        """Remove a video's index and cancel its ingest. The source file is never touched."""
        db = self._db
        video = naming.find(db, video_id)
        if not video and (batch := naming.find_batch(db, video_id)):
            job_queue.stop(db, batch, job_queue.STOPPED)
            job_queue.delete_batch(db, batch)
            return results.Deletion(video_id=batch, deleted=True, already_released=False)
        saved = None if video else retention.kept_as(self._notebook, video_id)
        name = video.id if video else saved.video_id if saved else naming.display_name(video_id)
        with reserve.released(db.path):
            with db.writing():  # so that a job that is just ending cannot save it again in between
                was_kept = retained.forget(self._notebook, name)
                videos.forget_eviction(db, name)
                if video:
                    videos.delete(db, video)
            if video:
                quota.reclaim(db, [video])
        deleted = video is not None or was_kept
        return results.Deletion(video_id=name, deleted=deleted, already_released=not deleted)

    @operation(destructive=True)
    def prune_cache(
        self, dry_run: Annotated[bool, Field(description="Only say what would be removed.")] = True
    ) -> results.Pruning:
        """If the cache is over its quota, evict the least recently used videos, down to 90% of it."""
        db = self._db
        budget = quota.budget(db, self.settings.max_cache_gb)
        if dry_run:
            victims, before, after = quota.prune(db, budget, partial(retention.is_replaceable, db), save_text=None)
        else:
            with reserve.released(db.path):
                retention.remember_quota(db, self._notebook, self.settings)
                victims, before, after = retention.prune(db, self._notebook)
        shown = results.fitting([status.listed(video, None) for video in victims])
        notes = []
        if len(shown) < len(victims):
            notes.append(f"Only {len(shown)} of {len(victims)} candidates are listed.")
        if gone := sum(not retention.is_replaceable(db, video) for video in victims):
            notes.append(
                f"The text of {text.counted(gone, 'video')} that cannot be ingested again is kept in the data folder."
            )
        if after > budget:
            notes.append("What remains is pinned, being ingested or just ingested.")
        return results.Pruning(
            dry_run=dry_run,
            candidates=shown,
            released_count=0 if dry_run else len(victims),
            before_gb=quota.gigabytes(before),
            after_gb=quota.gigabytes(after),
            note=" ".join(notes) or None,
        )

    def pin_video(self, video_id: str, pinned: bool = True) -> results.ListedVideo:
        """Keep a video from being evicted when the cache is over its quota."""
        video = retention.pin(self._db, self._notebook, self._use(video_id), pinned)
        return status.listed(video, job_queue.of(self._db, video.id))
