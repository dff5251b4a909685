"""Storing passages with their terms and vectors. Each function that writes runs inside its caller's transaction.

A shard is the passages of one kind that one owner has. The owner is a video, except that notes outlive videos, and so
belong to a subject in the notebook. A shard can have vectors in any number of named spaces.
"""

import json
import struct
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from video_context.core.errors import VideoContextError
from video_context.core.records import Kind, Passage
from video_context.store import passage_ids
from video_context.store.database import Database

NOTE_KIND = "note"
TEXT_SPACE = "text"
HIDDEN_END = -1.0  # the end of a passage that is stored but not searched; no range of time includes it
LAYOUT = struct.Struct("<ffHH")  # of each passage in a shard: start, end, words, whether it is in English

_MOST_WORDS = 0xFFFF  # that LAYOUT can count
_NO_IDS = (0, -1)
_COLUMNS = "start, end, text, speaker, ref"

# Bytes on disk, fitted to whole libraries. Text is held as passages, as segments and as terms.
_TEXT_FACTOR = 4
_VECTOR_FACTOR = 1.25
_PASSAGE_BYTES = 90
_PLACEMENT_BYTES = 60
_EVENT_BYTES = 100
_TURN_BYTES = 30

_NameTable = Literal["passage_kinds", "vector_spaces"]


class IndexEntry(NamedTuple):
    """A passage, with what the index needs to know about it."""

    passage: Passage
    terms: str  # separated by spaces
    words: int
    english: bool
    confidence: float | None = None


def kind_numbers(db: Database) -> dict[Kind, int]:
    """Return the number of each kind that this index has stored, by name, in the order of the numbers."""
    return dict(db.query("SELECT name, number FROM passage_kinds ORDER BY number"))


def space_number(db: Database, space: str) -> int | None:
    """Return the number of a vector space, or None if this index has never stored anything in it."""
    return _number(db, "vector_spaces", space)


def shard_id(db: Database, owner: int, kind: Kind) -> int | None:
    """Return the id of an owner's shard of one kind, or None if this index has never stored that kind."""
    number = _number(db, "passage_kinds", kind)
    return None if number is None else passage_ids.shard_id(owner, number)


def id_range(db: Database, owner: int, kind: Kind) -> tuple[int, int]:
    """Return the lowest and the highest id that an owner's passages of one kind can have."""
    shard = shard_id(db, owner, kind)
    return _NO_IDS if shard is None else passage_ids.id_range(shard)


def append(
    db: Database, owner: int, kind: Kind, entries: Sequence[IndexEntry], spaces: Sequence[str] = (TEXT_SPACE,)
) -> int:
    """Add passages to a shard, and return the id of the first.

    The whole shard then lacks vectors in each of `spaces`, and in any other that it had, until `set_vectors`.
    """
    shard = passage_ids.shard_id(owner, _register(db, "passage_kinds", kind, passage_ids.MOST_KINDS))
    layout = db.value("SELECT layout FROM shards WHERE id = ?", shard) or b""
    count = len(layout) // LAYOUT.size
    first = passage_ids.first_passage(shard) + count
    if not entries:
        return first
    if count + len(entries) > passage_ids.MOST_PASSAGES:
        problem = f"A video can have at most {passage_ids.MOST_PASSAGES:,} passages of {kind}."
        raise VideoContextError("LIMIT_EXCEEDED", problem, "Split it into parts.")

    numbered = list(enumerate(entries, first))
    db.many(
        f"INSERT INTO passages(id, {_COLUMNS}, confidence) VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(key, *entry.passage, entry.confidence) for key, entry in numbered],
    )
    db.many("INSERT INTO terms(rowid, listed) VALUES (?, ?)", [(key, entry.terms) for key, entry in numbered])
    layout += b"".join(
        LAYOUT.pack(entry.passage.start, entry.passage.end, min(entry.words, _MOST_WORDS), entry.english)
        for entry in entries
    )
    db.query(
        "INSERT INTO shards VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET revision = ?2, layout = ?3",
        shard,
        _next_revision(db),
        layout,
    )
    for space in spaces:
        db.query("INSERT OR IGNORE INTO shard_vectors(shard, space) VALUES (?, ?)", shard, _register_space(db, space))
    db.query("UPDATE shard_vectors SET model = NULL, width = 0, bits = NULL WHERE shard = ?", shard)
    _update_video(db, owner, kind, text_changed=_is_in_text_space(db, shard))
    return first


def clear(db: Database, owner: int, kind: Kind) -> None:
    """Remove an owner's passages of one kind, with their terms, placements and vectors."""
    shard = shard_id(db, owner, kind)
    if shard is None:
        return
    had_text_vectors = _is_in_text_space(db, shard)
    _delete_shard(db, shard)
    _next_revision(db)
    _update_video(db, owner, kind, text_changed=had_text_vectors)


def clear_video(db: Database, video: int) -> None:
    """Remove a video's passages of every kind. Its notes stay, since they belong to the notebook."""
    for shard in _possible_shards(db, video).values():
        _delete_shard(db, shard)
    _next_revision(db)
    count_bytes(db, video)
    db.query("UPDATE videos SET embed_model = NULL WHERE key = ?", video)


def set_vectors(
    db: Database, owner: int, kind: Kind, model: str, vectors: dict[int, bytes], bits: bytes, space: str = TEXT_SPACE
) -> None:
    """Replace a shard's vectors in one space. Nothing is stored if the shard has no passages.

    `vectors` are int8, by passage id, and may leave passages out. `bits` has a row for every passage.
    """
    shard = shard_id(db, owner, kind)
    if shard is None or not db.query("SELECT 1 FROM shards WHERE id = ?", shard):
        return
    number = _register_space(db, space)
    offset = passage_ids.vector_offset(number)
    width = len(next(iter(vectors.values()), b""))
    db.query("DELETE FROM vectors WHERE id BETWEEN ? AND ?", *passage_ids.id_range(shard, number))
    db.many("INSERT INTO vectors VALUES (?, ?)", [(offset + key, vector) for key, vector in vectors.items()])
    db.query("INSERT OR REPLACE INTO shard_vectors VALUES (?, ?, ?, ?, ?)", shard, number, model, width, bits)
    db.query("UPDATE shards SET revision = ? WHERE id = ?", _next_revision(db), shard)
    _update_video(db, owner, kind, text_changed=space == TEXT_SPACE)


def kinds_in_space(db: Database, video: int, space: str) -> dict[Kind, str | None]:
    """Return the kinds of a video's passages that belong in a space, each with the model of its vectors, if any."""
    sql = "SELECT model FROM shard_vectors WHERE shard = ? AND space = ?"
    number = space_number(db, space)
    shards = _possible_shards(db, video)
    return {kind: model for kind, shard in shards.items() for (model,) in db.query(sql, shard, number)}


def kinds_lacking_vectors(db: Database, video: int, space: str, model: str) -> list[Kind]:
    """Return the kinds of a video's passages that belong in a space, and do not have that model's vectors there."""
    return [kind for kind, made_by in kinds_in_space(db, video, space).items() if made_by != model]


def text_vectors(db: Database, owner: int, kind: Kind, model: str) -> dict[str, bytes]:
    """Return a shard's vectors in the text space by their text, or nothing unless that model made them."""
    shard = shard_id(db, owner, kind)
    sql = "SELECT 1 FROM shard_vectors WHERE shard = ? AND space = ? AND model = ?"
    number = space_number(db, TEXT_SPACE)
    if shard is None or number is None or not db.query(sql, shard, number, model):
        return {}
    sql = "SELECT text, vector FROM passages p CROSS JOIN vectors v ON v.id = p.id + ? WHERE p.id BETWEEN ? AND ?"
    return dict(db.query(sql, passage_ids.vector_offset(number), *passage_ids.id_range(shard)))


def count_bytes(db: Database, video: int) -> None:
    """Update a video's count of text vectors, and the estimate of the bytes that its rows take in the index."""
    size = db.value(
        f"""SELECT (SELECT total(length(data)) FROM signals WHERE video = ?1)
            + (SELECT {_EVENT_BYTES} * count(*) + total(octet_length(label)) FROM events WHERE video = ?1)
            + (SELECT {_TURN_BYTES} * count(*) FROM speaker_turns WHERE video = ?1)""",
        video,
    )
    text_vector_count = 0
    spaces = db.query("SELECT name, number FROM vector_spaces")
    for shard in _possible_shards(db, video).values():
        size += db.value(
            f"""SELECT {_TEXT_FACTOR} * total(octet_length(text)) + {_PASSAGE_BYTES} * count(*)
                + (SELECT {_PLACEMENT_BYTES} * count(*) FROM placements WHERE passage BETWEEN ?1 AND ?2)
            FROM passages WHERE id BETWEEN ?1 AND ?2""",
            *passage_ids.id_range(shard),
        )
        for space, number in spaces:
            sql = "SELECT count(*), total(length(vector)) FROM vectors WHERE id BETWEEN ? AND ?"
            ((count, vector_bytes),) = db.query(sql, *passage_ids.id_range(shard, number))
            size += _VECTOR_FACTOR * vector_bytes
            if space == TEXT_SPACE:
                text_vector_count += count
    db.query("UPDATE videos SET vector_count = ?, index_bytes = round(?) WHERE key = ?", text_vector_count, size, video)


def owners(db: Database, kind: Kind) -> list[int]:
    """Return the key of each owner that has passages of a kind."""
    number = _number(db, "passage_kinds", kind)
    shards = [shard for (shard,) in db.query("SELECT id FROM shards")]
    return [passage_ids.owner_of(shard) for shard in shards if passage_ids.kind_number_of(shard) == number]


def of_video(db: Database, video: int, kind: Kind) -> dict[int, Passage]:
    """Return a video's passages of one kind, by id and in order. For notes, `video` is the key of their subject."""
    rows = db.query(f"SELECT id, {_COLUMNS} FROM passages WHERE id BETWEEN ? AND ?", *id_range(db, video, kind))
    return {key: Passage(*fields) for key, *fields in rows}


def fetch(db: Database, ids: Iterable[int]) -> dict[int, Passage]:
    """Return the passages that have those ids, by id."""
    sql = f"SELECT p.id, {_COLUMNS} FROM json_each(?) CROSS JOIN passages p ON p.id = value"
    return {key: Passage(*fields) for key, *fields in db.query(sql, json.dumps(list(ids)))}


def compact(db: Database) -> None:
    """Drop the terms of deleted passages, which the full-text index otherwise only marks."""
    db.query("INSERT INTO terms(terms) VALUES ('optimize')")


def _number(db: Database, table: _NameTable, name: str) -> int | None:
    number: int | None = db.value(f"SELECT number FROM {table} WHERE name = ?", name)
    return number


def _register(db: Database, table: _NameTable, name: str, most: int) -> int:
    """Return the number of a name, giving it the next one if it is new."""
    number = _number(db, table, name)
    if number is None:
        number = int(db.value(f"SELECT max(number) + 1 FROM {table}"))
        if number >= most:
            raise VideoContextError("LIMIT_EXCEEDED", f"An index can have at most {most} {table.replace('_', ' ')}.")
        db.query(f"INSERT INTO {table} VALUES (?, ?)", number, name)
    return number


def _register_space(db: Database, space: str) -> int:
    return _register(db, "vector_spaces", space, passage_ids.MOST_SPACES)


def _possible_shards(db: Database, video: int) -> dict[Kind, int]:
    """Return, for each kind that belongs to videos, the id that this video's shard has or would have."""
    numbers = kind_numbers(db)
    return {kind: passage_ids.shard_id(video, number) for kind, number in numbers.items() if kind != NOTE_KIND}


def _is_in_text_space(db: Database, shard: int) -> bool:
    sql = "SELECT 1 FROM shard_vectors WHERE shard = ? AND space = ?"
    return bool(db.query(sql, shard, space_number(db, TEXT_SPACE)))


def _delete_shard(db: Database, shard: int) -> None:
    bounds = passage_ids.id_range(shard)
    db.many("DELETE FROM terms WHERE rowid = ?", db.query("SELECT id FROM passages WHERE id BETWEEN ? AND ?", *bounds))
    db.query("DELETE FROM passages WHERE id BETWEEN ? AND ?", *bounds)
    db.query("DELETE FROM placements WHERE passage BETWEEN ? AND ?", *bounds)
    for (number,) in db.query("SELECT number FROM vector_spaces"):
        db.query("DELETE FROM vectors WHERE id BETWEEN ? AND ?", *passage_ids.id_range(shard, number))
    db.query("DELETE FROM shards WHERE id = ?", shard)  # Its rows of shard_vectors go with it.


def _next_revision(db: Database) -> int:
    """Count one more change to the index, which tells every process to refresh what it keeps in memory."""
    return int(db.value("UPDATE meta SET value = value + 1 WHERE key = 'revision' RETURNING value"))


def _update_video(db: Database, owner: int, kind: Kind, text_changed: bool) -> None:
    """Bring the owner's row of `videos` in line with a change to one of its shards."""
    if kind == NOTE_KIND:
        return
    count_bytes(db, owner)
    if text_changed:
        # This is set only while the vectors cover all of the video's text.
        db.query("UPDATE videos SET embed_model = NULL WHERE key = ?", owner)
