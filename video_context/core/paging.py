"""Cutting a long result to the size of one MCP reply. Python callers and the terminal get all of it."""

from collections.abc import Callable
from dataclasses import dataclass

from video_context.core.results import Result

_FIRST_GUESS_ITEMS = 100
_SHRINK_MARGIN = 0.98  # Items differ in size, so a proportional cut aims a little lower.


@dataclass(frozen=True)
class Paged[PageResult: Result]:
    """A result that lists items, and can be built with fewer of them.

    `first(count)` builds it with at most that many items in each of its lists, and with what tells the caller how to
    go on, such as `next_offset`. It is called a few times at most, and should do no work for the items left out.
    """

    item_count: int
    first: Callable[[int], PageResult]

    def whole(self) -> PageResult:
        """Build the result with all of its items."""
        return self.first(self.item_count)


def fit[PageResult: Result](paged: Paged[PageResult], most_bytes: int) -> PageResult:
    """Build the result with about as many items as fit into that many bytes of JSON, and with at least one."""

    def build(count: int) -> tuple[PageResult, int]:
        result = paged.first(count)
        return result, len(result.as_json().encode())

    count = min(paged.item_count, _FIRST_GUESS_ITEMS)
    result, size = build(count)
    if size < most_bytes and count < paged.item_count:
        count = min(paged.item_count, count * most_bytes // size)
        result, size = build(count)
    margin = _SHRINK_MARGIN
    while size > most_bytes and count > 1:
        count = max(1, int(margin * count * most_bytes / size))
        result, size = build(count)
        margin *= margin  # If that was not enough, the items are far from equal.
    return result


def next_offset(offset: int, shown: int, total: int) -> int | None:
    """Return the offset of the first item after those shown, or None if there is none."""
    following = offset + shown
    return following if following < total else None
