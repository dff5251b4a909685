"""One contact sheet of the distinct pictures in a range."""

import logging
from bisect import bisect_left, bisect_right
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from video_context.core import clock
from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import Span
from video_context.core.settings import Settings, usable_cores
from video_context.media import contact_sheets, frames, picture
from video_context.media.picture import Image
from video_context.sources import frame, naming
from video_context.store import screen_text, videos
from video_context.store.database import Database
from video_context.store.video_record import Video
from video_context.videos.results import Filmstrip

logger = logging.getLogger(__name__)

_TENTHS_BELOW_SECONDS = 120  # A shorter range has its tiles labelled to a tenth of a second.


@dataclass(frozen=True)
class FilmstripParameters:
    """How many pictures are looked at, and when two count as the same."""

    most_tiles: int = 30
    most_candidates: int = 90  # keyframes that are decoded
    most_spread: int = 1800  # keyframes among which the candidates are chosen one by one
    exact_samples: int = 16  # from the file, for a range with fewer keyframes than this
    compared_size: tuple[int, int] = (160, 90)
    differing_level: int = 24  # of 255, by which a pixel must differ to count
    same_share: float = 0.002  # of the pixels, that may differ in a picture that counts as a repeat


PARAMETERS = FilmstripParameters()


class _Tile(NamedTuple):
    time: float
    image: Image
    miniature: Image  # for comparing


def make(db: Database, settings: Settings, video: Video, span: Span) -> Filmstrip:
    """Make a contact sheet from the keyframes in the span, and from the file too where those are few."""
    duration = video.about.duration or 0
    start, end = span
    if start > duration:
        raise VideoContextError("INVALID_ARGUMENT", f"start is past the end, which is {clock.stamp(duration)}.")
    end = min(end, duration)
    stored = screen_text.keyframes(db, video.key)
    on_screen_at_start = max(0, bisect_right(stored, start) - 1)
    times = _spread(stored[on_screen_at_start : max(1, bisect_left(stored, end))], end)
    with failing_as("VISUAL_FAILED"):
        candidates = _candidates(db, settings, video, times, (start, end))
    if not candidates:
        raise frame.no_picture(db, video)
    distinct = _distinct(sorted(candidates, key=lambda tile: tile.time))
    chosen = _thinned(distinct)
    logger.debug("Of %d pictures, %d are distinct, and %d are shown.", len(candidates), len(distinct), len(chosen))
    is_incomplete = len(chosen) < len(distinct) or len(times) == PARAMETERS.most_candidates
    return Filmstrip(
        video_id=video.id,
        tiles=[round(tile.time, 3) for tile in chosen],
        note="There are more distinct pictures than fit. Narrow the range to see them." if is_incomplete else None,
        image=picture.jpeg(
            contact_sheets.contact_sheet([(_label(tile.time, end - start), tile.image) for tile in chosen])
        ),
    )


def _candidates(db: Database, settings: Settings, video: Video, keyframe_times: list[float], span: Span) -> list[_Tile]:
    start, end = span
    path = videos.keyframe_file(db, video)

    def tile(time: float, image: Image) -> _Tile:
        fitted = contact_sheets.fitted(image, contact_sheets.LARGEST_TILE)
        return _Tile(
            max(time, start), fitted, cv2.resize(fitted, PARAMETERS.compared_size, interpolation=cv2.INTER_AREA)
        )

    def from_file(time: float) -> _Tile | None:
        found = frame.exact_frame(settings, video, time)
        return tile(*found) if found else None

    with ThreadPoolExecutor(usable_cores()) as pool:
        tiles = list(pool.map(lambda time: tile(time, frames.keyframe(path, time)), keyframe_times)) if path else []
        if len(tiles) < PARAMETERS.exact_samples and naming.source_state(db, video) == "intact":
            count = PARAMETERS.exact_samples if tiles else PARAMETERS.most_tiles
            tiles += filter(None, pool.map(from_file, np.linspace(start, end, count, endpoint=False).tolist()))
    return tiles


def _label(time: float, range_seconds: float) -> str:
    if range_seconds > _TENTHS_BELOW_SECONDS:
        return clock.stamp(time)
    tenths = int(time * 10 + 1e-6) % 10
    return f"{clock.stamp(time)}.{tenths}"


def _spread(times: list[float], end: float) -> list[float]:
    """Drop keyframes where they crowd most, so that a busy minute cannot push out a quiet hour."""
    times = times[:: 1 + len(times) // PARAMETERS.most_spread]
    while len(times) > PARAMETERS.most_candidates:
        del times[1 + int(np.diff([*times[1:], end]).argmin())]
    return times


def _difference(first: _Tile, second: _Tile) -> float:
    return float((cv2.absdiff(first.miniature, second.miniature).max(axis=2) > PARAMETERS.differing_level).mean())


def _distinct(tiles: list[_Tile]) -> list[_Tile]:
    kept: list[_Tile] = []
    for tile in tiles:
        if all(tile.time != other.time and _difference(tile, other) > PARAMETERS.same_share for other in kept):
            kept.append(tile)
    return kept


def _thinned(tiles: list[_Tile]) -> list[_Tile]:
    """Drop what was up briefly and looks most like the picture after it, as a half-built slide does."""
    tiles = list(tiles)
    while len(tiles) > PARAMETERS.most_tiles:
        worth = [
            _difference(tiles[at], tiles[at + 1]) * (tiles[at + 1].time - tiles[at - 1].time)
            for at in range(1, len(tiles) - 1)
        ]
        del tiles[1 + worth.index(min(worth))]
    return tiles
