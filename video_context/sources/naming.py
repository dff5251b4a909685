"""Which video a name means, and whether its source is still what was indexed."""

import hashlib
from pathlib import Path
from typing import Literal

from video_context.core import paths, text
from video_context.core.errors import VideoContextError
from video_context.sources import local, urls
from video_context.store import batch_items, quota, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

SourceState = Literal["intact", "changed", "gone", "remote"]

# A file whose date has changed is hashed again, up to these sizes: a few seconds' work, and less for each hit's link.
_REHASH_BYTES = 4_000_000_000
_REHASH_FOR_LINK_BYTES = 250_000_000


def find(db: Database, name: str, strict: bool = True) -> Video | None:
    """Find a video by path, id or URL. An existing path wins; if `strict`, a change of its content is an error."""
    path, bare = local.as_path(name), local.unquoted(name)
    if path.exists() and not path.is_dir():
        known = videos.find(db, path.as_uri())
        if known and known.source.stamp == paths.stamp(path):
            return known
        if found := videos.find(db, local.identify(path).name):
            return found
        if known and local.has_hash(path, known.source.sha256, _REHASH_BYTES):
            return known
        if known and strict:
            problem = f"{text.readable(path.name)} has changed since it was ingested."
            raise VideoContextError("NOT_INGESTED", problem, f"Ingest it again. Its earlier content is {known.id}.")
        return None
    if url := urls.as_url(bare):
        if known := videos.find(db, urls.video_id(url)):
            urls.remember(known.id, url)
        return known
    return videos.find(db, text.clean(bare)) or videos.find(db, path.as_uri())


def find_batch(db: Database, name: str) -> str | None:
    """Return the id of the batch that a folder, a playlist's URL or an id names, if there is one."""
    path, bare = local.as_path(name), local.unquoted(name)
    if path.exists():
        batch = batch_id([str(path)])
    elif url := urls.as_url(bare):
        batch = urls.video_id(url)
    else:
        batch = text.clean(bare)
    return batch if batch_items.batch_collection(db, batch) else None


def batch_id(sources: list[str]) -> str:
    """Return the id that a batch of those sources has, in whatever order they are given."""
    return f"batch-{hashlib.sha256(ascii(sorted(sources)).encode()).hexdigest()[:16]}"


def require(db: Database, name: str) -> Video:
    """Return the video that a name means, or raise an error that says why there is none."""
    if video := find(db, name):
        return video
    if find_batch(db, name):
        raise VideoContextError(
            "INVALID_ARGUMENT", "That is a batch.", "Name one of its videos; list_videos shows them."
        )
    if quota.was_evicted(db, text.clean(str(name))):
        raise VideoContextError(
            "NOT_INGESTED", f"{name} was evicted to keep the cache in its quota.", "Ingest it again."
        )
    raise VideoContextError(
        "NOT_INGESTED",
        f"{display_name(str(name))!r} is not in the library.",
        "Ingest it, or find its id with list_videos.",
    )


def videos_in(db: Database, names: list[str] | None, collection: str | None) -> list[int] | None:
    """Return the keys of the named videos and batches that are in the collection. None stands for all."""
    keys = None
    if collection:
        keys = videos.members(db, collection)
    if collection and not keys:
        known = ", ".join(list(videos.collections(db))[:20]) or "none"
        raise VideoContextError("INVALID_ARGUMENT", f"There is no collection {collection!r}. There are: {known}.")
    if names is None:
        return keys
    named = set()
    for name in names:
        if batch := find_batch(db, name):
            named |= {
                video.key for item in batch_items.items(db, batch) if (video := videos.find(db, item.subject or ""))
            }
        else:
            named.add(require(db, name).key)
    return sorted(named if keys is None else named & set(keys))


def display_name(name: str) -> str:
    """Return a path or a URL in a form that is safe to store and to print."""
    is_url = ("://" in name and not name.startswith("file:")) or urls.BARE_HOST.match(name)
    return (urls.public(name) if is_url else text.readable(name))[:300]


def source_path(video: Video) -> Path | None:
    """Return the path of a local video, or None for a URL's."""
    return paths.from_uri(video.source.locator) if video.source.kind == "local" else None


def source_state(db: Database, video: Video, quickly: bool = False) -> SourceState:
    """Say whether a video's file still holds it. `quickly` reads nothing, and so takes a touched file for changed."""
    if not (path := source_path(video)):
        return "remote"
    stamp = paths.stamp(path)
    if stamp in (None, video.source.stamp):
        return "intact" if stamp else "gone"
    size, _ = paths.size_and_time(stamp)
    if quickly or size != paths.size_and_time(video.source.stamp)[0]:
        return "changed"
    try:
        same = videos.find(db, local.identify(path).name)
    except VideoContextError:
        return "gone"
    if same:
        return "intact" if same.key == video.key else "changed"
    return "intact" if local.has_hash(path, video.source.sha256, _REHASH_BYTES) else "changed"


def link(video: Video) -> str | None:
    """Return where a video can be played. It is never a file that has changed, nor a URL that lacks a part."""
    if video.about.link:
        return video.about.link
    if not (path := source_path(video)):
        return video.source.locator if urls.is_whole(video.source.locator, video.id) else None
    untouched = paths.size_and_time(paths.stamp(path)) == paths.size_and_time(video.source.stamp)
    return (
        video.source.locator if untouched or local.has_hash(path, video.source.sha256, _REHASH_FOR_LINK_BYTES) else None
    )
