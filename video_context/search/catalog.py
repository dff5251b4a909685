"""The whole index as a few arrays in memory: one row for each passage, in the order of their ids."""

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from video_context.core import text
from video_context.core.records import Kind
from video_context.store import passages, videos
from video_context.store.database import Database
from video_context.store.passages import POSITION_BITS
from video_context.store.video_record import Video

Array = NDArray[Any]
_LAYOUT = np.dtype([("start", "<f4"), ("end", "<f4"), ("words", "<u2"), ("english", "<u2")])
_SHARDS_AT_ONCE = 200
_LATEST_SECONDS = 1e10  # far past the end of any video
_MOST_POSTINGS = 5_000_000  # of 8 bytes each


class Scope(NamedTuple):
    videos: list[int] | None
    kind: Kind | None
    start: float
    end: float
    subjects: list[int] | None = None  # whose notes go with those videos
    absent: Callable[[], set[str]] = set  # finds the ids of videos that belong here, and have left the index


class _Shard(NamedTuple):
    revision: int
    layout: Array
    embedded: Array  # the positions that have a vector of the library's model
    bits: Array  # one column for each of those
    stale: bool  # it has no vectors of that model


class Catalog:
    def __init__(self, db: Database, model: str, earlier: "Catalog | None") -> None:
        self.model, self.revision = model, passages.revision(db)
        current = passages.shard_revisions(db)
        reusable = earlier._shards if earlier and earlier.model == model else {}
        shards = {key: shard for key, shard in reusable.items() if current.get(key) == shard.revision}
        missing = sorted(current.keys() - shards.keys())
        for at in range(0, len(missing), _SHARDS_AT_ONCE):
            for key, revision, made_by, layout, bits in passages.shards(db, missing[at : at + _SHARDS_AT_ONCE]):
                shards[key] = _unpack(revision, layout, bits if made_by == model else None)
        self._width: int = (earlier._width if earlier and reusable else 0) or _vector_width(db, shards)
        for key, shard in shards.items():
            if len(shard.embedded) and len(shard.bits) != self._width:
                shards[key] = _without_vectors(shard.revision, shard.layout)
        self._join(dict(sorted(shards.items())))
        # The language of each shard, by id and revision. Catalogs share it, so that each is looked up once.
        self._tags: dict[tuple[int, int], str | None] = earlier._tags if earlier else {}
        self._languages: dict[str | None, Array] | None = None
        self.postings: dict[str, Array] = {}
        self._remembered = 0

    def remember(self, term: str, rows: Array) -> None:
        self._remembered += len(rows) + 100
        if self._remembered > _MOST_POSTINGS:
            self.postings, self._remembered = {}, len(rows)
        self.postings[term] = rows

    def _join(self, shards: dict[int, _Shard]) -> None:
        parts = list(shards.values())
        self.shard_ids = np.array(list(shards), np.int64)
        self.offsets = np.cumsum([0, *(len(part.layout) for part in parts)])
        self.of_notes = self.shard_ids & 3 == passages.KINDS.index("note")
        self.size = int(self.offsets[-1])
        self.stale = np.array([part.stale for part in parts], bool)
        layout = np.concatenate([np.zeros(0, np.uint8), *(part.layout.view(np.uint8) for part in parts)]).view(_LAYOUT)
        self.start, self.end, self.words, self.english = (layout[name] for name in _LAYOUT.names or ())
        # A note with impossible times cannot be shown, so no search includes it.
        self._unusable = np.flatnonzero(
            ~((self.start >= 0) & (self.start < _LATEST_SECONDS) & (self.end < _LATEST_SECONDS))
        )
        # Words from the start of the library to the middle of each passage.
        self.middle = np.cumsum(self.words, dtype=np.float64) - self.words / 2
        counts = np.cumsum([0, *(len(part.embedded) for part in parts)])
        self.embedded = np.concatenate(
            [np.zeros(0, np.int64), *(p.embedded + at for p, at in zip(parts, self.offsets, strict=False))]
        )
        self.bits = np.concatenate([part.bits for part in parts if len(part.embedded)] or [np.zeros((0, 0))], axis=1)
        self.embedded_english = self.english[self.embedded] > 0
        # Each shard becomes a view of the joined arrays, so that nothing is held twice.
        self._shards = {
            key: part._replace(
                layout=layout[self.offsets[i] : self.offsets[i + 1]], bits=self.bits[:, counts[i] : counts[i + 1]]
            )
            for i, (key, part) in enumerate(shards.items())
        }

    def shard_of(self, rows: Array) -> Array:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def ids(self, rows: Array) -> Array:
        shard = self.shard_of(rows)
        return np.asarray((self.shard_ids[shard] << POSITION_BITS) + rows - self.offsets[shard])

    def rows(self, ids: Array) -> Array:
        shard = np.searchsorted(self.shard_ids, ids >> POSITION_BITS)
        return np.asarray(self.offsets[shard] + (ids & (1 << POSITION_BITS) - 1))

    def is_kind(self, rows: Array, kind: Kind) -> Array:
        return np.asarray(self.shard_ids[self.shard_of(rows)] & 3 == passages.KINDS.index(kind))

    def shards_in(self, scope: Scope) -> Array:
        chosen = np.ones(len(self.shard_ids), bool)
        if scope.videos is not None:
            owners = self.shard_ids >> 2
            chosen &= np.where(self.of_notes, np.isin(owners, scope.subjects or []), np.isin(owners, scope.videos))
        if scope.kind:
            chosen &= self.shard_ids & 3 == passages.KINDS.index(scope.kind)
        return chosen

    def allowed(self, scope: Scope) -> Array:
        mask = np.repeat(self.shards_in(scope), np.diff(self.offsets))
        if scope.start > 0 or scope.end < np.inf:
            start, end = np.float32(scope.start), np.float32(scope.end)
            mask &= ((self.end > start) | (self.start == start)) & (self.start < end)
        mask[self._unusable] = False
        return mask

    def languages(self, db: Database) -> dict[str | None, Array]:
        """For each language, which rows are in it. A row that is not English has its transcript's language."""
        if self._languages is None:
            english = self.english > 0
            foreign = np.unique(self.shard_of(np.flatnonzero(~english)))
            versions = [(key, self._shards[key].revision) for key in self.shard_ids[foreign].tolist()]
            known = videos.by_keys(db, [key >> 2 for key, revision in versions if (key, revision) not in self._tags])
            shards: dict[str | None, list[int]] = {}
            for shard, version in zip(foreign.tolist(), versions, strict=True):
                if version not in self._tags:
                    self._tags[version] = None if self.of_notes[shard] else _language(known.get(version[0] >> 2))
                shards.setdefault(self._tags[version], []).append(shard)
            masks: dict[str | None, Array] = {}
            for language, members in shards.items():
                inside = np.isin(np.arange(len(self.shard_ids)), members)
                masks[language] = np.repeat(inside, np.diff(self.offsets)) & ~english
            self._languages = masks | {"en": english | masks.get("en", False)}
        return self._languages

    def around(self, rows: Array, radius: int) -> tuple[Array, Array]:
        """For each row, its neighbours, and which of them really are in the same video and kind. A note has none."""
        shard = self.shard_of(rows)[:, None]
        wanted = rows[:, None] + np.arange(-radius, radius + 1)
        neighbours = wanted.clip(self.offsets[shard], self.offsets[shard + 1] - 1)
        return neighbours, (neighbours == wanted) & (~self.of_notes[shard] | (wanted == rows[:, None]))


def _unpack(revision: int, layout: bytes, bits: bytes | None) -> _Shard:
    rows = np.frombuffer(layout, _LAYOUT)
    if bits is None or len(bits) % (8 * len(rows)):
        return _without_vectors(revision, rows)
    words = np.frombuffer(bits, np.uint64).reshape(len(rows), -1)
    embedded = np.flatnonzero(words.any(axis=1)).astype(np.int32)
    return _Shard(revision, rows, embedded, np.ascontiguousarray(words[embedded].T), stale=False)


def _without_vectors(revision: int, layout: Array) -> _Shard:
    """For a shard with none of this model, or whose vectors were made for other passages than it has now."""
    return _Shard(revision, layout, np.zeros(0, np.int32), np.zeros((0, 0), np.uint64), stale=True)


def _vector_width(db: Database, shards: dict[int, _Shard]) -> int:
    """The machine words that a vector's sign bits take, from a stored vector of the smallest shard that has one."""
    for _, key in sorted((len(shard.layout), key) for key, shard in shards.items() if len(shard.embedded)):
        for vector in passages.vectors_by_text(db, *passages.owner(key << POSITION_BITS)).values():
            return math.ceil(len(vector) / 64)
    return 0


def _language(video: Video | None) -> str | None:
    """The code of a transcript's language. Untagged captions are taken to be in the language that is spoken."""
    if not video or not video.transcript:
        return None
    said = video.transcript
    tag = said.spoken_language if (said.language or "und").startswith("und") else said.language
    # Most tags are codes already, which spares a search the loading of the language tables.
    return tag if tag and len(tag) == 2 else text.language_code(tag)


class Catalogs:
    """Hands out the catalog that matches the caller's view of the database."""

    def __init__(self) -> None:
        self._latest: Catalog | None = None
        self._building = threading.Lock()

    def current(self, db: Database, model: str) -> Catalog:
        with self._building:
            latest = self._latest
            if not latest or (latest.model, latest.revision) != (model, passages.revision(db)):
                latest = self._latest = Catalog(db, model, latest)
            return latest
