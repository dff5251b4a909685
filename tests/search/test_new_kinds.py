"""A new kind of evidence is one module among the retrievers. These tests add those in added_retrievers/."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import environment
from tests.in_process import jobs_run_in
from video_context.core.records import Metadata, Passage, Segment
from video_context.ingest import indexing, submit
from video_context.ingest.payloads import RepairPayload
from video_context.models import choices
from video_context.search import operations, retrievers
from video_context.store import passages, stored_segments, videos
from video_context.store.video_record import Origin

ADDED = str(Path(__file__).with_name("added_retrievers"))
ADD_RETRIEVERS = f"from video_context.search import retrievers; retrievers.__path__.append({ADDED!r})"
TEXT_MODEL = choices.embed_identity(None)


@pytest.fixture
def context(library, monkeypatch):
    monkeypatch.setattr(retrievers, "__path__", [*retrievers.__path__, ADDED])
    library.open()
    return library.context


def search(context, query, **options):
    """Call the operation's own function, since this process fixed the schema before the kinds were added."""
    return operations.search_videos(context, query, **options).whole()


def places(results):
    return [(hit.kind, hit.timestamp_seconds) for hit in results.hits]


def add_video(context, name="street"):
    origin = Origin(kind="url", provider="generic", locator=f"https://example.invalid/{name}")
    with context.db.writing():
        return videos.add(context.db, f"url-{name}", origin, Metadata(title=name, duration=100_000))


def store(context, video, kind, texts, spaces=("text",), colours=None):
    """Store a passage for each text, a minute apart."""
    found = [Passage(60 * number, 60 * number + 5, each, ref=f"{kind}-{number}") for number, each in enumerate(texts)]
    with context.db.writing():
        indexing.store_passages(context.db, video.key, kind, found, "en", spaces)
        if kind == "speech":
            stored_segments.add_segments(
                context.db, video.key, [Segment(each.start, each.end, each.text) for each in found]
            )
        if colours is not None:
            indexing.store_vectors(context.db, video.key, kind, "colour", "rgb", np.array(colours, np.float32))


def embed(context, video):
    with jobs_run_in(context):
        submit.queue(context.db, video, RepairPayload(), context.caller)
    return videos.current(context.db, video)


@pytest.fixture
def street(context):
    video = add_video(context)
    store(context, video, "speech", ["The red door is on your left.", "We had lunch early."])
    store(context, video, "label", ["a dog barking", "a physician at work", "a dog asleep"])
    colours = [(0, 0, 1), (1, 0.5, 0), (0, 0, 0), (1, 0, 0)]
    store(context, video, "swatch", ["", "", "", ""], ["colour"], colours)
    return embed(context, video)


def test_a_new_kind_of_text_is_found_by_words_by_meaning_and_exactly(context, street):
    (hit, *_) = search(context, "doctor").hits
    assert (hit.kind, hit.snippet, hit.matched) == ("label", "a physician at work", "meaning")
    assert (hit.video_id, hit.timestamp_seconds, hit.end_seconds) == (street.id, 60, 65)
    found = search(context, "dog", mode="exact")
    assert places(found) == [("label", 0), ("label", 120)]
    assert [(each.video_id, each.count) for each in found.counts] == [(street.id, 2)]
    assert places(search(context, '"a dog"', start=100)) == [("label", 120)]
    assert search(context, "dog", mode="exact", kind="speech").total == 0
    assert search(context, "barking a physician", mode="exact").total == 0


def test_a_second_space_has_its_own_width_and_calibration(context, street):
    found = search(context, "red", kind="swatch")
    assert places(found) == [("swatch", 180), ("swatch", 60)]
    assert found.semantic_search.available and not found.weak
    assert search(context, "green", kind="swatch").weak
    assert places(search(context, "red", kind="swatch", end=100)) == [("swatch", 60)]


def test_spaces_are_fused_by_rank_and_a_weak_one_adds_nothing(context, street):
    # The second passage of speech matches through its neighbour.
    assert places(search(context, "red")) == [("speech", 0), ("swatch", 180), ("speech", 60), ("swatch", 60)]
    assert places(search(context, "blue")) == [("swatch", 0)]
    assert {hit.kind for hit in search(context, "lunch").hits} == {"speech"}
    assert places(search(context, '"red door"')) == [("speech", 0)]


def test_a_kind_in_two_spaces_ranks_first_what_both_find(context):
    video = add_video(context)
    colours = [(1, 0, 0), (0, 1, 0), (0.1, 0, 1)]
    store(
        context, video, "vehicle", ["delivery truck", "cheese sandwich", "delivery truck"], ["text", "colour"], colours
    )
    embed(context, video)
    assert places(search(context, "blue delivery truck")) == [("vehicle", 120), ("vehicle", 0)]
    assert places(search(context, "red delivery truck")) == [("vehicle", 0), ("vehicle", 120)]


def test_fused_pages_give_each_hit_once(context):
    video = add_video(context)
    store(context, video, "label", [f"red {number}" for number in range(130)], spaces=())
    store(context, video, "swatch", [""] * 120, ["colour"], [(1, number / 400, 0) for number in range(120)])
    found, offset = [], 0
    while offset is not None:
        page = search(context, "red", offset=offset, limit=70)
        found += places(page)
        offset = page.next_offset
    assert sorted(found) == [("label", 60 * n) for n in range(130)] + [("swatch", 60 * n) for n in range(120)]


def test_vectors_are_tracked_for_each_kind_and_space(context, street):
    db = context.db
    assert videos.find(db, street.id).vector_count == 5
    store(context, street, "swatch", [""], ["colour"])
    assert passages.kinds_lacking_vectors(db, street.key, "colour", "rgb") == ["swatch"]
    assert videos.find(db, street.id).embed_model == TEXT_MODEL
    assert search(context, "red").semantic_search.note == "The colour vectors of 1 video are missing for now."

    store(context, street, "label", ["a cat"])
    assert passages.kinds_lacking_vectors(db, street.key, "text", TEXT_MODEL) == ["label"]
    assert passages.kinds_lacking_vectors(db, street.key, "text", "another model") == ["speech", "label"]
    assert videos.find(db, street.id).embed_model is None
    assert places(search(context, "cat", kind="label")) == [("label", 0)]
    with db.writing():
        passages.clear(db, street.key, "label")
    assert search(context, "cat", mode="exact").total == 0


def test_a_late_kind_is_found_as_typed_behind_many_matches_in_other_videos(context):
    """The fifth kind's ids lie above those of every video's speech, and a phrase of stop words is found by id."""
    first, second = add_video(context, "first"), add_video(context, "second")
    store(context, first, "speech", ["Good morning."], spaces=())
    store(context, second, "speech", ["To be or not to be."] * 150, spaces=())
    store(context, second, "swatch", [""], ["colour"], [(1, 0, 0)])
    store(context, first, "label", ["be not or to be to", "to be or not to be"], spaces=())
    found = search(context, "to be or not to be", video_id=first.id)
    assert places(found)[0] == ("label", 60) and {hit.video_id for hit in found.hits} == {first.id}


def test_a_kind_without_a_retriever_is_not_searched(context, street):
    store(context, street, "unknown", ["a dog from a later version"])
    for mode in ("hybrid", "exact"):
        assert {hit.kind for hit in search(context, "dog", mode=mode).hits} == {"label"}


def run_with_added_kinds(library, code):
    command = [sys.executable, "-c", f"{ADD_RETRIEVERS}\n{code}"]
    return subprocess.check_output(command, env=environment(library), encoding="utf-8", timeout=120)


def test_the_schema_lists_a_new_kind_without_importing_it(library):
    code = """import json, sys, video_context.cli.main, video_context.mcp.server
from video_context.core.operations import OPERATIONS
kinds = OPERATIONS["search_videos"].schema["properties"]["kind"]["enum"]
print(json.dumps([kinds, [name for name in sys.modules if name == "numpy" or ".retrievers." in name]]))"""
    kinds, imported = json.loads(run_with_added_kinds(library, code))
    assert kinds[:3] == ["speech", "screen", "note"] and {"label", "swatch", "vehicle"} <= set(kinds)
    assert imported == []


def test_the_terminal_takes_and_shows_a_new_kind(library, street):
    code = "from video_context.cli.main import main; main(['search', 'barking', '--exact', '--kind', 'label'])"
    heading, snippet, *_ = run_with_added_kinds(library, code).splitlines()
    assert heading.split()[1:3] == ["label", "street"] and snippet.strip() == "a dog barking"
