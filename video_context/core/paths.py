"""File URIs, and the stamps and hashes that tell whether a file has changed."""

import hashlib
import os
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit


def from_uri(uri: str) -> Path:
    """Return the path that a file: URI names. An unescaped ? or # counts as part of the name."""
    parts = urlsplit(uri.replace("?", "%3F").replace("#", "%23"))
    host = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
    path = os.fsdecode(unquote_to_bytes(host + parts.path))
    if os.name == "nt" and not host:
        path = path.removeprefix("/")  # before the drive's letter
    return Path(path)


def stamp(path: Path) -> str | None:
    """Return a string that differs whenever the file may have changed, or None if the file is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}:{status.st_ctime_ns}"


def size_and_time(stamp: str | None) -> list[str]:
    """Return the part of a stamp that survives a move or a change of permissions."""
    return (stamp or "").split(":")[:2]


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
