"""Which parts of a URL are known to be safe to show. Any other part may be a secret, whatever it is called."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit, urlunsplit

import regex

from video_context.core import text

MARK = "…"  # stands for a part of the path that is withheld

# Their paths name public posts, by ids that look random.
_PUBLIC_SITES = (
    *("youtube.com", "dailymotion.com", "bilibili.com", "tiktok.com", "twitch.tv", "rumble.com", "ted.com"),
    *("x.com", "twitter.com", "instagram.com", "reddit.com", "wikimedia.org"),
)
_PLAIN_PARAMETERS = re.compile(r"v|id|p|page|list|index|item|part|episode|video|lang|t|start|end|utm_[a-z]+")
_BEFORE_A_SECRET = re.compile(r"s|key|token|auth|secret|private|shared?|signed|secure|session", re.IGNORECASE)
# Streaming panels put an account's name and password, which are often plain words, before a stream's number.
_ACCOUNT_PATH = re.compile(r"/(?:live|movie|series)/[^/]+/[^/]+/\d+(?:\.\w+)?")
_ACCOUNT_SEGMENTS = (2, 3)
_WORDS = "|".join([
    r"\p{Lu}?\p{Ll}{1,16}",  # talk
    r"(?:\p{Lu}\p{Ll}{2,15}){2,6}",  # BigBuckBunny
    r"(?:\p{Lu}\p{Ll}{1,5}){1,2}\p{Lu}{0,3}",  # PyConUS
    r"\p{Lu}{1,8}",  # FOSDEM
    r"[\p{Lo}\p{Lm}\p{M}]{1,40}",  # in a script without capitals
])  # fmt: skip
_PLAIN = regex.compile(
    rf"(?:{_WORDS})\d{{0,4}}|\d{{1,10}}|\d{{1,4}}[a-z]{{1,3}}|(?i:s\d\de\d\d|\d+x\d+|m3u8|m4[abv]|m2ts)"
)
_NO_NAME = re.compile(r"[b-df-hj-np-tv-xz]{7}|\A[a-f]{8,}\Z|secret|passw|q[^u]{3}", re.IGNORECASE)
_SHORT = re.compile(r"[A-Za-z0-9]{1,4}")  # One of these, such as k8s or iOS, is too short to be a secret.
_SEPARATORS = re.compile(r"[-_.,+@()' ]")


class Parts(NamedTuple):
    public: str
    withheld: list[str]  # in each form in which a message may quote them


def split(url: str) -> Parts:
    """Separate a URL into its host, plain words and numbers, and the rest."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return Parts(MARK, [url])
    credentials, _, host = parts.netloc.rpartition("@")
    withheld = credentials.split(":")
    is_public_site = f".{parts.hostname}".endswith(tuple(f".{site}" for site in _PUBLIC_SITES))
    is_public_site |= parts.hostname == "archive.org"  # but not its copies of other sites' URLs
    account_segments = _ACCOUNT_SEGMENTS if _ACCOUNT_PATH.fullmatch(parts.path) else ()
    path: list[str] = []
    for segment in parts.path.split("/"):
        announced = len(path) in account_segments or (path and _BEFORE_A_SECRET.fullmatch(path[-1]))
        if (is_public_site and ";" not in segment) or (is_plain(segment) and not announced):
            path.append(segment)
        else:
            path.append(MARK)
            stem, _, parameters = segment.partition(";")
            withheld += [segment, segment.rpartition(".")[0], parameters.partition("=")[2]]
            if not is_plain(stem):
                withheld.append(stem.rpartition(".")[0])

    def kept(parameters: str) -> str:
        safe = []
        for parameter in parameters.split("&"):
            name, _, value = parameter.partition("=")
            if _PLAIN_PARAMETERS.fullmatch(name) and (is_public_site or is_plain(value)):
                safe.append(parameter)
            else:
                withheld.extend([value or name, *re.findall(r"=([^=~;,]+)", value)])
        return "&".join(safe)

    public = urlunsplit((parts.scheme, host, "/".join(path), kept(parts.query), kept(parts.fragment)))
    return Parts(text.clean(public), [form for part in withheld if part for form in {part, unquote(part)}])


def is_plain(part: str) -> bool:
    """Whether it is made of words and short numbers, as a name is and a generated secret is not."""
    pieces = [piece for piece in _SEPARATORS.split(unquote(part)) if piece]
    others = [piece for piece in pieces if not _PLAIN.fullmatch(piece) or _NO_NAME.search(piece)]
    return len(others) <= 1 and all(map(_SHORT.fullmatch, others))
