"""Small operations on numpy arrays. A set of rows is a sorted array without repeats."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def as_rows(rows: Iterable[int] = ()) -> Array:
    """Return row numbers as an array, in the order given. It is an array of integers even if it is empty."""
    return np.fromiter(rows, np.int64)


def union(sets: list[Array]) -> Array:
    """Return the rows that are in any of the sets."""
    if len(sets) == 1:
        return sets[0]
    return np.unique(np.concatenate([as_rows(), *sets]))


def intersection(first: Array, second: Array) -> Array:
    """Return the rows that are in both sets."""
    return np.intersect1d(first, second, assume_unique=True)


def highest(scores: Array, count: int) -> Array:
    """Return the indexes of the `count` highest scores, in no particular order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(-scores, count)[:count]


def true_range(mask: Array) -> tuple[int, int]:
    """Return the start and the end of the shortest slice that has every true element of a mask that has some."""
    return int(mask.argmax()), len(mask) - int(mask[::-1].argmax())
