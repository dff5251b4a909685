"""One pass over a video: its keyframes, and every line of text that it shows."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2

from video_context.core.layout import reading_order
from video_context.core.prefetch import prefetch
from video_context.core.records import Progress, ScreenLine
from video_context.core.settings import usable_cores
from video_context.extractors.screen import tracker
from video_context.extractors.screen.changes import Changes, View
from video_context.extractors.screen.line_history import Change, Ledger
from video_context.extractors.screen.ocr import Engine
from video_context.extractors.screen.tracker import Track, Tracker
from video_context.media import keyframes
from video_context.media.container import Damage
from video_context.media.picture import Ffmpeg, Picture
from video_context.media.picture_feed import SAMPLE_SECONDS, PictureFeed

_WAITING_PIXELS = 50_000_000  # of frames held while their lines are being read
_DECODED_AHEAD = 12
_QUIET_SECONDS, _OVERDUE_SECONDS = 1.0, 3.0  # until typing or scrolling gets its keyframe


class Scan(NamedTuple):
    lines: list[ScreenLine]
    keyframes: list[float]
    damage: Damage


class _Sample(NamedTuple):
    picture: Picture
    size: tuple[int, int]
    tracks: list[Track]
    new_shot: bool


def scan(feed: PictureFeed, duration: float, engine: Engine, ffmpeg: Ffmpeg, target: Path, progress: Progress) -> Scan:
    """Writes the keyframes to `target`."""
    cv2.setNumThreads(1)  # Its operations here are small, and the cores are busy reading.
    ledger = Ledger()
    finders, readers = ThreadPoolExecutor(usable_cores()), ThreadPoolExecutor(usable_cores())
    try:
        views = ((picture, lasts, View(picture.gray())) for picture, lasts in feed.samples())
        with keyframes.writer(target, ffmpeg) as write, closing(prefetch(views, _DECODED_AHEAD)) as decoded:
            keeper = _Keeper(write)
            samples = _changed_samples(decoded, Tracker(engine, finders, readers), progress, duration)
            for sample in _once_read(samples):
                shown = reading_order(tracker.readings(sample.tracks, *sample.size), lambda pair: pair[1].box)
                change = ledger.record(
                    round(sample.picture.time, 3), [(track.reading, line, track.restless) for track, line in shown]
                )
                keeper.offer(sample.picture, Change.NEW_TEXT if sample.new_shot else change)
            keeper.flush()
    finally:
        finders.shutdown(cancel_futures=True)
        readers.shutdown(cancel_futures=True)
    end = max([duration, *(time + 0.001 for time in keeper.times[-1:])])
    return Scan(ledger.close(round(end, 3), keeper.times), keeper.times, feed.damage)


def _changed_samples(
    views: Iterator[tuple[Picture, float, View]], follower: Tracker, progress: Progress, duration: float
) -> Iterator[_Sample]:
    changes, skipped = None, True
    for current, following in pairwise(chain(views, [None])):
        assert current
        picture, lasts, view = current
        progress(picture.time / duration)
        changes = changes or Changes(view)
        held = following is None or lasts >= 0.9 * SAMPLE_SECONDS
        new_shot = changes.observe(view, following[2] if following and not held else None, picture.time)
        # Restless parts are examined in every second sample, and in any that may become a keyframe.
        thorough = skipped or held or new_shot
        changed = follower.update(view, changes.pending, changes.restless, thorough)
        if changed and not thorough:
            follower.update(view, changes.pending, changes.restless, thorough := True)
        skipped = not thorough
        changes.settle(view)
        if changed or new_shot:
            yield _Sample(picture, (view.gray.shape[1], view.gray.shape[0]), list(follower.tracks), new_shot)


def _once_read(samples: Iterator[_Sample]) -> Iterator[_Sample]:
    """Hold samples back, so that decoding runs ahead of recognition."""
    waiting: deque[_Sample] = deque()
    for sample in samples:
        waiting.append(sample)
        while waiting and (
            len(waiting) * sample.size[0] * sample.size[1] > _WAITING_PIXELS
            or all(track.reading.done() for track in waiting[0].tracks)
        ):
            yield waiting.popleft()
    yield from waiting


class _Keeper:
    """Writes a keyframe at once for new text, and for lesser changes when they pause."""

    def __init__(self, write: Callable[[Picture], None]) -> None:
        self.times: list[float] = []
        self._write = write
        self._held: Picture | None = None

    def offer(self, picture: Picture, change: Change) -> None:
        if self._held and picture.time - self._held.time > _QUIET_SECONDS:
            self.flush()
        if change:
            self._held = picture
            if change is Change.NEW_TEXT or picture.time - self.times[-1] > _OVERDUE_SECONDS:
                self.flush()

    def flush(self) -> None:
        if self._held:
            self._write(self._held)
            self.times.append(round(self._held.time, 3))
            self._held = None
