"""Measuring each of a file's audio tracks: where it has speech, and how it relates to the others."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from video_context.core.records import Progress, Span
from video_context.core.spans import merge_spans
from video_context.extractors.speech import channels, containment, delays, windows
from video_context.extractors.speech.containment import Presence
from video_context.extractors.speech.voice_activity import find_speech
from video_context.extractors.speech.windows import Window
from video_context.media import audio, mixing
from video_context.media.audio import RATE, Samples
from video_context.media.container import Damage
from video_context.media.probe import Media, Track

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SurveyParameters:
    """How tracks are read, and when two of them are versions of one programme."""

    block_seconds: int = 30  # of every track are held and compared at once
    # Versions speak together for these shares of the shorter and the longer one's speech. A dialogue overlaps far less.
    simultaneous_share_of_shorter: float = 0.6
    simultaneous_share_of_longer: float = 0.25
    enough_speech_seconds: float = 20  # after which a dub or a commentary is not decoded further


PARAMETERS = SurveyParameters()


@dataclass(eq=False)
class TrackSurvey:
    """What has been measured of one track. Its dictionaries are keyed by the number of another track."""

    number: int
    track: Track
    language: str | None
    is_timecode: bool
    delay: float  # seconds by which it is read ahead
    speech: list[Span] = field(default_factory=list)
    blocks_with_speech: int = 0
    power: list[Samples] = field(default_factory=list)  # of each chunk of each block
    # A window of this track's speech, from the block in which both speak most.
    speech_sample_beside: dict[int, Window] = field(default_factory=dict)
    # How this track shows in the other, by the index of the block.
    presence_in: defaultdict[int, dict[int, Presence]] = field(default_factory=lambda: defaultdict(dict))
    # The seconds by which this track is later, in each block in which both have the same voice.
    later_than: defaultdict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def speech_seconds(self) -> float:
        """The length of its speech."""
        return _total_seconds(self.speech)

    def seconds_apart_from(self, others: list[TrackSurvey]) -> float:
        """Return the seconds of its speech during which none of the others has any."""
        their_speech = [span for other in others for span in other.speech]
        return _total_seconds(merge_spans(self.speech + their_speech)) - _total_seconds(merge_spans(their_speech))

    def contains(self, part: TrackSurvey) -> bool:
        """Tell whether all of the other track's sound is in this one: as a copy, or as part of a mix."""
        found = containment.is_contained(part.power, part.speech, self.power, part.presence_in[self.number])
        logger.debug(
            "Audio track %d %s track %d.", self.number, "contains" if found else "does not contain", part.number
        )
        return found

    def is_tagged_differently(self, other: TrackSurvey) -> bool:
        """Tell whether the file gives the two tracks different languages."""
        return bool(self.track.language and other.track.language and self.track.language != other.track.language)

    def is_simultaneous_with(self, other: TrackSurvey) -> bool:
        """Tell whether the two tracks speak at the same moments, as versions of one programme do."""
        shared = self.speech_seconds - self.seconds_apart_from([other])
        shorter, longer = sorted([self.speech_seconds, other.speech_seconds])
        needed = max(
            PARAMETERS.simultaneous_share_of_shorter * shorter, PARAMETERS.simultaneous_share_of_longer * longer
        )
        logger.debug(
            "Audio tracks %d and %d speak together for %.1f s, where versions of one programme would for %.1f s.",
            self.number,
            other.number,
            shared,
            needed,
        )
        return shared > 0 and shared >= needed


def _total_seconds(spans: list[Span]) -> float:
    return sum(end - start for start, end in spans)


Preference = Callable[[TrackSurvey], tuple[bool, ...]]  # a sort key, which puts the best track first


def survey_tracks(
    media: Media, read_ahead: dict[int, float], preference: Preference, progress: Progress
) -> list[TrackSurvey]:
    """Decode all tracks side by side, and measure them. `read_ahead` has the known delays, by track number."""
    surveys = []
    for number, track in enumerate(media.audio, 1):
        is_timecode = set(audio.timecode_channels(media.path, track.stream)) == {True}
        surveys.append(TrackSurvey(number, track, track.language, is_timecode, read_ahead.get(number, 0)))
    readers = {survey: _read(media, survey) for survey in surveys}
    block_index = 0
    while readers:
        progress(0)
        blocks = {}
        for survey, reader in list(readers.items()):
            block = next(reader, None)
            if block is None:
                del readers[survey]
                block = np.zeros((0, 1), np.float32)
            blocks[survey] = block
        _measure_blocks(blocks, block_index)
        block_index += 1
        main = min(surveys, key=preference)
        alternatives = [survey for survey in readers if survey is not main and _is_known_alternative(survey, main)]
        for survey in alternatives:
            logger.debug("Audio track %d is a dub or a commentary, so the rest of it is not decoded.", survey.number)
            del readers[survey]
        if alternatives and list(readers) == [main]:  # Nothing is left to compare it with.
            break
    for survey in surveys:
        survey.speech = merge_spans(survey.speech)
    return surveys


def _read(media: Media, survey: TrackSurvey) -> Iterator[Samples]:
    stream = audio.AlignedStream(survey.track.stream, survey.delay)
    return audio.read_channels(media.path, [stream], 0, math.inf, Damage(), PARAMETERS.block_seconds)


def _is_known_alternative(survey: TrackSurvey, main: TrackSurvey) -> bool:
    """Tell whether the track has already proved to be a dub or a commentary, as a film's do in its first scene."""
    if min(survey.speech_seconds, main.speech_seconds) < PARAMETERS.enough_speech_seconds:
        return False
    is_dub = survey.is_tagged_differently(main) and survey.is_simultaneous_with(main)
    return is_dub or (survey.track.is_secondary and not main.track.is_secondary)


def _measure_blocks(blocks: dict[TrackSurvey, Samples], block_index: int) -> None:
    """Add what one block of each track shows to its survey."""
    sounding: dict[int, Samples] = {}  # by track number
    fullest_windows: dict[TrackSurvey, Window] = {}
    for survey, block in blocks.items():
        signals = find_speech(block, block_index * PARAMETERS.block_seconds)
        if signals:
            survey.speech += [piece.span for pieces in signals for piece in pieces]
            survey.blocks_with_speech += 1
            packed = [window for pieces in signals for window in windows.pack(pieces)]
            fullest_windows[survey] = max(packed, key=windows.length)
        mono = np.pad(mixing.mono(block), (0, PARAMETERS.block_seconds * RATE - len(block)))
        survey.power.append(containment.chunk_power(mono))
        if not channels.is_silent(mono):
            sounding[survey.number] = mono
    by_number = {survey.number: survey for survey in blocks}
    for part, whole, presence in containment.compare_tracks(sounding):
        by_number[part].presence_in[whole][block_index] = presence
    _keep_speech_samples(fullest_windows)
    _measure_delays({survey: sounding[survey.number] for survey in fullest_windows if survey.number in sounding})


def _keep_speech_samples(speaking: dict[TrackSurvey, Window]) -> None:
    """Keep windows from one moment for each pair, since two microphones in one room then have the same language."""
    for one, other in combinations(speaking, 2):
        kept = (one.speech_sample_beside.get(other.number, ()), other.speech_sample_beside.get(one.number, ()))
        if min(map(windows.length, (speaking[one], speaking[other]))) > min(map(windows.length, kept)):
            one.speech_sample_beside[other.number] = speaking[one]
            other.speech_sample_beside[one.number] = speaking[other]


def _measure_delays(speaking: dict[TrackSurvey, Samples]) -> None:
    for one, other in combinations(speaking, 2):
        delay = delays.measure_delay(speaking[one], speaking[other])
        if delay is not None:
            other.later_than[one.number].append(delay)
            one.later_than[other.number].append(-delay)
