import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making
from testkit.client import connect
from tests.clips import pages_of
from tests.conftest import environment, ingest, refused, run, said
from tests.in_process import ingest_here
from video_context.core.records import Segment, Word
from video_context.ingest import correction_rules
from video_context.mcp import server
from video_context.store.notebook_entries import Correction

CUES = [
    (0, 3, "We deploy it on cube or"),
    (3, 5, "netties every Friday."),
    (6, 8, "<v Speaker 2>Cube or netties? Smith agrees."),
]


@pytest.fixture
def talk(library, tmp_path):
    path = making.slideshow(tmp_path / "talk.mp4", [["Release plan", "Budget: 42 million"], ["Open questions"]], each=4)
    path.with_suffix(".vtt").write_text(making.vtt(CUES))
    ingest_here(library, path)
    return path


def test_the_server_checks_the_evidence(library, talk):
    ingest(library, talk)  # which reads its screen
    assert library.add_note(talk, 2, 5, "Weekly", "verified", quote="OR netties, every friday").quoted_from == "speech"
    assert library.add_note(talk, 1, 2, "Budget", "verified", quote="plan budget 42").quoted_from == "screen"
    with refused("INVALID_ARGUMENT", r'closest wording is ".*every Friday\." in speech'):
        library.add_note(talk, 2, 5, "Wrong day", quote="netties every Monday")
    with refused("INVALID_ARGUMENT", '"Budget: 42 million" in screen, start=0'):
        library.add_note(talk, 6, 8, "Wrong time", quote="Budget: 42 million")
    with refused("INVALID_ARGUMENT", "closest"):
        library.add_note(talk, 0, 3, "Wrong number", quote="Budget: 4")
    with refused("INVALID_ARGUMENT", "needs a quote or a frame"):
        library.add_note(talk, 0, 3, "Trust me", "verified")
    with refused("INVALID_ARGUMENT", "between start and end"):
        library.add_note(talk, 0, 1, "Elsewhere", "verified", frames=[7])
    (frame,) = library.add_note(talk, 0, 3, "A slide", "verified", frames=["0:01"]).frames
    assert hashlib.sha256(Path(frame.path).read_bytes()).hexdigest() == frame.sha256 and library.list_notes().count == 3


def test_a_quote_must_be_within_reach_of_its_span_also_in_a_cue_without_word_times(library, tmp_path):
    path = making.blank(tmp_path / "a.mkv", 20)
    path.with_suffix(".vtt").write_text(making.vtt([(3.3, 16, "If we go to the address on the card, we get home.")]))
    ingest_here(library, path, embed=False)
    with refused("INVALID_ARGUMENT", "not said or shown"):
        library.add_note(path, 0, 3, "Too early", "verified", quote="we get home")
    assert library.add_note(path, 5, 6, "Spoken quickly", "verified", quote="we get home").status == "verified"
    assert library.add_note(path, 12, 14, "After a pause", "verified", quote="If we go").status == "verified"


def test_a_retry_adds_nothing_and_a_revision_keeps_the_history(library, talk):
    first, again = (library.add_note(talk, 0, 3, "It is a zebra", tags=["animals"]) for _ in range(2))
    assert (first.created, again.created, again.note_id) == (True, False, first.note_id)
    second = library.add_note(talk, 0, 3, "It is a horse", "refuted", supersedes=first.note_id)
    assert not library.add_note(talk, 0, 3, "It is a horse", "refuted", supersedes=first.note_id).created
    with refused("REVISION_CONFLICT", second.note_id):
        library.add_note(talk, 0, 3, "It is a mule", supersedes=first.note_id)
    assert [note.note_id for note in library.list_notes(talk).notes] == [second.note_id]
    assert library.list_notes(talk, history=True, tag="Animals").notes[0].superseded_by == second.note_id
    assert library.search_videos("zebra", mode="exact").total == 0


def test_a_long_list_of_notes_comes_in_pages_over_mcp_and_whole_in_python(library, talk):
    written = [library.add_note(talk, number / 10, 5, f"{number} {'ö' * 3000}").note_id for number in range(15)]
    with connect(server.create(lambda: library)) as call:
        pages = pages_of(call, "list_notes")
    assert [note["note_id"] for page in pages for note in page["notes"]] == written
    assert [note.note_id for note in library.list_notes().notes] == written and pages[0]["count"] == 15


def test_described_footage_is_found_and_the_timeline_shows_what_is_left(library, tmp_path):
    video = ingest(library, making.blank(tmp_path / "silent.mkv", 100), collection="street").video_id
    library.add_note(video, 20, 50, "A red car drives past at night", tags=["vehicle"])
    library.add_note(video, 50, 60, "Two people cross the square")
    hit = library.search_videos("crimson automobile in the dark", collection="street").hits[0]
    assert (hit.kind, hit.video_id, hit.timestamp_seconds, hit.status) == ("note", video, 20, "hypothesis")
    assert library.search_videos("people", start=55, kind="note", mode="exact").counts[0].video_id == video
    timeline = library.get_video_timeline(video)
    assert len(timeline.known) == 2 and [(s.start_seconds, s.end_seconds) for s in timeline.uncovered] == [
        (0, 20),
        (60, 100),
    ]


def test_notes_outlive_everything_but_a_purge(library, open_library, talk):
    code = "import os, sys, video_context as v; v.Library().add_note(sys.argv[1], 0, 3, 'A walrus', frames=[1]); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", code, talk], env=environment(library)).returncode == -9
    video = ingest(library, talk, force=True, visual=False).video_id
    assert not library.list_notes(talk).notes[0].stale
    library.delete_video(video)
    assert library.search_videos("walrus", video).hits[0].kind == "note"
    library.close()
    shutil.rmtree(library.settings.cache_dir)
    library = open_library()
    (note,) = library.list_notes(talk).notes
    assert library.search_videos("walrus").hits[0].note_id == note.note_id and Path(note.frames[0].path).exists()
    assert run(library, "purge-notes", video, stdin="n\n").returncode == 1
    assert run(library, "purge-notes", video, "--yes").stdout == "1 purged\n"
    assert not library.search_videos("walrus").hits and not Path(note.frames[0].path).exists()


@pytest.mark.parametrize("change", ["captions", "correction", "file"])
def test_a_note_stays_visible_and_turns_stale_when_its_ground_changes(library, talk, change):
    library.add_note(talk, 3.5, 5, "A walrus", quote="every Friday")
    library.correct_transcript(talk, "Smith", "Smyth")
    assert not library.list_notes(talk).notes[0].stale
    if change == "correction":
        library.correct_transcript(talk, "Friday", "Monday")
    elif change == "captions":
        talk.with_suffix(".vtt").write_text(making.vtt([(0, 3, "Other words.")]))
    else:
        making.slideshow(talk, [["Another film"]], each=8)
        assert library.list_notes(talk).notes[0].stale
    ingest_here(library, talk)
    assert library.list_notes(talk).notes[0].stale and library.search_videos("walrus", talk).hits[0].stale


def test_notes_export_for_obsidian_and_import_again(library, open_library, talk, tmp_path):
    first = library.add_note(
        talk,
        0,
        3,
        "# <b>[[Plan]]</b>\n1. ![x](http://example.invalid)",
        "verified",
        tags=["../Ada", "Berlin"],
        frames=[1],
    )
    library.add_note(talk, 4, 5, "Later", tags=["berlin"], supersedes=library.add_note(talk, 4, 5, "Earlier").note_id)
    library.correct_transcript(talk, "Smith", "Smyth")
    pages = [Path(path) for path in library.export_notes(tmp_path / "vault").files]
    assert sorted(page.parent.name for page in pages) == ["tags", "tags", "videos"]
    for page in pages:
        links = re.findall(r"(?<!\\)\]\((.*?)\)", page.read_text())
        assert links and all(link.startswith("file:") or (page.parent / unquote(link)).is_file() for link in links)
    library.export_notes(dump := tmp_path / "notes.jsonl")
    other = open_library(cache_dir=tmp_path / "home" / "c2", data_dir=tmp_path / "home" / "d2")
    (broken := tmp_path / "broken.jsonl").write_text(dump.read_text() + "{}\n")
    with refused("INVALID_ARGUMENT", "Line 5"):
        other.import_notes(broken)
    assert [other.import_notes(dump).count for _ in range(2)] == [4, 0]
    assert other.list_notes(talk).notes[0].frames[0].sha256 == first.frames[0].sha256
    assert other.list_notes(history=True).count == 3 and "Smyth" in said(other, ingest_here(other, talk).video_id)


def test_a_correction_reaches_search_and_exports_and_survives_a_new_ingest(library, open_library, talk):
    ingest(library, talk, collection="team", visual=False)
    assert library.correct_transcript(talk, "cube or netties", "Kubernetes").changed == 2
    assert library.correct_transcript(talk, "cube or netties", "Kubernetes").changed == 0
    assert [library.correct_transcript(talk, "Smith", "John Smith").changed for _ in range(2)] == [1, 0]
    assert library.correct_transcript(talk, speaker="Ada", was_speaker="Speaker 2").changed == 1
    with refused("INVALID_ARGUMENT", "closest wording"):
        library.correct_transcript(talk, "every Monday", "weekly")
    for _ in range(2):
        assert said(library, talk) == "We deploy it on Kubernetes every Friday. Ada: Kubernetes? John Smith agrees."
        assert [library.search_videos(word, mode="exact").total for word in ("kubernetes", "netties")] == [2, 0]
        assert library.search_videos("kubernetes").hits[0].matched == "both"
        record = json.loads(run(library, "corrections", talk, "--json").stdout)
        assert record["changes"][0]["original"] == CUES[0][2] and record["glossary"] == ["John Smith", "Kubernetes"]
        ingest(library, talk, force=True, visual=False)
    library.purge_notes(talk)
    assert "cube or netties" in said(library, talk)


@pytest.mark.slow
def test_whisper_gets_the_glossary_only_when_asked(library, talk, tmp_path):
    making.ffmpeg("-t 7 -i", making.DEMO, "-vn", path := tmp_path / "a.flac")
    ingest(library, talk, collection="team", visual=False)
    library.correct_transcript(talk, "Friday", "forty minutes")
    plain = said(library, ingest(library, path, collection="team", embed=False).video_id)
    primed = said(library, ingest(library, path, force=True, use_glossary=True, embed=False).video_id)
    assert "40 minutes" in plain and primed == plain.replace("40", "forty")


WORDS = st.lists(st.sampled_from(["ab", "abc", "x"]), min_size=1, max_size=4)


@given(st.lists(WORDS, min_size=1, max_size=5), WORDS, st.sampled_from(["", "Y", "Y Z"]), st.booleans())
def test_a_correction_changes_whole_words_and_keeps_word_times_whole(cues, wrong, right, timed):
    def segment(number, words):
        times = [Word(number + i / 5, number + i / 5 + 0.1, " " * bool(i) + word) for i, word in enumerate(words)]
        return Segment(number, number + 1, " ".join(words), None, tuple(times) if timed else ())

    before = [segment(*each) for each in enumerate(cues)]
    rule = Correction(
        start=0,
        end=None,
        find=" ".join(wrong),
        replace=right,
        speaker=None,
        was_speaker=None,
        collections=[],
        created_at=0,
    )
    after, count = correction_rules.apply(before, rule)
    expected, places = re.subn(rf"\b{' '.join(wrong)}\b", right, " ".join(s.text for s in before))
    assert (" ".join(s.text for s in after).split(), count) == (expected.split(), places)
    assert all("".join(word.text for word in s.words) == s.text for s in after if timed)
