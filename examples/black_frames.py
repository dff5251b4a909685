"""A whole stage: it finds where the picture is black. docs/architecture.md says how to add it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from video_context.core.records import Event
from video_context.ingest.stage import EventStage
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia

_BRIGHTEST_BLACK = 24  # of 255


class BlackFramesStage(EventStage):
    name = "black"
    reads = "picture"

    def find_events(self, media: StageMedia, video: Video) -> Iterator[Event]:
        if not media.picture:
            return
        black_since = None
        for frame in media.picture.frames():
            media.observer.progress(frame.time / media.duration)
            is_black = frame.gray().max() <= _BRIGHTEST_BLACK
            if is_black and black_since is None:
                black_since = frame.time
            elif not is_black and black_since is not None:
                yield Event(black_since, frame.time, label="black")
                black_since = None
        if black_since is not None:
            yield Event(black_since, media.duration, label="black")


STAGE = BlackFramesStage()
