"""File URIs, and stamps that tell whether a file has changed."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit


def from_uri(uri: str) -> Path:
    parts = urlsplit(uri.replace("?", "%3F").replace("#", "%23"))
    host = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
    path = os.fsdecode(unquote_to_bytes(host + parts.path))
    return Path(path.removeprefix("/") if os.name == "nt" and not host else path)


def stamp(path: Path) -> str | None:
    """Differs whenever the file may have changed. None if it is gone."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ino}:{facts.st_ctime_ns}"


def size_and_time(stamp: str | None) -> list[str]:
    """The part of a stamp that survives a move, or a change of permissions."""
    return (stamp or "").split(":")[:2]
