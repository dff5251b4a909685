"""What is stored about one video."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from video_context.records import Chapter


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True)


class Origin(Stored):
    kind: Literal["local", "url"]
    provider: str
    locator: str  # a file URI, or a URL without its secrets
    stamp: str | None = None  # of a local file when it was last seen


class About(Stored):
    title: str
    creator: str | None = None
    published_at: str | None = None
    link: str | None = None
    duration: float | None = None
    language: str | None = None
    chapters: list[Chapter] = []
    video_stream: int | None = None


class Transcript(Stored):
    source: Literal["captions", "whisper"] | None  # None: there is nothing to transcribe
    detail: str
    language: str | None = None
    translation: bool = False
    asked_language: str | None = None
    captions_signature: str = ""  # of the files beside the video when it was made
    resume_at: float | None = None  # where an unfinished Whisper run goes on
    unchecked_gaps: bool = False
    missed_seconds: float = 0
    segment_count: int = 0


class Screen(Stored):
    engine: str | None  # None: there is no picture
    file: str | None = None  # of keyframes, in the video's folder
    frame_count: int = 0
    line_count: int = 0
    language: str | None = None
    degraded: bool = False  # read without the right model for its language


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
