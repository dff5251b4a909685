"""Keeping the cache under its quota, and reclaiming what interrupted work left behind."""

import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from video_context.store import jobs, passages, videos
from video_context.store.database import Database
from video_context.store.video import Video

GIGABYTE = 1_000_000_000
DEFAULT_GB = 20.0
LOW_WATER = 0.9  # of the quota; stopping short of it spares the next ingest another eviction
_FRESH_SECONDS = 600  # for which the last ingest outlives a quota that it alone exceeds
_COMPACT_SHARE = 0.1  # of the database; after a smaller deletion, FTS5's own merging is left to catch up


class Pruned(NamedTuple):
    victims: list[Video]
    before: int
    after: int


def budget(db: Database) -> int:
    return round((db.setting("max_cache_gb") or DEFAULT_GB) * GIGABYTE)


def gigabytes(size: int) -> float:
    return round(size / GIGABYTE, 6)


def retained(video: Video) -> int:
    return video.index_bytes + video.file_bytes


def plan(candidates: Iterable[Video], used: int, quota: int, replaceable: Callable[[Video], bool]) -> list[Video]:
    """Least recently used first, but those that could not be ingested again last."""
    victims = []
    if used > quota:
        for video in sorted(candidates, key=lambda video: (not replaceable(video), video.accessed_at)):
            if used <= LOW_WATER * quota:
                break
            victims.append(video)
            used -= retained(video)
    return victims


def prune(
    db: Database, replaceable: Callable[[Video], bool], dry_run: bool = False, after: jobs.Job | None = None
) -> Pruned:
    """`after` is the ingest that is just ending, if that is the occasion."""
    before, quota = videos.used_bytes(db), budget(db)
    if before <= quota:
        return Pruned([], before, before)
    with db.reading() if dry_run else db.writing():
        everything, before = videos.least_recently_used(db), videos.used_bytes(db)
        protected = _protected(db, everything, after)
        candidates = [v for v in everything if v.id not in protected and not v.pinned and retained(v)]
        victims = plan(candidates, before, quota, replaceable)
        if dry_run or not victims:
            return Pruned(victims, before, max(0, before - sum(map(retained, victims))))
        release(db, victims)
    db.shrink()
    return Pruned(victims, before, videos.used_bytes(db))


def release(db: Database, victims: list[Video]) -> None:
    with db.writing():
        for video in victims:
            videos.delete(db, video)
        if sum(video.index_bytes for video in victims) > _COMPACT_SHARE * (db.size() - 200_000):
            passages.compact(db)
        db.query("PRAGMA incremental_vacuum")


def _protected(db: Database, by_use: list[Video], after: jobs.Job | None) -> set[str]:
    protected = set(jobs.active(db))
    for batch in jobs.batches_of(db, list(protected)):
        protected |= {item.subject for item in jobs.items(db, batch) if item.subject}
    if after:  # Whoever asked for an ingest that overlapped this one has had no time to use it.
        return protected | jobs.ended_since(db, after.queued_at)
    fresh = jobs.ended_since(db, time.time() - _FRESH_SECONDS) & {video.id for video in by_use[-1:]}
    for batch in jobs.batches_of(db, list(fresh)):
        fresh |= {item.subject for item in jobs.items(db, batch) if item.subject}
    return protected | fresh


def work_folder(db: Database, job: int) -> Path:
    return db.root / "work" / str(job)


def sweep(db: Database, thorough: bool = False) -> None:
    """Remove the folders of ended jobs and, if `thorough`, files that no video refers to."""

    def strays() -> list[Path]:
        working = jobs.active(db)
        names = set(map(str, working.values()))
        found = [path for path in (db.root / "work").glob("*") if path.name not in names]
        if thorough:
            names = set(map(str, videos.keys(db)))
            found += [path for path in (db.root / "videos").glob("*") if path.name not in names]
        return found

    if strays():
        with db.writing():  # A job's folder is made in the transaction that queues it.
            for path in strays():
                shutil.rmtree(path, ignore_errors=True)
