"""Finding the very file that an edit was made from. Its SHA-256 decides: two large files can share a video id."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from video_context.core import paths, text
from video_context.core.errors import VideoContextError
from video_context.core.records import Progress
from video_context.edit.timeline import EditSource
from video_context.sources import local, naming
from video_context.store import videos
from video_context.store.database import Database

logger = logging.getLogger(__name__)

_PREFIX = "sha256:"
_TRIAL_SECONDS = 1  # of reading, after which the time for the whole file can be told


class OutOfTime(VideoContextError):
    """A file cannot be hashed within the time that a call has left."""

    def __init__(self) -> None:
        super().__init__(
            "STAGE_NOT_READY",
            "A source was touched or moved, and is too large to compare within a call.",
            "Ingest it, then try again.",
        )


def stop_hashing_after(seconds: float) -> Progress:
    """Return a progress function for hashing, which raises OutOfTime once it is plain that it would take longer."""
    began = time.monotonic()
    deadline = began + seconds
    previous = 1.0

    def progress(share: float) -> None:
        nonlocal began, previous
        now = time.monotonic()
        if share <= previous:  # the next file
            began = now
        previous = share
        elapsed = now - began
        if share < 1 and (now > deadline or (elapsed > _TRIAL_SECONDS and began + elapsed / share > deadline)):
            logger.debug("Hashing is given up after %.1f s, with %.0f%% of the file read.", elapsed, 100 * share)
            raise OutOfTime

    return progress


def sha256(path: Path, progress: Progress) -> str:
    """Return the SHA-256 of a whole file, in hexadecimal."""
    return local.content_name(path, progress).removeprefix(_PREFIX)


def indexed_sha256(db: Database, video_id: str) -> str | None:
    """Return the SHA-256 that the index holds for a video, if it has one."""
    video = videos.find(db, video_id)
    return videos.alias_after(db, video.key, _PREFIX) if video else None


def locate(db: Database, source: EditSource, progress: Progress) -> Path | None:
    """Return where the source's content is now, or None for a URL. Raises if it is gone or has changed."""
    if not source.locator.startswith("file:"):
        return None
    saved = paths.from_uri(source.locator)
    candidates = [saved]
    names = [_PREFIX + source.sha256, source.video_id] if source.sha256 else [source.video_id]
    for name in names:
        video = videos.find(db, name)
        path = naming.source_path(video) if video else None
        if path:
            candidates.append(path)
    for path in dict.fromkeys(candidates):
        with suppress(OSError):
            if _has_content(db, path, source, progress):
                return path
    if not saved.exists():
        problem = f"{text.readable(saved)} is gone."
        raise VideoContextError("FILE_NOT_FOUND", problem, "If it was moved, ingest its new path.")
    raise changed_error(saved)


def changed_error(path: Path) -> VideoContextError:
    """Return the error for a file that no longer holds what an edit was made from."""
    problem = f"{text.readable(path)} has changed since it was indexed."
    return VideoContextError("INVALID_ARGUMENT", problem, "Restore it and ingest it, or make a new edit.")


def _has_content(db: Database, path: Path, source: EditSource, progress: Progress) -> bool:
    """Tell whether a file holds the source's content, hashing it only if its stamp leaves that open."""
    stamp = paths.stamp(path)
    if stamp is None or source.stamp is None:
        return False
    if stamp == source.stamp:
        return True
    size, modified, inode, _ = stamp.split(":")
    saved_size, saved_modified, saved_inode, _ = source.stamp.split(":")
    if size != saved_size:
        return False
    wanted = source.sha256 or _later_sha256(db, path, saved_modified, saved_inode)
    if not wanted:
        return (modified, inode) == (saved_modified, saved_inode)  # It was only renamed.
    try:
        return sha256(path, progress) == wanted
    except OutOfTime:
        video = videos.find(db, _PREFIX + wanted)
        if video and video.source.stamp == stamp:  # An ingest has compared it since.
            return True
        raise


def _later_sha256(db: Database, path: Path, modified: str, inode: str) -> str | None:
    """Return the hash that an ingest found after the edit was made, by the name that the unhashed file had then."""
    samples = local.identify(path).name.rsplit(":", 2)[0]
    return indexed_sha256(db, f"{samples}:{modified}:{inode}")
