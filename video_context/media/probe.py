"""What a file holds, as a player would present it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from video_context.core import limits, text
from video_context.core.records import Chapter, MediaFormat, standard_rate
from video_context.media.container import open_media, origin, packets, seek, unsupported

_TEXT_SUBTITLES = {"subrip", "srt", "ass", "ssa", "webvtt", "mov_text", "text"}
_ASIDE = Disposition.forced | Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_ASIDE_TITLES = ("forced", "commentary", "signs", "description")
_TAIL_SECONDS = 10


class Track(NamedTuple):
    stream: int
    language: str | None
    default: bool
    aside: bool  # forced, commentary or audio description: not the programme's own words
    title: str | None


@dataclass(frozen=True)
class Media:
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
        return min(
            self.audio, key=lambda t: (t.aside, not language or t.language != language, not t.default), default=None
        )


def probe(path: Path) -> Media:
    """Read the header only, which is quick for a file of any size."""
    with open_media(path) as container:
        decodable: list[Any] = [stream for stream in container.streams if stream.codec_context]
        videos = [s for s in decodable if s.type == "video" and not s.disposition & Disposition.attached_pic]
        audio = [_track(s) for s in decodable if s.type == "audio"]
        if not videos and not audio:
            raise unsupported(path, "it has no video or audio track that can be decoded")
        watchable = [s for s in videos if 8 * _pixels(s) >= max(map(_pixels, videos))]  # not a thumbnail track
        video = min(watchable, key=lambda s: not s.disposition & Disposition.default, default=None)
        limits.check(
            "The pixel count of a frame", _pixels(video) if video else 0, limits.FRAME_PIXELS, "Scale it to 8K."
        )
        duration = _declared_duration(container)
        check_duration(duration or 0)
        subtitles = [s for s in decodable if s.type == "subtitle"]
        readable = [_track(s) for s in subtitles if s.codec_context.name in _TEXT_SUBTITLES]
        return Media(
            path,
            duration,
            video.index if video else None,
            min(video.codec_context.width, video.codec_context.height) if video else 0,
            audio,
            readable,
            bool(subtitles) and not readable,
            sorted(_chapters(container)),
            {key.lower(): text.clean(value) for key, value in container.metadata.items()},
            _timecode(container),
            max((s.codec_context.layout.nb_channels for s in decodable if s.type == "audio"), default=0),
        )


def _declared_duration(container: InputContainer) -> float | None:
    """The header's length, without a camera's data tracks, which may outlast the picture and the sound."""
    if not container.duration:
        return None
    whole = container.duration / av.time_base
    playing = [stream for stream in container.streams if stream.type in ("video", "audio", "subtitle")]
    if not playing or len(playing) == len(container.streams) or not all(stream.duration for stream in playing):
        return whole
    ends = [((s.start_time or 0) + (s.duration or 0)) * float(s.time_base or 0) for s in playing]
    return min(whole, round(max(ends) - origin(container), 6))


def presentation(media: Media, language: str | None) -> MediaFormat:
    facts: dict[str, Any] = {"timecode": media.timecode}
    with open_media(media.path) as container:
        streams: list[Any] = list(container.streams)
        if track := media.audio_track(language):
            context = streams[track.stream].codec_context
            facts |= {"sample_rate": context.sample_rate, "channels": media.audio_channels}
        if media.video is not None:
            nominal, average = (
                float(rate or 0) for rate in (streams[media.video].guessed_rate, streams[media.video].average_rate)
            )
            # The nominal rate of a variable-rate file may be as fine as its clock.
            plausible = 0 < nominal <= 60.5 or (nominal and average and nominal <= 1.2 * average <= 300)
            facts["rate"] = standard_rate(nominal if plausible else average if 0 < average <= 240 else 30)
    if media.video is not None:
        from video_context.media import frames

        facts["height"], facts["width"] = frames.frame_at(media.path, media.video, 0).gray().shape
    return MediaFormat(**facts)


def check_duration(seconds: float) -> None:
    limits.check("The length in seconds", seconds, limits.DURATION_SECONDS, "Split the recording.")


def measure(media: Media) -> tuple[float, str | None]:
    """The length that is really there, and a note if the header promised more. Headers lie, or say nothing."""
    declared = media.declared_duration
    with open_media(media.path) as container:
        start, end = origin(container), 0.0
        if declared and declared > _TAIL_SECONDS:
            with suppress(av.FFmpegError):
                main = media.audio[0].stream if media.video is None else media.video
                seek(container, container.streams[main], declared - _TAIL_SECONDS)
                end = _last_moment(container)
    if not end:
        with open_media(media.path) as container:
            end = _last_moment(container)
    if not end:
        raise unsupported(media.path, "it has a header and nothing after it")
    # Some headers count the time before the first frame as well.
    if declared and abs(declared - end) <= min(1, abs(declared - start - end)):
        return declared, None
    if declared and declared - max(start, 0) - end > 1:
        return end, f"The file is cut short: {end:.1f} s of the {declared:.1f} s that it declares can be read."
    return end, None


def _last_moment(container: InputContainer) -> float:
    start, ends = origin(container), dict[int, float]()
    for packet in packets(container):
        if packet.stream.type in ("video", "audio", "subtitle"):
            tick, previous = float(packet.time_base), ends.get(packet.stream.index, 0.0)
            begins = previous if packet.pts is None else packet.pts * tick - start
            ends[packet.stream.index] = max(previous, begins + (packet.duration or 1) * tick)
            check_duration(previous)
    return max(ends.values(), default=0.0)


def _pixels(stream: Any) -> int:
    return int(stream.codec_context.width * stream.codec_context.height)


def _track(stream: Any) -> Track:
    title = text.clean(stream.metadata.get("title", ""))[:80]
    aside = bool(stream.disposition & _ASIDE) or any(word in title.lower() for word in _ASIDE_TITLES)
    default = bool(stream.disposition & Disposition.default)
    return Track(stream.index, text.language_code(stream.language), default, aside, title or None)


def _timecode(container: InputContainer) -> str | None:
    for tags in [*(stream.metadata for stream in container.streams), container.metadata]:
        if timecode := tags.get("timecode") or tags.get("TIMECODE"):
            return timecode
    return None


def _chapters(container: InputContainer) -> Iterator[Chapter]:
    for number, chapter in enumerate(container.chapters(), 1):
        start = chapter["start"] * float(chapter["time_base"] or 0) - origin(container)
        yield Chapter(round(max(start, 0), 3), text.clean(chapter["metadata"].get("title", "")) or f"Chapter {number}")
