"""One contact sheet of the distinct pictures in a range."""

from bisect import bisect_left, bisect_right
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from video_context.core import clock
from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import Span
from video_context.core.settings import Settings, usable_cores
from video_context.media import frames, picture, sheet
from video_context.media.picture import Image
from video_context.sources import frame, naming
from video_context.store import content, videos
from video_context.store.database import Database
from video_context.store.video_record import Video
from video_context.videos.results import Filmstrip

MOST_TILES = 30
_CANDIDATES = 90
_EXACT_SAMPLES = 16  # from the source, for a range with fewer keyframes than this
_SAME = 0.002  # share of a picture that may differ in one that counts as a repeat


def make(db: Database, settings: Settings, video: Video, span: Span) -> Filmstrip:
    duration = video.about.duration or 0
    if span[0] > duration:
        raise VideoContextError("INVALID_ARGUMENT", f"start is past the end, which is {clock.stamp(duration)}.")
    start, end = span[0], min(span[1], duration)
    stored, path = content.keyframes(db, video.key), videos.keyframe_file(db, video)
    times = _spread(stored[max(0, bisect_right(stored, start) - 1) : max(1, bisect_left(stored, end))], start, end)

    def small(found: tuple[float, Image]) -> tuple[float, Image]:
        return max(found[0], start), sheet.fitted(found[1], sheet.LARGEST_TILE)

    with failing_as("VISUAL_FAILED"), ThreadPoolExecutor(usable_cores()) as pool:
        pictures = list(pool.map(lambda time: small((time, frames.keyframe(path, time))), times)) if path else []
        if (
            len(pictures) < _EXACT_SAMPLES
            and naming.source_state(db, video) == "intact"
            and video.about.video_stream is not None
        ):
            exact = partial(frame.exact_frame, settings, video)
            moments = np.linspace(start, end, _EXACT_SAMPLES if pictures else MOST_TILES, endpoint=False).tolist()
            pictures += pool.map(lambda time: small(exact(time) or pictures[0]), moments)
    if not pictures:
        raise frame.no_picture(db, video)
    distinct = _distinct(sorted(pictures, key=lambda each: each[0]))
    chosen = _thinned(distinct)
    label = clock.stamp if end - start > 120 else lambda time: f"{clock.stamp(time)}.{int(time * 10 + 1e-6) % 10}"
    left_out = len(chosen) < len(distinct) or len(times) == _CANDIDATES
    return Filmstrip(
        video_id=video.id,
        tiles=[round(time, 3) for time, _ in chosen],
        note="There are more distinct pictures than fit. Narrow the range to see them." if left_out else None,
        image=picture.jpeg(sheet.contact_sheet([(label(time), image) for time, image in chosen])),
    )


def _spread(times: list[float], start: float, end: float) -> list[float]:
    """Drops keyframes where they crowd most, so that a busy minute cannot push out a quiet hour."""
    times = times[:: 1 + len(times) // (20 * _CANDIDATES)] if times else times
    while len(times) > _CANDIDATES:
        del times[1 + int(np.diff([*times[1:], end]).argmin())]
    return times


def _signature(image: Image) -> Image:
    return cv2.resize(image, (160, 90), interpolation=cv2.INTER_AREA)


def _difference(a: Image, b: Image) -> float:
    return float((cv2.absdiff(a, b).max(axis=2) > 24).mean())


def _distinct(pictures: list[tuple[float, Image]]) -> list[tuple[float, Image]]:
    kept: list[tuple[float, Image, Image]] = []
    for time, image in pictures:
        signature = _signature(image)
        if all(time != when and _difference(signature, other) > _SAME for when, _, other in kept):
            kept.append((time, image, signature))
    return [each[:2] for each in kept]


def _thinned(pictures: list[tuple[float, Image]]) -> list[tuple[float, Image]]:
    """Drops what was up briefly and looks most like the picture after it, as a half-built slide does."""
    pictures, signatures = list(pictures), [_signature(image) for _, image in pictures]
    while len(pictures) > MOST_TILES:
        worth = [
            _difference(signatures[at], signatures[at + 1]) * (pictures[at + 1][0] - pictures[at - 1][0])
            for at in range(1, len(pictures) - 1)
        ]
        least = 1 + worth.index(min(worth))
        del pictures[least], signatures[least]
    return pictures
