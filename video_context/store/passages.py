"""The search index: passages, their terms and vectors, and the arrays that search keeps in memory."""

import json
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from video_context.core.records import Kind, Passage
from video_context.store.database import Database

POSITION_BITS = 22
KINDS: tuple[Kind, ...] = ("speech", "screen", "note")
LAYOUT = struct.Struct("<ffHH")  # of each passage in a shard: start, end, words, whether it is in English


class Indexed(NamedTuple):
    passage: Passage
    terms: str
    words: int
    english: bool
    confidence: float | None = None


def shard_id(video: int, kind: Kind) -> int:
    return video << 2 | KINDS.index(kind)


def id_range(video: int, kind: Kind) -> tuple[int, int]:
    first = shard_id(video, kind) << POSITION_BITS
    return first, first + (1 << POSITION_BITS) - 1


def owner(passage: int) -> tuple[int, Kind]:
    return passage >> POSITION_BITS + 2, KINDS[passage >> POSITION_BITS & 3]


def clear(db: Database, video: int, kind: Kind) -> None:
    bounds = id_range(video, kind)
    db.many("DELETE FROM terms WHERE rowid = ?", db.query("SELECT id FROM passages WHERE id BETWEEN ? AND ?", *bounds))
    for table, column in (("passages", "id"), ("vectors", "id"), ("placements", "passage")):
        db.query(f"DELETE FROM {table} WHERE {column} BETWEEN ? AND ?", *bounds)
    db.query("DELETE FROM shards WHERE id = ?", shard_id(video, kind))
    _revise(db, video, kind)


def append(db: Database, video: int, kind: Kind, entries: Sequence[Indexed]) -> int:
    """Returns the id of the first. The shard has no vectors afterwards, until `set_vectors`."""
    shard = shard_id(video, kind)
    layout = db.value("SELECT layout FROM shards WHERE id = ?", shard) or b""
    first = id_range(video, kind)[0] + len(layout) // LAYOUT.size
    if entries:
        numbered = list(enumerate(entries, first))
        db.many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", [(n, *e.passage, e.confidence) for n, e in numbered])
        db.many("INSERT INTO terms(rowid, listed) VALUES (?, ?)", [(n, e.terms) for n, e in numbered])
        layout += b"".join(LAYOUT.pack(e.passage.start, e.passage.end, e.words, e.english) for e in entries)
        db.query("INSERT OR REPLACE INTO shards VALUES (?, ?, NULL, ?, NULL)", shard, _revise(db, video, kind), layout)
    return first


def set_vectors(db: Database, video: int, kind: Kind, model: str, vectors: dict[int, bytes], bits: bytes) -> None:
    db.query("DELETE FROM vectors WHERE id BETWEEN ? AND ?", *id_range(video, kind))
    db.many("INSERT INTO vectors VALUES (?, ?)", vectors.items())
    sql = "UPDATE shards SET model = ?, bits = ?, revision = ? WHERE id = ?"
    db.query(sql, model, bits, _revise(db, video, kind), shard_id(video, kind))


def is_embedded(db: Database, video: int, kind: Kind, model: str) -> bool:
    """Whether all of its passages of that kind, if it has any, have this model's vectors."""
    return not db.query("SELECT 1 FROM shards WHERE id = ? AND model IS NOT ?", shard_id(video, kind), model)


def _revise(db: Database, video: int, kind: Kind) -> int:
    """Tell every process that the index changed, and bring the video's row in line with it."""
    if kind != "note":
        count_bytes(db, video)
        db.query("UPDATE videos SET embed_model = NULL WHERE key = ?", video)
    return int(db.value("UPDATE meta SET value = value + 1 WHERE key = 'revision' RETURNING value"))


def count_bytes(db: Database, video: int) -> None:
    """An estimate, fitted to whole libraries: text is held as passages, as segments and as terms."""
    db.query(
        """UPDATE videos SET
            vector_count = (SELECT count(*) FROM vectors WHERE id BETWEEN ?1 AND ?2),
            index_bytes = round(
                (SELECT 4 * total(octet_length(text)) + 90 * count(*) FROM passages WHERE id BETWEEN ?1 AND ?2)
                + (SELECT 1.25 * total(length(vector)) FROM vectors WHERE id BETWEEN ?1 AND ?2)
                + (SELECT 60 * count(*) FROM placements WHERE passage BETWEEN ?1 AND ?2)
                + (SELECT total(length(data)) FROM signals WHERE video = ?3)
            )
        WHERE key = ?3""",
        id_range(video, "speech")[0],
        id_range(video, "screen")[1],
        video,
    )


def owners(db: Database, kind: Kind) -> list[int]:
    return [key for (key,) in db.query("SELECT id >> 2 FROM shards WHERE id & 3 = ?", KINDS.index(kind))]


def vectors_by_text(db: Database, video: int, kind: Kind) -> dict[tuple[str, str], bytes]:
    """By model and text."""
    model = vector_model(db, video, kind) or ""
    sql = "SELECT text, vector FROM passages JOIN vectors USING (id) WHERE id BETWEEN ? AND ?"
    return {(model, text): vector for text, vector in db.query(sql, *id_range(video, kind))}


def vector_model(db: Database, video: int, kind: Kind) -> str | None:
    model: str | None = db.value("SELECT model FROM shards WHERE id = ?", shard_id(video, kind))
    return model


def of_video(db: Database, video: int, kind: Kind) -> dict[int, Passage]:
    rows = db.query(
        "SELECT id, start, end, text, speaker FROM passages WHERE id BETWEEN ? AND ?", *id_range(video, kind)
    )
    return {row[0]: Passage(*row[1:]) for row in rows}


def fetch(db: Database, ids: Iterable[int]) -> dict[int, Passage]:
    sql = "SELECT p.id, start, end, text, speaker FROM json_each(?) CROSS JOIN passages p ON p.id = value"
    return {row[0]: Passage(*row[1:]) for row in db.query(sql, json.dumps(list(ids)))}


def revision(db: Database) -> int:
    return int(db.setting("revision"))


def shard_revisions(db: Database) -> dict[int, int]:
    return dict(db.query("SELECT id, revision FROM shards"))


def shards(db: Database, ids: list[int]) -> list[tuple[int, int, str | None, bytes, bytes | None]]:
    sql = "SELECT s.id, revision, model, layout, bits FROM json_each(?) CROSS JOIN shards s ON s.id = value"
    return db.query(sql, json.dumps(ids))


def postings(db: Database, term: str) -> str:
    """The ids of the passages that hold a term, in order, as text: far quicker than a Python object for each."""
    sql = "SELECT group_concat(rowid) FROM terms WHERE terms MATCH ?"
    return db.value(sql, _quoted(term)) or ""


def holding_all(db: Database, terms: list[str], bounds: list[int], most: int) -> list[int]:
    sql = "SELECT rowid FROM terms WHERE terms MATCH ? AND rowid BETWEEN ? AND ? LIMIT ?"
    return [passage for (passage,) in db.query(sql, " ".join(map(_quoted, terms)), *bounds, most)]


def _quoted(term: str) -> str:
    return '"' + term.replace('"', '""') + '"'


def terms_starting(db: Database, prefix: str, most: int) -> list[str]:
    sql = "SELECT term FROM vocabulary WHERE term >= ?1 AND term < ?1 || char(1114111) LIMIT ?2"
    return [term for (term,) in db.query(sql, prefix, most)]


def similarities(db: Database, query: bytes, ids: list[int]) -> list[float]:
    sql = """SELECT 1 - vec_distance_cosine(vec_int8(vector), vec_int8(?))
        FROM json_each(?) CROSS JOIN vectors v ON v.id = value"""
    return [cosine for (cosine,) in db.query(sql, query, json.dumps(ids))]


def compact(db: Database) -> None:
    """Drop the terms of deleted passages, which the full-text index otherwise only marks."""
    db.query("INSERT INTO terms(terms) VALUES ('optimize')")
