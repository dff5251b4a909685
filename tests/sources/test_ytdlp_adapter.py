"""The undocumented parts of yt-dlp that the adapter relies on are still there, and the guard fails closed if not."""

import os
import subprocess
import sys

import pytest
import yt_dlp
import yt_dlp.networking.exceptions
import yt_dlp.socks
from yt_dlp import YoutubeDL
from yt_dlp.networking.common import _REQUEST_HANDLERS, RequestHandler
from yt_dlp.postprocessor import FFmpegPostProcessor
from yt_dlp.utils import DownloadError, ExtractorError

from tests.conftest import refused
from video_context.core import settings
from video_context.sources import address_guard, ytdlp_adapter
from video_context.sources.download import Download


def moved(internal):
    return f"yt-dlp {yt_dlp.version.__version__} has changed {internal}. Update sources/ytdlp_adapter.py."


@pytest.fixture(autouse=True)
def _no_extractors(monkeypatch):
    """Loading them takes most of the time that opening yt-dlp does."""
    monkeypatch.setattr(YoutubeDL, "add_default_info_extractors", lambda _: None)


def guarded_session(folder, on_progress=lambda _: None):
    options = ytdlp_adapter.SessionOptions(folder, guarded=True, timeout_seconds=5)
    return ytdlp_adapter.open_session(options, on_progress, {})


def test_a_stream_and_captions_are_downloaded_with_progress(site, tmp_path):
    site.pages |= {"/a.mp4": b"picture", "/a.vtt": lambda request: request.headers["X-Site"]}
    transfers = []
    with guarded_session(tmp_path, transfers.append) as session:
        assert session.download_stream({"url": site.url("/a.mp4")}, tmp_path / "a") is True, moved("YoutubeDL.dl")
        assert transfers[-1] == ytdlp_adapter.Transfer(7, 7, 0), moved("what progress hooks are given")
        session.download_captions({"http_headers": {"X-Site": "words"}}, {"url": site.url("/a.vtt")}, tmp_path / "b")
    assert [(tmp_path / name).read_bytes() for name in "ab"] == [b"picture", b"words"], moved("YoutubeDL.dl")


def test_an_http_client_that_the_guard_does_not_know_is_never_used(site, tmp_path, monkeypatch):
    class NewcomerRH(RequestHandler):
        _SUPPORTED_URL_SCHEMES = ("http",)

        def _send(self, request):
            pytest.fail(moved("how it chooses an HTTP client"))

    assert hasattr(YoutubeDL, "build_request_director"), moved("how it sets up its HTTP clients")
    build = YoutubeDL.build_request_director
    monkeypatch.setattr(
        YoutubeDL, "build_request_director", lambda ydl, handlers, _=None: build(ydl, [NewcomerRH, *handlers])
    )
    site.pages["/a.mp4"] = b"picture"
    with guarded_session(tmp_path) as session:
        assert session.download_stream({"url": site.url("/a.mp4")}, tmp_path / "a")


def test_socks_connections_are_made_by_the_class_that_the_guard_watches(site, monkeypatch):
    destinations = []

    def refuse(host):
        destinations.append(host)
        raise PermissionError

    monkeypatch.setattr(yt_dlp.socks.sockssocket, "connect", yt_dlp.socks.sockssocket.connect)  # restores it after
    ytdlp_adapter.watch_socks_destinations(refuse)
    options = {"quiet": True, "proxy": f"socks5h://127.0.0.1:{site.port}", "socket_timeout": 1}
    with YoutubeDL(options) as ydl, pytest.raises(yt_dlp.networking.exceptions.RequestError):
        ydl.urlopen(site.url("/"))
    assert set(destinations) == {"127.0.0.1"}, moved("socks.sockssocket.connect")


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for FFmpeg is a shell script")
def test_an_ffmpeg_on_the_path_is_not_found(tmp_path, monkeypatch):
    (tmp_path / "ffmpeg").write_text("#!/bin/sh\necho ffmpeg version 7.0\n")
    (tmp_path / "ffmpeg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(FFmpegPostProcessor, "_version_cache", {None: None})
    assert FFmpegPostProcessor().available, moved("how it finds FFmpeg")
    with guarded_session(tmp_path):  # It raises if FFmpeg is available.
        pass


def test_plugins_are_not_loaded(tmp_path):
    plugin = tmp_path / "yt_dlp_plugins" / "extractor" / "mine.py"
    plugin.parent.mkdir(parents=True)
    plugin.write_text("print('plugin')")
    script = """
import os, pathlib, yt_dlp.plugins
from video_context.sources.ytdlp_adapter import SessionOptions, open_session
yt_dlp.YoutubeDL.add_default_info_extractors = lambda _: None
with open_session(SessionOptions(pathlib.Path(), False, 5), print, {}):
    print("opened")
del os.environ["YTDLP_NO_PLUGINS"]
yt_dlp.plugins.load_all_plugins()
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "YTDLP_NO_PLUGINS": ""}
    done = subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["opened", "plugin"], moved("YTDLP_NO_PLUGINS") + done.stderr


def test_the_exception_types_keep_their_names_and_their_causes():
    existing = [*dir(yt_dlp.utils), *dir(yt_dlp.networking.exceptions)]
    for name in (*ytdlp_adapter.GEO_BLOCK_ERRORS, *ytdlp_adapter.UNSUPPORTED_URL_ERRORS, *ytdlp_adapter.NETWORK_ERRORS):
        assert name in existing or f"{name}Error" in existing, moved(f"the exception {name}")
    root = TimeoutError()
    inner = ExtractorError("Odd reply", cause=root, video_id="secret", ie="generic", expected=True)
    outer = DownloadError(str(inner), (type(inner), inner, None))
    failure = ytdlp_adapter.describe_failure(outer)
    assert failure.causes == [outer, inner, root], moved("how its exceptions wrap each other")
    assert "secret" in str(outer) and "secret" not in failure.message, moved("how its messages name the video")


def without_director(patch):
    patch.delattr(YoutubeDL, "_request_director")


def with_renamed_clients(patch):
    for name, client in list(_REQUEST_HANDLERS.items()):
        patch.setitem(_REQUEST_HANDLERS, name, type(f"New{name}RH", (client,), {}))


def with_clients_elsewhere(patch):
    from urllib.request import urlopen

    patch.setattr(YoutubeDL, "urlopen", lambda _, request: urlopen(getattr(request, "url", request)))


def with_ffmpeg_anyway(patch):
    patch.setattr(FFmpegPostProcessor, "available", True)


def without_socks_class(patch):
    patch.delattr(yt_dlp.socks, "sockssocket")
    patch.setattr(ytdlp_adapter, "watch_socks_destinations", ytdlp_adapter.watch_socks_destinations.__wrapped__)


@pytest.mark.parametrize(
    "change", [without_director, with_renamed_clients, with_clients_elsewhere, with_ffmpeg_anyway, without_socks_class]
)
def test_nothing_is_fetched_under_the_guard_once_an_internal_has_moved(site, tmp_path, monkeypatch, change):
    monkeypatch.setattr(address_guard, "is_private", lambda _: False)  # The site passes for a public one.
    change(monkeypatch)
    with refused("YTDLP_FAILED", "has changed .* private addresses") as caught:
        Download(site.url("/talk"), tmp_path, settings.load(), lambda _: None)
    assert "Upgrade video-context" in caught.value.hint and not site.requests
