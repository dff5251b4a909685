"""One frame, or a crop of it, with the text that OCR reads there."""

from functools import partial

import numpy as np

from video_context.core.errors import VideoContextError, as_coded
from video_context.core.paging import Paged
from video_context.core.reading_order import reading_order
from video_context.core.records import Box
from video_context.core.settings import Settings
from video_context.extractors.screen import ocr, still
from video_context.media import picture
from video_context.media.picture import Image
from video_context.sources import frame
from video_context.store.database import Database
from video_context.store.video_record import Video
from video_context.videos.results import FrameView, TextLine


def read_frame(
    db: Database, settings: Settings, video: Video, seconds: float, box: Box | None, with_image: bool
) -> Paged[FrameView]:
    """Return the frame at a moment, or the part of it inside the box, with its lines of text."""
    if box and not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise VideoContextError("INVALID_ARGUMENT", "bbox is [x0, y0, x1, y1], from 0 to 1, with x0 < x1 and y0 < y1.")
    found = frame.find_frame(db, settings, video, seconds)
    notes = [found.why_not_exact] if found.why_not_exact else []
    area = _pixels(found.image, box or (0, 0, 1, 1))
    engine = partial(_engine, settings, video)
    try:
        if box:
            lines = still.read(_masked(found.image, area), engine)
        elif not found.keyframe:
            lines = still.read(found.image, engine)
        elif found.why_not_exact:
            lines = reading_order(found.keyframe.lines, lambda line: line.box)
        else:
            lines = still.read(found.image, engine, (found.keyframe.image, found.keyframe.lines))
    except Exception as error:  # The picture is still worth having.
        lines = []
        notes.append(f"Its text could not be read. {as_coded(error, 'VISUAL_FAILED')}")
    crop = found.image[area]
    image = picture.jpeg(crop) if with_image else None

    def first(count: int) -> FrameView:
        left_out = []
        if count < len(lines):
            left_out.append(f"Only {count} of its {len(lines)} lines are listed. Use crop_region for the rest.")
        return FrameView(
            video_id=video.id,
            requested_timestamp_seconds=seconds,
            frame_timestamp_seconds=round(found.time, 3),
            exact=found.why_not_exact is None,
            width=crop.shape[1],
            height=crop.shape[0],
            ocr=[TextLine(text=line.text, bbox=line.box, conf=line.confidence) for line in lines[:count]],
            bbox=box,
            note=" ".join(notes + left_out) or None,
            image=image,
        )

    return Paged(len(lines), first)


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
