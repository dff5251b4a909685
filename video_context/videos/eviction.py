"""Taking videos out of the cache: one that is named, or those that exceed the quota."""

from functools import partial

from video_context.core import text
from video_context.core.paging import Paged
from video_context.ingest import batches, retention
from video_context.ingest.context import Context
from video_context.sources import naming
from video_context.store import batch_items, quota, reserve, retained, videos
from video_context.videos import listing
from video_context.videos.results import Deletion, Pruning


def delete(context: Context, name: str) -> Deletion:
    """Remove a video or a batch from the index, and what the notebook retains of it. Its notes stay."""
    db, notebook = context.db, context.notebook
    video = naming.find(db, name)
    if video:
        video_id = video.id
    elif batch := naming.find_batch(db, name):
        batches.stop(db, batch)
        batch_items.delete_batch(db, batch)
        return Deletion(video_id=batch, deleted=True, already_released=False)
    elif kept := retention.kept_as(notebook, name):
        video_id = kept.video_id
    else:
        video_id = naming.display_name(name)
    with reserve.released(db.path):
        with db.writing():  # so that a job that is just ending cannot save it again in between
            was_retained = retained.forget(notebook, video_id)
            videos.forget_eviction(db, video_id)
            if video:
                videos.delete(db, video)
        if video:
            quota.reclaim(db, [video])
    deleted = video is not None or was_retained
    return Deletion(video_id=video_id, deleted=deleted, already_released=not deleted)


def prune(context: Context, dry_run: bool) -> Paged[Pruning]:
    """Evict the least recently used videos until the cache is within its quota, or only say which those are."""
    db = context.db
    budget = quota.budget(db, context.settings.max_cache_gb)
    if dry_run:
        pruned = quota.prune(db, budget, partial(retention.is_replaceable, db), save_text=None)
    else:
        with reserve.released(db.path):
            retention.remember_quota(db, context.notebook, context.settings)
            pruned = retention.prune(db, context.notebook)
    candidates = [listing.describe(db, video) for video in pruned.victims]
    notes = []
    irreplaceable = [video for video in pruned.victims if not retention.is_replaceable(db, video)]
    if irreplaceable:
        counted = text.counted(len(irreplaceable), "video")
        notes.append(f"The text of {counted} that cannot be ingested again is kept in the data folder.")
    if pruned.after > budget:
        notes.append("What remains is pinned, being ingested or just ingested.")

    def first(count: int) -> Pruning:
        left_out = [f"Only {count} of {len(candidates)} candidates are listed."] if count < len(candidates) else []
        return Pruning(
            dry_run=dry_run,
            candidates=candidates[:count],
            released_count=0 if dry_run else len(candidates),
            before_gb=quota.gigabytes(pruned.before),
            after_gb=quota.gigabytes(pruned.after),
            note=" ".join(left_out + notes) or None,
        )

    return Paged(len(candidates), first)
