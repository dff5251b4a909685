"""Giving a local file its video: the one that it is a copy of, the one that it has grown from, or a new one."""

from pathlib import Path
from typing import NamedTuple

from video_context.core import paths
from video_context.core.errors import failing_as
from video_context.core.records import Metadata
from video_context.ingest.registry import STAGES
from video_context.sources import identity as identities
from video_context.sources import local, sidecars
from video_context.sources.local import Identity
from video_context.store import job_queue, stage_results, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Origin, Video


class Examined(NamedTuple):
    """What has been read from a file beforehand, since that takes too long to do inside a transaction."""

    path: Path
    identity: Identity
    origin: Origin
    about: Metadata | None  # None for content that the library has
    grown_from: str | None  # a video's id


def examine(db: Database, path: Path) -> Examined:
    """Identify a file and, if its content is new to the library, read its metadata."""
    locator, stamp = path.as_uri(), paths.stamp(path)
    earlier = videos.find(db, locator)
    if earlier and (earlier.source.locator, earlier.source.stamp) == (locator, stamp) and earlier.source.sha256:
        source = earlier.source
        return Examined(path, Identity(source.content_id or earlier.id, f"sha256:{source.sha256}"), source, None, None)
    identity = local.identify(path)
    with failing_as("FILE_NOT_FOUND", OSError):
        origin = Origin(
            kind="local",
            provider="file",
            locator=locator,
            stamp=stamp,
            content_id=identity.id,
            sha256=identity.sha256,
            growth_mark=local.growth_mark(path, _size(stamp)),
        )
        grown_from = earlier.id if earlier and _has_grown(earlier, path) else None
    return Examined(path, identity, origin, None if videos.find(db, identity.name) else _described(path), grown_from)


def register(db: Database, notebook: Notebook, file: Examined) -> Video:
    """Find or add the file's video, inside the caller's transaction."""
    if video := videos.find(db, file.identity.name):
        video = seen_at(db, video, file.origin)
    elif file.grown_from and (video := videos.find(db, file.grown_from)):
        video = _outdated(db, video, file.origin, file.about or _described(file.path))
    else:
        video_id = _free_id(db, notebook, file.path, file.identity)
        video = videos.add(db, video_id, file.origin, file.about or _described(file.path))
    videos.alias(db, video, file.identity.name, file.origin.locator)
    return video


def seen_at(db: Database, video: Video, place: Origin) -> Video:
    """Record that a file holds this video. If its captions have moved along, changes to them count there."""
    transcript, source = video.transcript, video.source
    moved = source.seen_at(place.locator, place.stamp)
    is_elsewhere = place.locator != source.locator and paths.stamp(paths.from_uri(source.locator)) == source.stamp
    if is_elsewhere and job_queue.is_under_way(db, video.id):
        # The job stays with its own file, and that file's captions.
        return videos.update(db, video, source=moved.seen_at(source.locator, source.stamp))
    if (
        transcript
        and transcript.captions_beside != place.locator
        and not paths.from_uri(transcript.captions_beside).exists()
    ):
        captions = sidecars.find(paths.from_uri(place.locator))
        if captions.signature == transcript.captions_signature:
            transcript = transcript.model_copy(update={"captions_beside": place.locator})
    return videos.update(db, video, source=moved, transcript=transcript)


def _free_id(db: Database, notebook: Notebook, path: Path, identity: Identity) -> str:
    wanted = identities.known_id(notebook, path, identity)
    return wanted if wanted and not videos.find(db, wanted) else local.provisional_id(identity)


def _size(stamp: str | None) -> int:
    return int(paths.size_and_time(stamp)[0] or 0)


def _has_grown(video: Video, path: Path) -> bool:
    """Whether the video's own file is now longer, and still begins with what was indexed."""
    source = video.source
    size = _size(source.stamp)
    if source.locator != path.as_uri() or not source.growth_mark or _size(paths.stamp(path)) <= size:
        return False
    return local.growth_mark(path, size) == source.growth_mark


def _outdated(db: Database, video: Video, origin: Origin, about: Metadata) -> Video:
    """Mark a video whose file has grown. It keeps its id, and so its notes, and its index until there is a new one."""
    videos.unalias(db, video, "sha256:", "sampled:", "file:")
    for stage in STAGES.values():
        stage_results.forget(db, video.key, stage.name)
        if stage.on_demand:
            stage.clear(db, video)
    stale = {"outdated": True}
    return videos.update(
        db,
        video,
        source=origin,
        about=video.about.model_copy(update={"duration": about.duration}),
        transcript=video.transcript.model_copy(update=stale) if video.transcript else None,
        screen=video.screen.model_copy(update=stale) if video.screen else None,
    )


def _described(path: Path) -> Metadata:
    from video_context.media import probe
    from video_context.sources import recording

    return recording.metadata_from_tags(probe.probe(path))
