"""Keeping the cache under its quota, and reclaiming what interrupted work left behind."""

import logging
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from video_context.core.errors import VideoContextError
from video_context.store import batch_items, job_queue, passages, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)

GIGABYTE = 1_000_000_000
DEFAULT_GB = 20.0
LOW_WATER = 0.9  # of the quota; stopping short of it spares the next ingest another eviction
_FRESH_SECONDS = 600  # for which the last ingest outlives a quota that it alone exceeds
_EMPTY_INDEX_BYTES = 200_000
_COMPACT_SHARE = 0.1  # of the database; after a smaller deletion, FTS5's own merging is left to catch up


class Pruned(NamedTuple):
    """The videos that were or would be evicted, and the cache's size in bytes before and after."""

    victims: list[Video]
    before: int
    after: int


class Eviction(NamedTuple):
    """The record of one evicted video. `cause` is the subject of the job that needed the room."""

    video_id: str
    title: str
    text_kept: bool
    evicted_at: float
    cause: str | None


def budget(db: Database, max_cache_gb: float | None = None) -> int:
    """Return the quota in bytes: the given one, or else the one that the library remembers."""
    return round((max_cache_gb or db.setting("max_cache_gb") or DEFAULT_GB) * GIGABYTE)


def gigabytes(size: int) -> float:
    """Convert bytes to gigabytes, for display."""
    return round(size / GIGABYTE, 6)


def retained(video: Video) -> int:
    """Return how many bytes of the cache a video takes."""
    return video.index_bytes + video.file_bytes


def plan(candidates: Iterable[Video], used: int, quota: int, replaceable: Callable[[Video], bool]) -> list[Video]:
    """Choose the videos to evict: the least recently used first, but last those that cannot be ingested again."""
    victims = []
    if used > quota:
        for video in sorted(candidates, key=lambda video: (not replaceable(video), video.accessed_at)):
            if used <= LOW_WATER * quota:
                break
            victims.append(video)
            used -= retained(video)
    return victims


def prune(
    db: Database,
    quota: int,
    replaceable: Callable[[Video], bool],
    save_text: Callable[[Video], None] | None,
    after: job_queue.Job | None = None,
) -> Pruned:
    """Evict down to the quota, saving first the text of what cannot be ingested again.

    Without `save_text` it is a dry run. `after` is the ingest that is just ending, if that is the occasion.
    """
    before = videos.used_bytes(db)
    if before <= quota:
        return Pruned([], before, before)
    with db.reading():
        everything = videos.least_recently_used(db)
        protected = _protected(db, everything, after)
    candidates = [v for v in everything if v.id not in protected and not v.pinned and retained(v)]
    planned = plan(candidates, before, quota, replaceable)
    if not save_text or not planned:
        return Pruned(planned, before, max(0, before - sum(map(retained, planned))))
    victims = []
    for video in planned:  # One at a time, so that on a full disk each makes room for the next.
        with db.writing():
            current = videos.by_key(db, video.key)
            if not current or current.pinned or current.accessed_at != video.accessed_at:
                continue
            text_kept = not replaceable(current)
            if text_kept:
                save_text(current)
            videos.delete(db, current)
            eviction = Eviction(video.id, video.about.title, text_kept, time.time(), after.subject if after else None)
            db.query("INSERT OR REPLACE INTO evictions VALUES (?, ?, ?, ?, ?)", *eviction)
        shutil.rmtree(videos.folder(db, video.key), ignore_errors=True)
        logger.debug("Evicted %s, which frees %d bytes.", video.id, retained(video))
        victims.append(video)
    reclaim(db, victims)
    return Pruned(victims, before, videos.used_bytes(db))


def reclaim(db: Database, removed: list[Video]) -> None:
    """Give the space of deleted videos back, once their deletion is committed."""
    for video in removed:
        shutil.rmtree(videos.folder(db, video.key), ignore_errors=True)
    with suppress(VideoContextError):  # On a full disk there may be no room for it, and the next deletion catches up.
        if sum(video.index_bytes for video in removed) > _COMPACT_SHARE * (db.size() - _EMPTY_INDEX_BYTES):
            passages.compact(db)
        db.shrink()


def evictions_since(db: Database, moment: float) -> list[Eviction]:
    """Return the evictions at or after that time."""
    return [Eviction(*row) for row in db.query("SELECT * FROM evictions WHERE evicted_at >= ?", moment)]


def evicted_ids(db: Database) -> set[str]:
    """Return the ids of the videos that were evicted and have not been ingested again."""
    return {video_id for (video_id,) in db.query("SELECT video_id FROM evictions")}


def evicted_title(db: Database, video_id: str) -> str | None:
    """Return the title that an evicted video had."""
    title: str | None = db.value("SELECT title FROM evictions WHERE video_id = ?", video_id)
    return title


def was_evicted(db: Database, video_id: str) -> bool:
    """Tell whether a video was evicted and has not been ingested again."""
    return bool(db.query("SELECT 1 FROM evictions WHERE video_id = ?", video_id))


def _protected(db: Database, by_use: list[Video], after: job_queue.Job | None) -> set[str]:
    protected = set(job_queue.active_subjects(db).values())
    for batch in job_queue.batches_of(db, list(protected)):
        protected |= {item.subject for item in batch_items.items(db, batch) if item.subject}
    if after:  # Whoever asked for an ingest that overlapped this one has had no time to use it.
        return protected | job_queue.subjects_ended_since(db, after.queued_at)
    fresh = job_queue.subjects_ended_since(db, time.time() - _FRESH_SECONDS) & {video.id for video in by_use[-1:]}
    for batch in job_queue.batches_of(db, list(fresh)):
        fresh |= {item.subject for item in batch_items.items(db, batch) if item.subject}
    return protected | fresh


def work_folder(db: Database, job: int) -> Path:
    """Return the folder for a job's own files."""
    return db.root / "work" / str(job)


def remove_work_folder(db: Database, job: int) -> None:
    """Remove a job's folder, unless the job is still active."""
    if not job_queue.is_active(db, job):
        shutil.rmtree(work_folder(db, job), ignore_errors=True)


def sweep(db: Database, thorough: bool = False) -> None:
    """Remove the folders of ended jobs and, if `thorough`, files that no video refers to."""

    def strays() -> list[Path]:
        names = set(map(str, job_queue.active_subjects(db)))
        found = [path for path in (db.root / "work").glob("*") if path.name not in names]
        if thorough:
            names = set(map(str, videos.keys(db)))
            found += [path for path in (db.root / "videos").glob("*") if path.name not in names]
        return found

    if strays():
        with db.writing():  # A job's folder is made in the transaction that queues it.
            for path in strays():
                shutil.rmtree(path, ignore_errors=True)
