"""Keeping downloads away from the user's own machine and network, wherever a page redirects them."""

import ipaddress
import re
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from video_context.errors import VideoContextError

_TRANSLATED = ipaddress.ip_network("64:ff9b::/96")  # NAT64, which carries an IPv4 address
_PROXY_REQUEST = re.compile(rb"CONNECT (\S+) HTTP/|[A-Z]+ https?://([^/\s]+)\S* HTTP/")
_guarded = threading.local()


def is_private(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if ip in _TRANSLATED else ip)
    return not ip.is_global or ip.is_multicast


def check_host(host: str, resolve: bool) -> None:
    """Without `resolve`, only what the name itself shows is refused, which takes no time."""
    local_name = f".{host.rstrip('.')}".endswith(".localhost")
    if local_name or any(map(is_private, _addresses(host, 0 if resolve else socket.AI_NUMERICHOST))):
        refusal = VideoContextError(
            "UNSUPPORTED_URL",
            f"The URL leads to {host}, a loopback, private or link-local address. "
            "If the user trusts it, they can set VCM_ALLOW_PRIVATE_URLS=1.",
        )
        getattr(_guarded, "refusals", []).append(refusal)
        raise refusal


def _addresses(host: str, flags: int = 0) -> set[str]:
    with suppress(OSError, UnicodeError):
        return {str(entry[4][0]) for entry in socket.getaddrinfo(host, None, flags=flags)}
    return set()


@contextmanager
def public_only() -> Iterator[None]:
    """Checks each connection that this thread makes, so neither a redirect nor a second DNS answer gets past."""
    from urllib.request import getproxies

    _install()
    proxies = [urlsplit(url if "//" in url else f"//{url}") for name, url in getproxies().items() if name != "no"]
    _guarded.proxies = {
        (address, proxy.port or (443 if proxy.scheme == "https" else 80))
        for proxy in proxies
        for address in _addresses(proxy.hostname or "")
    }
    _guarded.refusals = []
    try:
        yield
    except Exception:
        if _guarded.refusals:  # yt-dlp wraps it in errors of its own
            raise _guarded.refusals[0] from None
        raise
    finally:
        del _guarded.refusals


@cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("socket.connect", "http.client.send") or not hasattr(_guarded, "refusals"):
        return
    subject = arguments[1]
    if isinstance(subject, tuple) and subject[:2] not in _guarded.proxies:
        check_host(subject[0], resolve=True)
    elif isinstance(subject, bytes) and (request := _PROXY_REQUEST.match(subject)):
        check_host(urlsplit(b"//" + (request[1] or request[2])).hostname.decode(), resolve=True)  # type: ignore[union-attr]
