"""The picture at one moment and the text in it: from the source while it is there, else from the keyframes."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from video_context.core import clock, results
from video_context.core.errors import VideoContextError, as_coded, failing_as
from video_context.core.layout import reading_order
from video_context.core.records import Box, OcrLine
from video_context.core.settings import Settings
from video_context.extractors.screen import ocr, still
from video_context.media import ffmpeg, frames, picture
from video_context.media.picture import Image
from video_context.sources import naming
from video_context.store import content, job_queue, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

_WHY_NOT_EXACT = {
    "remote": "The download is not kept",
    "gone": "The file is gone",
    "changed": "The file has changed since it was ingested",
    "intact": "The file cannot be decoded there",
}


class _Keyframe(NamedTuple):
    time: float
    image: Image
    lines: list[OcrLine]


def look(
    db: Database, settings: Settings, video: Video, seconds: float, box: Box | None, with_image: bool
) -> results.Frame:
    if video.about.duration is not None and seconds > video.about.duration + 0.001:
        length = f"{clock.stamp(video.about.duration)} ({video.about.duration:g} s)"
        raise VideoContextError("INVALID_ARGUMENT", f"{seconds:g} s is past the end. The video is {length} long.")
    if box and not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise VideoContextError("INVALID_ARGUMENT", "bbox is [x0, y0, x1, y1], from 0 to 1, with x0 < x1 and y0 < y1.")
    state, notes = naming.source_state(db, video), []
    with failing_as("VISUAL_FAILED"), ThreadPoolExecutor(1) as pool:
        decoding = pool.submit(exact_frame, settings, video, seconds) if state == "intact" else None
        stored = keyframe(db, video, seconds)
        exact = decoding.result() if decoding and not (stored and decoding.exception()) else None
    if exact:
        time, image = exact
    elif stored:
        time, image, _ = stored
        notes.append(f"{_WHY_NOT_EXACT[state]}, so this is the keyframe that was on screen then, from {time:g} s.")
    else:
        raise no_picture(db, video)
    area = _pixels(image, box or (0, 0, 1, 1))
    engine = partial(_engine, settings, video)
    try:
        if box:
            lines = still.read(_masked(image, area), engine)
        elif exact:
            lines = still.read(image, engine, stored and stored[1:])
        else:
            lines = reading_order(stored.lines if stored else [], lambda line: line.box)
    except Exception as error:  # The picture is still worth having.
        lines = []
        notes.append(f"Its text could not be read. {as_coded(error, 'VISUAL_FAILED')}")
    shown = results.fitting(
        [results.TextLine(text=line.text, bbox=line.box, conf=line.confidence) for line in lines], 30_000
    )
    if len(shown) < len(lines):
        notes.append(f"Only {len(shown)} of its {len(lines)} lines are listed. Use crop_region for the rest.")
    return results.Frame(
        video_id=video.id,
        requested_timestamp_seconds=seconds,
        frame_timestamp_seconds=round(time, 3),
        exact=exact is not None,
        width=image[area].shape[1],
        height=image[area].shape[0],
        ocr=shown,
        bbox=box,
        note=" ".join(notes) or None,
        image=picture.jpeg(image[area]) if with_image else None,
    )


def thumbnail(db: Database, settings: Settings, video: Video, seconds: float | None, side: int) -> bytes | None:
    """The keyframe, which is quicker to reach than the exact frame. Without a time, one from early on."""
    seconds = (video.about.duration or 0) / 10 if seconds is None else seconds
    with failing_as("VISUAL_FAILED"):
        found = keyframe(db, video, seconds) or (
            naming.source_state(db, video) == "intact" and exact_frame(settings, video, seconds)
        )
    return picture.jpeg(found[1], side) if found else None


def exact_frame(settings: Settings, video: Video, seconds: float) -> tuple[float, Image] | None:
    if not (path := naming.source_path(video)) or video.about.video_stream is None:
        return None
    found = frames.frame_at(path, video.about.video_stream, seconds)
    return found.time, found.colour(partial(ffmpeg.executable, settings))


def keyframe(db: Database, video: Video, seconds: float) -> _Keyframe | None:
    with db.reading():
        time = content.keyframe_at(db, video.key, seconds)
        if time is None or not (path := videos.keyframe_file(db, video)) or not path.exists():
            return None
        lines = content.on_screen(db, video.key, time)
    return _Keyframe(time, frames.keyframe(path, time), lines)


def no_picture(db: Database, video: Video) -> VideoContextError:
    sound_only = video.about.video_stream is None and video.source.kind == "local"
    if sound_only or (video.screen and not video.screen.engine):
        return VideoContextError("UNSUPPORTED_MEDIA", "This recording has sound only.", "Use get_transcript.")
    if job_queue.is_under_way(db, video.id):
        return VideoContextError(
            "STAGE_NOT_READY", "Its frames are not ready.", "Call get_ingest_status with wait_seconds."
        )
    return VideoContextError(
        "STAGE_NOT_READY", "It has no keyframes and no file at hand.", "Ingest it with visual=true."
    )


def _engine(settings: Settings, video: Video) -> ocr.Engine:
    language = settings.ocr_language or (video.screen.language if video.screen else video.about.language)
    return ocr.load(settings, language, lambda *_: None)[0]


def _pixels(image: Image, box: Box) -> tuple[slice, slice]:
    def along(low: float, high: float, size: int) -> slice:
        start = min(round(low * size), size - 1)
        return slice(start, max(start + 1, round(high * size)))

    return along(box[1], box[3], image.shape[0]), along(box[0], box[2], image.shape[1])


def _masked(image: Image, area: tuple[slice, slice]) -> Image:
    """The crop in its place on a plain ground, so that the boxes of its lines are in the frame's terms."""
    masked = np.empty_like(image)
    masked[0] = np.median(image[area][::4, ::4], axis=(0, 1))
    masked[1:] = masked[0]
    masked[area] = image[area]
    return masked
