"""The sign bits of every vector in one space, in memory, for a quick first pass over a whole library."""

import logging
from collections import Counter
from typing import NamedTuple

import numpy as np

from video_context.search import arrays
from video_context.search.arrays import Array
from video_context.store import passages, search_index, vector_encoding
from video_context.store.database import Database
from video_context.store.search_index import StoredBits

logger = logging.getLogger(__name__)

_WORD_BYTES = 8
_COLUMNS_AT_ONCE = 1 << 15  # as many as stay in the processor's cache
_INELIGIBLE = 2**15  # a Hamming distance beyond that of any two vectors
_SAMPLE_SIZE = 50_000  # distances, from which the cut for the nearest is estimated


class ShardExtent(NamedTuple):
    """Which version of a shard a catalog holds, and in which of its rows."""

    revision: int
    first_row: int
    row_count: int


class _ShardBits(NamedTuple):
    revision: int
    in_space: bool = False  # It has vectors in this space, or is to have them.
    usable: bool = False  # They are those of the space's model, and fit its passages.
    width: int = 0
    positions: Array = np.zeros(0, np.int32)  # of the passages that have a vector
    bits: Array = np.zeros((0, 0), np.uint64)  # one column for each of those


class VectorIndex:
    """The vectors that one model made in one space, as of one catalog.

    `rows` are the catalog's rows that have a vector, and `width` is the number of dimensions. `usable` and `stale` say
    for each shard whether it has these vectors, or should have and does not.
    """

    def __init__(
        self, db: Database, space: str, model: str, extents: dict[int, ShardExtent], earlier: VectorIndex | None
    ) -> None:
        """Load the bits of the shards in `extents`, but take those that have not changed from an earlier index."""
        self.model = model
        self.extents = extents
        self.space_number = passages.space_number(db, space)
        shards = self._load(db, earlier._shards if earlier and earlier.model == model else {})

        # Vectors of different widths cannot be compared. That happens if a model's folder gets other weights.
        widths = Counter(shard.width for shard in shards.values() if len(shard.positions))
        self.width = max(widths, key=widths.__getitem__, default=0)
        for key, shard in shards.items():
            if len(shard.positions) and shard.width != self.width:
                logger.debug("Shard %d has %d dimensions, not %d, so it is not used.", key, shard.width, self.width)
                shards[key] = _ShardBits(shard.revision, in_space=True)

        self.usable = np.array([shard.usable for shard in shards.values()], bool)
        self.stale = np.array([shard.in_space for shard in shards.values()], bool) & ~self.usable
        embedded = {key: shard for key, shard in shards.items() if len(shard.positions)}
        rows = [shard.positions + extents[key].first_row for key, shard in embedded.items()]
        self.rows: Array = np.concatenate([arrays.as_rows(), *rows])
        self._bits = np.concatenate([shard.bits for shard in embedded.values()] or [np.zeros((0, 0))], axis=1)

        # Each shard becomes a view of the joined bits, so that nothing is held twice.
        column = 0
        for key, shard in embedded.items():
            shards[key] = shard._replace(bits=self._bits[:, column : column + len(shard.positions)])
            column += len(shard.positions)
        self._shards: dict[int, _ShardBits] = shards

    def nearest(self, vector: Array, eligible: Array, count: int) -> Array:
        """Return, in order of row, up to `count` rows whose sign bits differ least from the vector's.

        `eligible` is a mask over `rows`.
        """
        eligible_count = int(np.count_nonzero(eligible))
        if eligible_count <= count:
            return np.asarray(self.rows[eligible])
        start, end = arrays.true_range(eligible)
        distance = _hamming(self._bits[:, start:end], vector)
        distance[~eligible[start:end]] = _INELIGIBLE

        # A sample gives a bound that about twice as many pass, which spares a partition of the whole library.
        stride = 1 + eligible_count // _SAMPLE_SIZE
        place = min(2 * count // stride, len(distance) // stride - 1)
        bound = np.partition(distance[::stride], place)[place]
        near = np.flatnonzero(distance <= min(bound, _INELIGIBLE - 1))
        nearest = near[np.argsort(distance[near], kind="stable")[:count]]
        return np.asarray(self.rows[start + np.sort(nearest)])

    def _load(self, db: Database, earlier: dict[int, _ShardBits]) -> dict[int, _ShardBits]:
        shards = {}
        missing = []
        for key, extent in self.extents.items():
            if key in earlier and earlier[key].revision == extent.revision:
                shards[key] = earlier[key]
            else:
                shards[key] = _ShardBits(extent.revision)
                missing.append(key)
        for stored in search_index.sign_bits(db, missing, self.space_number):
            shards[stored.shard] = self._unpack(stored)
        return shards

    def _unpack(self, stored: StoredBits) -> _ShardBits:
        extent = self.extents[stored.shard]
        word_count = vector_encoding.word_count(stored.width)
        expected_bytes = extent.row_count * word_count * _WORD_BYTES
        if stored.model != self.model or stored.bits is None or len(stored.bits) != expected_bytes:
            return _ShardBits(extent.revision, in_space=True)
        words = np.frombuffer(stored.bits, np.uint64).reshape(extent.row_count, word_count)
        positions = np.flatnonzero(words.any(axis=1)).astype(np.int32)
        bits = np.ascontiguousarray(words[positions].T)
        return _ShardBits(extent.revision, True, True, stored.width, positions, bits)


def _hamming(bits: Array, vector: Array) -> Array:
    """Return, for each column of bits, the number of dimensions in which its sign is not the vector's."""
    words = np.frombuffer(vector_encoding.as_bits(vector), np.uint64)
    distance = np.zeros(bits.shape[1], np.uint16)
    for at in range(0, len(distance), _COLUMNS_AT_ONCE):
        columns = slice(at, at + _COLUMNS_AT_ONCE)
        for stored_words, word in zip(bits, words, strict=True):
            distance[columns] += np.bitwise_count(stored_words[columns] ^ word)
    return distance
