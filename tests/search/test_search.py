import json
import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making, screens
from tests.conftest import ingest
from video_context.store import passages, videos

CODING = [
    "First we call getUserById to load the account.",
    "The old code used snake_case names everywhere.",
    "This part is written in C++ for speed.",
    "The C language came much earlier.",
    "We shipped v2.1-beta on Friday.",
    "I don't trust the cache at all.",
    "Renée drank a café crème.",
    "The server answered with error 0x80070057 again.",
    "Donald met Mr McDonald and Donald's dog.",
    "To be or not to be, as they say.",
    "It cost 1,250 dollars.",
    "Sales grew by 25% in twenty nineteen.",
]
ASIAN = [
    "我们今天讨论机器学习的基础。",
    "東京の天気は明日から崩れます。",
    "서울에서는 지하철이 편리합니다.",
    "วันนี้อากาศดีมากเลย",
    "Привет, это проверка связи.",
]
MEETING = [
    (0, 3, "<v Ada>We should move the launch"),
    (3, 6, "<v Ada>to the second week of June, since the parts are late and the factory is closed."),
    (6, 9, "<v Ada>Budget approval"),
    (9, 12, "<v Grace>comes first. The launch can wait."),
    (60, 64, "<v Grace>The <00:01:01.000>launch, <00:01:02.000>the <00:01:03.000>launch."),
    (65, 66, "<v Lin>so what i wanted to"),
    (66, 67, "<v Lin>bring up is the zebra crossing"),
    (67, 69, "<v Lin>and <00:01:08.000>potholes"),
]


@pytest.fixture(scope="module")
def library(lasting, tmp_path_factory):
    folder = tmp_path_factory.mktemp("talks")
    meeting = making.blank(folder / "meeting.mkv", 70)
    meeting.with_suffix(".vtt").write_text(making.vtt(MEETING))
    ingest(lasting, meeting, collection="work")
    ingest(lasting, making.captioned(folder / "coding.mkv", CODING, 30), collection="work")
    ingest(lasting, making.captioned(folder / "asian.mkv", ASIAN, 30))
    filler = [f"{line} is the word of the hour." for line in screens.sentences(3, 400, 9)]
    ingest(lasting, making.captioned(folder / "filler.mkv", filler, 30))
    return lasting


def named(library, title):
    return next(video.video_id for video in library.list_videos().videos if video.title == title)


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("user by id", CODING[0]),
        ("getuserbyid", CODING[0]),
        ("snake case", CODING[1]),
        ("snake_case", CODING[1]),
        ("C++", CODING[2]),
        ("v2.1-beta", CODING[4]),
        ("don’t", CODING[5]),
        ("RENEE DRANK A CAFE", CODING[6]),
        ("0x80070057", CODING[7]),
        ("to be or not to be", CODING[9]),
        ("1250", CODING[10]),
        ("twenty five percent", CODING[11]),
        ("2019", CODING[11]),
        ("学习", ASIAN[0]),
        ("機器學習", ASIAN[0]),
        ("天気", ASIAN[1]),
        ("서울", ASIAN[2]),
        ("อากาศ", ASIAN[3]),
        ("ПРОВЕРКА", ASIAN[4]),
    ],
)
@pytest.mark.parametrize("mode", ["hybrid", "exact"])
def test_what_users_type_finds_its_line_first(library, query, line, mode):
    found = library.search_videos(query, mode=mode)
    assert found.hits[0].snippet == line and not found.weak


def test_an_english_model_stays_out_of_other_languages(library):
    found = library.search_videos("机器学习")
    assert [hit.snippet for hit in found.hits] == ASIAN[:1] and not found.semantic_search.available
    assert not {hit.snippet for hit in library.search_videos("a nice day", limit=100).hits} & set(ASIAN)


@pytest.mark.parametrize("phrase", ["the launch to the second week", "approval comes first"])
def test_a_quoted_phrase_is_required_and_may_cross_cues(library, phrase):
    (hit,) = library.search_videos(f'"{phrase}"').hits
    assert hit.speaker == "Ada" and hit.timestamp_seconds < 9
    assert library.search_videos(f'"{phrase} banana"').hits == []


def test_exact_mode_lists_every_occurrence_at_its_word(library):
    found = library.search_videos("launch", mode="exact")
    assert [hit.timestamp_seconds for hit in found.hits] == [0, 9, 61, 63] and found.counts[0].count == found.total == 4
    assert library.search_videos("launch", mode="exact", start=62).total == 1
    assert library.search_videos("Donald", mode="exact").total == 2
    assert library.search_videos("launches", mode="exact").total == 0


def test_exact_pages_add_up_to_the_total_within_a_reply(library):
    times, offset = [], 0
    while offset is not None:
        page = library.search_videos("word of the hour", mode="exact", limit=100, offset=offset)
        assert len(page.as_json()) < 40_000 and page.total == 400
        times, offset = times + [hit.timestamp_seconds for hit in page.hits], page.next_offset
    assert times == [30 * number for number in range(400)]


@pytest.mark.parametrize(("query", "time"), [("zebra crossing", 66), ('"zebra crossing"', 66), ("potholes", 68)])
def test_words_as_typed_start_at_their_cue_or_word(library, query, time):
    assert library.search_videos(query, kind="speech").hits[0].timestamp_seconds == time


def test_ranked_pages_of_any_size_give_each_hit_once(library):
    filler, times, offset, limit = named(library, "filler"), [], 0, 8
    while offset is not None:
        page = library.search_videos("hour", filler, limit=limit, offset=offset)
        times += [hit.timestamp_seconds for hit in page.hits]
        offset, limit = page.next_offset, 100
    assert sorted(times) == [30 * number for number in range(400)]


def test_an_operator_or_a_query_without_words_is_answered_with_a_note(library):
    assert "not an operator" in library.search_videos("laun*", mode="exact").note
    assert "not an operator" in library.search_videos('"launch OR budget"').note
    assert "no letters or digits" in library.search_videos("***", mode="exact").note
    assert library.search_videos("to be OR not", mode="exact").total == 1


def test_filters_apply_before_ranking(library):
    query = "river window engine hour"
    assert {hit.title for hit in library.search_videos(query).hits} == {"filler"}
    assert {hit.title for hit in library.search_videos(query, collection="work").hits} == {"meeting", "coding"}
    assert {each.title for each in library.search_videos("the", mode="exact").counts} == {"meeting", "coding", "filler"}
    counts = library.search_videos("the", mode="exact", collection="work").counts
    assert [(each.title, each.count) for each in counts] == [("meeting", 8), ("coding", 5)]
    hits = library.search_videos(query, named(library, "filler"), start="1:00:00", end="1:05:00", limit=100).hits
    assert len(hits) == 10 and all(3600 <= hit.timestamp_seconds < 3900 for hit in hits)
    assert library.search_videos(query, kind="screen").hits == []


def test_nothing_relevant_is_called_weak(library):
    found = library.search_videos("how do glaciers carve fjords in Norway")
    assert found.weak and "Nothing matches" in found.note
    assert not library.search_videos("when will the product launch happen").weak


@given(
    st.text(max_size=60) | st.text("\"'*^:()-+ ANDORNEAR\0\\%_.#a学", max_size=20), st.sampled_from(["hybrid", "exact"])
)
def test_any_string_is_a_query(library, query, mode):
    found = library.search_videos(query, mode=mode)
    assert len(json.loads(found.as_json())["hits"]) <= 8


@given(st.sampled_from(CODING), st.data())
def test_any_run_of_words_is_found_exactly_where_it_was_said(library, line, data):
    words = line.split()
    first = data.draw(st.integers(0, len(words) - 1))
    run = " ".join(words[first : data.draw(st.integers(first + 1, len(words)))])
    assert line in [hit.snippet for hit in library.mentions(run, collection="work").hits]


def test_an_outline_of_three_hours_is_short_and_spans_them(library):
    outline = library.get_video_timeline(named(library, "filler")).outline
    assert 12 <= len(outline) <= 24 and outline[0].start_seconds == 0 and outline[-1].start_seconds > 10_000
    assert sum(len(entry.as_json()) for entry in outline) < 4500


def test_an_outline_finds_the_change_of_topic(open_library, tmp_path):
    library = open_library()
    talk = ["Knead the dough with flour and yeast until the dough is smooth."] * 12 + [
        "The telescope mirror gathers light from a distant galaxy tonight."
    ] * 12
    outline = library.get_video_timeline(
        ingest(library, making.captioned(tmp_path / "a.mkv", talk, 4)).video_id
    ).outline
    assert [(entry.start_seconds, "dough" in entry.text) for entry in outline] == [(0, True), (48, False)]


@pytest.mark.parametrize("damage", ["bits || bits", "substr(bits, 9)", "substr(bits, 2)"])
def test_vectors_that_do_not_fit_their_passages_cost_only_that_video_its_meaning(library, open_lasting_library, damage):
    db = library.context.db
    shard = passages.shard_id(db, videos.find(db, named(library, "meeting")).key, "speech")
    bits = db.value("SELECT bits FROM shard_vectors WHERE shard = ?", shard)
    db.query(f"UPDATE shard_vectors SET bits = CAST({damage} AS BLOB) WHERE shard = ?", shard)
    try:
        found = open_lasting_library().search_videos("launch")
        assert found.hits[0].matched == "words" and "1 video can match by words only" in found.semantic_search.note
        assert found.semantic_search.available
    finally:
        db.query("UPDATE shard_vectors SET bits = ? WHERE shard = ?", bits, shard)


def test_a_note_with_impossible_times_is_left_out(library, open_lasting_library):
    library.add_note(named(library, "meeting"), 1, 2, "Potholes everywhere")
    assert library.search_videos("potholes", mode="exact").total == 2
    library.context.db.query(
        "UPDATE shards SET layout = ? WHERE id & 3 = 2", struct.pack("<ffHH", math.nan, math.inf, 2, 1)
    )
    for mode in ("exact", "hybrid"):
        assert {hit.kind for hit in open_lasting_library().search_videos("potholes", mode=mode).hits} == {"speech"}


def test_without_vectors_words_still_match_and_repair_mends_the_rest(open_library, tmp_path):
    broken = open_library(models_dir=__file__)
    status = ingest(broken, making.captioned(tmp_path / "a.mkv", ["The physician prescribed rest."]), visual=False)
    assert (status.stage, status.error.code) == ("done", "EMBED_FAILED") and "repair_embeddings" in status.notes[0]
    found = broken.search_videos("physician")
    assert found.hits and not found.semantic_search.available and not broken.search_videos("doctor").hits
    library = open_library()
    status = library.wait(library.repair_embeddings(status.video_id).video_id)
    assert (status.error, status.notes) == (None, []) and library.search_videos("doctor").hits[0].matched == "meaning"


def test_vectors_of_another_model_are_never_used(open_library, tmp_path):
    video = ingest(open_library(), making.captioned(tmp_path / "a.mkv", ["The physician prescribed rest."])).video_id
    (tmp_path / "empty").mkdir()
    library = open_library(embed_model=str(tmp_path / "empty"), embed_backend="onnx")
    assert not library.search_videos("doctor").hits and library.search_videos("rest").hits
    assert library.wait(video).error.code == "EMBED_FAILED"
    library = open_library(embed_model="all-MiniLM-L6-v2")
    assert library.wait(video).capabilities.semantic_search.available and library.search_videos("doctor").hits
