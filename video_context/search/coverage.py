"""Telling what a search could not cover, so that its hits or its count are not taken for the whole."""

from video_context.core import text
from video_context.search.scope import Scope
from video_context.store import job_queue, quota, retained, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook

_MOST_NAMED = 3  # videos
_TITLE_BYTES = 80


def unfinished_videos(db: Database, scope: Scope) -> list[str]:
    """Return a sentence about the scope's videos that are still being ingested, and one about those that failed."""
    waiting = job_queue.videos_under_way(db)
    failed = videos.partly_indexed(db) - waiting
    if scope.videos is not None:
        waiting &= set(scope.videos)
        failed &= set(scope.videos)
    notes = []
    if waiting:
        verb = "is" if len(waiting) == 1 else "are"
        notes.append(f"{text.counted(len(waiting), 'video')} {verb} still being ingested, so there may be more.")
    if failed:
        example, _ = videos.titles(db, [min(failed)])[min(failed)]
        notes.append(
            f"The ingest of {text.counted(len(failed), 'video')} failed in whole or part, so there may be more. "
            f"See the status of {example}."
        )
    return notes


def absent_videos(db: Database, notebook: Notebook, scope: Scope) -> str | None:
    """Return a warning about the scope's videos that have left the index, if there are any."""
    video_ids = scope.find_absent()
    if not video_ids:
        return None
    names = []
    for video_id in sorted(video_ids)[:_MOST_NAMED]:
        known = retained.find(notebook, video_id)
        title = known.title if known else quota.evicted_title(db, video_id)
        names.append(f"{text.shortened(title, _TITLE_BYTES)} ({video_id})" if title else video_id)
    if len(video_ids) > len(names):
        names.append("and more")
    return (
        f"This leaves out {text.counted(len(video_ids), 'video')} that the cache no longer holds: "
        f"{', '.join(names)}. Ingest one again to search it, or delete it to have it forgotten."
    )
