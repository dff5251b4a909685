"""Telling the user what was done with a file's audio tracks."""

import math

from video_context.core.records import AudioTrack, TrackUse
from video_context.media import audio
from video_context.media.probe import Media

_DESCRIPTIONS: dict[TrackUse, str] = {
    "speech": "is used",
    "no_speech": "is used, and has no speech",
    "commentary": "is left out as a commentary or description",
    "duplicate": "is left out because another track holds its sound",
    "other_language": "is left out as another language's version",
    "timecode": "is left out as timecode",
    "not_chosen": "is left out as asked",
}


def describe_tracks(tracks: list[AudioTrack]) -> str:
    """Return a note that names each track, and what was done with it."""
    parts = []
    for track in tracks:
        label = ", ".join(filter(None, [track.title, track.language]))
        name = f"{track.number} ({label})" if label else str(track.number)
        part = f"{name} {_DESCRIPTIONS[track.use]}"
        if track.delay_seconds:
            part += f", and moved {track.delay_seconds:.2f} s earlier to line up with another that has the same voice"
        if track.unheard_seconds:
            part += f", which loses {math.ceil(track.unheard_seconds)} s of speech"
        parts.append(part)
    return f"Audio tracks: {'; '.join(parts)}. To choose others, ingest with audio_track."


def describe_timecode(media: Media, tracks: list[AudioTrack]) -> str | None:
    """Return a note that names the timecode channels of the tracks in use, or None if they have none."""
    places = []
    for number, track in enumerate(media.audio, 1):
        if not tracks or tracks[number - 1].used:
            of_track = f" of audio track {number}" if tracks else ""
            flags = audio.timecode_channels(media.path, track.stream)
            places += [f"channel {channel}{of_track}" for channel, flag in enumerate(flags, 1) if flag]
    return f"The timecode (LTC) on {' and '.join(places)} is left out." if places else None
