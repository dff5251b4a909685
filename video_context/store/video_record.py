"""What is stored about one video."""

from typing import Literal

from video_context.core import paths
from video_context.core.records import Metadata, Record, Screen, Transcript

_MOST_COPIES = 8


class Origin(Record):
    """Where a video is from, and how its content is recognised."""

    kind: Literal["local", "url"]
    provider: str
    locator: str  # a file URI, or a URL without its secrets
    stamp: str | None = None  # of a local file when it was last seen
    copies: dict[str, str | None] = {}  # the stamps of other files with the same content, by locator
    content_id: str | None = None  # the id that its content suggests, which another file's samples may share
    sha256: str | None = None
    growth_mark: str | None = None

    def seen_at(self, locator: str, stamp: str | None) -> Origin:
        """Return the same content at this place, with the earlier places kept as copies."""
        places = {self.locator: self.stamp, **self.copies}
        places.pop(locator, None)
        copies = dict(list(places.items())[:_MOST_COPIES])
        return self.model_copy(update={"locator": locator, "stamp": stamp, "copies": copies})

    def at_hand(self) -> Origin:
        """Return the origin at the latest place whose file has not changed or gone, if there is one."""
        if not self.copies:
            return self
        for locator, stamp in {self.locator: self.stamp, **self.copies}.items():
            if paths.size_and_time(paths.stamp(paths.from_uri(locator))) == paths.size_and_time(stamp):
                return self.seen_at(locator, stamp)
        return self


class Video(Record):
    """One row of the videos table."""

    key: int
    id: str
    source: Origin
    about: Metadata
    transcript: Transcript | None
    screen: Screen | None
    notes: dict[str, list[str]]  # by the stage that wrote them, which replaces them when it runs again
    embed_model: str | None
    vector_count: int
    index_bytes: int
    file_bytes: int
    pinned: bool
    accessed_at: float
