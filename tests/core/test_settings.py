"""Settings as people write them, and what doctor says of an installation."""

import os
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from tests.conftest import refused
from video_context.core import processes, settings
from video_context.ingest.registry import MODEL_NEEDS
from video_context.models import doctor
from video_context.sources import ytdlp_upgrade


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    """The .env of a user whose home is tmp_path/home, and who works in another folder."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.delenv("VCM_DATA_DIR")
    monkeypatch.chdir(tmp_path)
    settings.env_file().parent.mkdir(parents=True)
    return settings.env_file()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("VCM_DATA_DIR=$HOME/notes", "home/notes"),
        ("export VCM_DATA_DIR='${HOME}/notes'  # mine", "home/notes"),
        ("vcm_data_dir = %UserProfile%/notes ", "home/notes"),
        ("VCM_DATA_DIR=~/notes", "home/notes"),
        ("DISK=$HOME/disk\nVCM_DATA_DIR=${DISK}/notes", "home/disk/notes"),
        ("VCM_DATA_DIR=${VCM_DATA_DIR:-~/notes}", "home/notes"),
        ("VCM_DATA_DIR=notes", "config/video-context/notes"),
        ('VCM_DATA_DIR="~/a\\new\\table\\"', "home/a\\new\\table\\"),
        ("VCM_DATA_DIR=~/my%20own%20notes", "home/my%20own%20notes"),
    ],
)
def test_a_path_in_the_env_file_means_what_its_writer_meant(env_file, tmp_path, written, meant):
    env_file.write_text(written)
    assert settings.load().data_dir == tmp_path / meant


def test_a_variable_that_no_shell_expanded_is_expanded(env_file, tmp_path, monkeypatch):
    monkeypatch.setenv("VCM_DATA_DIR", "$HOME/notes")
    assert settings.load().data_dir == tmp_path / "home" / "notes"
    (literal := tmp_path / "$RECYCLE").mkdir()
    assert settings.load(data_dir=str(literal)).data_dir == literal


def test_a_relative_model_is_found_by_workers_in_another_folder(env_file, tmp_path):
    (tmp_path / "models" / "mine").mkdir(parents=True)
    assert settings.load(asr_model="models/mine").asr_model == str(tmp_path / "models" / "mine")
    assert settings.load(asr_model="someone/whisper").asr_model == "someone/whisper"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_env_file_is_read_in_any_unicode_encoding(env_file, tmp_path, encoding):
    env_file.write_bytes("VCM_DATA_DIR=~/bibliothèque\r\nVCM_MAX_CACHE_GB=7\r\n".encode(encoding))
    assert (settings.load().data_dir, settings.load().max_cache_gb) == (tmp_path / "home" / "bibliothèque", 7)


def test_a_legacy_encoding_matters_only_in_a_value(env_file):
    env_file.write_bytes("# Réglages\nVCM_MAX_CACHE_GB=7\nVCM_DATA_DIR= # plus tard\n".encode("cp1252"))
    assert (settings.load().max_cache_gb, settings.load().data_dir) == (7, platformdirs.user_data_path())


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("VCM_DATA_DIR=$NO_SUCH_VARIABLE/notes", "line 3 .*NO_SUCH_VARIABLE has no value"),
        ("VCM_DATA_DIR=%NO_SUCH_VARIABLE%/notes", "has no value"),
        ("VCM_DATA_DIR=$(pwd)/notes", "has no value"),
        ("VCM_DATA_DIR=~no-such-user/notes", "home directory"),
        ("VCM_DATA_DIR=/bibliothèque", "Line 3 .*Save the file as UTF-8"),
        ("set VCM_DATA_DIR=/notes", "Line 3 .*NAME=value"),
        ('VCM_DATA_DIR="/notes', "Line 3 .*NAME=value"),
        ("VCM_OCR_LANGUAGE=Corean", "VCM_OCR_LANGUAGE in line 3"),
    ],
)
def test_a_line_that_cannot_be_followed_is_named(env_file, line, saying):
    env_file.write_bytes(f"# Mine\n\n{line}\n".encode("cp1252"))
    with refused("INVALID_ARGUMENT", saying):
        settings.load()


@pytest.mark.parametrize(("ocr", "asr"), [("native", "native"), ("wasm", "transformers")])
def test_the_npm_packages_backends_mean_auto(monkeypatch, ocr, asr):
    monkeypatch.setenv("VCM_OCR_BACKEND", ocr)
    monkeypatch.setenv("VCM_ASR_BACKEND", asr)
    assert (settings.load().ocr_backend, settings.load().asr_backend) == ("auto", "auto")


def test_an_env_file_in_windows_cache_folder_must_be_moved(tmp_path, monkeypatch):
    def windows_folder(name, appauthor, roaming=False):
        return tmp_path / ("Roaming" if roaming else "Local") / name

    monkeypatch.setattr(platformdirs, "user_config_path", windows_folder)
    (old := tmp_path / "Local" / "video-context" / ".env").parent.mkdir(parents=True)
    old.write_text("VCM_MAX_CACHE_GB=7")
    with refused("INVALID_ARGUMENT", "Move it to .*Roaming"):
        settings.load()
    os.renames(old, settings.env_file())
    assert settings.load().max_cache_gb == 7


def test_doctor_does_not_pass_what_will_not_work(env_file, tmp_path, monkeypatch):
    for name, output in (("ffmpeg", "ffmpeg version 7 --enable-libx264 --enable-libass"), ("node", "v18.19.0")):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {output}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    env_file.write_text("VCM_TOOLCHAIN_MODE=system\nVCM_DATA_DRI=/notes\nYTDLP_COOKIES_FILE=cookies.txt")
    env_file.with_name("cookies.txt").write_text(".example.com\tTRUE\t/\tFALSE\t1000\tsid\t1")
    diagnosis = doctor.examine(settings.load(asr_model=str(tmp_path / "gone"), models_dir=tmp_path), MODEL_NEEDS)
    found = {check.name: check.detail for check in diagnosis.checks if check.status != "ok"}
    assert "is it VCM_DATA_DIR?" in found["settings"] and "libzimg" in found["ffmpeg"]
    assert "too old" in found["javascript"] and "expired" in found["cookies"]
    assert "no model in" in found["models"] and not diagnosis.ok


@pytest.mark.parametrize(
    ("environment", "telltale", "advice"),
    [
        ("checkout/.venv", "checkout/uv.lock", "--inexact --upgrade-package yt-dlp"),
        ("tools/video-context", "tools/video-context/uv-receipt.toml", "uv tool upgrade video-context"),
        ("uv/archive-v0/abc", "uv/CACHEDIR.TAG", "after `uvx`"),
        ("checkout/.venv", "checkout/pyproject.toml", "pip install"),
    ],
)
def test_the_upgrade_advice_fits_the_installation(tmp_path, monkeypatch, environment, telltale, advice):
    (tmp_path / environment).mkdir(parents=True)
    (tmp_path / telltale).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / environment))
    monkeypatch.delenv("UV_PROJECT_ENVIRONMENT", raising=False)
    assert advice in ytdlp_upgrade.ytdlp_upgrade()


@pytest.mark.parametrize("may_leave", [True, False])
def test_on_windows_a_worker_leaves_the_hosts_job_object_if_it_may(monkeypatch, tmp_path, may_leave):
    breakaway = 0x01000000
    real_popen = subprocess.Popen
    left = []

    def popen(*arguments, creationflags, **options):
        if creationflags & breakaway and not may_leave:
            raise PermissionError("Access is denied")
        left.append(bool(creationflags & breakaway))
        return real_popen(*arguments, **options)

    flags = {"CREATE_NO_WINDOW": 0x08000000, "CREATE_NEW_PROCESS_GROUP": 0x200, "CREATE_BREAKAWAY_FROM_JOB": breakaway}
    with monkeypatch.context() as patch, (tmp_path / "log").open("wb") as log:
        for name, value in (flags | {"Popen": popen}).items():
            patch.setattr(subprocess, name, value, raising=False)
        patch.setattr(sys, "platform", "win32")
        processes.start_detached(["true"], Path(tmp_path.anchor), os.environ, log)
    assert left == [may_leave]
