"""The files that belong to a video and lie beside it: captions, and yt-dlp's .info.json."""

import hashlib
import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from video_context import text
from video_context.sources import local
from video_context.speech.formats import EXTENSIONS

_ASIDE_TAGS = {"forced", "foreign", "commentary", "signs", "chapters", "thumbnails", "descriptions"}
_PLAIN_TAGS = {"sdh", "cc", "default", "orig", "auto", "full", "transcript", "captions", "subtitles", "subs"}
_REGION = re.compile(r"[a-z]{2}|\d{3}|hans|hant|latn|cyrl|[\w-]{11}")  # The last is YouTube's name for a track.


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
    stem = _folded(path.stem)
    try:
        names = {name: key for name in os.listdir(path.parent) if (key := _folded(name)).startswith(stem)}  # noqa: PTH208
    except OSError:
        return Beside([], None)
    split = {name: key.rpartition(".")[::2] for name, key in names.items() if (path.parent / name).is_file()}
    # talk.fr.srt belongs to talk.fr.mp4 where there is one.
    rivals = [base for base, extension in split.values() if extension in local.MEDIA_EXTENSIONS and base != stem]
    captions, info = [], None
    for name, (base, extension) in sorted(split.items()):
        tags = base.removeprefix(_folded(path.name)) if base.startswith(_folded(path.name)) else base[len(stem) :]
        if extension == "json" and tags == ".info":
            info = path.parent / name
        elif extension in EXTENSIONS and not any(base == rival or base.startswith(f"{rival}.") for rival in rivals):
            captions += _tagged(path.parent / name, tags)
    return Beside(sorted(captions, key=lambda sidecar: EXTENSIONS.index(sidecar.path.suffix[1:].lower())), info)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _tagged(path: Path, tags: str) -> list[Sidecar]:
    """The file, if what follows the video's name describes a track rather than names another video."""
    if tags[:1] not in ("", ".", "_", " ", "-"):
        return []
    language, aside = None, False
    for tag in filter(None, re.split(r"[._ ()\[\]-]", tags)):
        if tag in _ASIDE_TAGS:
            aside = True
        elif tag in _PLAIN_TAGS or (language and _REGION.fullmatch(tag)):
            continue
        elif language or not (language := text.language_code(tag)):
            return []
    return [Sidecar(path, language, aside)]
