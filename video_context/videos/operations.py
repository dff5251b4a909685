"""The operations on one video, and on the list of videos."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import clock, limits
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.core.records import Box
from video_context.ingest import measuring, retention
from video_context.ingest.context import Context
from video_context.ingest.registry import FACT_KINDS
from video_context.jobs import workers
from video_context.sources import naming
from video_context.store import videos
from video_context.videos import eviction, facts, listing
from video_context.videos.results import (
    Deletion,
    Facts,
    Filmstrip,
    FrameView,
    ListedVideo,
    Overview,
    PlayerScript,
    Pruning,
    VideoList,
)

if TYPE_CHECKING:
    FactName = str
else:
    FactName = Literal[tuple(FACT_KINDS)]


@operation("search", read_only=True)
def get_video_timeline(context: Context, video_id: a.VideoName) -> Paged[Overview]:
    """Get an overview of a video: its details, its chapters or an outline, its notes, and what no text covers."""
    from video_context.videos import overview

    return overview.build_overview(context, context.use_video(video_id))


@operation("search", read_only=True)
def peek_frame(
    context: Context, video_id: a.VideoName, timestamp: a.Time, return_image: a.ReturnImage = True
) -> Paged[FrameView]:
    """See the frame at a moment, with its lines of text and their boxes."""
    return _look(context, video_id, timestamp, None, return_image)


@operation("search", read_only=True)
def crop_region(
    context: Context,
    video_id: a.VideoName,
    timestamp: a.Time,
    bbox: Annotated[
        Sequence[float],
        Field(min_length=4, max_length=4, description="[x0, y0, x1, y1], from 0 to 1, origin top left."),
    ],
    return_image: a.ReturnImage = True,
) -> Paged[FrameView]:
    """Zoom in on part of a frame at full resolution, and read its text again. Boxes refer to the whole frame."""
    return _look(context, video_id, timestamp, (bbox[0], bbox[1], bbox[2], bbox[3]), return_image)


@operation("search", read_only=True)
def get_filmstrip(context: Context, video_id: a.VideoName, start: a.Start = None, end: a.End = None) -> Filmstrip:
    """Get one contact sheet of the distinct pictures in a range, with their times. Start wide, then narrow it."""
    from video_context.videos import filmstrip

    return filmstrip.make(context.db, context.settings, context.use_video(video_id), clock.parse_range(start, end))


@operation("search", read_only=True, online=True)
def get_facts(
    context: Context,
    video_id: a.VideoName,
    kind: Annotated[FactName, Field(description="highlight gives candidate moments, each with its reason.")],
    start: a.Start = None,
    end: a.End = None,
    offset: a.Offset = 0,
    wait_seconds: a.Wait = 45,
) -> Paged[Facts]:
    """List timed facts, such as scenes, silences or words. The first call for a kind may have to measure them."""
    video = context.use_video(video_id)
    span = clock.parse_range(start, end)
    measuring.ensure(context, [video], list(FACT_KINDS[kind].stages), wait_seconds)
    return facts.list_facts(context.db, videos.current(context.db, video), FACT_KINDS[kind], span, offset)


@operation("search", read_only=True, preparation="open")
def list_videos(
    context: Context,
    collection: a.CollectionFilter = None,
    limit: Annotated[int, Field(ge=1, le=500, description="The most videos to return.")] = 50,
    offset: a.Offset = 0,
) -> Paged[VideoList]:
    """List the videos in the library, newest first, with its collections and its size."""
    workers.ensure_workers(context.db)
    return listing.list_videos(context, collection, offset, limit)


@operation("ingest", destructive=True, preparation="open")
def delete_video(context: Context, video_id: a.VideoName) -> Deletion:
    """Remove a video's index and cancel its ingest. The source file is never touched."""
    return eviction.delete(context, video_id)


@operation("ingest", destructive=True, preparation="open")
def prune_cache(
    context: Context, dry_run: Annotated[bool, Field(description="Only say what would be removed.")] = True
) -> Paged[Pruning]:
    """If the cache is over its quota, evict the least recently used videos, down to 90% of it."""
    return eviction.prune(context, dry_run)


@operation()
def pin_video(context: Context, video_id: a.VideoName, pinned: bool = True) -> ListedVideo:
    """Keep a video from being evicted when the cache is over its quota."""
    video = retention.pin(context.db, context.notebook, context.use_video(video_id), pinned)
    return listing.describe(context.db, video)


@operation(read_only=True)
def script(context: Context, video_id: a.VideoName) -> PlayerScript:
    """Return what a player needs: every word and slide with its time."""
    from video_context.videos import player_script

    return player_script.build_script(context.db, context.use_video(video_id))


@operation(preparation="open")
def thumbnail(
    context: Context,
    video_id: a.VideoName,
    timestamp: a.Start = None,
    side: Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE_PIXELS)] = 400,
) -> bytes | None:
    """Return a small JPEG of a moment, or None where there is no picture."""
    from video_context.sources import frame

    seconds = None if timestamp is None else clock.parse(timestamp)
    return frame.thumbnail(context.db, context.settings, naming.require(context.db, video_id), seconds, side)


@operation(preparation="open")
def source_file(context: Context, video_id: a.VideoName) -> Path | None:
    """Return the local file, while it still holds what was indexed."""
    video = naming.require(context.db, video_id)
    return naming.source_path(video) if naming.source_state(context.db, video) == "intact" else None


def _look(context: Context, name: str, timestamp: float | str, box: Box | None, with_image: bool) -> Paged[FrameView]:
    from video_context.videos import frame_text

    return frame_text.read_frame(
        context.db, context.settings, context.use_video(name), clock.parse(timestamp), box, with_image
    )
