"""Telling from its pixels whether a line is still the same, so that it need not be read again."""

from dataclasses import dataclass

import cv2
import numpy as np

from video_context.media.picture import Image, image_size


@dataclass(frozen=True)
class MatchParameters:
    """The tuned numbers for comparing the images of two lines."""

    least_correlation: float = 0.6  # below which a line is plainly another
    largest_difference: float = 0.2  # of a line's contrast. Some spot differs by more when one character does.
    spot_divisor: int = 10  # A spot's side is the line's height over this,
    least_spot_pixels: int = 2  # but no less than this.
    alignment_steps: int = 6  # of the search for a tilt
    alignment_blur_pixels: int = 3


_MATCH = MatchParameters()


def find(patch: Image, gray: Image, x: int, y: int, reach: int, allow_warp: bool) -> tuple[int, int] | None:
    """Return the top left corner, within `reach` of (x, y), at which the very same line now stands, if it does.

    `allow_warp` also accepts the tilt and the blur of a shaking camera.
    """
    width, height = image_size(patch)
    if x >= 0 and y >= 0 and looks_same(patch, gray[y : y + height, x : x + width]):
        return x, y
    left = max(0, x - reach)
    top = max(0, y - reach)
    around = gray[top : max(0, y + height + reach), left : max(0, x + width + reach)]
    if around.shape[0] < height or around.shape[1] < width:
        return None
    _, correlation, _, (dx, dy) = cv2.minMaxLoc(cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED))
    if correlation < _MATCH.least_correlation:
        return None
    if looks_same(patch, around[dy : dy + height, dx : dx + width]):
        return left + dx, top + dy
    if allow_warp and _looks_same_warped(patch, around, dx, dy):
        return left + dx, top + dy
    return None


def looks_same(patch: Image, other: Image) -> bool:
    """Tell whether two images of a line differ in no character."""
    if patch.shape != other.shape:
        return False
    darkest, brightest, _, _ = cv2.minMaxLoc(patch)
    spot = max(_MATCH.least_spot_pixels, len(patch) // _MATCH.spot_divisor)
    worst = cv2.blur(cv2.absdiff(patch, other), (spot, spot)).max()
    return bool(worst <= _MATCH.largest_difference * (brightest - darkest))


def _looks_same_warped(patch: Image, around: Image, dx: int, dy: int) -> bool:
    warp: Image = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    criteria = cv2.TERM_CRITERIA_COUNT, _MATCH.alignment_steps, 0
    try:
        _, warp = cv2.findTransformECC(  # type: ignore[call-overload]
            patch, around, warp, cv2.MOTION_AFFINE, criteria, None, _MATCH.alignment_blur_pixels
        )
    except cv2.error:  # It did not converge.
        return False
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(around, warp, image_size(patch), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return looks_same(patch, aligned)
