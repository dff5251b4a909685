"""Which parts of the picture changed, which keep moving, and when a new shot begins."""

import logging
from dataclasses import dataclass

import cv2
import numpy as np

from video_context.extractors.screen.rects import Rect
from video_context.media.picture import Image, image_size

CELL = 8  # pixels of the small picture along a cell's side, which is one machine word
_THUMBNAIL_SIZE = (32, 18)
_THUMBNAIL_STRIDE = 4  # Only every so many rows and columns are averaged.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ChangeParameters:
    """The tuned numbers for changes and shots. A distance is the mean difference of two thumbnails, in gray levels."""

    halve_above_pixels: int = 800  # A picture whose shorter side is longer is compared at half its size.
    changed_levels: int = 18  # of gray; above compression noise, and below one changed stroke of small text
    activity_memory: float = 0.8  # A cell's activity is the share of samples in which it moved, which fades by this.
    moving_activity: float = 0.45  # above which a cell counts as in motion even while it pauses
    calm_activity: float = 0.225  # below which a change of the cell may be a new graphic
    cut_distance: float = 9  # from the sample before
    cut_over_pace: float = 1.5  # times the recent distance between samples, which a cut must exceed as well
    largest_pace_rise: float = 4.5  # A cut raises that pace only a little, but a run of them is a moving camera.
    drifts: tuple[tuple[float, float], ...] = ((28, 1.5), (8, 10))  # distance from the last keyframe, and seconds
    graphic_share: float = 0.015  # of the picture, which has come to rest in a state that no keyframe shows
    graphic_spacing_seconds: float = 1  # since the last keyframe
    most_moving_share: float = 0.5  # Where more of the picture moves, what comes to rest is sky or a wall.


_CHANGE = ChangeParameters()


class View:
    """One sample in gray: at full size, and `shrink` times smaller and padded to whole cells."""

    def __init__(self, gray: Image) -> None:
        self.gray = gray
        self.shrink = 2 if min(gray.shape) > _CHANGE.halve_above_pixels else 1
        height, width = (length // self.shrink for length in gray.shape)
        divisible = gray[: height * self.shrink, : width * self.shrink]
        small = cv2.resize(divisible, (width, height), interpolation=cv2.INTER_AREA)
        self.small: Image = cv2.copyMakeBorder(small, 0, -height % CELL, 0, -width % CELL, cv2.BORDER_REPLICATE)
        self.motions: list[Image] = []  # the pixels that differ from the sample before, and from the one after

    def cells(self, rect: Rect) -> tuple[slice, slice]:
        """Return the rows and the columns of the cells that a rectangle of the full picture touches."""
        side = CELL * self.shrink
        left, top, right, bottom = (max(0, edge) // side for edge in rect)
        return slice(top, bottom + 1), slice(left, right + 1)

    def steady(self) -> Image:
        """Return a mask of the pixels that are the same as in the sample before or after."""
        moved = np.full_like(self.small, 255)
        for motion in self.motions:
            moved &= motion
        return ~moved


def differing(first: Image, second: Image) -> Image:
    """Return a mask of the pixels that differ by more than noise."""
    _, mask = cv2.threshold(cv2.absdiff(first, second), _CHANGE.changed_levels, 255, cv2.THRESH_BINARY)
    return mask


def in_cells(pixels: Image) -> Image:
    """Tell, for each cell of a small picture, whether any of its pixels is set."""
    rows = pixels.view(np.uint64).reshape(len(pixels) // CELL, CELL, -1)
    return np.asarray(rows.any(axis=1))


class ChangeDetector:
    """Follows each cell of the picture from sample to sample.

    `pending` marks the cells that have changed and have not been looked at since they came to rest.
    `moving` marks those that are in motion, and their neighbours.
    """

    def __init__(self, first: View) -> None:
        self.pending: Image = np.ones_like(in_cells(first.small))
        self.moving: Image = np.zeros_like(self.pending)
        self._settled = first.small.copy()  # each cell as it was when last seen at rest
        self._activity = np.zeros(self.pending.shape, np.float32)
        self._unsaved: Image = np.zeros_like(self.pending)  # cells that came to rest in a state that no keyframe shows
        self._previous_thumbnail = _thumbnail(first)
        self._keyframe_thumbnail = self._previous_thumbnail
        self._keyframe_time: float | None = None
        self._pace = 0.0

    def observe(self, view: View, following: View | None, time: float) -> bool:
        """Update `pending` and `moving`, and tell whether the picture deserves a keyframe whatever its text is."""
        changed = in_cells(differing(view.small, self._settled))
        about_to_change = np.zeros_like(changed)
        if following:
            motion = differing(view.small, following.small)
            view.motions.append(motion)
            following.motions.append(motion)
            about_to_change = in_cells(motion)
        busy = (about_to_change & (changed | self.pending)) | (self._activity > _CHANGE.moving_activity)
        self.moving = cv2.dilate(busy.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        self.pending |= changed
        self._unsaved |= changed & ~self.moving & (self._activity < _CHANGE.calm_activity)
        self._activity *= _CHANGE.activity_memory
        self._activity[about_to_change] += np.float32(1 - _CHANGE.activity_memory)
        return self._is_new_shot(_thumbnail(view), time)

    def settle(self, view: View) -> None:
        """Record that the pending cells that are at rest have been looked at."""
        done = self.pending & ~self.moving
        if done.any():
            mask = cv2.resize(done.view(np.uint8), image_size(view.small), interpolation=cv2.INTER_NEAREST)
            cv2.copyTo(view.small, mask, self._settled)
            self.pending &= ~done

    def _is_new_shot(self, thumbnail: Image, time: float) -> bool:
        step = _distance(thumbnail, self._previous_thumbnail)
        drift = _distance(thumbnail, self._keyframe_thumbnail)
        reason = self._reason_for_keyframe(step, drift, time)
        self._previous_thumbnail = thumbnail
        self._pace = (self._pace + min(step, self._pace + _CHANGE.largest_pace_rise)) / 2
        if not reason:
            return False
        message = "At %.2f s is %s, at a distance of %.1f from the sample before and %.1f from the last shot."
        logger.debug(message, time, reason, step, drift)
        self._keyframe_thumbnail = thumbnail
        self._keyframe_time = time
        self._unsaved[:] = False
        return True

    def _reason_for_keyframe(self, step: float, drift: float, time: float) -> str | None:
        if self._keyframe_time is None:
            return "the first picture"
        elapsed = time - self._keyframe_time
        if step > _CHANGE.cut_distance + _CHANGE.cut_over_pace * self._pace:
            return "a cut"
        if (
            self._unsaved.mean() > _CHANGE.graphic_share
            and elapsed >= _CHANGE.graphic_spacing_seconds
            and self.moving.mean() < _CHANGE.most_moving_share
        ):
            return "a new graphic"
        if any(drift > distance and elapsed >= seconds for distance, seconds in _CHANGE.drifts):
            return "a picture that has changed gradually"
        return None


def _thumbnail(view: View) -> Image:
    sparse = view.small[::_THUMBNAIL_STRIDE, ::_THUMBNAIL_STRIDE]
    return cv2.resize(sparse, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)


def _distance(thumbnail: Image, other: Image) -> float:
    return float(np.abs(thumbnail - other).mean())
