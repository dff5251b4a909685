"""The only module that imports yt-dlp, or knows its options and its internals.

Users upgrade yt-dlp freely, so whatever is not part of its documented API may move. This module relies on:

- `YoutubeDL.dl`, to download one stream without post-processing;
- `YoutubeDL._request_director.handlers`, to drop the HTTP clients that the address guard cannot watch;
- `socks.sockssocket.connect`, to show the guard where a SOCKS connection leads;
- an `ffmpeg_location` that does not exist, to switch FFmpeg off;
- the variable YTDLP_NO_PLUGINS, to switch plugins off;
- the names of some exception types, and their attributes `cause`, `exc_info` and `video_id`.

tests/sources/test_ytdlp_adapter.py checks each. The address guard depends on the second, third and fourth, so those
are also checked at run time, and nothing is fetched under the guard if one has moved.
"""

import io
import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from video_context.core.errors import VideoContextError

logger = logging.getLogger(__name__)

Info = dict[str, Any]  # yt-dlp's description of a video, a playlist, a stream or a caption track

# The names of yt-dlp's exception types, by what they mean. They are matched as text, along with the message.
GEO_BLOCK_ERRORS = ("GeoRestrictedError",)
UNSUPPORTED_URL_ERRORS = ("UnsupportedError",)
NETWORK_ERRORS = ("TransportError", "ContentTooShort", "IncompleteRead")

# These HTTP clients connect through Python's sockets, which the guard watches. Others, such as curl_cffi, do not.
_WATCHABLE_CLIENTS = ("Urllib", "Requests", "Websockets")
# yt-dlp fetches these protocols itself. It hands the others to programs that the guard cannot watch.
_IN_PROCESS = "[protocol~='^(https?|m3u8(_native)?|http_dash_segments|ism|f4m)$']"
_MOST_CAUSES = 6  # in a chain of exceptions, which may be a loop


@dataclass(frozen=True)
class DownloadRetryParameters:
    """How a failed request is repeated."""

    retries: int = 3  # of each request or fragment; few, so that a dead site is reported soon
    first_pause_seconds: float = 0.5  # doubles with each retry
    longest_pause_seconds: float = 4


RETRY = DownloadRetryParameters()


@dataclass(frozen=True)
class SessionOptions:
    """What every use of yt-dlp needs to know."""

    folder: Path  # for yt-dlp's own cache
    guarded: bool  # whether every connection must be one that the address guard can watch
    timeout_seconds: float  # of silence, after which a connection counts as stalled
    javascript_runtime: tuple[str, str] | None = None  # its name and its path
    cookies: io.StringIO | None = None  # in Netscape format


@dataclass(frozen=True)
class Transfer:
    """How far a download has got. A size that is not known is 0."""

    done_bytes: int
    total_bytes: int
    estimated_bytes: float


class Session:
    """An open `YoutubeDL`. Its methods raise yt-dlp's own exceptions, which `describe_failure` reads."""

    def __init__(self, ydl: Any) -> None:
        self._ydl = ydl

    def extract_info(self, url: str) -> Info:
        """Return the site's description of a video or a playlist, without downloading any stream."""
        info: Info = self._ydl.extract_info(url, download=False)
        return info

    def select_stream(self, info: Info) -> Info:
        """Return the stream of a video that best fits the session's `stream_options`."""
        stream: Info = self._ydl.process_ie_result(
            self._ydl.sanitize_info(info, remove_private_keys=True), download=False
        )
        return stream

    def download_stream(self, stream: Info, path: Path) -> bool:
        """Download a stream to a file, and return whether all of it arrived."""
        succeeded, _ = self._download(str(path), stream)
        return bool(succeeded)

    def download_captions(self, video: Info, track: Info, path: Path) -> None:
        """Download one of a video's caption tracks to a file."""
        self._download(str(path), {"http_headers": video.get("http_headers"), **track}, subtitle=True)

    def _download(self, *arguments: Any, **options: Any) -> Any:
        if not hasattr(self._ydl, "dl"):
            raise _incompatible("YoutubeDL.dl", "nothing can be downloaded")
        return self._ydl.dl(*arguments, **options)


def listing_options(most_entries: int, allow_no_streams: bool) -> dict[str, Any]:
    """Return the options of a session that describes a video, or lists a playlist without visiting its entries."""
    options: dict[str, Any] = {"extract_flat": "in_playlist", "playlist_items": f":{most_entries}"}
    if allow_no_streams:
        options["ignore_no_formats_error"] = True
    return options


def stream_options(selector: str, height: int) -> dict[str, Any]:
    """Return the options of a session that prefers the original language, then that height, then H.264."""
    return {"format": selector, "format_sort": ["lang", f"res:{height}", "vcodec:h264"]}


def audio_selector(language: str | None) -> str:
    """Return the format selector for the best stream with sound, in that language if there is one."""
    any_language = f"ba{_IN_PROCESS}/b{_IN_PROCESS}/b*{_IN_PROCESS}"
    if language:
        return f"ba{_IN_PROCESS}[language^={language}]/{any_language}"
    return any_language


def video_selector() -> str:
    """Return the format selector for the best stream with a picture."""
    return f"bv*{_IN_PROCESS}/b*{_IN_PROCESS}"


@contextmanager
def open_session(
    options: SessionOptions, on_progress: Callable[[Transfer], None], extra_options: dict[str, Any]
) -> Iterator[Session]:
    """Open yt-dlp without plugins or FFmpeg. `on_progress` may raise to stop a download.

    A guarded session raises YTDLP_FAILED, before any request, if the guard could not watch all of its connections.
    """
    os.environ["YTDLP_NO_PLUGINS"] = "1"
    from yt_dlp import YoutubeDL

    with YoutubeDL(_ytdlp_options(options, on_progress) | extra_options) as ydl:
        if options.guarded:
            _drop_unwatchable_clients(ydl)
            _check_ffmpeg_is_off(ydl)
        yield Session(ydl)


class _SilentLogger:
    """Discards yt-dlp's messages, which hold whole URLs. Its failures also arrive as exceptions."""

    def debug(self, message: str) -> None:
        """Discard a message."""

    warning = error = debug


def _ytdlp_options(options: SessionOptions, on_progress: Callable[[Transfer], None]) -> dict[str, Any]:
    def report(state: dict[str, Any]) -> None:
        on_progress(
            Transfer(
                done_bytes=state.get("downloaded_bytes") or 0,
                total_bytes=state.get("total_bytes") or 0,
                estimated_bytes=state.get("total_bytes_estimate") or 0,
            )
        )

    runtimes = {}
    if options.javascript_runtime:
        name, path = options.javascript_runtime
        runtimes[name] = {"path": path}
    return {
        "logger": _SilentLogger(),
        "noprogress": True,
        "noplaylist": True,
        "cachedir": str(options.folder / "yt-dlp"),
        "format": "b*",
        "socket_timeout": options.timeout_seconds,
        "retries": RETRY.retries,
        "fragment_retries": RETRY.retries,
        "retry_sleep_functions": dict.fromkeys(("http", "fragment", "extractor"), _pause_seconds),
        "skip_unavailable_fragments": False,
        "hls_prefer_native": True,
        "ffmpeg_location": str(options.folder / "none"),  # FFmpeg would fetch URLs past the guard.
        "js_runtimes": runtimes,
        "cookiefile": options.cookies,
        "progress_hooks": [report],
    }


def _pause_seconds(n: int) -> float:
    """Return the pause before a retry. yt-dlp passes the number of earlier retries by the name `n`."""
    return min(RETRY.first_pause_seconds * 2.0**n, RETRY.longest_pause_seconds)


def _drop_unwatchable_clients(ydl: Any) -> None:
    """Leave yt-dlp only the HTTP clients that are known to connect through Python's sockets."""
    internal = "YoutubeDL._request_director.handlers"
    try:
        clients = ydl._request_director.handlers
        watchable = {name: client for name, client in clients.items() if name in _WATCHABLE_CLIENTS}
        dropped = [name for name in clients if name not in watchable]
        clients.clear()
    except (AttributeError, TypeError) as error:
        raise _incompatible(internal) from error
    # If yt-dlp can open a URL with the table empty, it has clients elsewhere.
    if not watchable or _can_open_url(ydl):
        raise _incompatible(internal)
    clients.update(watchable)
    if dropped:
        logger.debug("yt-dlp may not use the HTTP clients %s, which the address guard cannot watch.", dropped)


def _can_open_url(ydl: Any) -> bool:
    try:
        ydl.urlopen("data:,").close()  # This URL holds its own content, so nothing is sent.
    except Exception:
        return False
    return True


def _check_ffmpeg_is_off(ydl: Any) -> None:
    try:
        from yt_dlp.postprocessor import FFmpegPostProcessor

        is_available = FFmpegPostProcessor(ydl).available
    except (ImportError, AttributeError, TypeError) as error:
        raise _incompatible("FFmpegPostProcessor.available") from error
    if is_available:
        raise _incompatible("the option ffmpeg_location")


@cache
def watch_socks_destinations(check: Callable[[str], None]) -> None:
    """Have `check` called, from now on, with the host that each SOCKS connection leads to. It may raise to refuse.

    Python's audit events show only the connection to the proxy itself.
    """
    try:
        from yt_dlp.socks import sockssocket

        connect = vars(sockssocket)["connect"]  # The one that it inherits would not speak SOCKS.
    except (ImportError, KeyError) as error:
        raise _incompatible("socks.sockssocket.connect") from error

    def checked_connect(connection: socket.socket, destination: tuple[str, int]) -> None:
        host, _port = destination
        check(host)
        connect(connection, destination)

    sockssocket.connect = checked_connect


def _incompatible(
    internal: str, consequence: str = "downloads cannot be kept away from private addresses and are refused"
) -> VideoContextError:
    from importlib.metadata import version

    return VideoContextError(
        "YTDLP_FAILED",
        f"yt-dlp {version('yt-dlp')} has changed {internal}, so {consequence}.",
        "Upgrade video-context, or go back to the yt-dlp that you had before.",
    )


@dataclass(frozen=True)
class YtdlpFailure:
    """One of yt-dlp's exceptions, unwrapped."""

    message: str  # may hold whole URLs
    causes: list[BaseException]  # the exception itself, then each one that it wraps


def describe_failure(error: Exception) -> YtdlpFailure:
    """Return an exception's chain of causes, and its message without the video's id."""
    causes: list[BaseException] = [error]
    while len(causes) < _MOST_CAUSES:
        cause = _direct_cause(causes[-1])
        if cause is None:
            break
        causes.append(cause)
    message = str(error)
    for cause in causes:
        # The id of a plain link is a piece of its URL, and so may be a secret.
        if video_id := getattr(cause, "video_id", None):
            message = message.replace(f"] {video_id}: ", "] ")
    return YtdlpFailure(message, causes)


def _direct_cause(error: BaseException) -> BaseException | None:
    _type, wrapped, *_ = getattr(error, "exc_info", None) or (None, None)
    candidates = (getattr(error, "cause", None), wrapped, error.__cause__, error.__context__)
    return next((cause for cause in candidates if isinstance(cause, BaseException) and cause is not error), None)
