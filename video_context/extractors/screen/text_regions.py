"""A quick guess, from edges alone, at where text may be and how large. It spares the detector most of each frame."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from video_context.extractors.screen.rects import Rect
from video_context.media.picture import Image


@dataclass(frozen=True)
class BlobParameters:
    """The tuned numbers for joining edges into words. Pixels are those of the small picture, unless it says not."""

    edge_levels: int = 22  # of gray; dim comments in a dark editor are just above it
    bold_edge_levels: int = 55  # An overlay stands out this much from a picture, and most of the picture does not.
    rule_divisor: int = 4  # An upright edge as long as the frame's height over this is a border, and no letter.
    letter_gap_pixels: int = 9
    pole_pixels: int = 13  # In clutter, anything thinner is no word, and would tie a word to its background.
    least_width_pixels: int = 3
    least_height_pixels: int = 5  # of the full picture, for lower-case letters
    word_aspect: float = 1.5  # A word is at least this many times as wide as it is high,
    word_fill: float = 0.35  # and fills this share of its rectangle.


@dataclass(frozen=True)
class RegionParameters:
    """The tuned numbers for grouping blobs into regions, and for the scale at which the detector sees each."""

    tall_divisor: int = 6  # A blob taller than the frame's height over this is grouped only with its like.
    reach_across: float = 1.5  # blob heights, within which two blobs are neighbours
    reach_down: float = 0.5
    extra_across_pixels: int = 6
    extra_down_pixels: int = 3
    tallest_reach_pixels: int = 80  # A taller blob reaches no further than one of this height.
    least_word_share: float = 0.4  # of the blobs' area. With less in words, the size of the text is unknown.
    detector_text_pixels: int = 15  # the least height at which the detector is reliable
    small_word_quantile: float = 0.2  # of the words' heights, weighted by width, which is scaled to that
    few_blobs: int = 8  # So many that are no words may be loose letters, and the tallest of them sets the scale,
    loose_letter_boost: float = 1.3  # times this.
    coarse_side_pixels: int = 960  # Otherwise the whole frame would be scaled to this,
    largest_coarse_scale: float = 1.5  # but by no more than this.
    largest_scale: float = 1.3
    small_frame_pixels: int = 1000  # A frame whose longer side is shorter may be enlarged more:
    largest_small_frame_scale: float = 2
    padding_pixels: int = 16  # that the detector adds to each length, on average
    shared_row_share: float = 0.7  # of the lower one's height, which two pieces of one line have in common
    largest_height_ratio: float = 2.5  # between two pieces of one line


_BLOB = BlobParameters()
_REGION = RegionParameters()


class Blob(NamedTuple):
    """Edges that lie close together, as those of a word or a line do."""

    rect: Rect
    wordlike: bool
    strokes: float  # edges crossed for each line height of its length; about 4 to 8 in text


class Region(NamedTuple):
    """A part of the picture to give to the detector, at that scale."""

    rect: Rect
    scale: float
    blobs: list[Blob]
    coarse: bool  # Few of its blobs look like words, so the scale is a guess.

    @property
    def edge_count(self) -> float:
        """The edges that are crossed along its most text-like blob, which is about three for each letter."""
        return max(blob.strokes * blob.rect.width / blob.rect.height for blob in self.blobs)

    @property
    def cost(self) -> float:
        """The count of pixels that the detector has to process."""
        padding = _REGION.padding_pixels
        return (self.rect.width * self.scale + padding) * (self.rect.height * self.scale + padding)


class _BlobGroup(NamedTuple):
    rect: Rect  # with the reach of its blobs
    blobs: list[Blob]


def edges(small: Image, frame_height: int, bold: bool) -> Image:
    """Return a mask of the upright edges, without long rules. So underlines vanish, and close lines stay apart."""
    steps = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((1, 2), np.uint8))
    _, found = cv2.threshold(steps, _BLOB.bold_edge_levels if bold else _BLOB.edge_levels, 255, cv2.THRESH_BINARY)
    rule = np.ones((frame_height // _BLOB.rule_divisor | 1, 1), np.uint8)  # of an odd length, to have a middle
    if len(small) < len(rule):
        return found
    rules = cv2.morphologyEx(found, cv2.MORPH_OPEN, rule, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    return cv2.subtract(found, rules)


def blobs(edge_mask: Image, top: int, shrink: int, cluttered: bool = False) -> list[Blob]:
    """Join edges into words and lines. The mask starts at row `top` of a picture that is `shrink` times smaller."""
    joined = cv2.morphologyEx(edge_mask, cv2.MORPH_CLOSE, np.ones((1, _BLOB.letter_gap_pixels), np.uint8))
    if cluttered:
        joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((1, _BLOB.pole_pixels), np.uint8))
    outlines, nesting = cv2.findContours(joined, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return []
    parents = nesting[0, :, 3]  # Only the outline of a hole has one.
    found = []
    for index in reversed(np.flatnonzero(parents < 0).tolist()):
        x, y, width, height = cv2.boundingRect(outlines[index])
        if height * shrink < _BLOB.least_height_pixels or width < _BLOB.least_width_pixels:
            continue
        wordlike = (
            width >= _BLOB.word_aspect * height
            and cv2.countNonZero(joined[y : y + height, x : x + width]) >= _BLOB.word_fill * width * height
        )
        strokes = 0.0
        if wordlike:
            middle = edge_mask[y + height // 3 : y + height - height // 3, x : x + width]
            strokes = np.count_nonzero(middle[:, 1:] > middle[:, :-1]) / len(middle) * height / width
        rect = Rect(x * shrink, (y + top) * shrink, (x + width) * shrink, (y + top + height) * shrink)
        found.append(Blob(rect, wordlike, strokes))
    return found


def regions(found: list[Blob], width: int, height: int) -> list[Region]:
    """Group neighbouring blobs in a frame of that size, each group with the scale that its smallest words need."""
    tall_pixels = height / _REGION.tall_divisor
    groups = _grouped([blob for blob in found if blob.rect.height <= tall_pixels])
    groups += _grouped([blob for blob in found if blob.rect.height > tall_pixels])
    is_small_frame = max(width, height) < _REGION.small_frame_pixels
    largest_scale = _REGION.largest_small_frame_scale if is_small_frame else _REGION.largest_scale
    result = []
    for reach, members in groups:
        words = [blob for blob in members if blob.wordlike]
        coarse = _area(words) < _REGION.least_word_share * _area(members)
        tallest = max(blob.rect.height for blob in members)
        if not coarse:
            heights = np.repeat([blob.rect.height for blob in words], [blob.rect.width for blob in words])
            scale = _REGION.detector_text_pixels / float(np.quantile(heights, _REGION.small_word_quantile))
        elif tallest <= tall_pixels and len(members) <= _REGION.few_blobs:
            scale = _REGION.loose_letter_boost * _REGION.detector_text_pixels / tallest
        else:
            scale = min(_REGION.largest_coarse_scale, _REGION.coarse_side_pixels / max(width, height))
        rect = Rect(max(0, reach.left), max(0, reach.top), min(width, reach.right), min(height, reach.bottom))
        result.append(Region(rect, min(scale, largest_scale), members, coarse))
    return result


def _area(found: list[Blob]) -> int:
    return sum(blob.rect.area for blob in found)


def _grouped(found: list[Blob]) -> list[_BlobGroup]:
    groups: list[_BlobGroup] = []
    for blob in found:
        height = min(blob.rect.height, _REGION.tallest_reach_pixels)
        across = int(height * _REGION.reach_across) + _REGION.extra_across_pixels
        down = int(height * _REGION.reach_down) + _REGION.extra_down_pixels
        rect = Rect(blob.rect.left - across, blob.rect.top - down, blob.rect.right + across, blob.rect.bottom + down)
        members = [blob]
        while touching := [group for group in groups if group.rect.overlap(rect)]:
            for group in touching:
                groups.remove(group)
                rect = rect.union(group.rect)
                members = group.blobs + members
        groups.append(_BlobGroup(rect, members))
    return groups


def on_same_line(first: Rect, second: Rect, gap: float) -> bool:
    """Tell whether two rectangles of like height share a row, and are less than `gap` heights apart."""
    shared = min(first.bottom, second.bottom) - max(first.top, second.top)
    if shared <= 0:
        return False
    lower, higher = sorted((first.height, second.height))
    apart = max(first.left, second.left) - min(first.right, second.right)
    is_level = shared > _REGION.shared_row_share * lower
    return is_level and higher < _REGION.largest_height_ratio * lower and apart < gap * higher
