"""Local files: the path that a typed name means, a file's identity by its content, and the media in a folder."""

import hashlib
import logging
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.paths import from_uri, stamp
from video_context.core.records import Progress

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FingerprintParameters:
    """How a file is recognised without reading all of it. Stored ids depend on these, so they must not change."""

    whole_hash_bytes: int = 64 << 20  # A file up to this is hashed whole within the call; a larger one by the worker.
    samples: int = 32  # spread evenly over a larger file, which give it its id until then
    sample_bytes: int = 1 << 16
    growth_parts: int = 24  # into which a growing file is divided; a block is read at the start of each inner one
    growth_block_bytes: int = 4096
    blank_values: int = 16  # Blocks with no more distinct byte values than this are silence or padding.


FINGERPRINT = FingerprintParameters()
WHOLE_HASH_BYTES = FINGERPRINT.whole_hash_bytes

# GX020041 is chapter 2 of recording 41. Older cameras call the first chapter GOPR0041, and the second GP010041.
_GOPRO_CHAPTER = re.compile(r"(?<![^/])(?:gopr|g[hlpsx](?P<chapter>\d\d))(?P<recording>\d{4})(?=\.\w+$)")
_QUOTES = ('""', "''", "“”", "‘’")
MEDIA_EXTENSIONS = frozenset(
    """3g2 3gp aac ac3 aif aiff amr asf avi caf dv f4v flac flv m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts
    mxf oga ogg ogv opus rm rmvb ts vob wav webm wma wmv""".split()  # noqa: SIM905
)


class Identity(NamedTuple):
    """What a file's content says of which video it is."""

    id: str  # the same for copies, and for large files that differ only between the samples
    name: str  # never shared by two different contents

    @property
    def sha256(self) -> str | None:
        """The hash of the whole content, or None where only samples were read."""
        return self.name.removeprefix("sha256:") if self.name.startswith("sha256:") else None


def unquoted(name: str | Path) -> str:
    """Return a name without the spaces and the pair of quotation marks that pasting may leave around it."""
    name = str(name).strip()
    return name[1:-1] if len(name) > 2 and name[0] + name[-1] in _QUOTES else name


def as_path(name: str | Path) -> Path:
    """Return the path that a name means, which need not exist. A name that exists as typed is taken as typed."""
    bare = unquoted(name)
    spellings = [str(name), bare]
    if bare.lower().startswith("file:"):
        spellings = [str(from_uri(bare))]
    # Clients send Unicode, whatever the locale says that file names are written in.
    spellings += [os.fsdecode(spelling.encode(errors="surrogateescape")) for spelling in spellings]
    paths = [os.path.expanduser(spelling) for spelling in spellings]  # noqa: PTH111
    path = Path(next(filter(os.path.exists, paths), paths[-1])).absolute()
    if path.name == "..":
        return Path(os.path.realpath(path))
    # A link to a file keeps its own name, since captions may lie beside the link.
    return Path(os.path.realpath(path.parent), path.name)


def identify(path: Path) -> Identity:
    """Return a file's identity, from its whole content if it is small and from samples if it is large."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise VideoContextError("UNSUPPORTED_MEDIA", f"{text.readable(path)} is not a regular file.")
        if status.st_size <= FINGERPRINT.whole_hash_bytes:
            name = content_name(path, lambda _: None)
            return Identity(f"local-{name[-16:]}", name)
        sampled = _sampled_digest(path, status.st_size)
    except OSError as error:
        raise VideoContextError("FILE_NOT_FOUND", f"{text.readable(path)} cannot be read: {error.strerror}.") from error
    logger.debug("%r has %d bytes, so it is identified by %d samples.", path.name, status.st_size, FINGERPRINT.samples)
    return Identity(f"local-{sampled}", f"sampled:{sampled}:{status.st_mtime_ns}:{status.st_ino}")


def _sampled_digest(path: Path, size: int) -> str:
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for index in range(FINGERPRINT.samples):
            file.seek((size - FINGERPRINT.sample_bytes) * index // (FINGERPRINT.samples - 1))
            digest.update(file.read(FINGERPRINT.sample_bytes))
    return digest.hexdigest()[:16]


def provisional_id(identity: Identity) -> str:
    """Return a provisional id for a file whose samples equal another's, until its whole hash tells them apart."""
    return f"local-{hashlib.sha256(identity.name.encode()).hexdigest()[:16]}"


def content_name(path: Path, progress: Progress) -> str:
    """Hash a whole file, reporting progress, and return `sha256:` followed by the digest."""
    digest = hashlib.sha256()
    size = path.stat().st_size
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
            progress(file.tell() / size)
    return f"sha256:{digest.hexdigest()}"


def has_hash(path: Path, sha256: str | None, most_bytes: int) -> bool:
    """Tell whether a file is at most that large and has that hash. The answer is cached until the file changes."""
    if not sha256:
        return False
    try:
        return path.stat().st_size <= most_bytes and _cached_content_name(path, stamp(path)) == f"sha256:{sha256}"
    except OSError:
        return False


@lru_cache(256)
def _cached_content_name(path: Path, _stamp: str | None) -> str:
    return content_name(path, lambda _: None)


def growth_mark(path: Path, size: int) -> str | None:
    """Return a digest of blocks in a file's first `size` bytes, which stay as they are while a recording goes on.

    Both ends are left out, since recorders rewrite their header and index. Return None if the blocks are blank.
    """
    parts = FINGERPRINT.growth_parts
    blocks = []
    with path.open("rb") as file:
        for part in range(1, parts - 1):
            file.seek(size * part // parts)
            blocks.append(file.read(min(FINGERPRINT.growth_block_bytes, size // parts)))
    joined = b"".join(blocks)
    if len(set(joined)) <= FINGERPRINT.blank_values:
        return None
    return hashlib.sha256(joined).hexdigest()[:16]


def natural_order(name: str) -> list[str | int]:
    """Return a sort key by which take 2 comes before take 10, and a GoPro's chapters stay with their recording."""
    name = _GOPRO_CHAPTER.sub(
        lambda found: f"gopro {found['recording']} {found['chapter'] or 0}", unquote(name).casefold()
    )
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def media_in(folder: Path, leaving_out: Path) -> Iterator[Path]:
    """Yield the media files under a folder, in order, without hidden ones or those under `leaving_out`.

    A folder that cannot be listed is yielded itself, at the end, so that the caller reports it.
    """
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and Path(parent, name) != leaving_out)
        for name in sorted(files):
            if not name.startswith(".") and name.rpartition(".")[2].lower() in MEDIA_EXTENSIONS:
                yield Path(parent, name)
    yield from (Path(error.filename) for error in unreadable)
