"""The files that belong to a video and lie beside it: captions, and yt-dlp's .info.json."""

import hashlib
import logging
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

CAPTION_EXTENSIONS = ("json3", "srv3", "vtt", "srt", "ass", "ssa", "ttml", "dfxp", "sbv", "ytt")  # richest first

logger = logging.getLogger(__name__)

# Tags of a track that does not hold the video's own dialogue.
_SECONDARY_TAGS = {"forced", "foreign", "commentary", "signs", "chapters", "thumbnails", "descriptions", "chat"}
# Tags that tell nothing of a track's language or its use.
_NEUTRAL_TAGS = {"sdh", "cc", "default", "orig", "auto", "full", "transcript", "captions", "subtitles", "subs"}
_REGION = re.compile(r"[a-z]{2}|\d{3}|hans|hant|latn|cyrl|[\w-]{11}")  # The last is YouTube's name for a track.
# The names that meeting services give a recording. The group is what its transcript's name starts with.
_ZOOM = re.compile(r"(gmt\d{8}-\d{6}_.+?)(?:_(?:gallery|avo|gvo|as))?_\d+x\d+")
_TEAMS = re.compile(r"(.+)-\d{8}_\d{6}(?:utc)?-[^-]+")
_MEET = re.compile(r"(.+?) ?[-–] ?recording")
_LISTING_SECONDS = 2  # for which a listing is kept at most, since some disks do not stamp a folder that changes
_CLOCK_TICK_NANOSECONDS = 50_000_000  # of a folder's modification time
_SIGNATURE_BYTES = 1 << 24  # of each caption file that are hashed


class Sidecar(NamedTuple):
    """A caption file that belongs to a video."""

    path: Path
    language: str | None  # as its name gives it
    is_secondary: bool  # forced, commentary or the like, and so not the video's own dialogue


class Sidecars(NamedTuple):
    """All the files that belong to a video."""

    captions: list[Sidecar]  # the richest format first
    info: Path | None

    @property
    def signature(self) -> str:
        """A digest that changes with the captions' content, but not when they are moved along with the video."""
        digest = hashlib.sha256()
        for sidecar in self.captions:
            # Signatures are stored, so what is hashed must stay exactly as it is.
            tags = (sidecar.language, sidecar.is_secondary)
            with suppress(OSError), sidecar.path.open("rb") as file:
                digest.update(f"{tags}{sidecar.path.stat().st_size}".encode() + file.read(_SIGNATURE_BYTES))
        return digest.hexdigest()[:16] if self.captions else ""


class _Entry(NamedTuple):
    """A name in a folder."""

    folded: str
    name: str

    @property
    def stem(self) -> str:
        return self.folded.rpartition(".")[0]

    @property
    def extension(self) -> str:
        return self.folded.rpartition(".")[2]


def find(path: Path) -> Sidecars:
    """Return the caption files and the .info.json that belong to a video, going by their names."""
    folder = path.parent
    own_stem = _folded(path.stem)
    stems = [_folded(path.name), own_stem, *_meeting_names(folder, own_stem)]
    files = [entry for entry in _entries_starting_with(folder, min(stems, key=len)) if (folder / entry.name).is_file()]
    # talk.fr.srt belongs to talk.fr.mp4 where there is one. But the sound that Zoom saves alone, under the
    # transcript's name, is no other video.
    own_stems = stems if _ZOOM.fullmatch(own_stem) else [own_stem]
    other_videos = [
        file.stem for file in files if file.extension in local.MEDIA_EXTENSIONS and file.stem not in own_stems
    ]
    captions = []
    info = None
    for file in sorted(files, key=lambda file: file.name):
        stem = next((stem for stem in stems if file.stem.startswith(stem)), None)
        if stem is None:
            continue
        tags = file.stem.removeprefix(stem)
        if file.extension == "json" and tags == ".info":
            info = folder / file.name
        elif file.extension not in CAPTION_EXTENSIONS:
            continue
        elif any(f"{file.stem}.".startswith(f"{other}.") for other in other_videos):
            logger.debug("%r is not taken for %r, because it belongs to another video.", file.name, path.name)
        elif sidecar := _parse_tags(folder / file.name, tags):
            captions.append(sidecar)
        else:
            logger.debug("%r is not taken for %r, because %r describes no track.", file.name, path.name, tags)
    captions.sort(key=lambda sidecar: CAPTION_EXTENSIONS.index(sidecar.path.suffix[1:].lower()))
    return Sidecars(captions, info)


def _meeting_names(folder: Path, stem: str) -> list[str]:
    """Return the shorter name, if any, that a meeting service gives the transcript of a recording with this stem."""
    if match := _ZOOM.fullmatch(stem) or _MEET.fullmatch(stem):
        return [match[1]]
    if match := _TEAMS.fullmatch(stem):
        # Teams names a transcript after the meeting alone, so in a series it could be any recording's.
        meeting = match[1]
        stems = {entry.stem for entry in _entries_starting_with(folder, meeting)}
        recordings = sum(1 for other in map(_TEAMS.fullmatch, stems) if other and other[1] == meeting)
        if recordings <= 1:
            return [meeting]
        logger.debug("A transcript named %r is not used, because %d recordings share that name.", meeting, recordings)
    return []


def _entries_starting_with(folder: Path, prefix: str) -> list[_Entry]:
    """Return the entries whose folded names start with the prefix, or none if the folder cannot be listed."""
    try:
        modified = folder.stat().st_mtime_ns
        # A folder that changed just now can change again within the same tick of its clock, so it is listed anew.
        is_settled = abs(time.time_ns() - modified) > _CLOCK_TICK_NANOSECONDS
        period = time.time() // _LISTING_SECONDS if is_settled else time.time()
        listing = _listing(folder, modified, period)
    except OSError:
        return []
    first = bisect_left(listing, _Entry(prefix, ""))
    end = bisect_left(listing, _Entry(f"{prefix}\U0010ffff", ""))
    return listing[first:end]


@lru_cache(8)
def _listing(folder: Path, _modified: int, _period: float) -> list[_Entry]:
    """Return a folder's sorted entries. They are cached, so that a batch does not list it again for every file."""
    return sorted(_Entry(_folded(name), name) for name in os.listdir(folder))  # noqa: PTH208


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _parse_tags(path: Path, tags: str) -> Sidecar | None:
    """Return the sidecar if what follows the video's name describes a track, and None if it names another video."""
    if tags[:1] not in ("", ".", "_", " ", "-"):
        return None
    language = None
    is_secondary = False
    for tag in filter(None, re.split(r"[._ ()\[\]–-]", tags)):
        if tag in _SECONDARY_TAGS:
            is_secondary = True
        elif tag in _NEUTRAL_TAGS or (language and _REGION.fullmatch(tag)):
            continue
        elif language:
            return None
        else:
            language = text.language_code(tag)
            if not language:
                return None
    return Sidecar(path, language, is_secondary)
