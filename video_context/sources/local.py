"""Local files: what a typed name means, and who a file is, whatever it is called."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.paths import from_uri, stamp
from video_context.core.records import Progress

WHOLE_HASH_BYTES = 64 << 20  # hashed within the call; a larger file is sampled, and the worker hashes the rest
_SAMPLES, _SAMPLE_BYTES = 32, 1 << 16
_GROWTH_PLACES = 24
_BLANK_VALUES = 16  # Bytes with no more values than this are silence or padding.
# GX020041 is chapter 2 of recording 41. Older cameras call the first chapter GOPR0041, and the second GP010041.
_GOPRO_CHAPTER = re.compile(r"(?<![^/])(?:gopr|g[hlpsx](?P<chapter>\d\d))(?P<recording>\d{4})(?=\.\w+$)")
_QUOTES = ('""', "''", "“”", "‘’")
MEDIA_EXTENSIONS = frozenset(
    """3g2 3gp aac ac3 aif aiff amr asf avi caf dv f4v flac flv m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts
    mxf oga ogg ogv opus rm rmvb ts vob wav webm wma wmv""".split()  # noqa: SIM905
)


class Identity(NamedTuple):
    id: str
    name: str  # never shared by two different contents

    @property
    def sha256(self) -> str | None:
        """None where only samples were read."""
        return self.name.removeprefix("sha256:") if self.name.startswith("sha256:") else None


def unquoted(name: str | Path) -> str:
    name = str(name).strip()
    return name[1:-1] if len(name) > 2 and name[0] + name[-1] in _QUOTES else name


def as_path(name: str | Path) -> Path:
    """The path that a name means, which need not exist. A name that exists as typed is taken as typed."""
    spellings = [str(name), bare := unquoted(name)]
    if bare.lower().startswith("file:"):
        spellings = [str(from_uri(bare))]
    # Clients send Unicode, whatever the locale says that file names are written in.
    spellings += [os.fsdecode(spelling.encode(errors="surrogateescape")) for spelling in spellings]
    paths = [os.path.expanduser(spelling) for spelling in spellings]  # noqa: PTH111
    path = Path(next(filter(os.path.exists, paths), paths[-1])).absolute()
    # A link to a file keeps its own name, since captions may lie beside the link.
    return Path(os.path.realpath(path)) if path.name == ".." else Path(os.path.realpath(path.parent), path.name)


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110  Path.exists raises on a name that is too long.


def identify(path: Path) -> Identity:
    try:
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode):
            raise VideoContextError("UNSUPPORTED_MEDIA", f"{text.readable(path)} is not a regular file.")
        if facts.st_size <= WHOLE_HASH_BYTES:
            name = content_name(path, lambda _: None)
            return Identity(f"local-{name[-16:]}", name)
        digest = hashlib.sha256(str(facts.st_size).encode())
        with path.open("rb") as file:
            for index in range(_SAMPLES):
                file.seek((facts.st_size - _SAMPLE_BYTES) * index // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise VideoContextError("FILE_NOT_FOUND", f"{text.readable(path)} cannot be read: {error.strerror}.") from error
    sampled = digest.hexdigest()[:16]
    return Identity(f"local-{sampled}", f"sampled:{sampled}:{facts.st_mtime_ns}:{facts.st_ino}")


def spare_id(identity: Identity) -> str:
    """For a file whose samples equal another's, until its whole content shows whether it is a copy."""
    return f"local-{hashlib.sha256(identity.name.encode()).hexdigest()[:16]}"


def content_name(path: Path, progress: Progress) -> str:
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
            progress(file.tell() / size)
    return f"sha256:{digest.hexdigest()}"


def has_hash(path: Path, sha256: str | None, most_bytes: int) -> bool:
    """Whether a file of at most that size has this content. The answer is kept until the file changes."""
    try:
        return bool(sha256) and path.stat().st_size <= most_bytes and _hash(path, stamp(path)) == f"sha256:{sha256}"
    except OSError:
        return False


@lru_cache(256)
def _hash(path: Path, _stamp: str | None) -> str:
    return content_name(path, lambda _: None)


def growth_mark(path: Path, size: int) -> str | None:
    """A digest of many places in the first `size` bytes, which stay as they are while a recording goes on.

    Both ends are left out, since recorders rewrite their header and index. None where the places are blank.
    """
    with path.open("rb") as file:
        blocks = []
        for place in range(1, _GROWTH_PLACES - 1):
            file.seek(size * place // _GROWTH_PLACES)
            blocks.append(file.read(min(4096, size // _GROWTH_PLACES)))
    joined = b"".join(blocks)
    return hashlib.sha256(joined).hexdigest()[:16] if len(set(joined)) > _BLANK_VALUES else None


def natural_order(name: str) -> list[str | int]:
    """Take 2 comes before take 10, and a GoPro's chapters stay with their recording."""
    name = _GOPRO_CHAPTER.sub(
        lambda found: f"gopro {found['recording']} {found['chapter'] or 0}", unquote(name).casefold()
    )
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def media_in(folder: Path, leaving_out: Path) -> Iterator[Path]:
    """Recursively and in order, without hidden files. A folder that cannot be listed stands for itself."""
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(parent, name) != leaving_out)
        for name in sorted(files):
            if name[0] != "." and name.rpartition(".")[2].lower() in MEDIA_EXTENSIONS:
                yield Path(parent, name)
    yield from (Path(error.filename) for error in unreadable)
