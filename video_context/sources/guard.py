"""Keeping downloads away from the user's own machine and network, wherever a page redirects them."""

import ipaddress
import re
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NoReturn
from urllib.parse import urlsplit

from video_context.core.errors import VideoContextError

_TRANSLATED = ipaddress.ip_network("64:ff9b::/96")  # NAT64, which carries an IPv4 address
# Fake-IP DNS answers every name from these pools, and its tunnel then connects to the name's real address.
# The first is Clash's and sing-box's, the others are sing-box's and mihomo's for IPv6.
_FAKE_IP_POOLS = [ipaddress.ip_network(pool) for pool in ("198.18.0.0/15", "fc00::/18", "fdfe:dcba:9876::/64")]
# Behind a proxy or Fake-IP DNS the real address cannot be seen, so names that are local by convention are refused.
_LOCAL_DOMAINS = (".localhost", ".local", ".localdomain", ".lan", ".internal", ".home.arpa")
_PROXY_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080
_PROXY_REQUEST = re.compile(rb"CONNECT (\S+) HTTP/|[A-Z]+ https?://([^/\s]+)\S* HTTP/")
_DIRECT_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/.*?\r\nHost: (\S+)", re.DOTALL | re.IGNORECASE)
_guarded = threading.local()


def is_private(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if ip in _TRANSLATED else ip)
    return not ip.is_global or ip.is_multicast


def check_host(host: str, resolve: bool) -> None:
    """Refuse a host that is private. Without `resolve`, only what the name itself shows counts, which takes no time."""
    name = host.lower().strip("[]").rstrip(".")
    if literal := _literal_address(name):
        refused = is_private(literal)
    elif "." not in name or name.endswith(_LOCAL_DOMAINS):
        refused = True
    else:
        refused = resolve and any(map(_is_private_answer, _addresses(name)))
    if refused:
        _refuse(host)


def _refuse(host: str) -> NoReturn:
    refusal = VideoContextError(
        "UNSUPPORTED_URL",
        f"The URL leads to {host}, a loopback, private or link-local address.",
        "If the user trusts it, they can set VCM_ALLOW_PRIVATE_URLS=1.",
    )
    getattr(_guarded, "refusals", []).append(refusal)
    raise refusal


def _literal_address(host: str) -> str | None:
    """Return the address that a host spells out, also in forms such as 2130706433 and 0x7f.1, or None for a name."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(host))
    with suppress(OSError, ValueError):
        return socket.inet_ntoa(socket.inet_aton(host))
    return None


def _is_private_answer(address: str) -> bool:
    """Judge an address that DNS gave for a name."""
    ip = ipaddress.ip_address(address)
    return is_private(address) and not any(ip in pool for pool in _FAKE_IP_POOLS)


def _addresses(host: str) -> set[str]:
    with suppress(OSError, UnicodeError):
        return {str(entry[4][0]) for entry in socket.getaddrinfo(host, None)}
    return set()


@contextmanager
def public_only() -> Iterator[None]:
    """Check each connection that this thread makes, so that neither a redirect nor a second DNS answer gets past."""
    _install()
    _guarded.proxies = _proxy_addresses()
    _guarded.refusals = []
    try:
        yield
    except Exception:
        if _guarded.refusals:  # yt-dlp wraps it in errors of its own
            raise _guarded.refusals[0] from None
        raise
    finally:
        del _guarded.refusals


def _proxy_addresses() -> set[tuple[str, int]]:
    """Return the addresses and ports of the user's proxies, which are often on loopback."""
    from urllib.request import getproxies

    found = set()
    for protocol, url in getproxies().items():
        if protocol not in ("http", "https", "all"):
            continue
        with suppress(ValueError):  # yt-dlp reports a malformed proxy if it comes to use it.
            proxy = urlsplit(url if "//" in url else f"http://{url}")
            port = proxy.port or _PROXY_PORTS.get(proxy.scheme, _SOCKS_PORT)
            found |= {(address, port) for address in _addresses(proxy.hostname or "")}
    return found


@cache
def _install() -> None:
    from yt_dlp.socks import sockssocket

    connect = sockssocket.connect

    def checked_connect(connection: socket.socket, destination: tuple[str, int]) -> None:
        if hasattr(_guarded, "refusals"):
            check_host(destination[0], resolve=True)
        connect(connection, destination)

    # The destination of a SOCKS connection raises no audit event: Python sees only the connection to the proxy.
    sockssocket.connect = checked_connect
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("socket.connect", "http.client.send") or not hasattr(_guarded, "refusals"):
        return
    subject = arguments[1]
    if isinstance(subject, tuple) and subject[:2] not in _guarded.proxies:
        _check_connection(subject[0])
    elif isinstance(subject, bytes):
        _check_request(subject)


def _check_connection(host: str) -> None:
    address = _literal_address(host)
    if address is None:
        check_host(host, resolve=True)
    elif _is_private_answer(address):
        _refuse(host)


def _check_request(request: bytes) -> None:
    """Check the host that an HTTP request names, which a connection to a proxy or a Fake-IP address does not show."""
    if proxied := _PROXY_REQUEST.match(request):
        check_host(_host_of(proxied[1] or proxied[2]), resolve=True)
    elif direct := _DIRECT_REQUEST.match(request):
        check_host(_host_of(direct[1]), resolve=False)


def _host_of(authority: bytes) -> str:
    return urlsplit("//" + authority.decode("latin-1")).hostname or ""
