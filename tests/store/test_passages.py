"""Passages of any kind, with vectors in any space, are stored, counted and removed."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from video_context.core.records import Metadata, Passage
from video_context.store import passage_ids, passages, search_index, videos
from video_context.store.database import Database
from video_context.store.passages import IndexEntry
from video_context.store.video_record import Origin

KINDS = ["speech", "screen", "note", *(f"kind{number}" for number in range(3, 10))]


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path)) as db, db.writing():
        yield db


def add_video(db, name):
    origin = Origin(kind="url", provider="generic", locator=f"https://example.invalid/{name}")
    return videos.add(db, name, origin, Metadata(title=name))


def store(db, video, kind):
    first = passages.append(db, video.key, kind, [IndexEntry(Passage(1, 2, kind, ref=video.id), "word", 1, True)])
    for space in ("text", "picture"):
        passages.set_vectors(db, video.key, kind, "model", {first: bytes([1] * 64)}, bytes([255] * 8), space)


@given(st.integers(0, 2**28 - 1), st.integers(0, passage_ids.MOST_KINDS - 1))
def test_an_id_gives_back_its_parts_and_those_of_format_2_are_unchanged(owner, kind):
    shard = passage_ids.shard_id(owner, kind)
    first, last = passage_ids.id_range(shard)
    assert (passage_ids.owner_of(shard), passage_ids.kind_number_of(shard)) == (owner, kind)
    assert passage_ids.split_passage_id(last) == (shard, passage_ids.MOST_PASSAGES - 1)
    assert last < passage_ids.vector_offset(1) and passage_ids.id_range(shard, passage_ids.MOST_SPACES - 1)[1] < 2**63
    if kind < 3:
        assert first == owner << 24 | kind << 22


def test_clearing_a_video_removes_every_kind_but_notes_and_leaves_other_videos(db):
    cleared, kept = add_video(db, "cleared"), add_video(db, "kept")
    for kind in KINDS:
        store(db, cleared, kind)
        store(db, kept, kind)
    passages.clear_video(db, cleared.key)

    assert [kind for kind in KINDS if passages.of_video(db, cleared.key, kind)] == ["note"]
    for kind in KINDS:
        assert list(passages.of_video(db, kept.key, kind).values()) == [Passage(1, 2, kind, ref="kept")]
    left = len(KINDS) + 1
    assert len(search_index.postings(db, "word").split(",")) == left
    counts = [db.value(f"SELECT count(*) FROM {table}") for table in ("shards", "shard_vectors", "vectors")]
    assert counts == [left, 2 * left, 2 * left]
    assert videos.find(db, "cleared").index_bytes == 0


def test_a_videos_size_counts_every_kind_and_space_and_its_events_and_turns(db):
    video = add_video(db, "talk")

    def size():
        passages.count_bytes(db, video.key)
        return videos.find(db, "talk").index_bytes

    store(db, video, "kind3")
    assert size() == 4 * len("kind3") + 90 + 2 * 1.25 * 64
    store(db, video, "kind4")
    store(db, video, "note")
    sizes = [size()]
    assert sizes == [2 * 270] and videos.find(db, "talk").vector_count == 2
    db.query("INSERT INTO events(video, kind, start, end) VALUES (?, 'beat', 1, 1)", video.key)
    sizes.append(size())
    db.query("INSERT INTO speakers(video, number, label) VALUES (?, 1, 'Speaker 1')", video.key)
    db.query("INSERT INTO speaker_turns(video, start, end, speaker) VALUES (?, 1, 2, 1)", video.key)
    assert sizes[0] < sizes[1] < size()


def test_reading_a_kind_that_was_never_stored_finds_nothing_and_registers_nothing(db):
    video = add_video(db, "talk")
    assert passages.of_video(db, video.key, "smell") == {} and passages.owners(db, "smell") == []
    assert passages.kinds_lacking_vectors(db, video.key, "odour", "model") == []
    passages.clear(db, video.key, "smell")
    assert list(passages.kind_numbers(db)) == ["speech", "screen", "note"]
