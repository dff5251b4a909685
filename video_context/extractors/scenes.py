"""Where one shot ends and the next begins: cuts to the frame, and dissolves, but not flashes."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from video_context.core.prefetch import prefetch
from video_context.core.records import Progress
from video_context.media.picture_feed import PictureFeed

Array = NDArray[Any]
BoundaryKind = Literal["cut", "dissolve"]
_Thumbnail = tuple[float, Array]  # with its time

_BLOCK_FRAMES = 3000  # judged at a time, which bounds the memory
_MARGIN_FRAMES = 150  # seen on each side of those
_BATCH_FRAMES = 100  # handed from the decoding thread at a time
_BATCHES_AHEAD = 2
_EPSILON = 1e-3  # against dividing by zero

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SceneParameters:
    """The tuned numbers of the detector.

    A step is the mean difference between the thumbnails of neighbouring frames, in weighted gray levels.
    A correlation is that of two thumbnails' brightness, so it says how alike their layouts are.
    """

    plane_weights: tuple[float, float, float] = (1.8, 1.5, 1.5)  # brightness, and the two planes of colour
    least_cut_step: float = 5.0
    least_context_frames: int = 4  # on each side of a step, in which the usual step is measured
    cut_over_usual: float = 2.5  # times the mean of the usual steps before and after it
    unrelated_correlation: float = 0.25  # At or below it, even a stretch with much motion has been cut,
    unrelated_cut_over_usual: float = 1.6  # so the step need only stand out this much.
    cut_over_busier_side: float = 1.3  # times the larger usual step, so that the onset of motion is no cut
    same_layout_correlation: float = 0.92  # At or above it only the light has changed,
    still_share: float = 0.1  # unless the usual step is less than this share of it, as between two slides.
    flash_seconds: float = 0.25  # within which the picture comes back after a flash
    flash_return_share: float = 0.45  # of the step. A frame this close to the one before the step has come back.
    dissolve_half_seconds: tuple[float, ...] = (0.15, 0.3, 0.55, 1.0)  # the half lengths that are tried
    dissolve_correlation: float = 0.6  # The ends of a dissolve are less alike than this.
    least_dissolve_distance: float = 12.0  # between its ends, in the unit of a step
    largest_dissolve_step: float = 0.45  # of that distance, for any one frame
    largest_blend_error: float = 0.22  # of that distance, between its frames and even blends of its ends
    blend_error_exponent: float = 0.25  # Rival candidates are ranked by distance, and only a little by that error.
    dissolve_spacing_seconds: float = 0.5  # Closer candidates are one dissolve.


_SCENES = SceneParameters()


class Boundary(NamedTuple):
    """The first frame after a cut, or the middle frame of a dissolve."""

    time: float
    frame: int
    kind: BoundaryKind


class _FrameBlock(NamedTuple):
    """Consecutive frames. Each array has a row for each of them."""

    times: Array
    pixels: Array  # of all three planes, weighted
    layouts: Array  # brightness as a centred unit vector, so that a dot product is a correlation
    steps: Array  # from the frame before
    rate: float  # frames a second


class _Dissolve(NamedTuple):
    score: float
    middle: int
    half_frames: int


def boundaries(feed: PictureFeed, duration: float, progress: Progress) -> list[Boundary]:
    """Read the feed, and return every cut and dissolve in order."""
    found: list[Boundary] = []
    held: list[_Thumbnail] = []
    first_frame = 0  # the number of the first of those
    judged = 0  # how many of them were judged with the block before
    with closing(prefetch(batched(feed.thumbnails(), _BATCH_FRAMES, strict=False), _BATCHES_AHEAD)) as batches:
        for batch in batches:
            held += batch
            latest_time, _ = batch[-1]
            progress(latest_time / duration)
            if len(held) >= _BLOCK_FRAMES:
                stop = len(held) - _MARGIN_FRAMES
                found += _boundaries_among(held, first_frame, range(judged, stop))
                held = held[stop - _MARGIN_FRAMES :]
                first_frame += stop - _MARGIN_FRAMES
                judged = _MARGIN_FRAMES
    return found + _boundaries_among(held, first_frame, range(judged, len(held)))


def _boundaries_among(thumbnails: list[_Thumbnail], first_frame: int, wanted: range) -> list[Boundary]:
    """Return the boundaries at the wanted positions in the list. The other thumbnails are only their context."""
    if len(thumbnails) < 2:
        return []
    block = _measure(thumbnails)
    cuts, flashes = _cuts_and_flashes(block)
    kinds: list[tuple[int, BoundaryKind]] = [(at, "cut") for at in cuts]
    kinds += [(at, "dissolve") for at in _dissolves(block, cuts + flashes)]
    return [
        Boundary(round(float(block.times[at]), 6), first_frame + at, kind) for at, kind in sorted(kinds) if at in wanted
    ]


def _measure(thumbnails: list[_Thumbnail]) -> _FrameBlock:
    times = np.array([time for time, _ in thumbnails])
    planes = np.array([image for _, image in thumbnails], np.float32)  # indexed by frame, plane and pixel
    centred = planes[:, 0] - planes[:, 0].mean(axis=1, keepdims=True)
    weights = np.repeat(np.array(_SCENES.plane_weights, np.float32), planes.shape[2])
    pixels = planes.reshape(len(planes), -1) * weights
    return _FrameBlock(
        times=times,
        pixels=pixels,
        layouts=centred / (np.linalg.norm(centred, axis=1, keepdims=True) + _EPSILON),
        steps=np.r_[0, np.abs(np.diff(pixels, axis=0)).mean(axis=1)],
        rate=1 / max(float(np.median(np.diff(times))), _EPSILON),
    )


def _cuts_and_flashes(block: _FrameBlock) -> tuple[list[int], list[int]]:
    """Return the positions of the cuts, and those of all the frames that a flash changes."""
    flash_frames = max(1, round(_SCENES.flash_seconds * block.rate))
    reach = max(_SCENES.least_context_frames, 2 * flash_frames)
    cuts: list[int] = []
    flashes: list[int] = []
    for at in np.flatnonzero(block.steps > _SCENES.least_cut_step).tolist():
        if flashes and at <= flashes[-1]:
            continue
        step = block.steps[at]
        before = _usual_step(block.steps[max(1, at - reach) : at])
        after = _usual_step(block.steps[at + 1 : at + 1 + reach])
        busier = max(before, after)
        correlation = float(block.layouts[at - 1] @ block.layouts[at])
        is_related = correlation > _SCENES.unrelated_correlation
        factor = _SCENES.cut_over_usual if is_related else _SCENES.unrelated_cut_over_usual
        if step < max(factor * (before + after) / 2, _SCENES.cut_over_busier_side * busier):
            continue
        distances = np.abs(block.pixels[at + 1 : at + 1 + flash_frames] - block.pixels[at - 1]).mean(axis=1)
        returned = np.flatnonzero(distances < _SCENES.flash_return_share * step)
        if len(returned):
            flashes += range(at, at + 2 + int(returned[0]))
            verdict = "a flash"
        elif correlation < _SCENES.same_layout_correlation or busier < _SCENES.still_share * step:
            cuts.append(at)
            verdict = "a cut"
        else:
            verdict = "a change of light"
        message = "At %.3f s is %s: a step of %.1f among usual ones of %.1f, with a correlation of %.2f."
        logger.debug(message, block.times[at], verdict, step, busier, correlation)
    return cuts, flashes


def _usual_step(steps: Array) -> float:
    """Return the second largest, so that neither repeated frames nor another cut nearby decide it."""
    if not len(steps):
        return 0.0
    return float(np.sort(steps)[-min(2, len(steps))])


def _dissolves(block: _FrameBlock, abrupt_frames: list[int]) -> list[int]:
    """Return the middles of the stretches whose frames are even blends of two unlike pictures."""
    kept: list[_Dissolve] = []
    least_spacing = _SCENES.dissolve_spacing_seconds * block.rate
    for candidate in sorted(_dissolve_candidates(block, abrupt_frames), reverse=True):
        if all(
            abs(candidate.middle - other.middle) > max(candidate.half_frames + other.half_frames, least_spacing)
            for other in kept
        ):
            kept.append(candidate)
            message = "At %.3f s is a dissolve of about %d frames, with a score of %.1f."
            logger.debug(message, block.times[candidate.middle], 2 * candidate.half_frames, candidate.score)
    return [dissolve.middle for dissolve in kept]


def _dissolve_candidates(block: _FrameBlock, abrupt_frames: list[int]) -> Iterator[_Dissolve]:
    is_abrupt = np.zeros(len(block.times), bool)
    is_abrupt[abrupt_frames] = True
    breaks_so_far = np.cumsum(is_abrupt)
    shares = np.array([[0.25], [0.5], [0.75]], np.float32)  # of the way through, where the blend is checked
    halves = {min(_MARGIN_FRAMES // 2, max(2, round(each * block.rate))) for each in _SCENES.dissolve_half_seconds}
    for half in sorted(halves):
        middles = np.arange(half, len(block.times) - half)
        correlations = np.einsum("ij,ij->i", block.layouts[middles - half], block.layouts[middles + half])
        is_unbroken = breaks_so_far[middles + half] == breaks_so_far[middles - half]
        for at in middles[is_unbroken & (correlations < _SCENES.dissolve_correlation)].tolist():
            first = block.pixels[at - half]
            last = block.pixels[at + half]
            distance = float(np.abs(last - first).mean())
            if distance < _SCENES.least_dissolve_distance:
                continue
            if block.steps[at - half + 1 : at + half + 1].max() > _SCENES.largest_dissolve_step * distance:
                continue
            between = block.pixels[[at - (half + 1) // 2, at, at + (half + 1) // 2]]
            error = float(np.abs(between - (first + shares * (last - first))).mean()) / distance
            if error < _SCENES.largest_blend_error:
                evenness = (1 - error / _SCENES.largest_blend_error) ** _SCENES.blend_error_exponent
                yield _Dissolve(distance * evenness, at, half)
