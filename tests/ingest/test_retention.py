"""Nothing that a person made or chose is lost, swapped or broken for good."""

import csv
import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making
from testkit.client import PROGRAM
from tests.conftest import environment, ingest, refused, said
from tests.in_process import ingest_here
from video_context.core.records import Segment
from video_context.ingest import correction_rules
from video_context.ingest.stages.vectors import VectorsStage
from video_context.sources import local
from video_context.store import reserve
from video_context.store.notebook_entries import Correction

LINES = ["The harbour opens at dawn.", "Herons wade in the shallows."]


def stored_bytes(library):
    folders = library.settings.root, library.settings.data_root
    return b"".join(path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file())


def wiped(library, open_library):
    library.close()
    shutil.rmtree(library.settings.cache_dir)
    return open_library()


def test_wiping_the_cache_keeps_pins_collections_the_quota_and_pinned_text(open_library, tmp_path):
    library = open_library(max_cache_gb=3)
    pinned = making.slideshow(tmp_path / "pinned.mp4", [["Budget 42 million"]])
    pinned.with_suffix(".vtt").write_text(making.vtt([(0, 2, "Cube or netties.")]))
    loose = making.captioned(tmp_path / "loose.mkv", LINES)
    ingest(library, [pinned, loose], collection="team")
    video = library.pin_video(pinned).video_id
    library.correct_transcript(video, "cube or netties", "Kubernetes")
    pinned.unlink()
    library = wiped(library, open_library)
    listing = library.list_videos()
    assert (listing.budget_gb, listing.videos[0].pinned, [each.title for each in listing.evicted]) == (
        3,
        True,
        ["loose"],
    )
    assert said(library, video) == "Kubernetes." and library.search_videos("budget").hits[0].kind == "screen"
    for scope in ({}, {"collection": "team"}):
        assert "leaves out 1 video" in library.search_videos("herons", mode="exact", **scope).note
    library.wait(video)
    assert library.search_videos("herons", video, mode="exact").note is None
    ingest_here(library, loose, embed=False)
    assert library.list_videos().collections == {"team": 2} and library.mentions("herons").note is None
    library.delete_video(video)
    library = wiped(library, open_library)
    assert library.list_videos().count == 0 and library.delete_video(loose).deleted
    assert library.list_videos().collections == {}


def test_an_eviction_is_reported_and_keeps_the_text_of_a_video_whose_file_is_gone(open_library, tmp_path):
    library = open_library()
    first, second, third = (making.captioned(tmp_path / f"{name}.mkv", LINES) for name in ("first", "second", "third"))
    gone, evicted = (ingest(library, path, visual=False).video_id for path in (first, second))
    first.unlink()
    small = open_library(max_cache_gb=0.00001)
    small.get_facts(evicted, "scene")
    assert small.search_videos("herons").hits and small.list_videos().count == 2
    notes = " ".join(ingest(small, third, visual=False).notes)
    assert f"first ({gone})" in notes and f"second ({evicted})" in notes and small.list_videos().count == 1
    with refused("NOT_INGESTED", "was evicted"):
        small.get_transcript(evicted)
    assert said(small, first) == " ".join(LINES)
    assert f"leaves out 1 video that the cache no longer holds: second ({evicted})" in small.mentions("herons").note
    small.delete_video(evicted)
    small.wait(gone)
    assert small.mentions("herons").note is None


def test_a_search_of_a_collection_that_was_lost_with_the_cache_says_so(open_library, tmp_path):
    library = open_library()
    ingest(library, making.captioned(tmp_path / "a.mkv", LINES), collection="team", visual=False, embed=False)
    found = wiped(library, open_library).search_videos("herons", collection="team")
    assert not found.hits and "leaves out 1 video" in found.note


def test_a_transcript_whose_captions_are_gone_survives_eviction_and_saved_text_never_goes_stale(open_library, tmp_path):
    library, small = open_library(), open_library(max_cache_gb=0.00001)
    path, other = (making.captioned(tmp_path / f"{name}.mkv", LINES) for name in ("a", "b"))

    def evict():
        ingest_here(library, other, embed=False, force=True)
        assert small.prune_cache(dry_run=False).released_count == 1
        open_library(max_cache_gb=1).prune_cache(dry_run=False)

    video = ingest_here(library, path, embed=False).video_id
    path.with_suffix(".vtt").unlink()
    evict()
    assert said(library, ingest_here(library, path, embed=False).video_id) == " ".join(LINES)
    path.with_suffix(".vtt").write_text(making.vtt([(0, 4, "Quite other words, and proofread.")]))
    ingest_here(library, path, embed=False)
    evict()
    with refused("NOT_INGESTED", "was evicted"):
        library.get_transcript(video)


def test_a_correction_during_an_embedding_leaves_every_search_working(library, tmp_path, monkeypatch):
    path = making.captioned(tmp_path / "a.mkv", [*LINES, "Delete all of this."])

    extract = VectorsStage.extract

    def interrupted(stage, media, inputs):
        library.correct_transcript(path, "Delete all of this.", "")
        return extract(stage, media, inputs)

    monkeypatch.setattr(VectorsStage, "extract", interrupted)
    assert ingest_here(library, path).capabilities.semantic_search.available
    found = library.search_videos("wading birds")
    assert "Herons" in found.hits[0].snippet and found.semantic_search.note is None


def test_a_measurement_does_not_turn_a_failed_ingest_into_a_success(lasting, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    making.ffmpeg("-f lavfi -i sine=d=1", path := folder / "a.flac")
    batch = ingest(lasting, folder, whisper_fallback=False).video_id
    assert lasting.get_facts(path, "loudness").facts
    status = lasting.get_ingest_status(path)
    assert (status.stage, status.error.code, lasting.wait(batch).batch.failed) == ("error", "NO_CAPTIONS", 1)
    assert "The ingest of 1 video failed" in lasting.search_videos("anything", path, mode="exact").note
    assert ingest(lasting, path).stage == "done" and lasting.wait(batch).batch.failed == 0
    never = lasting.register(str(making.blank(tmp_path / "never.mkv", 4)))
    assert lasting.get_ingest_status(never).error.code == "NOT_INGESTED"


def test_large_files_with_equal_samples_keep_their_own_ids_and_notes_after_a_wipe(library, open_library, tmp_path):
    original = making.captioned(tmp_path / "original.mkv", LINES)
    os.truncate(original, local.WHOLE_HASH_BYTES + 1000)
    with (other := shutil.copy(original, tmp_path / "other.mkv")).open("r+b") as file:
        file.seek(1_000_000)
        file.write(b"\1")
    ids = [ingest_here(library, path, embed=False).video_id for path in (original, other)]
    for path in (original, other):
        library.add_note(path, 0, 1, f"About {path.stem}")
    os.utime(original, (1, 1))
    assert library.search_videos("herons", original).hits[0].url and not library.get_ingest_status(original).notes
    library = wiped(library, open_library)
    renamed = original.rename(tmp_path / "renamed.mkv")
    os.utime(other, (2, 2))
    assert [ingest_here(library, path, embed=False).video_id for path in (other, renamed)] == ids[::-1]
    assert [note.text for note in library.list_notes(other).notes] == ["About other"]


def test_deleting_a_copy_leaves_the_original_in_use(library, tmp_path):
    original = making.captioned(tmp_path / "original.mkv", LINES)
    for path in (original, copy := shutil.copy(original, tmp_path / "temporary.mkv")):
        video = ingest_here(library, path, embed=False).video_id
    copy.unlink()
    assert library.source_file(video) == original and not library.get_ingest_status(video).notes


def test_a_recording_that_grows_stays_one_video_with_its_notes(library, tmp_path):
    making.ffmpeg("-f lavfi -i aevalsrc=sin(900*t*t):d=16", whole := tmp_path / "whole.wav")
    (path := tmp_path / "live.wav").with_suffix(".vtt").write_text(making.vtt([(0, 3, LINES[0]), (11, 14, LINES[1])]))
    states = []
    for seconds in (8, 16):
        making.ffmpeg("-i", whole, f"-t {seconds}", path)
        states.append(ingest_here(library, path, embed=False, whisper_fallback=False))
        library.add_note(path, 0, 1, f"After {seconds} s")
    assert states[0].video_id == states[1].video_id and library.list_videos().count == 1
    assert said(library, path) == " ".join(LINES) and library.list_notes(path).count == 2
    making.ffmpeg("-i", whole, "-af apad=whole_dur=20", path)
    assert "has grown" in library.get_ingest_status(library.register(str(path))).notes[-1]
    making.ffmpeg("-i", whole, "-af", ["volume=0:enable='lt(t,2)',apad=whole_dur=22"], path)
    assert library.register(str(path)) != states[0].video_id  # It was edited, and has not only grown.


@pytest.fixture(scope="module")
def exported(open_lasting_library, tmp_path_factory):
    """A library with one video, and a line for a note and for a correction that it lacks."""
    home = tmp_path_factory.mktemp("exported")
    library = open_lasting_library(cache_dir=home / "cache", data_dir=home / "data")
    video = ingest_here(library, making.captioned(home / "a.mkv", LINES), embed=False).video_id
    library.add_note(video, 0, 4, "=Opening hours", "verified", "opens at dawn")
    library.correct_transcript(video, "Herons", "Egrets")
    library.export_notes(home / "notes.jsonl")
    note, correction = map(json.loads, (home / "notes.jsonl").read_text().splitlines())
    note["note"]["id"], correction["correction"]["find"] = "note-new", "shallows"
    return library, {"note": note, "correction": correction}


@pytest.mark.parametrize(
    ("kind", "change", "saying"),
    [
        ("note", {"start": float("nan")}, "start"),
        ("note", {"start": 5}, "before start"),
        ("note", {"end": 9000}, "past the end"),
        ("note", {"created_at": 1.7e12}, "created_at"),
        ("note", {"text": "\x1b[2J"}, "control characters"),
        ("note", {"tags": ["\x9b31m"]}, "control characters"),
        ("note", {"id": "../x"}, "id"),
        ("note", {"quote": None}, "needs a quote"),
        ("note", {"quote": "closes at dusk"}, "not said or shown"),
        ("note", {"quote": "closes at dusk", "transcript": None, "words": None}, "not said or shown"),
        ("correction", {"replace": None}, "find with replace"),
        ("correction", {"find": " "}, "find"),
        ("correction", {"end": float("inf")}, "end"),
        ("correction", {"speaker": "\x1b]0;x"}, "control characters"),
    ],
)
def test_an_import_passes_the_same_validation(exported, tmp_path, kind, change, saying):
    library, lines = exported
    (path := tmp_path / "a.jsonl").write_text(json.dumps(lines[kind] | {kind: lines[kind][kind] | change}))
    with refused("INVALID_ARGUMENT", f"Line 1.*{saying}"):
        library.import_notes(path)


def test_an_imported_quote_is_unchecked_until_its_video_is_there_and_then_is_checked(exported, library, tmp_path):
    source, lines = exported
    line = lines["note"] | {"note": lines["note"]["note"] | {"quote": "closes at dusk"}}
    (path := tmp_path / "a.jsonl").write_text(json.dumps(line))
    library.import_notes(path)
    assert library.list_notes().notes[0].unchecked
    ingest_here(library, source.source_file(line["video_id"]), embed=False)
    (note,) = library.list_notes().notes
    assert (note.status, note.stale, note.unchecked) == ("hypothesis", True, False)


def test_notes_export_as_a_table_and_as_no_unknown_kind_of_file(exported, tmp_path):
    library, _ = exported
    library.export_notes(path := tmp_path / "notes.csv")
    (row,) = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert (row["text"], row["status"], row["quote"]) == ("'=Opening hours", "verified", "opens at dawn")
    with refused("INVALID_ARGUMENT", ".docx"):
        library.export_notes(tmp_path / "notes.docx")


def test_purged_words_cannot_be_read_from_either_folder(library, tmp_path):
    video = ingest_here(library, making.captioned(tmp_path / "a.mkv", LINES), embed=False).video_id
    note = library.add_note(video, 0, 4, "The informant is zanzibar")
    library.correct_transcript(video, "Herons", "zanzibar")
    library.apply_edit_ops(edit := library.create_edit().edit_id, [{"op": "add", "note_id": note.note_id}])
    assert library.search_videos("zanzibar", mode="exact").total == 2
    library.purge_notes(video)
    assert b"zanzibar" not in stored_bytes(library) and library.get_edit(edit).clip_count == 1


def test_a_data_folder_that_has_gone_is_not_replaced_by_a_new_one(library, open_library, tmp_path):
    library.create_edit("teaser")
    library.close()
    away = library.settings.data_dir.rename(tmp_path / "unplugged")
    for call in (open_library().create_edit, open_library().list_notes):
        with refused("CACHE_WRITE_FAILED", "Connect its disk"):
            call()
    assert not library.settings.data_dir.exists() and not library.doctor().ok
    away.rename(library.settings.data_dir)
    assert list(open_library().get_edit().edits.values()) == ["teaser"]


def test_space_is_held_back_for_when_the_disk_is_full(library, monkeypatch):
    library.open()
    size = (held := library.settings.root / "reserve").stat().st_size
    monkeypatch.setattr(reserve.shutil, "disk_usage", lambda _: SimpleNamespace(free=0 if held.exists() else size))
    with reserve.released(library.settings.root / "index.sqlite"):
        assert not held.exists()
    assert size / 2 < held.stat().st_size < size


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no device that is always full")  # noqa: PTH110
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_transcript_that_does_not_fit_on_the_disk_is_an_error(exported, unbuffered):
    library, lines = exported
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        command = [*PROGRAM, "transcript", lines["note"]["video_id"]]
        done = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, env=environment(library, PYTHONUNBUFFERED=unbuffered)
        )
    assert (done.returncode, done.stderr.split(b":")[0]) == (1, b"INSUFFICIENT_DISK")


WORDS = st.lists(
    st.sampled_from(["cube", "Cube,", "or", "nets", "don't", "東", "京", "-"]), min_size=1, max_size=3
).map(" ".join)


@given(st.lists(WORDS, min_size=1, max_size=12), st.lists(st.tuples(WORDS, WORDS | st.just("")), max_size=5))
def test_looking_rules_up_by_their_words_gives_what_searching_everything_does(cues, rules):
    class Exhaustive(correction_rules.Corrector):
        def _runs_to_search(self, correction, span):
            return [span]

    segments = [Segment(number, number + 1, cue) for number, cue in enumerate(cues)]
    quick, plain = correction_rules.Corrector(segments), Exhaustive(segments)
    for find, replace in rules:
        rule = Correction(
            start=0, end=None, find=find, replace=replace, speaker=None, was_speaker=None, collections=[], created_at=0
        )
        assert quick.apply(rule) == plain.apply(rule) and quick.segments == plain.segments


def test_a_gopros_chapters_stay_with_their_recording():
    names = [
        "GOPR0007.MP4",
        "GP010007.MP4",
        "GX010041.MP4",
        "GX020041.MP4",
        "GX010042.MP4",
        "take 2.mp4",
        "take 10.mp4",
    ]
    uris = [f"file:///card/{name}" for name in names]
    assert sorted(set(uris), key=local.natural_order) == uris
