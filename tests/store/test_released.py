"""What a user stored with a released version opens whole. tests/released holds such a library, and its answers."""

import hashlib
import json
import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from tests.conftest import run, said
from video_context.store import database

ARCHIVE = Path(__file__).parents[1] / "released" / "format-1.tar.xz"
SECRET = b"5ec2e75ec2e7"  # in the URL of one of its videos


def unpack(home):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(home, filter="data")
    return json.loads((home / "answers.json").read_text())


@pytest.fixture
def answers(tmp_path):
    return unpack(tmp_path / "home")


def without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


def execute(path, sql):
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute(sql)


def test_videos_transcripts_corrections_and_frames_are_as_they_were(answers, library):
    listing, talk = library.list_videos().as_dict(), answers["ids"]["talk"]
    assert [without(video, "last_accessed_at") for video in listing["videos"]] == [
        without(video, "last_accessed_at") for video in answers["listing"]["videos"]
    ]
    assert (listing["collections"], listing["budget_gb"]) == (answers["listing"]["collections"], 7)
    for video, segments in answers["transcripts"].items():
        assert json.loads(library.render_transcript(video, "json"))["segments"] == segments
        assert library.list_corrections(video).as_dict() == answers["corrections"][video]
    for query, hits in answers["searches"].items():
        found = library.search_videos(query, limit=1)
        assert [(hit.video_id, hit.kind) for hit in found.hits] == [(hit["video_id"], hit["kind"]) for hit in hits]
    assert library.peek_frame(talk, 8, return_image=False).as_dict() == answers["frame"]
    assert library.get_facts(talk, "scene").as_dict() == answers["scenes"]
    assert library.doctor().ok


def test_notes_keep_their_history_and_frames_and_their_export_still_imports(answers, library, open_library, tmp_path):
    other = open_library(cache_dir=tmp_path / "home" / "c2", data_dir=tmp_path / "home" / "d2")
    assert other.import_notes(tmp_path / "home" / "notes.jsonl").count == 7
    for each in (library, other):
        notes = each.list_notes(history=True).as_dict()["notes"]
        assert [without(note, "frames", "url", "unchecked") for note in notes] == [
            without(note, "frames", "url") for note in answers["notes"]
        ]
        (frame,) = [frame for note in notes for frame in note.get("frames", [])]
        assert hashlib.sha256(each.cited_frame(frame["sha256"])).hexdigest() == frame["sha256"]


def test_edits_keep_every_step_that_can_be_undone_or_redone(answers, library):
    for edit, states in answers["edit_states"].items():
        assert library.get_edit(edit).as_dict() == answers["edits"][edit]
        while library.get_edit(edit).can_redo:
            library.undo_edit(edit, redo=True)
        for state in states:
            assert library.get_edit(edit).as_dict() == state
            if state["can_undo"]:
                library.undo_edit(edit)


def test_its_pins_collections_and_quota_move_to_the_data_folder(answers, library, open_library):
    talk = answers["ids"]["talk"]
    words = said(library, talk)
    library.close()
    shutil.rmtree(library.settings.cache_dir)
    listing = open_library().list_videos()
    assert [(video.video_id, video.pinned) for video in listing.videos] == [(talk, True)] and listing.budget_gb == 7
    assert listing.collections == {"Outages": 1, "Web": 0, "takes": 0} and listing.evicted_count == 4
    assert said(open_library(), talk) == words


def test_a_secret_that_it_stored_leaves_the_index_and_reaches_no_export(answers, library, tmp_path):
    library.export_notes(tmp_path / "out" / "notes.jsonl")
    library.export_notes(tmp_path / "out" / "vault")
    library.export_library(tmp_path / "out" / "transcripts")
    files = [*(tmp_path / "out").rglob("*"), *library.settings.root.rglob("*")]
    assert [path.name for path in files if path.is_file() and SECRET in path.read_bytes()] == []


def test_it_is_read_where_it_cannot_be_written(answers, library, monkeypatch):
    """Root may write anywhere, so only the answer to that question is replaced."""
    monkeypatch.setattr(
        database.os, "access", lambda path, mode: not str(path).startswith(str(library.settings.data_dir))
    )
    before = {path: path.read_bytes() for path in library.settings.data_root.rglob("*") if path.is_file()}
    assert library.search_videos("Kubernetes").hits and library.list_notes().count == 3
    assert "Grace Hopper" in said(library, answers["ids"]["meeting"])
    assert {path: path.read_bytes() for path in library.settings.data_root.rglob("*") if path.is_file()} == before


def test_rows_that_it_took_without_validation_stop_nothing(answers, library, tmp_path):
    note = "json_set(body, '$.id', 'note-bad', '$.start', NULL, '$.created_at', 1.7e12, '$.text', 'Walrus' || char(27) || '[2J')"
    execute(
        library.settings.data_root / "notebook.sqlite",
        f"""INSERT INTO notes SELECT NULL, 'note-bad', subject, NULL, {note} FROM notes LIMIT 1;
        INSERT INTO corrections SELECT NULL, subject, json_set(body, '$.replace', NULL) FROM corrections LIMIT 1;
        UPDATE subjects SET revision = 99; UPDATE meta SET value = 99 WHERE key = 'revision'""",
    )
    execute(library.settings.root / "index.sqlite", "UPDATE shards SET bits = substr(bits, 49) WHERE id = 3 << 2")
    assert library.search_videos("walrus").hits[0].snippet == "Walrus [2J"
    assert library.search_videos("certificate expired").hits and "Kubernetes" in said(
        library, answers["ids"]["meeting"]
    )
    assert next(note for note in library.list_notes().notes if note.note_id == "note-bad").created_at.startswith("2023")
    library.export_notes(tmp_path / "notes.jsonl")
    assert "1 note, mended when read, and 1 correction, ignored" in run(library, "doctor").stdout
