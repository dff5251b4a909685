"""Installing models from a folder."""

import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from tests.conftest import refused, run
from video_context.core import paths
from video_context.models import choices, installer, manifest, offline

WEIGHTS = b"weights " * 20_000
FILES = {"config.json": b"{}", "onnx/weights.bin": WEIGHTS}


def unreported(*_):
    pass


@pytest.fixture
def pin(site, monkeypatch):
    """The only pinned model. Its conversion reverses its weights, and its hub is `site`."""

    def reverse(folder):
        (folder / "model.bin").write_bytes((folder / "weights.bin").read_bytes()[::-1])

    files = {
        name: {"url": site.url(f"/{name}"), "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in FILES.items()
    }
    del files["config.json"]["size"]  # as for a hub that does not publish it
    pin = manifest.Pin("toy", "asr", "", "1", "MIT", files, conversion="reverse", converted_files=["model.bin"])
    monkeypatch.setitem(installer._CONVERSIONS, "reverse", reverse)
    monkeypatch.setattr(manifest, "pins", lambda: {"toy": pin})
    return pin


@pytest.fixture
def stick(tmp_path):
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


def take(folder, home):
    contents = offline.scan(folder, home, unreported)
    taken = offline.install_complete(contents, home, unreported)
    return [(check.status, check.detail) for check in taken + offline.report_problems(contents, home, taken)]


def test_files_are_found_by_hash_behind_links_and_huge_strangers_are_not_read(pin, site, stick, tmp_path, monkeypatch):
    (tmp_path / "blob").write_bytes(WEIGHTS)
    (deep := stick / "a" / "b").mkdir(parents=True)
    (deep / "anything").symlink_to(tmp_path / "blob")
    (deep / "loop").symlink_to(stick)
    (stick / "config (1).json").write_bytes(b"{}")
    with (stick / "film.mkv").open("wb") as film:
        film.truncate(200_000_000)
    sha256 = paths.sha256
    hashed = []
    monkeypatch.setattr(paths, "sha256", lambda path: hashed.append(path.name) or sha256(path))
    assert take(stick, tmp_path / "models") == [("ok", "Took toy, whose files have their pinned SHA-256")]
    assert (pin.folder(tmp_path / "models") / "model.bin").read_bytes() == WEIGHTS[::-1]
    assert (
        sorted(hashed) == ["blob", "config (1).json"]
        and not site.requests
        and (tmp_path / "blob").read_bytes() == WEIGHTS
    )


@pytest.mark.parametrize(
    ("held", "saying"),
    [
        ({"config.json": b"{}"}, "toy was not installed: onnx/weights.bin is missing"),
        ({"config.json": b"{}", "weights.bin": WEIGHTS[:-1]}, "weights.bin does not have the SHA-256"),
        ({"renamed": WEIGHTS.upper()}, "renamed does not have the SHA-256"),
        ({"notes.txt": b"Nothing"}, "holds no complete model"),
    ],
)
def test_a_missing_or_damaged_file_is_an_error_that_names_it(pin, stick, tmp_path, held, saying):
    for name, data in held.items():
        (stick / name).write_bytes(data)
    ((status, detail),) = take(stick, tmp_path / "models")
    assert status == "error" and saying in detail and manifest.state(pin, tmp_path / "models") == "not_cached"


def test_only_what_the_folder_lacks_is_downloaded(pin, site, stick, tmp_path):
    (stick / "weights.bin").write_bytes(WEIGHTS)
    site.pages["/config.json"] = b"{}"
    installer.ensure(pin, tmp_path, unreported, local_files=offline.scan(stick, tmp_path, unreported).by_hash)
    assert manifest.state(pin, tmp_path) == "verified" and list(site.requests) == ["/config.json"]


def test_another_machines_converted_model_is_taken_only_if_it_is_intact_and_current(pin, site, stick, tmp_path):
    site.pages |= {f"/{name}": data for name, data in FILES.items()}
    folder = installer.ensure(pin, stick, unreported)
    for name in ("weights.bin", "config.json"):
        (folder / name).unlink()
    ((status, detail),) = take(stick, tmp_path / "first")
    assert status == "ok" and "converted elsewhere" in detail and manifest.state(pin, tmp_path / "first") == "verified"
    older = folder.rename(replace(pin, revision="0").folder(stick))
    assert take(stick, tmp_path / "second")[0][0] == "error"
    (older.rename(folder) / "model.bin").write_bytes(b"damaged")
    assert "does not match its sha256.json" in take(stick, tmp_path / "second")[0][1]


def test_the_command_sets_a_machine_up_with_no_hub(library, site, stick, tmp_path):
    embedder = manifest.pins()[choices.DEFAULT_EMBED_MODEL]
    shutil.copytree(installer.ensure(embedder, library.settings.models_dir, unreported), stick / "downloads")
    done = run(
        library, "setup", "--from", stick, "--json", VCM_MODELS_DIR=tmp_path / "models", HF_ENDPOINT=site.url("")
    )
    report = json.loads(done.stdout)
    assert done.returncode == 0 and not site.requests
    assert [model["state"] for model in report["models"]] == ["not_cached", "verified", "verified"]
    assert "needs whisper-base" in report["checks"][-1]["detail"]
    with refused("FILE_NOT_FOUND", "not a folder"):
        library.setup(from_folder=stick / "absent")


def test_the_files_to_bring_are_listed(library):
    needed = [file for file in library.model_files().files if file.needed]
    assert {file.model for file in needed} == {"whisper-base", choices.DEFAULT_EMBED_MODEL}
    assert all(file.url.endswith(file.name) for file in needed)
