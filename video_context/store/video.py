"""What is stored about one video."""

from typing import Literal

from video_context.records import About, Screen, Stored, Transcript


class Origin(Stored):
    kind: Literal["local", "url"]
    provider: str
    locator: str  # a file URI, or a URL without its secrets
    stamp: str | None = None  # of a local file when it was last seen


class Video(Stored):
    key: int
    id: str
    source: Origin
    about: About
    transcript: Transcript | None
    screen: Screen | None
    notes: dict[str, list[str]]  # by the stage that wrote them, which replaces them when it runs again
    embed_model: str | None
    vector_count: int
    index_bytes: int
    file_bytes: int
    pinned: bool
    accessed_at: float
