"""Choosing among a file's audio tracks: alternatives are chosen between, and the rest are used together."""

import logging
import math
from collections.abc import Callable
from itertools import combinations, permutations

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import AudioTrack, Progress, TrackUse
from video_context.extractors.speech import delays, windows
from video_context.extractors.speech.track_survey import (
    Preference,
    Survey,
    holds,
    simultaneous,
    survey_tracks,
    tagged_differently,
)
from video_context.extractors.speech.windows import Window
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

LanguageOf = Callable[[Window], str | None]
logger = logging.getLogger(__name__)


def choose(
    media: Media, language: str | None, asked: list[int] | None, language_of: LanguageOf, progress: Progress
) -> list[AudioTrack]:
    """Say what to do with each track. A file with one track is not listened to, and gets an empty list."""
    if asked and max(asked) > len(media.audio):
        there_are = text.counted(len(media.audio), "audio track")
        raise VideoContextError("INVALID_ARGUMENT", f"There is no audio_track {max(asked)}: the file has {there_are}.")
    if len(media.audio) < 2:
        return []

    def preference(survey: Survey) -> tuple[bool, ...]:
        return (
            survey.number not in (asked or []),
            not survey.speech,
            survey.track.aside,
            not language or survey.language != language,
            not survey.track.default,
        )

    surveys = as_recorded = survey_tracks(media, {}, preference, progress)
    if found := _delays(as_recorded):  # A late copy shows itself as one once it is lined up.
        surveys = survey_tracks(media, found, preference, progress)
    uses = _uses(surveys, preference, language_of)
    chosen = []
    for survey in surveys:
        use, unheard = uses[survey], 0.0
        if asked and survey.number in asked:
            use = "speech" if survey.speech else "no_speech"
        elif asked and use in ("speech", "no_speech"):
            parts = [other for other in surveys if other.number in asked and holds(survey, other)]
            use, unheard = "not_chosen", round(survey.seconds_apart_from(parts), 1)
        logger.debug("Audio track %d has %.1f s of speech: %s", survey.number, survey.seconds, use)
        chosen.append(
            AudioTrack(
                number=survey.number,
                title=survey.track.title,
                language=survey.language,
                use=use,
                unheard_seconds=unheard,
            )
        )
    return _lined_up(chosen, as_recorded)


def _delays(surveys: list[Survey]) -> dict[int, float]:
    """By track number, the delay after the earliest track with the same voice. Sound can be late, but not early."""
    found: dict[int, float] = {}
    for early, late in permutations(surveys, 2):
        if delay := delays.steady(late.later_than[early.number], early.blocks_with_speech):
            logger.debug("Audio track %d repeats track %d after %.3f s", late.number, early.number, delay)
            found[late.number] = max(delay, found.get(late.number, 0))
    return found


def _lined_up(chosen: list[AudioTrack], surveys: list[Survey]) -> list[AudioTrack]:
    """Move the late ones of the tracks in use, since their sum would have an echo."""
    lined_up = list(chosen)
    for number, delay in _delays([survey for survey in surveys if chosen[survey.number - 1].used]).items():
        starts = [start + windows.PAD_SECONDS for start, _ in surveys[number - 1].speech]
        before_zero = max(0, delay - min(starts))
        changes = {"delay_seconds": delay, "unheard_seconds": round(before_zero, 1)}
        lined_up[number - 1] = chosen[number - 1].model_copy(update=changes)
    return lined_up


def streams(media: Media, numbers: list[int] | None, delay_of: dict[int, float]) -> list[audio.AlignedStream]:
    """The streams of the tracks with these numbers, or of all."""
    return [
        audio.AlignedStream(track.stream, delay_of.get(number, 0))
        for number, track in enumerate(media.audio, 1)
        if not numbers or number in numbers
    ]


def timecode_note(media: Media, tracks: list[AudioTrack]) -> str | None:
    """Name the timecode channels of the tracks in use."""
    places = []
    for number, track in enumerate(media.audio, 1):
        if not tracks or tracks[number - 1].used:
            of_track = f" of audio track {number}" if tracks else ""
            flags = audio.timecode_channels(media.path, track.stream)
            places += [f"channel {channel}{of_track}" for channel, flag in enumerate(flags, 1) if flag]
    return f"The timecode (LTC) on {' and '.join(places)} is left out." if places else None


def describe(tracks: list[AudioTrack]) -> str:
    """Name each track and what was done with it, for the status."""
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


def _uses(surveys: list[Survey], preference: Preference, language_of: LanguageOf) -> dict[Survey, TrackUse]:
    left_out: dict[Survey, TrackUse] = {survey: "timecode" for survey in surveys if survey.is_timecode}

    def remaining() -> list[Survey]:
        return sorted((survey for survey in surveys if survey not in left_out), key=preference)

    # A microphone track that is titled "Commentary" beside a game's sound is the only speech there is.
    if any(survey.speech and not survey.track.aside for survey in surveys):
        left_out |= {survey: "commentary" for survey in surveys if survey.track.aside}
    for survey in reversed(remaining()):
        others = [other for other in remaining() if other is not survey and not tagged_differently(survey, other)]
        # A late echo of a track does not stand in for it.
        if any(other.delay <= survey.delay and holds(other, survey) for other in others):
            left_out[survey] = "duplicate"
    for one, other in combinations(remaining(), 2):
        # Recorders often tag every track English, so equal tags say nothing.
        if simultaneous(one, other) and not tagged_differently(one, other):
            heard = [language_of(one.samples[other.number]), language_of(other.samples[one.number])]
            if all(heard) and heard[0] != heard[1]:
                one.language, other.language = heard
    for kept, other in combinations(remaining(), 2):
        differ = kept.language and other.language and kept.language != other.language
        if differ and kept not in left_out and (simultaneous(kept, other) or not other.speech):
            left_out[other] = "other_language"
    return {survey: left_out.get(survey) or ("speech" if survey.speech else "no_speech") for survey in surveys}
