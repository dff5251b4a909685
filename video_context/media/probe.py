"""What a file holds, as a player would present it."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from video_context.core import limits, text
from video_context.core.records import Chapter, MediaFormat, standard_rate
from video_context.media.container import open_media, origin, packets, seek, unsupported

_TEXT_SUBTITLES = {"subrip", "srt", "ass", "ssa", "webvtt", "mov_text", "text"}
_SUPPLEMENTARY = Disposition.forced | Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_SUPPLEMENTARY_TITLES = ("forced", "commentary", "signs", "description")
_PLAYED_TYPES = ("video", "audio", "subtitle")
_TITLE_CHARACTERS = 80
TAIL_SECONDS = 10  # before the declared end, from where packets are read to find the real one

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProbeParameters:
    """The tuned numbers that decide how far a header is believed."""

    thumbnail_ratio: int = 8  # A video track is a thumbnail if another has more than this many times its pixels.
    usual_rate: float = 60.5  # frames a second, up to which a nominal rate is always believed
    nominal_over_average: float = 1.2  # A higher one is believed if it is at most this many times the average rate,
    highest_nominal_rate: float = 300  # and that product is no more than this.
    highest_average_rate: float = 240  # frames a second
    fallback_rate: float = 30  # frames a second, where neither rate is believed
    length_tolerance_seconds: float = 1  # by which the packets may end away from the declared length


_PROBE = ProbeParameters()


class Track(NamedTuple):
    """An audio or subtitle stream, and what its header says of it."""

    stream: int
    language: str | None
    default: bool
    is_secondary: bool  # forced, commentary or audio description: not the programme's own words
    title: str | None


@dataclass(frozen=True)
class Media:
    """What a file's header says. `video` is the index of its main video stream, if it has one."""

    path: Path
    declared_duration: float | None
    video: int | None
    shorter_side: int
    audio: list[Track]
    subtitles: list[Track]
    bitmap_subtitles: bool
    chapters: list[Chapter]
    tags: dict[str, str]
    timecode: str | None  # of the first frame
    audio_channels: int  # the most that any track has

    def audio_track(self, language: str | None) -> Track | None:
        """Return the track that a player would choose: the programme's own, in that language, and the default."""

        def rank(track: Track) -> tuple[bool, bool, bool]:
            return track.is_secondary, not language or track.language != language, not track.default

        return min(self.audio, key=rank, default=None)


def probe(path: Path) -> Media:
    """Return what the file's header says. That is quick for a file of any size."""
    with open_media(path) as container:
        decodable: list[Any] = [stream for stream in container.streams if stream.codec_context]
        video = _main_video([stream for stream in decodable if stream.type == "video"])
        audio = [stream for stream in decodable if stream.type == "audio"]
        if not video and not audio:
            raise unsupported(path, "it has no video or audio track that can be decoded")
        if video:
            limits.check("The pixel count of a frame", _pixels(video), limits.FRAME_PIXELS, "Scale it to 8K.")
        duration = _declared_duration(container)
        check_duration(duration or 0)
        subtitles = [stream for stream in decodable if stream.type == "subtitle"]
        text_subtitles = [stream for stream in subtitles if stream.codec_context.name in _TEXT_SUBTITLES]
        return Media(
            path=path,
            declared_duration=duration,
            video=video.index if video else None,
            shorter_side=min(video.codec_context.width, video.codec_context.height) if video else 0,
            audio=[_track(stream) for stream in audio],
            subtitles=[_track(stream) for stream in text_subtitles],
            bitmap_subtitles=bool(subtitles) and not text_subtitles,
            chapters=sorted(_chapters(container)),
            tags={key.lower(): text.clean(value) for key, value in container.metadata.items()},
            timecode=_timecode(container),
            audio_channels=max((stream.codec_context.layout.nb_channels for stream in audio), default=0),
        )


def _main_video(streams: list[Any]) -> Any:
    """Return the default video stream, or else the first, leaving out cover art and thumbnails. It may be None."""
    moving = [stream for stream in streams if not stream.disposition & Disposition.attached_pic]
    most_pixels = max(map(_pixels, moving), default=0)
    watchable = [stream for stream in moving if _PROBE.thumbnail_ratio * _pixels(stream) >= most_pixels]
    chosen = min(watchable, key=lambda stream: not stream.disposition & Disposition.default, default=None)
    if chosen and len(streams) > 1:
        logger.debug("Of %d video streams, stream %d is the main one.", len(streams), chosen.index)
    return chosen


def _declared_duration(container: InputContainer) -> float | None:
    """Return the header's length, without a camera's data tracks, which may outlast the picture and the sound."""
    if not container.duration:
        return None
    whole = container.duration / av.time_base
    playing = [stream for stream in container.streams if stream.type in _PLAYED_TYPES]
    if not playing or len(playing) == len(container.streams) or not all(stream.duration for stream in playing):
        return whole
    ends = [((s.start_time or 0) + (s.duration or 0)) * float(s.time_base or 0) for s in playing]
    return min(whole, round(max(ends) - origin(container), 6))


def presentation(media: Media, language: str | None) -> MediaFormat:
    """Return the size, the frame rate and the sound format in which a player shows the file."""
    facts: dict[str, Any] = {"timecode": media.timecode}
    with open_media(media.path) as container:
        streams: list[Any] = list(container.streams)
        if track := media.audio_track(language):
            context = streams[track.stream].codec_context
            facts |= {"sample_rate": context.sample_rate, "channels": media.audio_channels}
        if media.video is not None:
            facts["rate"] = _presented_rate(streams[media.video])
    if media.video is not None:
        from video_context.media import frames

        facts["height"], facts["width"] = frames.frame_at(media.path, media.video, 0).gray().shape
    return MediaFormat(**facts)


def _presented_rate(stream: Any) -> Fraction:
    nominal = float(stream.guessed_rate or 0)
    average = float(stream.average_rate or 0)
    is_near_average = nominal <= _PROBE.nominal_over_average * average <= _PROBE.highest_nominal_rate
    if nominal > 0 and (nominal <= _PROBE.usual_rate or is_near_average):
        return standard_rate(nominal)
    # The nominal rate of a variable-rate file may be as fine as its clock.
    logger.debug("The nominal frame rate of %.2f is not believed, beside an average of %.2f.", nominal, average)
    return standard_rate(average if 0 < average <= _PROBE.highest_average_rate else _PROBE.fallback_rate)


def check_duration(seconds: float) -> None:
    """Raise LIMIT_EXCEEDED if a recording of that length is too long."""
    limits.check("The length in seconds", seconds, limits.DURATION_SECONDS, "Split the recording.")


def measure(media: Media) -> tuple[float, str | None]:
    """Return the length that is really there, and a note if the header declares more. Some declare nothing."""
    declared = media.declared_duration
    end = 0.0
    with open_media(media.path) as container:
        start = origin(container)
        if declared and declared > TAIL_SECONDS:
            with suppress(av.FFmpegError):
                main = media.audio[0].stream if media.video is None else media.video
                seek(container, container.streams[main], declared - TAIL_SECONDS)
                end = _last_moment(container)
    if not end:
        with open_media(media.path) as container:
            end = _last_moment(container)
    if not end:
        raise unsupported(media.path, "it has a header and nothing after it")
    if not declared:
        return end, None
    # Some headers count the time before the first frame as well.
    if abs(declared - end) <= min(_PROBE.length_tolerance_seconds, abs(declared - start - end)):
        return declared, None
    logger.debug("The header declares %.3f s, but the packets start at %.3f s and last %.3f s.", declared, start, end)
    if declared - max(start, 0) - end > _PROBE.length_tolerance_seconds:
        return end, f"The file is cut short: {end:.1f} s of the {declared:.1f} s that it declares can be read."
    return end, None


def _last_moment(container: InputContainer) -> float:
    """Read the rest of the file, and return when the last of its packets ends."""
    start = origin(container)
    ends: dict[int, float] = {}
    for packet in packets(container):
        if packet.stream.type in _PLAYED_TYPES:
            tick = float(packet.time_base)
            previous = ends.get(packet.stream.index, 0.0)
            begins = previous if packet.pts is None else packet.pts * tick - start
            ends[packet.stream.index] = max(previous, begins + (packet.duration or 1) * tick)
            check_duration(previous)
    return max(ends.values(), default=0.0)


def _pixels(stream: Any) -> int:
    return int(stream.codec_context.width * stream.codec_context.height)


def _track(stream: Any) -> Track:
    title = text.clean(stream.metadata.get("title", ""))[:_TITLE_CHARACTERS]
    has_supplementary_title = any(word in title.lower() for word in _SUPPLEMENTARY_TITLES)
    is_supplementary = bool(stream.disposition & _SUPPLEMENTARY) or has_supplementary_title
    default = bool(stream.disposition & Disposition.default)
    return Track(stream.index, text.language_code(stream.language), default, is_supplementary, title or None)


def _timecode(container: InputContainer) -> str | None:
    for tags in [*(stream.metadata for stream in container.streams), container.metadata]:
        if timecode := tags.get("timecode") or tags.get("TIMECODE"):
            return timecode
    return None


def _chapters(container: InputContainer) -> Iterator[Chapter]:
    for number, chapter in enumerate(container.chapters(), 1):
        start = chapter["start"] * float(chapter["time_base"] or 0) - origin(container)
        yield Chapter(round(max(start, 0), 3), text.clean(chapter["metadata"].get("title", "")) or f"Chapter {number}")
