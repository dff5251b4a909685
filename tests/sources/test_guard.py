"""The guard behind proxies and Fake-IP DNS, and cookie files. Every connection stays on loopback."""

import socket
import threading
import urllib.request
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
from yt_dlp import YoutubeDL
from yt_dlp.utils import DownloadError, ExtractorError

from tests.conftest import refused
from video_context.sources import address_guard, cookies, site_errors

# Only the mock proxy is told this address. Nothing connects to it.
PUBLIC = "93.184.216.34"
NAMES = {"videos.example.com": PUBLIC, "inside.example.com": "127.0.0.1", "faked.example.com": "198.18.0.7"}


@pytest.fixture(autouse=True)
def _own_names_and_no_proxy(monkeypatch):
    resolve = socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        return resolve(NAMES.get(host, host), port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for protocol in urllib.request.getproxies():
        monkeypatch.delenv(f"{protocol}_proxy", raising=False)
        monkeypatch.delenv(f"{protocol}_proxy".upper(), raising=False)


class SocksProxy(StreamRequestHandler):
    """Connects to nothing: it answers /away itself with a redirect, and any other path with a page."""

    def handle(self):
        if self.rfile.read(1) == b"\x05":
            self.rfile.read(self.rfile.read(1)[0])
            self.wfile.write(b"\x05\x00")
            self.rfile.read1()
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            self.rfile.read1()
            self.wfile.write(b"\x00\x5a" + bytes(6))
        self.server.paths.append(path := self.rfile.readline().partition(b" ")[2].partition(b" ")[0])
        while self.rfile.readline().strip():
            pass
        status = f"302 Found\r\nLocation: {self.server.target}" if path == b"/away" else "200 OK"
        self.wfile.write(f"HTTP/1.1 {status}\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok".encode())


@pytest.fixture
def proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), SocksProxy) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def fetch(url, **options):
    with YoutubeDL({"quiet": True, **options}, auto_init=False) as ydl:
        return ydl.urlopen(url).read()


@pytest.mark.parametrize(
    ("scheme", "host"),
    [
        ("socks5h", "127.0.0.1"),
        ("socks5h", "inside.example.com"),
        ("socks5", "[::1]"),
        ("socks4a", "localhost"),
        ("socks4", "2130706433"),
    ],
)
def test_a_redirect_to_loopback_is_refused_before_a_socks_proxy_hears_of_it(proxy, site, monkeypatch, scheme, host):
    monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
    proxy.target = f"http://{host}:{site.port}/"
    with refused("UNSUPPORTED_URL", "VCM_ALLOW_PRIVATE_URLS"), address_guard.public_only():
        fetch("http://videos.example.com/away")
    assert set(proxy.paths) == {b"/away"}


def test_a_public_redirect_passes_through_a_socks_proxy(proxy, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5h://127.0.0.1:{proxy.server_address[1]}")
    proxy.target = "http://faked.example.com/"
    with address_guard.public_only():
        assert fetch("http://videos.example.com/away") == b"ok"


def test_fake_ip_dns_lets_public_names_through_but_no_local_name_or_literal(monkeypatch):
    monkeypatch.setitem(NAMES, "printer.lan", "198.18.0.8")
    with address_guard.public_only():
        address_guard.check_host("faked.example.com", resolve=True)
        address_guard._audit("socket.connect", (None, ("198.18.0.7", 443)))  # the event, with no connection
    for host in ("198.18.0.7", "printer.lan", "router"):
        with refused("UNSUPPORTED_URL", host):
            address_guard.check_host(host, resolve=True)


@pytest.mark.parametrize(
    ("row", "encoding", "header"),
    [
        ("127.0.0.1\tFALSE\t/\tFALSE\t\tsid\t1", "utf-8", "sid=1"),
        ("#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t1", "utf-8-sig", "sid=1"),
        ("127.0.0.1\tfalse\t/\tfalse\t-1\tsid\t1", "utf-16", "sid=1"),
        ("127.0.0.1\tTRUE\t/\tFALSE\t99999999999.25\tsid\t1", "utf-8", "sid=1"),
        ("127.0.0.1  FALSE  /  FALSE  0  sid  1", "utf-8", "sid=1"),
        ("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid", "utf-8", "sid="),
        ("127.0.0.1\tFALSE\t/\tFALSE\t1000\tsid\t1", "utf-8", None),
    ],
)
def test_a_cookie_reaches_the_site_however_it_was_saved_unless_it_has_expired(site, tmp_path, row, encoding, header):
    other = ".example.com\tFALSE\t/\tTRUE\t0\tother\t2"
    (path := tmp_path / "cookies.txt").write_bytes(f"# HTTP Cookie File\r\n\r\n{other}\r\n{row}\r\n".encode(encoding))
    site.pages["/"] = lambda request: str(request.headers["Cookie"])
    assert fetch(site.url("/"), cookiefile=cookies.private_copy(path)).decode() == str(header)


def test_cookies_in_json_are_refused_without_being_quoted(tmp_path):
    (path := tmp_path / "cookies.json").write_text('[{"name": "sid", "value": "SECRET"}]')
    with refused("NEEDS_COOKIES", "is JSON") as caught:
        cookies.private_copy(path)
    assert "SECRET" not in str(caught.value)


def test_the_piece_of_a_url_that_ytdlp_takes_for_an_id_is_neither_shown_nor_judged():
    cause = ExtractorError("Odd reply", video_id="login-SECRET", ie="generic", expected=True)
    error = site_errors.translate(DownloadError(f"ERROR: {cause}", (type(cause), cause, None)), "https://a.invalid/b")
    assert error.code == "YTDLP_FAILED" and "SECRET" not in error.detail
