"""Where one shot ends and the next begins: cuts to the frame, and dissolves, but not flashes."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from video_context.core.prefetch import prefetch
from video_context.core.records import Progress
from video_context.media.picture_feed import PictureFeed

Array = NDArray[Any]
_BLOCK, _MARGIN = 3000, 150  # frames judged at a time, and those seen on each side of them
_LEAST_CUT = 5.0  # mean difference between thumbnails, in gray levels
_STANDS_OUT = 2.5  # times the usual difference around it
_PLAIN_CUT = 0.25  # correlation below which even a restless stretch has been cut
_SAME_LAYOUT = 0.92  # correlation above which only the light has changed
_FLASH_SECONDS = 0.25
_DISSOLVE_HALVES = (0.15, 0.3, 0.55, 1.0)  # seconds
_LEAST_DISSOLVE = 12.0
_BLEND_ERROR = 0.22  # of the difference between its two ends


class Boundary(NamedTuple):
    time: float
    frame: int
    kind: Literal["cut", "dissolve"]


def boundaries(feed: PictureFeed, duration: float, progress: Progress) -> list[Boundary]:
    found: list[Boundary] = []
    held: list[tuple[float, Array]] = []
    first = judged = 0
    with closing(prefetch(_batches(feed.thumbnails()), 2)) as batches:
        while True:
            batch = next(batches, [])
            held += batch
            progress(held[-1][0] / duration if held else 0)
            if batch and len(held) < _BLOCK:
                continue
            stop = len(held) - _MARGIN * bool(batch)
            times = np.array([time for time, _ in held])
            for at, kind in (
                _judge(times, np.array([picture for _, picture in held], np.float32)) if len(held) > 1 else []
            ):
                if judged <= at < stop:
                    found.append(Boundary(round(float(times[at]), 6), first + at, kind))
            if not batch:
                return found
            held, first, judged = held[stop - _MARGIN :], first + stop - _MARGIN, _MARGIN


def _batches(thumbnails: Iterator[tuple[float, Array]]) -> Iterator[list[tuple[float, Array]]]:
    while batch := list(islice(thumbnails, 100)):
        yield batch


def _judge(times: Array, pictures: Array) -> list[tuple[int, Literal["cut", "dissolve"]]]:
    """`pictures` is indexed by frame, plane and pixel."""
    centred = pictures[:, 0] - pictures[:, 0].mean(axis=1, keepdims=True)
    layouts = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-3)
    flat = pictures.reshape(len(pictures), -1) * np.repeat(np.array([1.8, 1.5, 1.5], np.float32), pictures.shape[2])
    rate = 1 / max(float(np.median(np.diff(times))), 1e-3)
    steps = np.r_[0, np.abs(np.diff(flat, axis=0)).mean(axis=1)]
    cuts, flashes = _cuts(flat, layouts, steps, max(1, round(_FLASH_SECONDS * rate)))
    abrupt = np.zeros(len(flat), bool)
    abrupt[cuts + flashes] = True
    dissolves = _dissolves(flat, layouts, steps, abrupt, rate)
    return sorted([*((at, "cut") for at in cuts), *((at, "dissolve") for at in dissolves)])


def _cuts(flat: Array, layouts: Array, steps: Array, flash_frames: int) -> tuple[list[int], list[int]]:
    cuts, flashes, resume = [], list[int](), 0
    for at in np.flatnonzero(steps > _LEAST_CUT).tolist():
        if at < resume:
            continue
        reach = max(4, 2 * flash_frames)
        before, after = steps[max(1, at - reach) : at], steps[at + 1 : at + 1 + reach]
        # The second largest, so that neither repeated frames nor another cut nearby decide it.
        usual = [float(np.sort(side)[-min(2, len(side))]) if len(side) else 0.0 for side in (before, after)]
        likeness = float(layouts[at - 1] @ layouts[at])
        needed = _STANDS_OUT * sum(usual) / 2 if likeness > _PLAIN_CUT else 1.6 * sum(usual) / 2
        if steps[at] < max(needed, 1.3 * max(usual)):
            continue
        later = np.abs(flat[at + 1 : at + 1 + flash_frames] - flat[at - 1]).mean(axis=1)
        returned = np.flatnonzero(later < 0.45 * steps[at])
        if len(returned):
            resume = at + 2 + int(returned[0])
            flashes += range(at, resume)
        elif likeness < _SAME_LAYOUT or max(usual) < 0.1 * steps[at]:
            cuts.append(at)
    return cuts, flashes


def _dissolves(flat: Array, layouts: Array, steps: Array, abrupt: Array, rate: float) -> list[int]:
    """The middles of stretches whose frames are even blends of two unlike pictures."""
    candidates, breaks = [], np.cumsum(abrupt)
    for half in sorted({min(_MARGIN // 2, max(2, round(seconds * rate))) for seconds in _DISSOLVE_HALVES}):
        middle = np.arange(half, len(flat) - half)
        unlike = np.einsum("ij,ij->i", layouts[middle - half], layouts[middle + half]) < 0.6
        for at in middle[unlike & (breaks[middle + half] == breaks[middle - half])].tolist():
            first, last = flat[at - half], flat[at + half]
            apart = float(np.abs(last - first).mean())
            if apart < _LEAST_DISSOLVE or steps[at - half + 1 : at + half + 1].max() > 0.45 * apart:
                continue
            shares = np.array([[0.25], [0.5], [0.75]], np.float32)
            seen = flat[[at - (half + 1) // 2, at, at + (half + 1) // 2]]
            error = float(np.abs(seen - (first + shares * (last - first))).mean()) / apart
            if error < _BLEND_ERROR:
                candidates.append((apart * (1 - error / _BLEND_ERROR) ** 0.25, at, half))
    kept: list[tuple[int, int]] = []
    for _, at, half in sorted(candidates, reverse=True):
        if all(abs(at - other) > max(half + reach, rate / 2) for other, reach in kept):
            kept.append((at, half))
    return [at for at, _ in kept]
