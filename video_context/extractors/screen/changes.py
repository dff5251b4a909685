"""Which parts of the picture changed, which never hold still, and when a new shot begins."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from video_context.extractors.screen.ink import Rect
from video_context.media.picture import Image

CELL = 8  # pixels of the shrunken picture
_CHANGED = 18  # gray levels; above compression noise, and below one changed stroke of small text
_RESTLESS = 0.45  # share of recent samples in which a cell moved
_MEMORY = 0.8  # of that share, kept from one sample to the next
_THUMBNAIL = (32, 18)
_CUT = 9  # mean gray levels between thumbnails
_DRIFTS = ((28, 1.5), (8, 10))  # distance from the last keyframe, and the seconds after which it earns another
_NEW_GRAPHIC = 0.015  # share of the picture
_MOSTLY = 0.5  # Where more than this moves, what comes to rest is sky or a wall.


@dataclass
class View:
    gray: Image
    shrink: int = field(init=False)
    small: Image = field(init=False)
    motions: list[Image] = field(default_factory=list)  # pixels that differ from the sample before, and after

    def __post_init__(self) -> None:
        self.shrink = 2 if min(self.gray.shape) > 800 else 1
        height, width = (length // self.shrink for length in self.gray.shape)
        small = cv2.resize(
            self.gray[: height * self.shrink, : width * self.shrink], (width, height), interpolation=cv2.INTER_AREA
        )
        self.small = cv2.copyMakeBorder(small, 0, -height % CELL, 0, -width % CELL, cv2.BORDER_REPLICATE)

    def cells(self, rect: Rect) -> tuple[slice, slice]:
        (x0, y0, x1, y1), side = rect, CELL * self.shrink
        return slice(max(0, y0) // side, max(0, y1) // side + 1), slice(max(0, x0) // side, max(0, x1) // side + 1)

    def steady(self) -> Image:
        """Pixels that are the same as in the sample before or after."""
        moved = np.full_like(self.small, 255)
        for motion in self.motions:
            moved &= motion
        return ~moved


def differing(a: Image, b: Image) -> Image:
    return cv2.threshold(cv2.absdiff(a, b), _CHANGED, 255, cv2.THRESH_BINARY)[1]


def in_cells(pixels: Image) -> Image:
    rows = pixels.view(np.uint64).reshape(len(pixels) // CELL, CELL, -1)  # A cell is one machine word wide.
    return np.asarray(rows.any(axis=1))


class Changes:
    def __init__(self, first: View) -> None:
        self._settled = first.small.copy()  # each cell as it was when last seen at rest
        self.pending: Image = np.ones_like(in_cells(first.small))  # cells that are owed a look at rest
        self.restless: Image = ~self.pending
        self._activity = np.zeros(self.pending.shape, np.float32)
        self._unseen: Image = self.restless.copy()  # cells that came to rest in a state that no keyframe shows
        self._previous = self._kept = _thumbnail(first)
        self._kept_at, self._pace = -np.inf, 0.0

    def observe(self, view: View, following: View | None, time: float) -> bool:
        """Update `pending` and `restless`, and say whether the picture, text aside, deserves a keyframe."""
        changed = in_cells(differing(view.small, self._settled))
        moving = np.zeros_like(changed)
        if following:
            motion = differing(view.small, following.small)
            view.motions.append(motion)
            following.motions.append(motion)
            moving = in_cells(motion)
        busy = (moving & (changed | self.pending)) | (self._activity > _RESTLESS)
        self.restless = cv2.dilate(busy.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        self.pending |= changed
        self._unseen |= changed & ~self.restless & (self._activity < _RESTLESS / 2)
        self._activity = _MEMORY * self._activity + np.float32(1 - _MEMORY) * moving
        return self._is_new_shot(_thumbnail(view), time)

    def settle(self, view: View) -> None:
        done = self.pending & ~self.restless
        if done.any():
            mask = cv2.resize(done.view(np.uint8), view.small.shape[::-1], interpolation=cv2.INTER_NEAREST)
            cv2.copyTo(view.small, mask, self._settled)
            self.pending &= ~done

    def _is_new_shot(self, thumbnail: Image, time: float) -> bool:
        step, drift = (float(np.abs(thumbnail - other).mean()) for other in (self._previous, self._kept))
        since = time - self._kept_at
        cut = step > _CUT + 1.5 * self._pace
        # A cut raises the pace only a little, but a run of them is a moving camera.
        self._previous, self._pace = thumbnail, (self._pace + min(step, self._pace + _CUT / 2)) / 2
        graphic = self._unseen.mean() > _NEW_GRAPHIC and since >= 1 and self.restless.mean() < _MOSTLY
        if cut or graphic or since == np.inf or any(drift > distance and since >= wait for distance, wait in _DRIFTS):
            self._kept, self._kept_at = thumbnail, time
            self._unseen[:] = False
            return True
        return False


def _thumbnail(view: View) -> Image:
    return cv2.resize(view.small[::4, ::4], _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
