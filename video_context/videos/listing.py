"""Listing the library's videos."""

from datetime import UTC, datetime

from video_context.core import paging
from video_context.core.paging import Paged
from video_context.ingest import status
from video_context.ingest.context import Context
from video_context.store import quota, retained, videos
from video_context.store.database import Database
from video_context.store.video_record import Video
from video_context.videos.results import AbsentVideo, ListedVideo, VideoList


def describe(db: Database, video: Video) -> ListedVideo:
    """Return a video's entry in a list."""
    jobs = status.summarize_jobs(db, video)
    return ListedVideo(
        video_id=video.id,
        title=video.about.title,
        stage=jobs.stage,
        duration_seconds=video.about.duration,
        retained_mb=round(quota.retained(video) / 1e6, 3),
        last_accessed_at=datetime.fromtimestamp(video.accessed_at, UTC).isoformat(timespec="seconds"),
        pinned=video.pinned,
        progress_pct=int(100 * jobs.progress) if jobs.running else None,
    )


def list_videos(context: Context, collection: str | None, offset: int, limit: int) -> Paged[VideoList]:
    """List the videos in the index, and after them those that only the notebook knows."""
    db, notebook = context.db, context.notebook
    with db.reading():
        listed = [describe(db, video) for video in videos.page(db, collection, offset, limit)]
        video_count = videos.count(db, collection)
        kept_names = sorted({name for _, name in retained.memberships(notebook)})
        collections = dict.fromkeys(kept_names, 0) | videos.collections(db)
        absent_ids = sorted(videos.absent(db, retained.ids(notebook, collection)))
        cache_gb = quota.gigabytes(videos.used_bytes(db))
        budget_gb = quota.gigabytes(quota.budget(db, context.settings.max_cache_gb))
    absent = []
    if offset + len(listed) >= video_count:
        for video_id in absent_ids[max(0, offset - video_count) :][:limit]:
            if kept := retained.find(notebook, video_id):
                locator = status.shown_locator(kept.source)
                absent.append(
                    AbsentVideo(video_id=video_id, title=kept.title, locator=locator, text_kept=kept.has_text)
                )

    def first(count: int) -> VideoList:
        shown = listed[:count]
        shown_absent = absent[: count - len(shown)]
        return VideoList(
            count=video_count,
            videos=shown,
            cache_gb=cache_gb,
            budget_gb=budget_gb,
            collections=dict(list(collections.items())[:count]),
            evicted_count=len(absent_ids),
            evicted=shown_absent,
            next_offset=paging.next_offset(offset, len(shown) + len(shown_absent), video_count + len(absent_ids)),
        )

    return Paged(max(len(listed) + len(absent), len(collections)), first)
