"""Reading order: column by column, and within a column from top to bottom."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from video_context.core.records import Box

_Extent = Callable[[Box], tuple[float, float]]  # where a box begins and ends along one axis


@dataclass(frozen=True)
class ReadingOrderParameters:
    """The tuned numbers for splitting a screen into columns and blocks."""

    least_column_lines: int = 3  # Fewer lines beside a block are remarks on its rows, not a column.
    line_overlap: float = 0.25  # of a line's height at its top and bottom, where the boxes of close lines overlap
    least_block_gap: float = 0.2  # line heights. A run of lines with narrower gaps is simply in order.


_ORDER = ReadingOrderParameters()


def reading_order[Item](items: list[Item], box: Callable[[Item], Box]) -> list[Item]:
    """Return the items in the order in which they are read. `box` gives the place of each.

    A block is split at its widest gap again and again: between columns if it has any, and otherwise between rows.
    """
    ordered: list[Item] = []
    blocks = [items] if items else []
    while blocks:
        block = blocks.pop()
        _, first, second = _split_at_widest_gap(block, box, _horizontal_extent, _ORDER.least_column_lines)
        if not first:  # A heading or a footer may span the columns, and hide the gap between them.
            gap, first, second = _split_at_widest_gap(block, box, _vertical_extent, 1)
            if first and gap < _ORDER.least_block_gap * median(_height(box(item)) for item in block):
                first = []
        if first:
            blocks += [second, first]
        else:
            ordered += _row_by_row(block, box)
    return ordered


def _split_at_widest_gap[Item](
    block: list[Item], box: Callable[[Item], Box], extent: _Extent, least_items: int
) -> tuple[float, list[Item], list[Item]]:
    """Return the gap, and the items before and after it. If there is no gap, there are none before it."""
    ordered = sorted(block, key=lambda item: extent(box(item)))
    reach = -1.0
    widest = 0.0
    split = 0
    for index, item in enumerate(ordered):
        begins, ends = extent(box(item))
        if least_items <= index <= len(block) - least_items and begins - reach >= widest:
            widest = begins - reach
            split = index
        reach = max(reach, ends)
    return widest, ordered[:split], ordered[split:]


def _row_by_row[Item](block: list[Item], box: Callable[[Item], Box]) -> list[Item]:
    rows: list[list[Item]] = []
    row_bottom = 0.0  # of the row's first item
    for item in sorted(block, key=lambda item: _middle(box(item))):
        if rows and _middle(box(item)) < row_bottom:
            rows[-1].append(item)
        else:
            rows.append([item])
            _, _, _, row_bottom = box(item)
    return [item for row in rows for item in sorted(row, key=lambda item: _left(box(item)))]


def _horizontal_extent(box: Box) -> tuple[float, float]:
    left, _, right, _ = box
    return left, right


def _vertical_extent(box: Box) -> tuple[float, float]:
    _, top, _, bottom = box
    margin = _ORDER.line_overlap * (bottom - top)
    return top + margin, bottom - margin


def _left(box: Box) -> float:
    left, _, _, _ = box
    return left


def _height(box: Box) -> float:
    _, top, _, bottom = box
    return bottom - top


def _middle(box: Box) -> float:
    _, top, _, bottom = box
    return (top + bottom) / 2
