"""Reading order: column by column, and within a column from top to bottom."""

from collections.abc import Callable
from statistics import median
from typing import TypeVar

from video_context.core.records import Box

Item = TypeVar("Item")
_COLUMN_LINES = 3  # fewer lines beside a block are remarks on its rows, not a column


def reading_order(items: list[Item], box: Callable[[Item], Box]) -> list[Item]:
    def widest_gap(block: list[Item], axis: int, least: int) -> tuple[float, list[Item], list[Item]]:
        def extent(item: Item) -> tuple[float, float]:
            low, high = box(item)[axis], box(item)[axis + 2]
            margin = axis * (high - low) / 4  # The boxes of close lines overlap.
            return low + margin, high - margin

        ordered, reach, best = sorted(block, key=extent), -1.0, (0.0, 0)
        for index, item in enumerate(ordered):
            if least <= index <= len(block) - least:
                best = max(best, (extent(item)[0] - reach, index))
            reach = max(reach, extent(item)[1])
        return best[0], ordered[: best[1]], ordered[best[1] :]

    result: list[Item] = []
    blocks = [items] if items else []
    while blocks:
        block = blocks.pop()
        _, first, second = widest_gap(block, 0, _COLUMN_LINES)
        if not first:
            gap, first, second = widest_gap(block, 1, 1)
            # A heading or footer that spans the columns goes first; an even run of lines is simply in order.
            if first and gap < 0.2 * median(box(item)[3] - box(item)[1] for item in block):
                first = []
        if first:
            blocks += [second, first]
        else:
            result += _rows(block, box)
    return result


def _rows(block: list[Item], box: Callable[[Item], Box]) -> list[Item]:
    rows: list[list[Item]] = []
    for item in sorted(block, key=lambda item: box(item)[1] + box(item)[3]):
        if rows and box(item)[1] + box(item)[3] < 2 * box(rows[-1][0])[3]:
            rows[-1].append(item)
        else:
            rows.append([item])
    return [item for row in rows for item in sorted(row, key=lambda item: box(item)[0])]
