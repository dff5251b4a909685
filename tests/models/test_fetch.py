"""Downloading models from a hub on loopback."""

import hashlib
import random
import socket

import pytest
from huggingface_hub import constants

from tests.conftest import refused
from video_context.models import fetch, installer, manifest

REVISION = "a" * 40
CHUNK = 1000
FILES = {"config.json": b"{}", "onnx/weights.bin": random.Random(1).randbytes(10 * CHUNK)}
WEIGHTS = FILES["onnx/weights.bin"]
PIN = manifest.Pin(
    "toy",
    "asr",
    "maker/toy",
    REVISION,
    "MIT",
    {name: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()} for name, data in FILES.items()},
)


class Cancelled(BaseException):
    """Like the one that a job's reporter raises."""


class Hub:
    """Serves the toy model as the Hugging Face Hub would, and records where each request for the weights started."""

    def __init__(self, site):
        self.starts = []
        self.most_bytes = len(WEIGHTS)  # that are sent before the connection breaks
        self.honours_ranges = True
        site.pages[f"/maker/toy/resolve/{REVISION}/config.json"] = FILES["config.json"]
        site.pages[f"/maker/toy/resolve/{REVISION}/onnx/weights.bin"] = self.send_weights

    def send_weights(self, request):
        start = int(request.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        self.starts.append(start)
        if not self.honours_ranges:
            start = 0
        if start >= len(WEIGHTS):
            return 416
        request.send_response(206 if start else 200)
        request.send_header("Content-Length", str(len(WEIGHTS) - start))
        request.end_headers()
        request.wfile.write(WEIGHTS[start : start + self.most_bytes])
        return None


def use_endpoint(monkeypatch, url):
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")


@pytest.fixture
def hub(site, monkeypatch):
    use_endpoint(monkeypatch, site.url(""))
    monkeypatch.setattr(fetch, "PARAMETERS", fetch.FetchParameters(chunk_bytes=CHUNK))
    return Hub(site)


def install(home, cancel_at=None):
    """Install the toy model, and return the shares that were reported."""
    shares = []

    def fetching(model, share):
        assert model == "toy"
        shares.append(share)
        if share == cancel_at:
            raise Cancelled

    installer.ensure(PIN, home, fetching)
    return shares


def assert_installed_once(home):
    files = [path for path in home.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert sorted(files) == [PIN.folder(home) / name for name in ("config.json", "sha256.json", "weights.bin")]
    assert manifest.state(PIN, home) == "verified"


def test_a_model_arrives_with_progress_in_silence_and_in_one_copy(hub, site, tmp_path, capfd):
    assert install(tmp_path) == [1, *(tenths / 10 for tenths in range(1, 11))]
    assert_installed_once(tmp_path)
    assert set(site.requests.values()) == {1} and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_cancelled_download_resumes_or_starts_again_if_the_server_must(hub, tmp_path, honours_ranges):
    with pytest.raises(Cancelled):
        install(tmp_path, cancel_at=0.4)
    assert manifest.state(PIN, tmp_path) == "not_cached"
    hub.honours_ranges = honours_ranges
    shares = install(tmp_path)
    assert hub.starts == [0, 4 * CHUNK] and shares[1] == (0.5 if honours_ranges else 0.1)
    assert_installed_once(tmp_path)


def test_a_connection_that_keeps_breaking_gets_there_piece_by_piece(hub, tmp_path):
    hub.most_bytes = 3 * CHUNK
    install(tmp_path)
    assert hub.starts == [0, 3 * CHUNK, 6 * CHUNK, 9 * CHUNK]
    assert_installed_once(tmp_path)


def test_a_download_that_gets_no_further_is_given_up(hub, tmp_path):
    hub.most_bytes = 3 * CHUNK
    hub.honours_ranges = False
    with refused("NETWORK", "toy could not be downloaded"):
        install(tmp_path)
    assert len(hub.starts) == 3


@pytest.mark.parametrize(
    ("left", "starts"),
    [(WEIGHTS, [len(WEIGHTS)]), (bytes(CHUNK), [CHUNK, 0]), (WEIGHTS + b"more", [len(WEIGHTS) + 4, 0])],
    ids=["whole", "damaged", "too long"],
)
def test_a_partial_file_is_used_only_if_it_leads_to_the_pinned_hash(hub, tmp_path, left, starts):
    (tmp_path / f"toy.{hashlib.sha256(WEIGHTS).hexdigest()[:12]}.part").write_bytes(left)
    (tmp_path / "toy.0123456789ab.part").write_bytes(b"of an older revision")
    install(tmp_path)
    assert hub.starts == starts
    assert_installed_once(tmp_path)


def test_a_damaged_small_file_is_never_installed(hub, site, tmp_path):
    site.pages[f"/maker/toy/resolve/{REVISION}/config.json"] = b"[]"
    with refused("NETWORK", "config.json does not have its pinned SHA-256"):
        install(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {"toy.lock"}


def test_a_hub_that_cannot_be_reached_is_reported_with_the_offline_way(monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_endpoint(monkeypatch, f"http://127.0.0.1:{closed.getsockname()[1]}")
        with refused("NETWORK", "setup --list"):
            install(tmp_path)
