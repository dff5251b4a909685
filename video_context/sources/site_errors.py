"""Translating yt-dlp's failures into error codes, each with a hint.

A site's reason for a refusal reaches us only as text, so this is the one place that reads a message's words.
"""

import logging
import re
from typing import NamedTuple

from video_context.core.errors import Code, RateLimited, VideoContextError, disk_full, is_disk_full
from video_context.sources import urls, ytdlp_adapter, ytdlp_upgrade

logger = logging.getLogger(__name__)

_USE_COOKIES = "Export the cookies of a signed-in browser, and set YTDLP_COOKIES_FILE to that file."
_MESSAGE_CHARACTERS = 400  # of yt-dlp's message that are shown
# From here on, a message advises users of yt-dlp's own command.
_YTDLP_ADVICE = re.compile(r"; please report| Use --cookies| See +https")


class _Rule(NamedTuple):
    code: Code
    patterns: tuple[str, ...]  # any of which may be in the message, or in the name of an exception's type
    hint: str
    error_type: type[VideoContextError] = VideoContextError


# The first rule that matches wins. Several of YouTube's refusals also say "sign in" or "unavailable".
_RULES = [
    _Rule("PRIVATE_VIDEO", ("private video|video is private",), f"If the user has access: {_USE_COOKIES}"),
    _Rule(
        "MEMBERS_ONLY",
        ("members.only|channel's members|join this channel",),
        f"If the user is a member: {_USE_COOKIES}",
    ),
    _Rule("AGE_RESTRICTED", ("confirm your age|age.restricted|inappropriate for some users",), _USE_COOKIES),
    _Rule(
        "GEO_BLOCKED",
        (*ytdlp_adapter.GEO_BLOCK_ERRORS, "in your country|from your location|geo.restrict"),
        "Ingest a local copy.",
    ),
    _Rule("LIVE_NOT_SUPPORTED", ("live event|premieres? (?:in|will)",), "Ingest it once the stream has ended."),
    _Rule(
        "NETWORK", ("rate.limited|HTTP Error 429",), "The site limits requests. Wait, then ingest again.", RateLimited
    ),
    _Rule(
        "NEEDS_COOKIES",
        (r"not a bot|captcha|sign in|log ?in\b|logged.in|registered users|HTTP Error 401",),
        _USE_COOKIES,
    ),
    _Rule(
        "UNSUPPORTED_URL",
        (*ytdlp_adapter.UNSUPPORTED_URL_ERRORS, r"unsupported url|not a valid URL|\bDRM\b"),
        "Give the URL of a video.",
    ),
    _Rule(
        "NETWORK",
        (
            *ytdlp_adapter.NETWORK_ERRORS,
            r"HTTP Error 5|fragment|timed out|connection|more expected|expected \d+ bytes",
            "giving up after|did not get any data|file is empty",
        ),
        "Check the connection, then ingest again.",
    ),
    _Rule(
        "VIDEO_UNAVAILABLE",
        ("video (?:is )?unavailable|removed|terminated|no longer available|does not exist|HTTP Error 4(?:04|10)",),
        "Check the URL.",
    ),
]


def translate(error: Exception, url: str) -> VideoContextError:
    """Return the coded error for a failure of yt-dlp at a URL. All of its text that is kept passes `urls.redact`."""
    failure = ytdlp_adapter.describe_failure(error)
    for cause in failure.causes:
        if isinstance(cause, VideoContextError):
            return cause
        if is_disk_full(cause):
            return disk_full()
    message = urls.redact(failure.message, url).removeprefix("ERROR: ")
    type_names = [type(cause).__name__ for cause in failure.causes]
    # A word in a URL, such as "login", says nothing of the reason.
    searched = " ".join([re.sub(r"https?://\S+", "", message), *type_names])
    problem = _YTDLP_ADVICE.split(message)[0][:_MESSAGE_CHARACTERS].rstrip(". ") + "."
    for rule in _RULES:
        if match := re.search("|".join(rule.patterns), searched, re.IGNORECASE):
            logger.debug("yt-dlp's failure counts as %s, because of %r.", rule.code, match[0])
            return rule.error_type(rule.code, problem, rule.hint)
    logger.debug("yt-dlp's failure, of the types %s, matches no known refusal.", type_names)
    hint = "Sites change often, so upgrade yt-dlp."
    if "HTTP Error 403" in searched:
        hint = "If the link is signed, it may have expired: get a fresh one. If not, upgrade yt-dlp."
    return VideoContextError("YTDLP_FAILED", problem, f"{hint} {ytdlp_upgrade.ytdlp_upgrade()}")
