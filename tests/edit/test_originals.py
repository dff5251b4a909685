"""An edit reads the file that it was made from, and no other."""

import hashlib
import json
import os
import shutil
import wave
from pathlib import Path

import pytest

from tests.clips import edited, rendered
from tests.conftest import ingest, refused
from video_context.edit import originals
from video_context.sources import local


@pytest.fixture
def original(tmp_path):
    """Too large for its id to come from all of its bytes, and sparse, so that it costs little."""
    size = local.WHOLE_HASH_BYTES + 4000
    with (path := tmp_path / "original.wav").open("wb") as file:
        with wave.open(file, "wb") as sound:
            sound.setparams((2, 2, 48_000, 0, "NONE", ""))
        file.seek(4)
        file.write((size - 8).to_bytes(4, "little"))
        file.seek(40)
        file.write((size - 44).to_bytes(4, "little") + tmp_path.name.encode())
        file.truncate(size)
    return path


def change_between_samples(path):
    before = local.identify(path).id
    with path.open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"other sound")
    assert local.identify(path).id == before


def test_a_touch_changes_nothing_and_a_change_that_keeps_the_time_is_refused(lasting, original, tmp_path):
    edit = edited(lasting, [(lasting.register(str(original)), 1, 2)])
    os.utime(original, (1, 1))
    lasting.export_edit(edit, tmp_path / "a.edl")
    receipt = json.loads(Path(rendered(lasting, edit, tmp_path / "a.wav").receipt).read_text())
    assert receipt["sources"][0]["sha256"] == [hashlib.sha256(original.read_bytes()).hexdigest()]
    change_between_samples(original)
    os.utime(original, (1, 1))
    with refused("INVALID_ARGUMENT", "has changed"):
        lasting.export_edit(edit, tmp_path / "b.edl")


@pytest.mark.parametrize("hashed", [True, False], ids=["hashed", "saved before its hash was known"])
def test_another_file_with_the_same_id_is_never_taken_for_it(open_library, original, tmp_path, monkeypatch, hashed):
    library = open_library()
    with monkeypatch.context() as patch:
        if not hashed:
            patch.setattr("video_context.edit.time_limits.HASH_SECONDS", -1)
        video = library.register(str(original))
        edit = edited(library, [(video, 1, 2)])
    change_between_samples(copy := Path(shutil.copy(original, tmp_path / "copy.wav")))
    renamed = original.rename(tmp_path / "renamed.wav")

    library = open_library(cache_dir=tmp_path / "new cache")
    library.register(str(copy))
    for action, name in ((library.render_edit, "a.wav"), (library.export_edit, "a.edl")):
        with refused("FILE_NOT_FOUND", "original.wav is gone"):
            action(edit, tmp_path / name)
    renamed.rename(original)
    library.export_edit(edit, tmp_path / "a.edl")
    assert "original.wav" in (tmp_path / "a.edl").read_text()


def test_a_hash_that_an_ingest_finds_later_serves_an_edit_saved_without_it(lasting, original, tmp_path, monkeypatch):
    monkeypatch.setattr("video_context.edit.time_limits.HASH_SECONDS", -1)
    edit = edited(lasting, [(lasting.register(str(original)), 1, 2)])
    ingest(lasting, original, whisper_fallback=False, visual=False, embed=False)
    os.utime(original, (1, 1))
    lasting.export_edit(edit, tmp_path / "a.edl")
    change_between_samples(original)
    with refused("INVALID_ARGUMENT", "has changed"):
        lasting.export_edit(edit, tmp_path / "b.edl")


def test_hashing_gives_up_once_its_time_is_over(original):
    with refused("STAGE_NOT_READY", "too large to compare"):
        originals.sha256(original, originals.stop_hashing_after(-1))
