"""The files that belong to a video and lie beside it: captions, and yt-dlp's .info.json."""

import hashlib
import os
import re
import time
import unicodedata
from bisect import bisect_left
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from video_context.core import text
from video_context.sources import local
from video_context.sources.captions.formats import EXTENSIONS

_ASIDE_TAGS = {"forced", "foreign", "commentary", "signs", "chapters", "thumbnails", "descriptions", "chat"}
_PLAIN_TAGS = {"sdh", "cc", "default", "orig", "auto", "full", "transcript", "captions", "subtitles", "subs"}
_REGION = re.compile(r"[a-z]{2}|\d{3}|hans|hant|latn|cyrl|[\w-]{11}")  # The last is YouTube's name for a track.
_ZOOM = re.compile(r"(gmt\d{8}-\d{6}_.+?)(?:_(?:gallery|avo|gvo|as))?_\d+x\d+")
_TEAMS = re.compile(r"(.+)-\d{8}_\d{6}(?:utc)?-[^-]+")
_MEET = re.compile(r"(.+?) ?[-–] ?recording")
_LISTING_SECONDS = 2  # Some disks do not stamp a folder when it changes.
_CLOCK_TICK_NANOSECONDS = 50_000_000


class Sidecar(NamedTuple):
    path: Path
    language: str | None
    aside: bool


class Beside(NamedTuple):
    captions: list[Sidecar]
    info: Path | None

    @property
    def signature(self) -> str:
        """Changes with the captions' content, and not when they are moved along with the video."""
        digest = hashlib.sha256()
        for sidecar in self.captions:
            with suppress(OSError), sidecar.path.open("rb") as file:
                digest.update(f"{sidecar[1:]}{sidecar.path.stat().st_size}".encode() + file.read(1 << 24))
        return digest.hexdigest()[:16] if self.captions else ""


def beside(path: Path) -> Beside:
    """The captions and the info file that go with a video, by their names."""
    own = _folded(path.stem)
    stems = [_folded(path.name), own, *_meeting_names(path.parent, own)]
    found = _starting_with(path.parent, min(stems, key=len))
    split = {name: key.rpartition(".")[::2] for key, name in found if (path.parent / name).is_file()}
    # talk.fr.srt belongs to talk.fr.mp4 where there is one.
    # Zoom also saves a meeting's sound alone, under the transcript's name.
    same = stems if _ZOOM.fullmatch(own) else [own]
    rivals = [base for base, extension in split.values() if extension in local.MEDIA_EXTENSIONS and base not in same]
    captions, info = [], None
    for name, (base, extension) in sorted(split.items()):
        stem = next((stem for stem in stems if base.startswith(stem)), None)
        if stem is None:
            continue
        tags = base.removeprefix(stem)
        if extension == "json" and tags == ".info":
            info = path.parent / name
        elif extension in EXTENSIONS and not any(f"{base}.".startswith(f"{rival}.") for rival in rivals):
            captions += _tagged(path.parent / name, tags)
    return Beside(sorted(captions, key=lambda sidecar: EXTENSIONS.index(sidecar.path.suffix[1:].lower())), info)


def _meeting_names(folder: Path, stem: str) -> list[str]:
    """The shorter names that meeting services give the transcript of a recording with this name."""
    if found := _ZOOM.fullmatch(stem) or _MEET.fullmatch(stem):
        return [found[1]]
    if found := _TEAMS.fullmatch(stem):
        # Teams names a transcript after the meeting alone, so in a series it could be any recording's.
        names = {key.rpartition(".")[0] for key, _ in _starting_with(folder, found[1])}
        series = [name for name in names if (other := _TEAMS.fullmatch(name)) and other[1] == found[1]]
        return [found[1]] if len(series) <= 1 else []
    return []


def _starting_with(folder: Path, prefix: str) -> list[tuple[str, str]]:
    """The folded and the real name of each such entry."""
    try:
        changed = folder.stat().st_mtime_ns
        # A folder that changed just now can change again within the same tick of its clock.
        settled = abs(time.time_ns() - changed) > _CLOCK_TICK_NANOSECONDS
        listing = _listing(folder, changed, time.time() // _LISTING_SECONDS if settled else time.time())
    except OSError:
        return []
    return listing[bisect_left(listing, (prefix,)) : bisect_left(listing, (f"{prefix}\U0010ffff",))]


@lru_cache(8)
def _listing(folder: Path, _changed: int, _period: float) -> list[tuple[str, str]]:
    """Kept for a moment, so that a batch does not list its folder again for every file."""
    return sorted((_folded(name), name) for name in os.listdir(folder))  # noqa: PTH208


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _tagged(path: Path, tags: str) -> list[Sidecar]:
    """The file, if what follows the video's name describes a track rather than names another video."""
    if tags[:1] not in ("", ".", "_", " ", "-"):
        return []
    language, aside = None, False
    for tag in filter(None, re.split(r"[._ ()\[\]–-]", tags)):
        if tag in _ASIDE_TAGS:
            aside = True
        elif tag in _PLAIN_TAGS or (language and _REGION.fullmatch(tag)):
            continue
        elif language or not (language := text.language_code(tag)):
            return []
    return [Sidecar(path, language, aside)]
