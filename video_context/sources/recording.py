"""The interface through which stages read a video, and its implementation for a local file."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from video_context.core import clock, limits, text
from video_context.core.records import Chapter, Metadata
from video_context.media import probe
from video_context.media.probe import Media
from video_context.sources import sidecars, video_info
from video_context.sources.captions import caption_tracks
from video_context.sources.captions.caption_tracks import CaptionTrack

_SIDECAR_RANK = 0
_EMBEDDED_RANK = 1
_QUOTED_CHARACTERS = 200  # of an error, in a note


class Recording(Protocol):
    """A video's metadata, captions, sound and picture, wherever they come from."""

    about: Metadata
    notes: list[str]  # warnings for the user
    captions_signature: str  # changes when the caption files beside a local video do
    is_local: bool
    timecode_seconds: float  # what its start timecode reads

    @property
    def declared_duration(self) -> float | None:
        """The length in seconds that the video claims, even where its file is cut short."""

    def captions(self, language: str | None) -> list[CaptionTrack]:
        """Return the caption tracks, unread. `language` is the one that the user asked for."""

    def spoken_language(self, wanted: str | None) -> str | None:
        """Return the language of the audio that would be used, as far as the metadata tells."""

    def sound(self, language: str | None) -> Media:
        """Return a file that holds the sound, if there is any, and in that language if there is a choice."""

    def picture(self) -> Media:
        """Return a file that holds the picture, if there is any."""


class LocalRecording:
    """A media file, with the captions and the .info.json that lie beside it."""

    is_local = True

    def __init__(self, path: Path) -> None:
        self._media = probe.probe(path)
        self._sidecars = sidecars.find(path)
        self.captions_signature = self._sidecars.signature
        duration, shortfall = probe.measure(self._media)
        self.declared_duration = self._media.declared_duration if shortfall else duration
        self.timecode_seconds = _timecode_seconds(self._media.timecode)
        self.notes = [shortfall] if shortfall else []
        if self._media.bitmap_subtitles:
            self.notes.append("Its subtitles are pictures, which are not read.")
        self.about = metadata_from_tags(self._media).model_copy(
            update={**self._read_info(), "duration": round(duration, 3)}
        )

    def _read_info(self) -> dict[str, Any]:
        """Return the fields of `Metadata` that the .info.json fills, if there is one."""
        path = self._sidecars.info
        if not path:
            return {}
        try:
            limits.check("Its size", path.stat().st_size, limits.CAPTION_BYTES, "")
            metadata = video_info.metadata(json.loads(path.read_bytes()), default_title="")
        except Exception as error:  # Whatever is wrong with it, the video itself is still good.
            reason = text.clean(str(error))[:_QUOTED_CHARACTERS]
            self.notes.append(f"{text.readable(path.name)} could not be read ({reason}).")
            return {}
        return {name: value for name, value in metadata if value}

    def captions(self, language: str | None) -> list[CaptionTrack]:
        """Return the caption files beside the video, then its embedded tracks with the default one first."""
        files = [
            CaptionTrack(
                name=f"the file {text.readable(sidecar.path.name)}",
                language=sidecar.language,
                is_secondary=sidecar.is_secondary,
                rank=_SIDECAR_RANK,
                read=partial(caption_tracks.read_file, sidecar.path),
            )
            for sidecar in self._sidecars.captions
        ]
        embedded = [
            CaptionTrack(
                name=f"embedded track {track.stream}",
                language=track.language,
                is_secondary=track.is_secondary,
                rank=_EMBEDDED_RANK,
                read=partial(caption_tracks.read_track, self._media.path, track.stream),
            )
            for track in sorted(self._media.subtitles, key=lambda track: not track.default)
        ]
        return files + embedded

    def spoken_language(self, wanted: str | None) -> str | None:
        """Return the language that the .info.json gives, or else the tag of the audio track that would be used."""
        if self.about.language:
            return self.about.language
        track = self._media.audio_track(wanted)
        return track.language if track else None

    def sound(self, language: str | None) -> Media:
        """Return the file itself."""
        return self._media

    def picture(self) -> Media:
        """Return the file itself."""
        return self._media


def metadata_from_tags(media: Media) -> Metadata:
    """Return the metadata in a file's own tags. Without a title there, the file's name is the title."""
    tags = media.tags
    return Metadata(
        title=video_info.clean_name(tags.get("title")) or text.readable(media.path.stem),
        creator=video_info.clean_name(tags.get("artist") or tags.get("author")),
        published_at=video_info.iso_date(tags.get("date") or tags.get("creation_time")),
        duration=media.declared_duration,
        chapters=[Chapter(start, title[: video_info.NAME_CHARACTERS]) for start, title in media.chapters],
        video_stream=media.video,
    )


def _timecode_seconds(timecode: str | None) -> float:
    """Return a timecode's whole seconds. Its frames depend on the rate, and are too short to matter to a caption."""
    match = re.match(r"(\d\d):(\d\d):(\d\d)", timecode or "")
    return clock.from_fields(map(int, match.groups())) if match else 0
