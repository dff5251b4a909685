"""The status of a batch, and the parts of it that a single video's status shares."""

from collections.abc import Container

from video_context.core import text
from video_context.core.results import Failure
from video_context.ingest.payloads import BatchPayload, IngestPayload
from video_context.ingest.results import (
    BatchEntry,
    BatchStatus,
    IngestStatus,
    SourceInfo,
)
from video_context.store import batch_items, job_queue, quota, videos
from video_context.store.batch_items import BatchItem
from video_context.store.database import Database

_NAMED_VIDEOS = 30


_TITLE_CHARACTERS = 60


def public_stage(job: job_queue.Job | BatchItem) -> str:
    """Return what a job is doing, or else done or error. A cancelled ingest counts as an error."""
    if job.active:
        return job.activity
    return "done" if job.state == "done" else "error"


def eviction_notes(evictions: list[quota.Eviction], causes: Container[str | None]) -> list[str]:
    """Name the videos that were evicted to make room for any of those subjects."""
    evictions = [each for each in evictions if each.cause in causes]
    if not evictions:
        return []
    names = [f"{each.title[:_TITLE_CHARACTERS]} ({each.video_id})" for each in evictions[:_NAMED_VIDEOS]]
    if len(evictions) > len(names):
        names.append(f"{len(evictions) - len(names)} more")
    found = [f"To stay within VCM_MAX_CACHE_GB, this ingest evicted {', '.join(names)}."]
    if saved := sum(each.text_kept for each in evictions):
        found.append(f"The text of {text.counted(saved, 'video')} is kept in the data folder, and returns when named.")
    return found


def build(db: Database, batch: str, collection: str) -> IngestStatus:
    """Return the status of a batch."""
    items = batch_items.items(db, batch)
    job = job_queue.find(db, batch, BatchPayload.kind) or job_queue.find(db, batch, IngestPayload.kind)
    running = job_queue.is_under_way(db, batch)
    ended = [item for item in items if not item.active]
    failed = [item for item in ended if item.error and not item.skipped]
    shares_done = [item.progress if item.active else 1 for item in items if not item.skipped]
    error = None if running else _batch_error(job, failed, len(items))
    if running:
        stage = "listing" if job and job.active else "ingesting"
    else:
        stage = "error" if error else "done"
    remarks = []
    if job:
        remarks += eviction_notes(quota.evictions_since(db, job.queued_at), {item.subject for item in items} - {None})
    if not running:
        remarks += _pointer_to_notes(db, [item.subject for item in ended if item.subject and not item.error])
    return IngestStatus(
        video_id=batch,
        title=collection,
        source=SourceInfo(kind="batch", provider="batch", locator=collection),
        stage=stage,
        progress_pct=int(100 * sum(shares_done) / max(1, len(shares_done))) if running else 100,
        running=running,
        capabilities=None,
        error=error,
        notes=remarks,
        batch=BatchStatus(
            collection=collection,
            total=len(items),
            done=len(ended) - len(failed),
            skipped=sum(item.skipped for item in items),
            failed=len(failed),
            running=[_entry(item) for item in items if item.state == "running"],
            failures=[_entry(item) for item in failed],
        ),
    )


def _batch_error(job: job_queue.Job | None, failed: list[BatchItem], item_count: int) -> Failure | None:
    """Return the error of the batch as a whole: that of its listing, of a full quota, or of all of its videos."""
    if job and job.error:
        return job.error
    for item in failed:
        if item.error and (item.error.code == "INSUFFICIENT_DISK" or len(failed) == item_count):
            return item.error
    return None


def _pointer_to_notes(db: Database, video_ids: list[str]) -> list[str]:
    noted = videos.with_notes(db, video_ids)
    if not noted:
        return []
    names = ", ".join(noted[:_NAMED_VIDEOS])
    if len(noted) > _NAMED_VIDEOS:
        names += " and more"
    return [f"The status of {text.counted(len(noted), 'video')} has notes worth reading: {names}."]


def _entry(item: BatchItem) -> BatchEntry:
    return BatchEntry(
        source=item.source,
        video_id=item.subject,
        stage=public_stage(item),
        progress_pct=int(100 * item.progress),
        error=item.error,
    )
