"""URLs: the video id that one gets, how much of it may be stored and shown, and links to a moment."""

import hashlib
import re
from urllib.parse import urlsplit, urlunsplit

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.sources import url_secrets

YOUTUBE_ID = re.compile(r"[\w-]{11}", re.ASCII)
ITEM = re.compile(r"#item=(\d+)$")  # one of several videos on a page
_YOUTUBE = re.compile(
    r"https?://(?:(?:[\w-]+\.)?youtube(?:-nocookie)?\.com/(?:watch/?\?(?:[^#]*&)?v=|shorts/|live/|embed/|v/)|youtu\.be/)"
    r"(?!videoseries)([\w-]{11})(?![\w-])",
    re.ASCII | re.IGNORECASE,
)
_SCHEME = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
BARE_HOST = re.compile(r"(?:www\.[\w.-]+|(?:m\.)?youtube\.com|youtu\.be|vimeo\.com)/")
# With any scheme, for a proxy's password, or only a path, as the HTTP library quotes it.
_ANY_URL = re.compile(r"\b[a-z0-9]{2,8}://[^\s\"<>]+|(?<=url: )/[^\s\"<>]*")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_SHORTEST_SECRET = 5  # characters; a shorter value would be found all over a message
_whole_urls: dict[str, str] = {}  # by video id


def as_url(name: str) -> str | None:
    """Return the URL that a typed name means, or None if it is no URL. Raise UNSUPPORTED_URL if it is a bad one."""
    if BARE_HOST.match(name):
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
    """Return the id in the URL of a YouTube video, or None for any other URL."""
    match = _YOUTUBE.match(url)
    return match[1] if match else None


def watch_url(video_id: str) -> str:
    """Return the usual URL of a YouTube video."""
    return f"https://www.youtube.com/watch?v={video_id}"


def video_id(url: str) -> str:
    """Return the id of the video at a URL: YouTube's own, or a hash of the URL without credentials or start time."""
    # The whole query counts, since even a key or a token may be what tells two videos apart.
    parts = urlsplit(url)
    fragment = "" if re.fullmatch(r"t=.*", parts.fragment) else parts.fragment
    address = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2].lower(), parts.path, parts.query, fragment))
    return youtube_id(url) or f"url-{hashlib.sha256(address.encode(errors='replace')).hexdigest()[:16]}"


def site_name(provider: str, site_id: str) -> str:
    """Return an alias for a site's own id of a video. It is hashed, since a shared recording's id is its secret."""
    return f"site-id:{hashlib.sha256(f'{provider}:{site_id}'.encode(errors='replace')).hexdigest()[:32]}"


def public(url: str) -> str:
    """Return the URL with only the parts that are known to be safe to show. It may no longer lead to the video."""
    if BARE_HOST.match(url):
        url = f"https://{url}"
    if found := youtube_id(url):
        return watch_url(found)
    return url_secrets.split(url).public


def is_whole(locator: str, name: str) -> bool:
    """Tell whether a stored URL is still the one from which the video got its id, `name`."""
    return video_id(locator) == name


def linkable(url: str) -> str | None:
    """Return the URL as a link that may be stored, or None where leaving its secrets out would lead elsewhere."""
    if not url.startswith(("http://", "https://")):
        return None
    return public(url) if is_whole(public(url), video_id(url)) else None


def public_title(title: str, url: str) -> str:
    """Return a title without the URL's secrets. A direct link is titled after its file, whose name may be one."""
    title = _ANY_URL.sub(lambda found: public(found[0]), title)
    for part in sorted(url_secrets.split(url).withheld, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET and not url_secrets.is_plain(part):
            title = title.replace(part, url_secrets.MARK)
    if not any(map(str.isalnum, title)):
        return f"Video from {urlsplit(url).hostname}"
    return text.clean(title)


def public_link(name: str, locator: str, link: str | None) -> str | None:
    """Return a stored link, or None if it may hold a secret, or is the stored URL and has lost the same parts."""
    if link == locator and not is_whole(public(locator), name):
        return None
    return linkable(link or "")


def remember(name: str, url: str) -> None:
    """Keep a video's whole URL for as long as this process runs, since it is never stored."""
    _whole_urls[name] = url


def to_fetch(name: str, locator: str) -> str:
    """Return the exact URL that the video `name` came from. A shortened one could give another, so it is refused."""
    if name in _whole_urls:
        return _whole_urls[name]
    if is_whole(locator, name):
        return locator
    raise VideoContextError(
        "INVALID_ARGUMENT",
        f"That needs the whole URL of {name}, which may hold a secret and is stored only as {public(locator)}.",
        "Give it again: call ingest_video with it first or, in a terminal, name the video by it or add --url.",
    )


def redact(message: str, url: str) -> str:
    """Return a library's message with neither this URL's secrets nor those of a URL that it led to."""
    message = _COLOUR_CODE.sub("", message)
    withheld = [part for each in (url, *_ANY_URL.findall(message)) for part in url_secrets.split(each).withheld]
    message = _ANY_URL.sub(lambda found: public(found[0]), message)
    for secret in sorted(withheld, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, url_secrets.MARK)
    return text.clean(message)


def link_at(link: str, seconds: float) -> str:
    """Return a link that opens the video at that time, rounded down to a second."""
    if found := youtube_id(link):
        return f"{watch_url(found)}&t={int(seconds)}s"
    return f"{link.partition('#')[0]}#t={int(seconds)}"
