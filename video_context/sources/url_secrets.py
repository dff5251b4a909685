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
_ACCOUNT_SEGMENTS = (2, 3)  # the indexes of the name and the password in such a path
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
# A long run of consonants, hexadecimal letters, a word that announces a secret, or a q without its u.
_UNLIKE_A_WORD = re.compile(r"[b-df-hj-np-tv-xz]{7}|\A[a-f]{8,}\Z|secret|passw|q[^u]{3}", re.IGNORECASE)
_SHORT = re.compile(r"[A-Za-z0-9]{1,4}")  # One of these, such as k8s or iOS, is too short to be a secret.
_SEPARATORS = re.compile(r"[-_.,+@()' ]")


class SplitUrl(NamedTuple):
    """A URL, divided into what may be shown and what may not."""

    public: str
    withheld: list[str]  # each in every spelling in which a message may quote it


def split(url: str) -> SplitUrl:
    """Separate a URL's host, plain words and numbers from the rest, which is withheld."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return SplitUrl(MARK, [url])
    credentials, _, host = parts.netloc.rpartition("@")
    on_public_site = _is_public_site(parts.hostname)
    path = _split_path(parts.path, on_public_site)
    query = _split_parameters(parts.query, on_public_site)
    fragment = _split_parameters(parts.fragment, on_public_site)
    public = urlunsplit((parts.scheme, host, path.public, query.public, fragment.public))
    withheld = [*credentials.split(":"), *path.withheld, *query.withheld, *fragment.withheld]
    return SplitUrl(text.clean(public), [spelling for part in withheld if part for spelling in {part, unquote(part)}])


def _is_public_site(hostname: str | None) -> bool:
    if hostname == "archive.org":  # but not its subdomains, which hold copies of other sites' URLs
        return True
    return f".{hostname}".endswith(tuple(f".{site}" for site in _PUBLIC_SITES))


def _split_path(path: str, on_public_site: bool) -> SplitUrl:
    account_segments = _ACCOUNT_SEGMENTS if _ACCOUNT_PATH.fullmatch(path) else ()
    shown: list[str] = []
    withheld = []
    for index, segment in enumerate(path.split("/")):
        expects_secret = index in account_segments or (index > 0 and _BEFORE_A_SECRET.fullmatch(shown[-1]))
        if (on_public_site and ";" not in segment) or (is_plain(segment) and not expects_secret):
            shown.append(segment)
            continue
        shown.append(MARK)
        # A message may quote the segment without its extension, or only the value after its semicolon.
        name, _, parameters = segment.partition(";")
        withheld += [segment, segment.rpartition(".")[0], parameters.partition("=")[2]]
        if not is_plain(name):
            withheld.append(name.rpartition(".")[0])
    return SplitUrl("/".join(shown), withheld)


def _split_parameters(parameters: str, on_public_site: bool) -> SplitUrl:
    shown = []
    withheld = []
    for parameter in parameters.split("&"):
        name, _, value = parameter.partition("=")
        if _PLAIN_PARAMETERS.fullmatch(name) and (on_public_site or is_plain(value)):
            shown.append(parameter)
        else:
            # A value may hold parameters of its own, as in hdnts=exp=1~hmac=…
            withheld += [value or name, *re.findall(r"=([^=~;,]+)", value)]
    return SplitUrl("&".join(shown), withheld)


def is_plain(part: str) -> bool:
    """Tell whether a part of a URL is made of words and short numbers, as a name is and a generated secret is not."""
    pieces = [piece for piece in _SEPARATORS.split(unquote(part)) if piece]
    others = [piece for piece in pieces if not _PLAIN.fullmatch(piece) or _UNLIKE_A_WORD.search(piece)]
    return len(others) <= 1 and all(map(_SHORT.fullmatch, others))
