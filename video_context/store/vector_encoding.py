"""The two forms in which a vector is stored: int8 for exact cosines, and sign bits for a quick first pass."""

import math

import numpy as np
from numpy.typing import NDArray

_WORD_BITS = 64


def as_int8(vector: NDArray[np.float32]) -> bytes:
    """Return a vector that is not zero as int8. It is scaled to fill the range, which leaves its cosines the same."""
    return bytes(np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())


def from_int8(stored: bytes) -> NDArray[np.float32]:
    """Return a stored vector as floats. It has the direction of the original, but not its length."""
    return np.frombuffer(stored, np.int8).astype(np.float32)


def as_bits(vector: NDArray[np.float32]) -> bytes:
    """Return the sign of each dimension as a bit, padded to whole 64-bit words."""
    return np.packbits(np.pad(vector > 0, (0, -len(vector) % _WORD_BITS))).tobytes()


def word_count(width: int) -> int:
    """Return how many 64-bit words the sign bits of a vector with that many dimensions take."""
    return math.ceil(width / _WORD_BITS)
