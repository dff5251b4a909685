"""Choosing among a file's audio tracks: alternatives are chosen between, and the rest are used together."""

import logging
from collections.abc import Callable
from itertools import combinations, permutations

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import AudioTrack, Progress, TrackUse
from video_context.extractors.speech import delays, windows
from video_context.extractors.speech.track_survey import Preference, TrackSurvey, survey_tracks
from video_context.extractors.speech.windows import Window
from video_context.media import audio
from video_context.media.probe import Media

logger = logging.getLogger(__name__)

LanguageDetector = Callable[[Window], str | None]  # None where it is not sure


def choose(
    media: Media, language: str | None, asked: list[int] | None, detect_language: LanguageDetector, progress: Progress
) -> list[AudioTrack]:
    """Return what to do with each track. A file with one track is not decoded, and gets an empty list.

    `language` and `asked`, a list of track numbers, are what the user asked for.
    """
    if asked and max(asked) > len(media.audio):
        available = text.counted(len(media.audio), "audio track")
        raise VideoContextError("INVALID_ARGUMENT", f"There is no audio_track {max(asked)}: the file has {available}.")
    if len(media.audio) < 2:
        return []

    def preference(survey: TrackSurvey) -> tuple[bool, ...]:
        return (
            survey.number not in (asked or []),
            not survey.speech,
            survey.track.is_secondary,
            not language or survey.language != language,
            not survey.track.default,
        )

    as_recorded = survey_tracks(media, {}, preference, progress)
    surveys = as_recorded
    if found := _find_delays(as_recorded):  # A late copy shows itself as one once it is lined up.
        surveys = survey_tracks(media, found, preference, progress)
    left_out = _left_out(surveys, preference, detect_language)
    chosen = []
    for survey in surveys:
        use: TrackUse = "speech" if survey.speech else "no_speech"
        unheard_seconds = 0.0
        is_asked = survey.number in (asked or [])
        if survey in left_out and not is_asked:
            use = left_out[survey]
        elif asked and not is_asked:
            use = "not_chosen"
            asked_parts = [other for other in surveys if other.number in asked and survey.contains(other)]
            unheard_seconds = round(survey.seconds_apart_from(asked_parts), 1)
        logger.debug(
            "Audio track %d has %.1f s of speech, and its use is %s.", survey.number, survey.speech_seconds, use
        )
        chosen.append(
            AudioTrack(
                number=survey.number,
                title=survey.track.title,
                language=survey.language,
                use=use,
                unheard_seconds=unheard_seconds,
            )
        )
    return _line_up(chosen, as_recorded)


def streams(media: Media, numbers: list[int] | None, delay_by_number: dict[int, float]) -> list[audio.AlignedStream]:
    """Return the streams of the tracks with these numbers, or of all tracks if none is given."""
    return [
        audio.AlignedStream(track.stream, delay_by_number.get(number, 0))
        for number, track in enumerate(media.audio, 1)
        if not numbers or number in numbers
    ]


def _left_out(
    surveys: list[TrackSurvey], preference: Preference, detect_language: LanguageDetector
) -> dict[TrackSurvey, TrackUse]:
    """Return the tracks that add nothing to the preferred ones, each with its reason."""
    left_out: dict[TrackSurvey, TrackUse] = {survey: "timecode" for survey in surveys if survey.is_timecode}

    def remaining() -> list[TrackSurvey]:
        return sorted((survey for survey in surveys if survey not in left_out), key=preference)

    # A microphone track that is titled "Commentary" beside a game's sound is the only speech there is.
    if any(survey.speech and not survey.track.is_secondary for survey in surveys):
        left_out |= {survey: "commentary" for survey in surveys if survey.track.is_secondary}
    for survey in reversed(remaining()):
        others = [other for other in remaining() if other is not survey and not survey.is_tagged_differently(other)]
        # A late echo of a track does not stand in for it.
        if any(other.delay <= survey.delay and other.contains(survey) for other in others):
            left_out[survey] = "duplicate"
    _detect_untagged_dubs(remaining(), detect_language)
    for kept, other in combinations(remaining(), 2):
        languages_differ = kept.language and other.language and kept.language != other.language
        if languages_differ and kept not in left_out and (kept.is_simultaneous_with(other) or not other.speech):
            left_out[other] = "other_language"
    return left_out


def _detect_untagged_dubs(surveys: list[TrackSurvey], detect_language: LanguageDetector) -> None:
    """Set the languages of tracks that speak at the same time in different ones."""
    for one, other in combinations(surveys, 2):
        # Recorders often tag every track English, so equal tags say nothing.
        if one.is_simultaneous_with(other) and not one.is_tagged_differently(other):
            first = detect_language(one.speech_sample_beside[other.number])
            second = detect_language(other.speech_sample_beside[one.number])
            logger.debug("Whisper takes audio track %d for %s, and %d for %s.", one.number, first, other.number, second)
            if first and second and first != second:
                one.language = first
                other.language = second


def _find_delays(surveys: list[TrackSurvey]) -> dict[int, float]:
    """Return, by track number, the delay after the earliest track with the same voice. Sound is never early."""
    found: dict[int, float] = {}
    for early, late in permutations(surveys, 2):
        if delay := delays.steady_delay(late.later_than[early.number], early.blocks_with_speech):
            logger.debug("Audio track %d repeats track %d after %.3f s.", late.number, early.number, delay)
            found[late.number] = max(delay, found.get(late.number, 0))
    return found


def _line_up(chosen: list[AudioTrack], surveys: list[TrackSurvey]) -> list[AudioTrack]:
    """Give a delay to the late ones of the tracks in use, since their sum would have an echo."""
    lined_up = list(chosen)
    in_use = [survey for survey in surveys if chosen[survey.number - 1].used]
    for number, delay in _find_delays(in_use).items():
        first_speech = min(start for start, _ in surveys[number - 1].speech) + windows.PARAMETERS.pad_seconds
        moved_before_zero = max(0, delay - first_speech)
        changes = {"delay_seconds": delay, "unheard_seconds": round(moved_before_zero, 1)}
        lined_up[number - 1] = chosen[number - 1].model_copy(update=changes)
    return lined_up
