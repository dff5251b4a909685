"""What the pipeline asks of a source, and a local file's answers."""

import json
import math
import re
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

from video_context.core import limits, text
from video_context.core.records import Chapter, Metadata
from video_context.media import probe
from video_context.media.probe import Media
from video_context.sources import sidecars, urls
from video_context.sources.captions import caption_tracks
from video_context.sources.captions.caption_tracks import CaptionTrack

_NAME_CHARACTERS = 200


class Recording(Protocol):
    about: Metadata
    notes: list[str]
    captions_signature: str
    is_local: bool
    timecode_seconds: float  # what its start timecode reads

    @property
    def declared_duration(self) -> float | None:
        """Its whole length, also where the file is cut short."""

    def captions(self, language: str | None) -> list[CaptionTrack]: ...

    def spoken_language(self, wanted: str | None) -> str | None:
        """As far as it is known without listening."""

    def sound(self, language: str | None) -> Media:
        """A file that holds the sound, if there is any."""

    def picture(self) -> Media: ...


class LocalRecording:
    is_local = True

    def __init__(self, path: Path) -> None:
        self._media, self._beside = probe.probe(path), sidecars.beside(path)
        self.captions_signature = self._beside.signature
        duration, shortfall = probe.measure(self._media)
        self.declared_duration = self._media.declared_duration if shortfall else duration
        self.timecode_seconds = _timecode_seconds(self._media.timecode)
        self.notes = [shortfall] if shortfall else []
        if self._media.bitmap_subtitles:
            self.notes.append("Its subtitles are pictures, which are not read.")
        self.about = described(self._media).model_copy(update={**self._info, "duration": round(duration, 3)})

    @cached_property
    def _info(self) -> dict[str, Any]:
        if not (path := self._beside.info):
            return {}
        try:
            limits.check("Its size", path.stat().st_size, limits.CAPTION_BYTES, "")
            return {name: value for name, value in from_info(json.loads(path.read_bytes()), "") if value}
        except Exception as error:  # Whatever is wrong with it, the video itself is still good.
            self.notes.append(f"{text.readable(path.name)} could not be read ({text.clean(str(error))[:200]}).")
            return {}

    def captions(self, language: str | None) -> list[CaptionTrack]:
        beside = [
            CaptionTrack(
                f"the file {text.readable(path.name)}", tagged, aside, 0, partial(caption_tracks.read_file, path)
            )
            for path, tagged, aside in self._beside.captions
        ]
        read = partial(caption_tracks.read_track, self._media.path)
        return beside + [
            CaptionTrack(f"embedded track {track.stream}", track.language, track.aside, 1, partial(read, track.stream))
            for track in sorted(self._media.subtitles, key=lambda track: not track.default)
        ]

    def spoken_language(self, wanted: str | None) -> str | None:
        track = self._media.audio_track(wanted)
        return self.about.language or (track.language if track else None)

    def sound(self, language: str | None) -> Media:
        return self._media

    def picture(self) -> Media:
        return self._media


def described(media: Media) -> Metadata:
    tags = media.tags
    return Metadata(
        title=_name(tags.get("title")) or text.readable(media.path.stem),
        creator=_name(tags.get("artist") or tags.get("author")),
        published_at=_date(tags.get("date") or tags.get("creation_time")),
        duration=media.declared_duration,
        chapters=[Chapter(start, title[:_NAME_CHARACTERS]) for start, title in media.chapters],
        video_stream=media.video,
    )


def from_info(info: dict[str, Any], untitled: str) -> Metadata:
    """From yt-dlp's description of a video."""
    link = str(info.get("webpage_url") or "")
    chapters = [
        Chapter(float(chapter["start_time"]), _name(chapter.get("title")) or f"Chapter {number}")
        for number, chapter in enumerate(info.get("chapters") or [], 1)
    ]
    return Metadata(
        title=_name(info.get("title")) or untitled,
        creator=_name(info.get("uploader") or info.get("channel")),
        published_at=_date(info.get("upload_date")),
        link=urls.linkable(link),
        duration=info.get("duration"),
        language=text.language_code(info.get("language")),
        chapters=sorted(chapter for chapter in chapters if 0 <= chapter.start < math.inf),
    )


def _timecode_seconds(timecode: str | None) -> float:
    """To the second, since the frames' share depends on the rate and is too small to matter to a caption."""
    found = re.match(r"(\d\d):(\d\d):(\d\d)", timecode or "")
    return 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3]) if found else 0


def _name(value: object) -> str | None:
    return text.clean(str(value or ""))[:_NAME_CHARACTERS] or None


def _date(value: object) -> str | None:
    found = re.match(r"(\d{4})-?(\d\d)-?(\d\d)", str(value or ""))
    return "-".join(found.groups()) if found else None
