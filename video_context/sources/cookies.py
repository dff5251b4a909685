"""The user's cookie file, which is read and never written."""

import io
import json
import re
import time
from pathlib import Path
from typing import NamedTuple

from video_context.core.errors import VideoContextError

ADVICE = "Export cookies in Netscape format, or unset YTDLP_COOKIES_FILE."

_FIELDS = 7
_FLAGS = {"TRUE": True, "FALSE": False}
# The expiry is empty, 0 or -1 for a cookie that lasts as long as the browser is open.
_EXPIRY = re.compile(r"(?P<seconds>-?[0-9]{1,20})?(?:\.[0-9]*)?")


class Cookie(NamedTuple):
    """One row of a cookie file."""

    domain: str
    path: str
    secure: bool
    expiry: int  # in seconds since 1970, or 0 for a session cookie
    name: str
    value: str

    @property
    def expired(self) -> bool:
        """Whether its expiry has passed. A session cookie has none."""
        return 0 < self.expiry < time.time()

    def as_row(self) -> str:
        """Return the cookie as a line in Netscape format."""
        # Python's cookie jar refuses the whole file if one flag disagrees with its domain's leading dot.
        subdomains = str(self.domain.startswith(".")).upper()
        secure = str(self.secure).upper()
        return "\t".join([self.domain, subdomains, self.path, secure, str(self.expiry or ""), self.name, self.value])


def read(path: Path) -> list[Cookie]:
    """Return the cookies of a file in Netscape format. No error quotes any of its text."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise VideoContextError("NEEDS_COOKIES", f"The cookie file cannot be read: {error.strerror}.", ADVICE) from None
    content = data.decode(json.detect_encoding(data), errors="replace")  # PowerShell saves UTF-16.
    cookies = [cookie for cookie in map(_parse, content.splitlines()) if cookie]
    if not cookies:
        problem = "is JSON" if content.lstrip().startswith(("[", "{")) else "holds no cookies"
        raise VideoContextError("NEEDS_COOKIES", f"The cookie file {problem}.", ADVICE)
    return cookies


def _parse(line: str) -> Cookie | None:
    """Return a line's cookie, or None for a comment or anything else."""
    row = line.strip().removeprefix("#HttpOnly_")
    # Tabs become spaces once the text has been pasted somewhere, and editors trim the tab before an empty value.
    fields = row.split("\t") if "\t" in row else row.split(maxsplit=_FIELDS - 1)
    if len(fields) == _FIELDS - 1:
        fields.append("")
    if len(fields) != _FIELDS or row.startswith("#"):
        return None
    domain, subdomains, path, secure, expiry, name, value = fields
    expires = _EXPIRY.fullmatch(expiry)
    if not expires or subdomains.upper() not in _FLAGS or secure.upper() not in _FLAGS:
        return None
    if _FLAGS[subdomains.upper()] and not domain.startswith("."):
        domain = f".{domain}"
    return Cookie(domain, path, _FLAGS[secure.upper()], max(0, int(expires["seconds"] or 0)), name, value)


def private_copy(path: Path | None) -> io.StringIO | None:
    """Return the cookies as a clean file in memory, because yt-dlp rewrites the file that it is given."""
    if path is None:
        return None
    rows = [cookie.as_row() for cookie in read(path)]
    return io.StringIO("\n".join(["# Netscape HTTP Cookie File", *rows, ""]))
