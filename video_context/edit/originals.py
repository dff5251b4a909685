"""Finding the very file that an edit was made from. Its SHA-256 decides: two large files can share a video id."""

import time
from contextlib import suppress
from pathlib import Path

from video_context.core import paths, text
from video_context.core.errors import VideoContextError
from video_context.core.records import Progress
from video_context.edit.timeline import Source
from video_context.sources import local, naming
from video_context.store import videos
from video_context.store.database import Database

_PREFIX = "sha256:"
_TRIAL_SECONDS = 1  # of reading, after which the time for the whole file can be told


class OutOfTime(VideoContextError):
    """A file cannot be hashed within the time that a call has left."""

    def __init__(self) -> None:
        super().__init__(
            "STAGE_NOT_READY",
            "A source was touched or moved, and is too large to compare within a call. Ingest it, then try again.",
        )


def until(deadline: float) -> Progress:
    """A progress function for hashing, which gives up once it is plain that the deadline would be missed."""
    began = time.monotonic()
    previous = 1.0

    def progress(share: float) -> None:
        nonlocal began, previous
        now = time.monotonic()
        if share <= previous:  # the next file
            began = now
        previous = share
        elapsed = now - began
        if share < 1 and (now > deadline or (elapsed > _TRIAL_SECONDS and began + elapsed / share > deadline)):
            raise OutOfTime

    return progress


def sha256(path: Path, progress: Progress) -> str:
    return local.content_name(path, progress).removeprefix(_PREFIX)


def indexed_sha256(db: Database, video_id: str) -> str | None:
    video = videos.find(db, video_id)
    return videos.alias_after(db, video.key, _PREFIX) if video else None


def locate(db: Database, source: Source, progress: Progress) -> Path | None:
    """Where the source's content is now, or None for a URL. A file that holds anything else is refused."""
    if not source.locator.startswith("file:"):
        return None
    saved = paths.from_uri(source.locator)
    candidates = [saved]
    for name in filter(None, [source.sha256 and _PREFIX + source.sha256, source.video_id]):
        if (video := videos.find(db, name)) and (path := naming.source_path(video)):
            candidates.append(path)
    for path in dict.fromkeys(candidates):
        with suppress(OSError):
            if _holds(db, path, source, progress):
                return path
    if not local.exists(saved):
        detail = f"{text.readable(saved)} is gone. If it was moved, ingest its new path."
        raise VideoContextError("FILE_NOT_FOUND", detail)
    raise changed(saved)


def changed(path: Path) -> VideoContextError:
    detail = f"{text.readable(path)} has changed since it was indexed. Restore it and ingest it, or make a new edit."
    return VideoContextError("INVALID_ARGUMENT", detail)


def _holds(db: Database, path: Path, source: Source, progress: Progress) -> bool:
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
    """The hash that an ingest found after the edit was made, by the name that the unhashed file had then."""
    samples = local.identify(path).name.rsplit(":", 2)[0]
    return indexed_sha256(db, f"{samples}:{modified}:{inode}")
