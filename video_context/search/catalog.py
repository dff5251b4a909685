"""The whole index as a few arrays in memory, with one row for each passage, in the order of their ids."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from video_context.core import text
from video_context.core.records import Kind
from video_context.search import arrays
from video_context.search.arrays import Array
from video_context.search.scope import Scope
from video_context.search.traits import Traits
from video_context.search.vector_index import ShardExtent, VectorIndex
from video_context.store import passage_ids, passages, search_index, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

_LAYOUT = np.dtype([("start", "<f4"), ("end", "<f4"), ("words", "<u2"), ("english", "<u2")])  # passages.LAYOUT
_LATEST_SECONDS = 1e10  # far past the end of any video
_MOST_POSTINGS = 5_000_000  # kept in memory, of 8 bytes each
_POSTINGS_PER_TERM = 100  # what the term itself costs, counted as postings


class Catalog:
    """The index at one revision.

    `start`, `end`, `words`, `english` and `middle` have an element for each row. `shard_ids`, `owners` and the traits
    have one for each shard, and the rows of shard `i` are those from `offsets[i]` up to `offsets[i + 1]`.
    """

    def __init__(self, db: Database, traits: Mapping[Kind, Traits], earlier: Catalog | None) -> None:
        """Load the index as the caller's transaction sees it. What has not changed comes from the earlier catalog."""
        self.revision = search_index.revision(db)
        self._load_rows(db, earlier)
        self._load_traits(db, traits)
        self._postings: dict[str, Array] = {}
        self._postings_held = 0
        self._language_masks: dict[str | None, Array] | None = None
        # By shard id and revision. Successive catalogs share this, so that each language is looked up once.
        self._shard_languages: dict[tuple[int, int], str | None] = earlier._shard_languages if earlier else {}
        # These start as the earlier catalog's, and each is brought up to date when it is first needed.
        self._vector_indexes: dict[str, VectorIndex] = earlier._vector_indexes.copy() if earlier else {}
        self._loading_vectors = threading.Lock()

    def _load_rows(self, db: Database, earlier: Catalog | None) -> None:
        revisions = dict(sorted(search_index.shard_revisions(db).items()))
        layouts = earlier._unchanged_layouts(revisions) if earlier else {}
        for stored in search_index.layouts(db, [key for key in revisions if key not in layouts]):
            layouts[stored.shard] = np.frombuffer(stored.layout, np.uint8)

        self._layout_bytes: Array = np.concatenate([np.zeros(0, np.uint8), *(layouts[key] for key in revisions)])
        self._extents: dict[int, ShardExtent] = {}
        self.size = 0
        for key, revision in revisions.items():
            row_count = len(layouts[key]) // _LAYOUT.itemsize
            self._extents[key] = ShardExtent(revision, self.size, row_count)
            self.size += row_count
        self.shard_ids = np.array(list(revisions), np.int64)
        self.owners = passage_ids.owner_of(self.shard_ids)
        self.offsets = np.array([*(extent.first_row for extent in self._extents.values()), self.size], np.int64)
        _, first_of_band = np.unique(passage_ids.band_of(self.shard_ids), return_index=True)
        self._band_offsets = [*self.offsets[first_of_band].tolist(), self.size]

        layout = self._layout_bytes.view(_LAYOUT)
        self.start = layout["start"]
        self.end = layout["end"]
        self.words = layout["words"]
        self.english = layout["english"] > 0
        # Words from the start of the library to the middle of each passage.
        self.middle = np.cumsum(self.words, dtype=np.float64) - self.words / 2
        # A note with impossible times cannot be shown, so no search includes it.
        has_times = (self.start >= 0) & (self.start < _LATEST_SECONDS) & (self.end < _LATEST_SECONDS)
        self._without_times = np.flatnonzero(~has_times)

    def _unchanged_layouts(self, revisions: dict[int, int]) -> dict[int, Array]:
        layouts = {}
        for key, extent in self._extents.items():
            if revisions.get(key) == extent.revision:
                start = extent.first_row * _LAYOUT.itemsize
                layouts[key] = self._layout_bytes[start : start + extent.row_count * _LAYOUT.itemsize]
        return layouts

    def _load_traits(self, db: Database, traits: Mapping[Kind, Traits]) -> None:
        self._kind_names = list(passages.kind_numbers(db))  # by number, since those have no gaps
        self._kind_numbers = passage_ids.kind_number_of(self.shard_ids)
        # Another version may have stored a kind that has no retriever here. No search includes its rows.
        by_number = [traits.get(kind, Traits()) for kind in self._kind_names]

        def for_each_shard(trait: Callable[[Traits], Any], dtype: type) -> Array:
            return np.asarray(np.array([trait(each) for each in by_number], dtype)[self._kind_numbers])

        self.has_neighbours = for_each_shard(lambda each: each.has_neighbours, bool)
        self.is_running_text = for_each_shard(lambda each: each.is_running_text, bool)
        self.has_misreadings = for_each_shard(lambda each: each.has_misreadings, bool)
        self.in_notebook = for_each_shard(lambda each: each.in_notebook, bool)
        # None becomes NaN.
        self.neighbour_reach_words = for_each_shard(lambda each: each.neighbour_reach_words, float)
        self.phrase_gap_seconds = for_each_shard(lambda each: each.phrase_gap_seconds, float)

    def shard_of(self, rows: Array | int) -> Array:
        """Return the index of each row's shard."""
        shards: Array = self.offsets.searchsorted(np.asarray(rows), side="right") - 1
        return shards

    def kinds_of(self, rows: Array) -> list[Kind]:
        """Return the kind of each row."""
        return [self._kind_names[number] for number in self._kind_numbers[self.shard_of(rows)].tolist()]

    def owners_of(self, rows: Array) -> list[int]:
        """Return the key of the video, or of the notebook's subject, that each row belongs to."""
        owners: list[int] = self.owners[self.shard_of(rows)].tolist()
        return owners

    def ids(self, rows: Array) -> Array:
        """Return the id of each row's passage."""
        shards = self.shard_of(rows)
        return np.asarray(passage_ids.first_passage(self.shard_ids[shards]) + rows - self.offsets[shards])

    def rows(self, ids: Array) -> Array:
        """Return the row of each passage id."""
        shard_ids, positions = passage_ids.split_passage_id(ids)
        return np.asarray(self.offsets[np.searchsorted(self.shard_ids, shard_ids)] + positions)

    def id_ranges(self, mask: Array) -> list[tuple[int, int]]:
        """Return the first and the last id of a few ranges that together have every row of a mask."""
        ranges = []
        for band_start, band_end in pairwise(self._band_offsets):
            band = mask[band_start:band_end]
            if band.any():
                start, end = arrays.true_range(band)
                first, last = self.ids(band_start + np.array([start, end - 1])).tolist()
                ranges.append((first, last))
        return ranges

    def shards_of_kinds(self, kinds: Collection[Kind]) -> Array:
        """Return a mask of the shards that are of any of those kinds."""
        return np.asarray(np.array([kind in kinds for kind in self._kind_names])[self._kind_numbers])

    def shards_in(self, scope: Scope) -> Array:
        """Return a mask of the shards that a scope covers."""
        chosen = self.shards_of_kinds([scope.kind] if scope.kind else self._kind_names)
        if scope.videos is not None:
            of_subjects = np.isin(self.owners, scope.subjects or [])
            chosen &= np.where(self.in_notebook, of_subjects, np.isin(self.owners, scope.videos))
        return chosen

    def row_count(self, shards: Array) -> int:
        """Return how many rows the shards of a mask have."""
        return int(np.diff(self.offsets)[shards].sum())

    def rows_within(self, shards: Array, start: float, end: float) -> Array:
        """Return a mask of the rows that are in the shards of a mask, and overlap a range of time."""
        mask = np.repeat(shards, np.diff(self.offsets))
        if start > 0 or end < np.inf:
            low = np.float32(start)
            high = np.float32(end)
            mask &= ((self.end > low) | (self.start == low)) & (self.start < high)
        mask[self._without_times] = False
        return mask

    def around(self, rows: Array, radius: int) -> tuple[Array, Array]:
        """Return, for each row, the rows up to `radius` before and after it, and a mask of the real ones among those.

        Those beyond its shard are not real, and in a kind that has no neighbours only the row itself is.
        """
        shards = self.shard_of(rows)[:, None]
        wanted = rows[:, None] + np.arange(-radius, radius + 1)
        neighbours = wanted.clip(self.offsets[shards], self.offsets[shards + 1] - 1)
        return neighbours, (neighbours == wanted) & (self.has_neighbours[shards] | (wanted == rows[:, None]))

    def rows_with_term(self, db: Database, term: str) -> Array:
        """Return the rows of the whole library that hold a term, in order."""
        rows = self._postings.get(term)
        if rows is None:
            rows = self.rows(np.fromstring(search_index.postings(db, term), np.int64, sep=","))
            self._postings_held += len(rows) + _POSTINGS_PER_TERM
            if self._postings_held > _MOST_POSTINGS:
                self._postings = {}
                self._postings_held = len(rows)
            self._postings[term] = rows
        return rows

    def vectors(self, db: Database, space: str, model: str) -> VectorIndex:
        """Return the vectors that a model made in a space. They are loaded when a search first needs them."""
        with self._loading_vectors:
            index = self._vector_indexes.get(space)
            if not index or index.model != model or index.extents is not self._extents:
                index = VectorIndex(db, space, model, self._extents, earlier=index)
                self._vector_indexes[space] = index
            return index

    def languages(self, db: Database) -> dict[str | None, Array]:
        """Return a mask of the rows in each language. A row that is not English has its transcript's language."""
        if self._language_masks is None:
            masks: dict[str | None, Array] = {}
            for language, shards in self._shards_by_language(db).items():
                members = np.isin(np.arange(len(self.shard_ids)), shards)
                masks[language] = np.repeat(members, np.diff(self.offsets)) & ~self.english
            masks["en"] = self.english | masks.get("en", False)
            self._language_masks = masks
        return self._language_masks

    def _shards_by_language(self, db: Database) -> dict[str | None, list[int]]:
        """Group the shards that have any row that is not English by their transcript's language."""
        shards = np.unique(self.shard_of(np.flatnonzero(~self.english))).tolist()
        ids = self.shard_ids[shards].tolist()
        versions = {shard: (key, self._extents[key].revision) for shard, key in zip(shards, ids, strict=True)}
        unknown = [shard for shard, version in versions.items() if version not in self._shard_languages]
        found = videos.by_keys(db, self.owners[unknown].tolist())
        for shard in unknown:
            video = None if self.in_notebook[shard] else found.get(int(self.owners[shard]))
            self._shard_languages[versions[shard]] = _transcript_language(video)
        grouped = defaultdict(list)
        for shard, version in versions.items():
            grouped[self._shard_languages[version]].append(shard)
        return grouped


def _transcript_language(video: Video | None) -> str | None:
    """Return the code of a transcript's language. Untagged captions are taken to be in the language that is spoken."""
    if not video or not video.transcript:
        return None
    tag = video.transcript.language
    if not tag or tag.startswith("und"):
        tag = video.transcript.spoken_language
    # Most tags are codes already, which spares a search the loading of the language tables.
    return tag if tag and len(tag) == 2 else text.language_code(tag)


class CatalogCache:
    """Keeps the latest catalog of one library, for all of its threads."""

    def __init__(self, traits: Mapping[Kind, Traits]) -> None:
        self._traits = traits
        self._latest: Catalog | None = None
        self._building = threading.Lock()

    def current(self, db: Database) -> Catalog:
        """Return the catalog that matches what the caller's transaction sees."""
        with self._building:
            if not self._latest or self._latest.revision != search_index.revision(db):
                self._latest = Catalog(db, self._traits, self._latest)
            return self._latest
