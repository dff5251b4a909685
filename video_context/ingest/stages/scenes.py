"""Scenes: where one shot ends and the next begins."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from video_context.core.records import Span
from video_context.ingest.stage import FactKind, Finding, Stage, StageContext
from video_context.store import measurements
from video_context.store.database import Database
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia


class _Boundary(NamedTuple):
    time: float
    frame: int
    transition: str | None


def boundaries(db: Database, video: Video) -> list[_Boundary] | None:
    """Return where each shot after the first begins, or None if the video has no picture."""
    stored = json.loads(measurements.read(db, video.key, ScenesStage.name) or "null")
    return None if stored is None else [_Boundary(*each) for each in stored]


def _find_scenes(db: Database, video: Video, _span: Span) -> list[Finding]:
    found = boundaries(db, video)
    if found is None:
        return []
    starts = [_Boundary(0, 0, None), *found]
    ends = [*(boundary.time for boundary in found), video.about.duration or 0]
    return [
        Finding(start.time, end, {"start_frame": start.frame, "transition": start.transition})
        for start, end in zip(starts, ends, strict=True)
    ]


class ScenesStage(Stage):
    """Finds cuts and dissolves."""

    name = "scenes"
    reads = "picture"
    facts = (FactKind("scene", ("scenes",), _find_scenes),)

    def extract(self, media: StageMedia, _video: Video) -> Iterator[bytes]:
        from video_context.extractors import scenes

        found = scenes.boundaries(media.picture, media.duration, media.observer.progress) if media.picture else None
        yield json.dumps(found).encode()

    def save(self, context: StageContext, output: bytes) -> None:
        measurements.write(context.db, context.video.key, self.name, output)

    def clear(self, db: Database, video: Video) -> None:
        measurements.clear(db, video.key, self.name)


STAGE = ScenesStage()
