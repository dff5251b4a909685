"""One pass over a video: its keyframes, and every line of text that it shows."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2

from video_context.core.prefetch import prefetch
from video_context.core.reading_order import reading_order
from video_context.core.records import Progress, ScreenLine
from video_context.core.settings import usable_cores
from video_context.extractors.screen.changes import ChangeDetector, View
from video_context.extractors.screen.line_history import LineHistory, TextChange
from video_context.extractors.screen.ocr import Engine
from video_context.extractors.screen.tracker import TrackedLine, Tracker, sightings
from video_context.media import keyframes
from video_context.media.container import Damage
from video_context.media.picture import Ffmpeg, Picture, image_size
from video_context.media.picture_feed import SAMPLE_SECONDS, PictureFeed

_WAITING_PIXELS = 50_000_000  # of frames held while their lines are being read
_SAMPLES_AHEAD = 12  # that are decoded before they are needed
_MILLISECOND = 0.001

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScanParameters:
    """The tuned numbers for when a picture is at rest, and when typing or scrolling gets its keyframe."""

    held_share: float = 0.9  # A frame that stays up for this share of the time between samples is at rest.
    pause_seconds: float = 1.0  # A minor change gets its keyframe once nothing has changed for this long,
    overdue_seconds: float = 3.0  # or once the last keyframe is this old.


_SCAN = ScanParameters()


class Scan(NamedTuple):
    """The lines that a video shows, the times of its keyframes, and what could not be decoded."""

    lines: list[ScreenLine]
    keyframes: list[float]
    damage: Damage


class _Sample(NamedTuple):
    picture: Picture
    seconds: float  # for which that very frame stays up
    view: View


class _ChangedSample(NamedTuple):
    picture: Picture
    width: int
    height: int
    lines: list[TrackedLine]
    is_new_shot: bool


def scan(feed: PictureFeed, duration: float, engine: Engine, ffmpeg: Ffmpeg, target: Path, progress: Progress) -> Scan:
    """Read the feed, write its keyframes to `target`, and return the text that it shows."""
    cv2.setNumThreads(1)  # Its operations here are small, and the cores are busy reading.
    history = LineHistory()
    detectors = ThreadPoolExecutor(usable_cores())
    recognisers = ThreadPoolExecutor(usable_cores())
    tracker = Tracker(engine, detectors, recognisers)
    samples = (_Sample(picture, seconds, View(picture.gray())) for picture, seconds in feed.samples())
    try:
        with keyframes.writer(target, ffmpeg) as write, closing(prefetch(samples, _SAMPLES_AHEAD)) as decoded:
            chooser = _KeyframeChooser(write)
            for sample in _once_recognised(_changed_samples(decoded, tracker, progress, duration)):
                shown = list(sightings(sample.lines, sample.width, sample.height))
                change = history.record(round(sample.picture.time, 3), reading_order(shown, lambda each: each.line.box))
                chooser.offer(sample.picture, TextChange.NEW_TEXT if sample.is_new_shot else change)
            chooser.flush()
    finally:
        detectors.shutdown(cancel_futures=True)
        recognisers.shutdown(cancel_futures=True)
    end = max(duration, chooser.times[-1] + _MILLISECOND) if chooser.times else duration
    return Scan(history.finish(round(end, 3), chooser.times), chooser.times, feed.damage)


def _changed_samples(
    samples: Iterator[_Sample], tracker: Tracker, progress: Progress, duration: float
) -> Iterator[_ChangedSample]:
    """Yield the samples that begin a shot, or in which a line has come, gone or moved."""
    changes: ChangeDetector | None = None
    was_thorough = False
    for sample, following in pairwise(chain(samples, [None])):
        assert sample
        view = sample.view
        progress(sample.picture.time / duration)
        if changes is None:
            changes = ChangeDetector(view)
        following_view = None
        if following and sample.seconds < _SCAN.held_share * SAMPLE_SECONDS:
            following_view = following.view
        is_new_shot = changes.observe(view, following_view, sample.picture.time)
        # Moving parts are examined in every second sample, and in any that is at rest or may become a keyframe.
        thorough = not was_thorough or following_view is None or is_new_shot
        has_changed = tracker.update(view, changes.pending, changes.moving, thorough)
        if has_changed and not thorough:
            thorough = True
            tracker.update(view, changes.pending, changes.moving, thorough)
        was_thorough = thorough
        changes.settle(view)
        if has_changed or is_new_shot:
            width, height = image_size(view.gray)
            yield _ChangedSample(sample.picture, width, height, list(tracker.lines), is_new_shot)


def _once_recognised(samples: Iterator[_ChangedSample]) -> Iterator[_ChangedSample]:
    """Hold each sample back until its lines have been read, so that decoding runs ahead of recognition."""
    waiting: deque[_ChangedSample] = deque()
    for sample in samples:
        waiting.append(sample)
        while waiting and (
            len(waiting) * sample.width * sample.height > _WAITING_PIXELS
            or all(line.reading.done() for line in waiting[0].lines)
        ):
            yield waiting.popleft()
    yield from waiting


class _KeyframeChooser:
    """Writes a keyframe at once for new text, and for lesser changes when they pause."""

    def __init__(self, write: Callable[[Picture], None]) -> None:
        self.times: list[float] = []
        self._write = write
        self._held: Picture | None = None

    def offer(self, picture: Picture, change: TextChange) -> None:
        if self._held and picture.time - self._held.time > _SCAN.pause_seconds:
            self.flush()
        if change is TextChange.NONE:
            return
        self._held = picture
        if change is TextChange.NEW_TEXT or picture.time - self.times[-1] > _SCAN.overdue_seconds:
            self.flush()

    def flush(self) -> None:
        if self._held:
            logger.debug("The picture at %.2f s becomes a keyframe.", self._held.time)
            self._write(self._held)
            self.times.append(round(self._held.time, 3))
            self._held = None
