import json
import shutil

import pytest
from PIL import Image

from testkit import making
from tests.conftest import ingest, run
from video_context.cli.main import main
from video_context.core import extras
from video_context.models import choices, installer, manifest


def test_search_indexes_a_new_source_and_searches_only_it(library, tmp_path):
    ingest(library, making.captioned(tmp_path / "other.mkv", ["The walrus is elsewhere."]))
    making.captioned(tmp_path / "talk.mkv", ["Nothing yet.", "Here comes the walrus."], each=30)
    done = run(library, "search", "walrus", "talk.mkv", cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.startswith("0:00:30") and "elsewhere" not in done.stdout


@pytest.mark.parametrize(
    ("command", "tool", "arguments"),
    [
        (["search", "renew"], "search_videos", {"query": "renew"}),
        (["status", making.DEMO], "get_ingest_status", {"video_id": str(making.DEMO)}),
        (["timeline", making.DEMO], "get_video_timeline", {"video_id": str(making.DEMO)}),
        (["transcript", making.DEMO], "get_transcript", {"video_id": str(making.DEMO)}),
        (["frame", making.DEMO, "9"], "peek_frame", {"video_id": str(making.DEMO), "timestamp": 9}),
        (["ingest", making.DEMO], "ingest_video", {"url_or_path": str(making.DEMO)}),
        (["prune"], "prune_cache", {}),
    ],
)
def test_json_is_what_the_tool_returns_and_text_is_printed_otherwise(demo, tools, command, tool, arguments):
    assert json.loads(run(demo, *command, "--json").stdout) == tools(tool, **arguments)
    plain = run(demo, *command)
    assert plain.returncode == 0 and plain.stdout and not plain.stdout.startswith("{")


def test_a_failure_goes_to_stderr_with_its_code(demo):
    done = run(demo, "timeline", "nothing")
    assert (done.returncode, done.stdout, done.stderr.partition(":")[0]) == (1, "", "NOT_INGESTED")


def test_a_saved_frame_is_not_overwritten_unasked(demo, tmp_path):
    command = "frame", making.DEMO, "9", "-o", (path := tmp_path / "a.jpg")
    assert "E4012" in run(demo, *command).stdout
    assert run(demo, *command, "--bbox", 0, 0, 0.5, 0.5).returncode == 1 and Image.open(path).width == 1280
    assert (
        run(demo, *command, "--bbox", 0, 0, 0.5, 0.5, "--overwrite").returncode == 0 and Image.open(path).width == 640
    )


def test_text_from_a_video_cannot_steer_the_terminal(library, tmp_path):
    path = making.captioned(
        tmp_path / "a.mkv", ["Beep \x07 and \x1b]0;owned\x07 [red]x[/red]"], title="\x1b[2J[bold]T\x9b1m"
    )
    printed = "".join(
        run(library, *command).stdout
        for command in (["ingest", path], ["search", "beep"], ["list"], ["transcript", path])
    )
    assert not set(printed) & set("\x1b\x07\x9b") and "[red]x[/red]" in printed and "[bold]T" in printed


def test_settings_never_come_from_the_working_folder(library, tmp_path):
    (config := tmp_path / "config" / "video-context").mkdir(parents=True)
    (tmp_path / ".env").write_text("VCM_MAX_CACHE_GB=3\n")
    assert json.loads(run(library, "list", "--json", cwd=tmp_path).stdout)["budget_gb"] == 20
    (config / ".env").write_text("VCM_MAX_CACHE_GB=7\r\n", "utf-8-sig")
    assert json.loads(run(library, "list", "--json", XDG_CONFIG_HOME=config.parent).stdout)["budget_gb"] == 7


def problems(library, **variables):
    done = run(library, "doctor", "--json", **variables)
    report = json.loads(done.stdout)
    broken = {check["name"]: check for check in report["checks"] if check["status"] == "error"}
    assert done.returncode == bool(broken) and report["ok"] != bool(broken) and all(c["fix"] for c in broken.values())
    return broken, {model["role"]: model["state"] for model in report["models"]}


def test_doctor_passes_on_a_fresh_machine_and_creates_nothing(library, tmp_path):
    broken, states = problems(library, VCM_MODELS_DIR=tmp_path / "models")
    assert not broken and states == dict.fromkeys(("asr", "ocr", "embedding"), "not_cached")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("variables", "check"),
    [
        ({"VCM_FFMPEG_BIN": "/no/ffmpeg"}, "ffmpeg"),
        ({"YTDLP_COOKIES_FILE": "/no/cookies.txt"}, "cookies"),
        ({"VCM_CACHE_DIR": __file__}, "cache folder"),
        ({"VCM_OCR_BACKEND": "tesseract"}, "settings"),
    ],
)
def test_doctor_names_what_is_broken(library, variables, check):
    assert list(problems(library, **variables)[0]) == [check]


@pytest.mark.skipif(extras.is_installed("easyocr"), reason="the torch extra is installed")
@pytest.mark.parametrize("choice", [{"ocr_backend": "easyocr"}, {"embed_backend": "sentence-transformers"}])
def test_an_engine_without_its_extra_gives_the_install_command(open_library, tmp_path, choice):
    library = open_library(**choice)
    status = ingest(
        library,
        making.slideshow(tmp_path / "a.mp4", [["A line of plain words"]])
        if "embed_backend" in choice
        else making.blank(tmp_path / "a.mkv", 2),
    )
    assert status.error.code == "BINARY_MISSING" and "--extra torch" in status.error.detail
    assert "--extra torch" in next(check.fix for check in library.doctor().checks if check.name == "engines")


@pytest.mark.slow
def test_a_damaged_model_is_found_and_replaced_and_old_pins_go(demo, open_library, tmp_path):
    home = tmp_path / "models"
    embedder, reader = (manifest.pins()[name] for name in (choices.DEFAULT_EMBED_MODEL, choices.DEFAULT_OCR_MODEL))
    for pin in (embedder, reader):
        shutil.copytree(pin.folder(demo.settings.models_dir), pin.folder(home))
    next(reader.folder(home).glob("*.onnx")).write_bytes(b"damaged")
    (old := home / f"{embedder.name}@0123").mkdir()
    library = open_library(models_dir=home)
    broken, states = problems(library, VCM_MODELS_DIR=home)
    assert list(broken) == ["models"] and states == {"asr": "not_cached", "ocr": "invalid", "embedding": "verified"}
    assert run(library, "setup", "--update", VCM_MODELS_DIR=home).returncode == 0
    assert problems(library, VCM_MODELS_DIR=home)[1]["ocr"] == "verified" and not old.exists()


def test_a_model_is_not_verified_by_a_receipt_that_leaves_something_out(demo, tmp_path):
    for pin in (manifest.pins()[choices.DEFAULT_EMBED_MODEL], manifest.pins()[choices.DEFAULT_OCR_MODEL]):
        folder = shutil.copytree(pin.folder(demo.settings.models_dir), pin.folder(tmp_path))
        next(folder.glob("*.onnx")).unlink()
        (folder / manifest.RECEIPT).write_text(
            json.dumps({path.name: manifest.sha256(path) for path in folder.iterdir() if path.name != manifest.RECEIPT})
        )
        assert manifest.state(pin, tmp_path) == "invalid"


def test_a_download_with_the_wrong_hash_is_tried_twice_and_never_installed(site, tmp_path):
    from tests.conftest import refused

    site.pages["/model.bin"] = b"tampered"
    pin = manifest.Pin(
        "model", "asr", "", "1", "MIT", {"model.bin": {"url": site.url("/model.bin"), "sha256": "0" * 64}}
    )
    with refused("NETWORK", "SHA-256"):
        installer.ensure(pin, tmp_path, lambda *_: None)
    assert site.requests["/model.bin"] == 2 and manifest.state(pin, tmp_path) == "not_cached"


def test_help_puts_every_command_under_a_heading(library):
    printed = run(library, "--help").stdout
    assert "Commands:" not in printed and "Notes and corrections:\n  note " in printed
    assert [name for name in main.commands if f"\n  {name} " not in printed] == []


def test_verbose_traces_the_workers_choices_and_only_when_asked(library, tmp_path):
    loud = run(library, "ingest", making.captioned(tmp_path / "a.mkv", ["Hello."]), "--no-visual", "--no-embed", "-v")
    assert "needs the stage speech: it has no whole result" in loud.stderr and "transcribing" in loud.stderr
    logs = list((library.settings.root / "workers").glob("*.log"))
    before = [path.read_bytes() for path in logs]
    quiet = run(library, "ingest", making.captioned(tmp_path / "b.mkv", ["Hello."]), "--no-visual", "--no-embed")
    assert (quiet.returncode, quiet.stderr) == (0, "") and [path.read_bytes() for path in logs] == before


def test_verbose_shows_how_the_best_hits_were_scored(library, tmp_path):
    talk = making.captioned(tmp_path / "a.mkv", ["The heron waits for a fish."])
    library.wait(library.ingest_video(talk, visual=False, embed=False).video_id)
    trace = run(library, "search", "heron fish", "--verbose").stderr
    assert "'The heron waits for a fish.' scores" in trace and "100% of the query's words" in trace
