"""The address guard, which keeps downloads away from the user's own machine and network.

A page can redirect anywhere, and DNS can answer differently the second time, so each connection is checked as it is
made. Python's audit events show the connections. An audit hook cannot be removed, so it stays installed and acts only
in a thread that is inside `public_only`.
"""

import ipaddress
import logging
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
from video_context.sources import ytdlp_adapter

logger = logging.getLogger(__name__)

_NAT64 = ipaddress.ip_network("64:ff9b::/96")  # Each of its addresses ends in an IPv4 address.
# Fake-IP DNS answers every name from these pools, and its tunnel then connects to the name's real address.
# The first is Clash's and sing-box's, the others are sing-box's and mihomo's for IPv6.
_FAKE_IP_POOLS = [ipaddress.ip_network(pool) for pool in ("198.18.0.0/15", "fc00::/18", "fdfe:dcba:9876::/64")]
# Behind a proxy or Fake-IP DNS the real address cannot be seen, so names that are local by convention are refused.
_LOCAL_DOMAINS = (".localhost", ".local", ".localdomain", ".lan", ".internal", ".home.arpa")
_PROXY_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080
_PROXY_REQUEST = re.compile(rb"CONNECT (\S+) HTTP/|[A-Z]+ https?://([^/\s]+)\S* HTTP/")
_DIRECT_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/.*?\r\nHost: (\S+)", re.DOTALL | re.IGNORECASE)


class _ThreadState(threading.local):
    """The guard's state in one thread."""

    def __init__(self) -> None:
        self.active = False
        self.proxies: set[tuple[str, int]] = set()  # addresses and ports
        self.first_refusal: VideoContextError | None = None


_thread = _ThreadState()


def is_private(address: str) -> bool:
    """Tell whether an IP address is outside the public internet. One that wraps an IPv4 address is judged by that."""
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        ip = _wrapped_ipv4(ip) or ip
    return not ip.is_global or ip.is_multicast


def _wrapped_ipv4(ip: ipaddress.IPv6Address) -> ipaddress.IPv4Address | None:
    if ip in _NAT64:
        return ipaddress.IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour


def check_host(host: str, resolve: bool) -> None:
    """Raise UNSUPPORTED_URL if a host is private. Without `resolve`, DNS is not asked and only the name counts."""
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
    if _thread.active and _thread.first_refusal is None:
        _thread.first_refusal = refusal
    raise refusal


def _literal_address(host: str) -> str | None:
    """Return the address that a host spells out, also in forms such as 2130706433 and 0x7f.1, or None for a name."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(host))
    with suppress(OSError, ValueError):
        return socket.inet_ntoa(socket.inet_aton(host))
    return None


def _is_private_answer(address: str) -> bool:
    """Tell whether an address that DNS gave for a name is private. One from Fake-IP DNS is not."""
    ip = ipaddress.ip_address(address)
    return is_private(address) and not any(ip in pool for pool in _FAKE_IP_POOLS)


def _addresses(host: str) -> set[str]:
    with suppress(OSError, UnicodeError):
        return {str(address[0]) for _family, _type, _protocol, _name, address in socket.getaddrinfo(host, None)}
    return set()


@contextmanager
def public_only() -> Iterator[None]:
    """Refuse each connection to a private address that this thread makes inside the block."""
    ytdlp_adapter.watch_socks_destinations(_check_socks_destination)
    _install_audit_hook()
    _thread.proxies = _proxy_addresses()
    _thread.first_refusal = None
    _thread.active = True
    logger.debug("The address guard is on, and lets %d addresses of proxies through.", len(_thread.proxies))
    try:
        yield
    except Exception:
        if _thread.first_refusal:  # yt-dlp wraps it in errors of its own.
            raise _thread.first_refusal from None
        raise
    finally:
        _thread.active = False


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
def _install_audit_hook() -> None:
    sys.addaudithook(_audit)


def _check_socks_destination(host: str) -> None:
    if _thread.active:
        check_host(host, resolve=True)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("socket.connect", "http.client.send") or not _thread.active:
        return
    _connection, payload = arguments  # The payload is the address to connect to, or the bytes to send.
    if isinstance(payload, tuple):
        host, port, *_ = payload
        if (host, port) not in _thread.proxies:
            _check_connection(host)
    elif isinstance(payload, bytes):
        _check_request(payload)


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
