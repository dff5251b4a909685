"""A video's picture at one moment: from its file while that is there, and else from the stored keyframes."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from video_context.core import clock
from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import OcrLine
from video_context.core.settings import Settings
from video_context.media import ffmpeg, frames, picture
from video_context.media.picture import Image
from video_context.sources import naming
from video_context.store import job_queue, screen_text, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

_WHY_NOT_EXACT = {
    "remote": "The download is not kept",
    "gone": "The file is gone",
    "changed": "The file has changed since it was ingested",
    "intact": "The file cannot be decoded there",
}


class Keyframe(NamedTuple):
    """A stored picture, with the lines of text that were read in it."""

    time: float
    image: Image
    lines: list[OcrLine]


class FoundFrame(NamedTuple):
    """The best picture that there is of a moment."""

    time: float
    image: Image
    keyframe: Keyframe | None  # the one that was on screen then
    why_not_exact: str | None  # None if the picture is the file's own frame


def find_frame(db: Database, settings: Settings, video: Video, seconds: float) -> FoundFrame:
    """Return the exact frame if the file can give it, and else the keyframe."""
    duration = video.about.duration
    if duration is not None and seconds > duration + 0.001:
        length = f"{clock.stamp(duration)} ({duration:g} s)"
        raise VideoContextError("INVALID_ARGUMENT", f"{seconds:g} s is past the end. The video is {length} long.")
    state = naming.source_state(db, video)
    exact = None
    with failing_as("VISUAL_FAILED"), ThreadPoolExecutor(1) as pool:
        decoding = pool.submit(exact_frame, settings, video, seconds) if state == "intact" else None
        stored = keyframe(db, video, seconds)
        if decoding and not (stored and decoding.exception()):
            exact = decoding.result()
    if exact:
        return FoundFrame(*exact, stored, None)
    if not stored:
        raise no_picture(db, video)
    why = f"{_WHY_NOT_EXACT[state]}, so this is the keyframe that was on screen then, from {stored.time:g} s."
    return FoundFrame(stored.time, stored.image, stored, why)


def thumbnail(db: Database, settings: Settings, video: Video, seconds: float | None, side: int) -> bytes | None:
    """Return a small JPEG, of the keyframe if there is one, since that is quicker. By default it is from early on."""
    if seconds is None:
        seconds = (video.about.duration or 0) / 10
    with failing_as("VISUAL_FAILED"):
        if stored := keyframe(db, video, seconds):
            return picture.jpeg(stored.image, side)
        exact = exact_frame(settings, video, seconds) if naming.source_state(db, video) == "intact" else None
    if not exact:
        return None
    _, image = exact
    return picture.jpeg(image, side)


def exact_frame(settings: Settings, video: Video, seconds: float) -> tuple[float, Image] | None:
    """Decode the file's frame at that moment, and return its time and picture. None means that there is no file."""
    path = naming.source_path(video)
    if not path or video.about.video_stream is None:
        return None
    found = frames.frame_at(path, video.about.video_stream, seconds)
    return found.time, found.colour(partial(ffmpeg.executable, settings))


def keyframe(db: Database, video: Video, seconds: float) -> Keyframe | None:
    """Return the keyframe that was on screen at that moment, if the video has any."""
    with db.reading():
        time = screen_text.keyframe_at(db, video.key, seconds)
        path = videos.keyframe_file(db, video)
        if time is None or not path or not path.exists():
            return None
        lines = screen_text.on_screen(db, video.key, time)
    return Keyframe(time, frames.keyframe(path, time), lines)


def no_picture(db: Database, video: Video) -> VideoContextError:
    """Return the error that says why a video has no picture to show."""
    sound_only = video.about.video_stream is None and video.source.kind == "local"
    if sound_only or (video.screen and not video.screen.engine):
        return VideoContextError("UNSUPPORTED_MEDIA", "This recording has sound only.", "Use get_transcript.")
    if job_queue.is_under_way(db, video.id):
        hint = "Call get_ingest_status with wait_seconds."
        return VideoContextError("STAGE_NOT_READY", "Its frames are not ready.", hint, retryable=True)
    return VideoContextError(
        "STAGE_NOT_READY", "It has no keyframes and no file at hand.", "Ingest it with visual=true."
    )
