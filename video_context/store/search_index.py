"""The queries with which search reads the index: shards, postings and cosines."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from video_context.store import passage_ids
from video_context.store.database import Database

_SHARDS_AT_ONCE = 200  # bounds the memory that one query's blobs take


class StoredLayout(NamedTuple):
    """The times and lengths of a shard's passages, packed as `passages.LAYOUT`."""

    shard: int
    layout: bytes


class StoredBits(NamedTuple):
    """The sign bits of a shard's vectors in one space. `model` and `bits` are None until it has been embedded."""

    shard: int
    model: str | None
    width: int
    bits: bytes | None


def revision(db: Database) -> int:
    """Return a number that grows with every change to passages or vectors."""
    return int(db.setting("revision"))


def shard_revisions(db: Database) -> dict[int, int]:
    """Return the revision of each shard's last change, by the shard's id."""
    return dict(db.query("SELECT id, revision FROM shards"))


def layouts(db: Database, shards: list[int]) -> Iterator[StoredLayout]:
    """Yield the layout of each of those shards."""
    sql = "SELECT s.id, layout FROM json_each(?) CROSS JOIN shards s ON s.id = value"
    for ids in _json_batches(shards):
        yield from map(StoredLayout._make, db.query(sql, ids))


def sign_bits(db: Database, shards: list[int], space_number: int | None) -> Iterator[StoredBits]:
    """Yield the sign bits of each of those shards that belongs in the space."""
    sql = "SELECT shard, model, width, bits FROM json_each(?) CROSS JOIN shard_vectors ON shard = value AND space = ?"
    for ids in _json_batches(shards):
        yield from map(StoredBits._make, db.query(sql, ids, space_number))


def postings(db: Database, term: str) -> str:
    """Return the ids of the passages that hold a term, in order, with commas between them.

    One string is far quicker to read than a Python object for each id.
    """
    return db.value("SELECT group_concat(rowid) FROM terms WHERE terms MATCH ?", _quoted(term)) or ""


def passages_with_all(db: Database, terms: list[str], first: int, last: int, most: int) -> list[int]:
    """Return the ids of the first `most` passages from `first` to `last` that hold every one of the terms."""
    sql = "SELECT rowid FROM terms WHERE terms MATCH ? AND rowid BETWEEN ? AND ? LIMIT ?"
    return [passage for (passage,) in db.query(sql, " ".join(map(_quoted, terms)), first, last, most)]


def terms_starting(db: Database, prefix: str, most: int) -> list[str]:
    """Return the first `most` terms of the index that start with the prefix."""
    sql = "SELECT term FROM vocabulary WHERE term >= ?1 AND term < ?1 || char(1114111) LIMIT ?2"
    return [term for (term,) in db.query(sql, prefix, most)]


def cosines(db: Database, space_number: int, query: bytes, passages: list[int]) -> list[float]:
    """Return the cosine between an int8 vector and each passage's vector in a space, which each must have."""
    sql = """SELECT 1 - vec_distance_cosine(vec_int8(vector), vec_int8(?))
        FROM json_each(?) CROSS JOIN vectors v ON v.id = value + ?"""
    offset = passage_ids.vector_offset(space_number)
    return [cosine for (cosine,) in db.query(sql, query, json.dumps(passages), offset)]


def _json_batches(shards: list[int]) -> Iterator[str]:
    for at in range(0, len(shards), _SHARDS_AT_ONCE):
        yield json.dumps(shards[at : at + _SHARDS_AT_ONCE])


def _quoted(term: str) -> str:
    return '"' + term.replace('"', '""') + '"'
