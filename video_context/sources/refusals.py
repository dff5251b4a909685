"""yt-dlp's failures as codes, each with what to do about it."""

import re

from video_context.core.errors import Code, RateLimited, VideoContextError, as_coded
from video_context.sources import urls, ytdlp_upgrade

_COOKIES = "Export the cookies of a signed-in browser, and set YTDLP_COOKIES_FILE to that file."
_RATE_LIMIT = r"rate.limited|HTTP Error 429"

# In order: several of YouTube's refusals also say "sign in" or "unavailable".
_REFUSALS: list[tuple[str, Code, str]] = [
    (r"private video|video is private", "PRIVATE_VIDEO", f"If the user has access: {_COOKIES}"),
    (r"members.only|channel's members|join this channel", "MEMBERS_ONLY", f"If the user is a member: {_COOKIES}"),
    (r"confirm your age|age.restricted|inappropriate for some users", "AGE_RESTRICTED", _COOKIES),
    (r"GeoRestrictedError|in your country|from your location|geo.restrict", "GEO_BLOCKED", "Ingest a local copy."),
    (r"live event|premieres? (?:in|will)", "LIVE_NOT_SUPPORTED", "Ingest it once the stream has ended."),
    (_RATE_LIMIT, "NETWORK", "The site limits requests. Wait, then ingest again."),
    (r"not a bot|captcha|sign in|log ?in\b|logged.in|registered users|HTTP Error 401", "NEEDS_COOKIES", _COOKIES),
    (r"UnsupportedError|unsupported url|not a valid URL|\bDRM\b", "UNSUPPORTED_URL", "Give the URL of a video."),
    (
        r"HTTP Error 5|fragment|TransportError|ContentTooShort|IncompleteRead|timed out|connection|more expected"
        r"|expected \d+ bytes|giving up after|did not get any data|file is empty",
        "NETWORK",
        "Check the connection, then ingest again.",
    ),
    (
        r"video (?:is )?unavailable|removed|terminated|no longer available|does not exist|HTTP Error 4(?:04|10)",
        "VIDEO_UNAVAILABLE",
        "Check the URL.",
    ),
]


def coded(error: Exception, url: str) -> VideoContextError:
    """Return the coded error for a failure of yt-dlp. All of its text that is kept passes `urls.redact`."""
    causes: list[BaseException] = [error]
    while len(causes) < 6 and (cause := _cause(causes[-1])):
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, VideoContextError):
            return cause
        if isinstance(cause, OSError) and (full := as_coded(cause, "NETWORK")).code == "INSUFFICIENT_DISK":
            return full
    message = urls.redact(_without_video_id(error, causes), url).removeprefix("ERROR: ")
    evidence = " ".join([re.sub(r"https?://\S+", "", message), *(type(cause).__name__ for cause in causes)])
    message = re.split(r"; please report| Use --cookies| See +https", message)[0][:400].rstrip(". ")
    for pattern, code, advice in _REFUSALS:
        if re.search(pattern, evidence, re.IGNORECASE):
            kind = RateLimited if pattern == _RATE_LIMIT else VideoContextError
            return kind(code, f"{message}. {advice}")
    advice = "Sites change often, so upgrade yt-dlp."
    if "HTTP Error 403" in evidence:
        advice = "If the link is signed, it may have expired: get a fresh one. If not, upgrade yt-dlp."
    return VideoContextError("YTDLP_FAILED", f"{message}. {advice} {ytdlp_upgrade.ytdlp_upgrade()}")


def _without_video_id(error: Exception, causes: list[BaseException]) -> str:
    """Return yt-dlp's message without the video's id, which for a plain link is a piece of its URL."""
    message = str(error)
    for cause in causes:
        if video_id := getattr(cause, "video_id", None):
            message = message.replace(f"] {video_id}: ", "] ")
    return message


def _cause(error: BaseException) -> BaseException | None:
    wrapped = (getattr(error, "exc_info", None) or [None, None])[1]
    candidates = (getattr(error, "cause", None), wrapped, error.__cause__, error.__context__)
    return next((cause for cause in candidates if isinstance(cause, BaseException) and cause is not error), None)
