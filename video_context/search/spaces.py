"""Vector spaces. Each has its own model, and so its own width and its own idea of which cosines are close."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from video_context.core import text
from video_context.core.settings import Settings
from video_context.models.manifest import Pin
from video_context.search.arrays import Array
from video_context.search.lookup import Lookup
from video_context.search.vector_index import VectorIndex
from video_context.store import search_index, vector_encoding
from video_context.store.database import Database


@dataclass(frozen=True)
class Calibration:
    """What a model's cosines mean. The defaults are MiniLM's, and stand in for a model that has none measured."""

    related: float = 0.3  # Above this cosine, a passage matches by meaning.
    weak_below: float = 0.673  # If no passage scores this much, nothing matches well.

    @classmethod
    def for_model(cls, model: Pin | str) -> Calibration:
        """Return the calibration in a pinned model's manifest, or the default for a user's own model."""
        return cls(**model.calibration) if isinstance(model, Pin) else cls()


class VectorSpace(Protocol):
    """A space in which passages have vectors, and into which a query can be embedded."""

    name: str  # as given to `indexing.store_vectors`

    def model(self, db: Database) -> str:
        """Return the label of the library's model for this space. Vectors stored under another are not used."""

    def calibration(self, db: Database) -> Calibration:
        """Return what that model's cosines mean."""

    def embed_query(self, db: Database, settings: Settings, query: str) -> Array:
        """Return the query's vector. If the model is not at hand, raise VideoContextError, and do not fetch it."""


class Cosines:
    """A query's cosines with the passages in one space. Each is computed when it is first needed, and then kept."""

    def __init__(self, lookup: Lookup, index: VectorIndex, vector: Array, among: Array | None = None) -> None:
        """Only rows that have a vector are compared, and with the mask `among` only those of them that it has."""
        self._lookup = lookup
        self._index = index
        self._vector = vector
        self._stored_form = vector_encoding.as_int8(vector)
        self._comparable = np.zeros(lookup.catalog.size, bool)
        self._comparable[index.rows] = True
        if among is not None:
            self._comparable &= among
        self._unread = self._comparable.copy()
        self.values = np.zeros(lookup.catalog.size, np.float32)  # by row; zero until `read`

    def eligible(self, allowed: Array) -> Array:
        """Return a mask, over the index's rows, of those that can be compared and are allowed."""
        return np.asarray((allowed & self._comparable)[self._index.rows])

    def read_nearest(self, eligible: Array, count: int) -> Array:
        """Read the cosines of the `count` eligible rows that are nearest by sign bits, and return those rows."""
        rows = self._index.nearest(self._vector, eligible, count)
        self.read(rows)
        return rows

    def read(self, rows: Array) -> None:
        """Compute the exact cosines of those rows into `values`."""
        rows = rows[self._unread[rows]]
        if len(rows) and self._index.space_number is not None:
            self._unread[rows] = False
            ids = self._lookup.catalog.ids(rows).tolist()
            self.values[rows] = search_index.cosines(self._lookup.db, self._index.space_number, self._stored_form, ids)


def videos_lacking_vectors(lookup: Lookup, index: VectorIndex) -> str | None:
    """Return how many of the videos that are searched lack the index's vectors, as in "2 videos", or None."""
    catalog = lookup.catalog
    owners = catalog.owners[lookup.shards & index.stale & ~catalog.in_notebook]
    return text.counted(len(np.unique(owners)), "video") if len(owners) else None
