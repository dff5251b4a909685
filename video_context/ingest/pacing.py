"""Keeping a batch under YouTube's rate limit, across all of a library's workers."""

import time

from video_context.core.records import Progress
from video_context.store.database import Database

YOUTUBE_SECONDS = 12  # between videos, since YouTube allows about 300 an hour
_POLL_SECONDS = 0.25


def take_turn(db: Database, now: float) -> float:
    """Reserve the next free moment to start a video, and return it."""
    with db.writing():
        turn = max(now, float(db.setting("next_youtube_start") or 0))
        db.remember("next_youtube_start", turn + YOUTUBE_SECONDS)
    return turn


def wait_for_turn(db: Database, progress: Progress) -> None:
    """Wait until this job may start its video. `progress` is called meanwhile, and may raise."""
    turn = take_turn(db, time.time())
    while (left := turn - time.time()) > 0:
        progress(0)
        time.sleep(min(left, _POLL_SECONDS))
