"""URLs: the id that one gets, the form in which it may be stored, and links to a moment."""

import hashlib
import re
from urllib.parse import unquote, urlsplit, urlunsplit

from video_context import text
from video_context.errors import VideoContextError

YOUTUBE_ID = re.compile(r"[\w-]{11}", re.ASCII)
ITEM = re.compile(r"#item=(\d+)$")  # one of several videos on a page
_YOUTUBE = re.compile(
    r"https?://(?:(?:[\w-]+\.)?youtube(?:-nocookie)?\.com/(?:watch/?\?(?:[^#]*&)?v=|shorts/|live/|embed/|v/)|youtu\.be/)"
    r"(?!videoseries)([\w-]{11})(?![\w-])",
    re.ASCII | re.IGNORECASE,
)
_SCHEME = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_BARE_HOST = re.compile(r"(?:www\.[\w.-]+|(?:m\.)?youtube\.com|youtu\.be|vimeo\.com)/")
_SECRET = re.compile(
    r"token|secret|pass|pwd|auth(?!or$)|(?<![a-z])sig|key|credential|session|policy|jwt|hmac|^(?:code|sid)$", re.I
)
_ANY_URL = re.compile(r"https?://[^\s\"<>]+")


def as_url(name: str) -> str | None:
    if _BARE_HOST.match(name):
        return f"https://{name}"
    if not _SCHEME.match(name):
        return None
    try:
        parts = urlsplit(name)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return name
    except ValueError:
        pass
    raise VideoContextError("UNSUPPORTED_URL", "That is not a valid http or https URL.")


def youtube_id(url: str) -> str | None:
    return match[1] if (match := _YOUTUBE.match(url)) else None


def watch_url(video_id: str) -> str:
    return f"https://www.youtube.com/watch?v={video_id}"


def video_id(url: str) -> str:
    # The whole query counts, since even a key or a token may be what tells two videos apart.
    parts = urlsplit(url)
    fragment = "" if re.fullmatch(r"t=.*", parts.fragment) else parts.fragment
    address = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2].lower(), parts.path, parts.query, fragment))
    return youtube_id(url) or f"url-{hashlib.sha256(address.encode(errors='replace')).hexdigest()[:16]}"


def public(url: str) -> str:
    """Without a user, a password or any parameter that looks like a credential."""
    if found := youtube_id(url):
        return watch_url(found)
    parts = urlsplit(url)
    query, fragment = ("&".join(pair for pair in part.split("&") if not _is_secret(pair)) for part in parts[3:])
    return text.clean(urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, query, fragment)))


def _is_secret(pair: str) -> bool:
    return _SECRET.search(unquote(pair.partition("=")[0])) is not None


def redact(message: str, url: str) -> str:
    """A library's message with neither this URL's secrets nor those of a URL that it led to."""
    parts = urlsplit(url)
    secrets = [parts.password, *(pair.partition("=")[2] for pair in parts.query.split("&") if _is_secret(pair))]
    message = _ANY_URL.sub(lambda found: re.sub(r"(?<=//)[^/]*@|[?#].*", "", found[0]), message)
    for secret in filter(None, secrets):
        message = message.replace(secret, "…").replace(unquote(secret), "…")
    return text.clean(re.sub(r"\x1b\[[\d;]*m", "", message))


def at(link: str, seconds: float) -> str:
    """A link that opens at that moment."""
    if found := youtube_id(link):
        return f"{watch_url(found)}&t={int(seconds)}s"
    return f"{link.partition('#')[0]}#t={int(seconds)}"
