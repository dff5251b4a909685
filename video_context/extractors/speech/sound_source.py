"""Reading a recording's sound from the right tracks, and running Whisper on it."""

import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import AudioTrack, ModelProgress, Progress, Segment, Span, track_delays
from video_context.core.settings import Settings
from video_context.extractors.sound.levels import STEP_SECONDS, LevelMeter
from video_context.extractors.speech import align, languages, track_choice, transcribe, whisper, windows
from video_context.extractors.speech.speech_blocks import split_into_blocks
from video_context.extractors.speech.whisper import DecodedWindow, DetectedLanguage, Whisper
from video_context.extractors.speech.windows import Window
from video_context.media import audio, mixing
from video_context.media.container import Damage
from video_context.sources.recording import Recording

logger = logging.getLogger(__name__)


class SpeechOptions(NamedTuple):
    """What the user asked of a transcript, and what is known from a stored one."""

    language: str | None = None
    whisper_fallback: bool = True
    force_whisper: bool = False
    glossary: tuple[str, ...] = ()
    asked_tracks: list[int] | None = None
    known_tracks: list[AudioTrack] | None = None  # as they were chosen for the stored transcript
    only_captions: bool = False  # A transcript is stored, and nothing but captions may take its place.

    @property
    def may_run_whisper(self) -> bool:
        """Whether Whisper may run."""
        return self.whisper_fallback or self.force_whisper


class SpeechSample(NamedTuple):
    """One transcribed window, against which captions are checked."""

    decoded: DecodedWindow
    language: str | None  # where Whisper is sure of it


@dataclass
class SoundSource:
    """One recording's sound, for one job. Tracks are chosen, and Whisper is loaded, when they are first needed."""

    recording: Recording
    options: SpeechOptions
    settings: Settings
    progress: Progress
    fetching: ModelProgress
    # Decodes the chosen tracks, each time that they are read. It is called with the first five arguments of
    # `audio.read_channels`, by position. A job puts its own here, so that its stages share one decode.
    read_channels: Callable[..., Iterator[audio.Samples]] = audio.read_channels
    notes: list[str] = field(default_factory=list)  # for the user
    damage: Damage = field(default_factory=Damage)
    model: Whisper | None = None  # once it has been needed

    @property
    def model_name(self) -> str:
        """The name of the Whisper model, or an empty string if none has been needed."""
        return self.model.name if self.model else ""

    @cached_property
    def tracks(self) -> list[AudioTrack]:
        """What is done with each audio track, where there are several."""
        options = self.options
        if options.known_tracks:
            return options.known_tracks
        media = self.recording.sound(options.language)
        return track_choice.choose(media, options.language, options.asked_tracks, self._detect_language, self.progress)

    @property
    def has_sound(self) -> bool:
        """Whether the recording has an audio track. For a URL, this downloads the sound."""
        return bool(self.recording.sound(self.options.language).audio)

    def sound(self, start: float = 0, end: float = math.inf) -> Iterator[audio.Samples]:
        """Return consecutive blocks at 16 kHz, with a column for each channel of the tracks in use."""
        media = self.recording.sound(self.options.language)
        numbers = [track.number for track in self.tracks if track.used]
        streams = track_choice.streams(media, numbers, track_delays(self.tracks))
        return self.read_channels(media.path, streams, start, end, self.damage)

    def levels(self, start: float = 0, end: float = math.inf) -> bytes:
        """Return the sound's levels between the two times, packed as `Meter` does."""
        meter = LevelMeter()
        for _ in meter.passing(self.sound(start, end)):
            self._report_time(len(meter.packed) * STEP_SECONDS)
        return bytes(meter.packed)

    def transcribe(self, sound: Iterator[audio.Samples], start: float) -> Iterator[transcribe.TranscriptPart]:
        """Yield the transcript of sound that begins at `start` seconds, part by part."""
        with failing_as("ASR_FAILED"):
            yield from transcribe.transcribe(sound, start, self._load, self.options.language, self._report_time)

    def run_second_pass[Outcome](
        self, transcript: list[Segment], language: str | None, second_pass: align.SecondPass[Outcome]
    ) -> list[Outcome]:
        """Run a second Whisper pass over segments that are already written, and return its outcome for each run."""
        if not transcript:
            return []
        model = self._load()
        mono = map(mixing.mono, self.sound())
        return align.map_runs(transcript, mono, partial(second_pass, model, language), model.workers, self.progress)

    def speech_window(self, span: Span) -> Window | None:
        """Return the fullest window of speech in the span, or None if nobody speaks there."""
        self.progress(0)
        start, end = span
        blocks = split_into_blocks(self.sound(start, end), start)
        found = [window for block in blocks for signal in block.signals for window in signal]
        return max(found, key=windows.length, default=None)

    def sample_speech(self, spans: list[Span]) -> dict[Span, SpeechSample]:
        """Transcribe one window of speech in each span that has any."""
        chosen = {}
        for span in spans:
            if window := self.speech_window(span):
                chosen[span] = window
        if not chosen:
            return {}
        model = self._load()

        def sample(window: Window) -> SpeechSample:
            encoded = model.encode(window)
            language = model.detect_language(encoded)
            (decoded,) = model.decode([encoded], language.code)
            return SpeechSample(decoded, _code_if_sure(language))

        with failing_as("ASR_FAILED"), ThreadPoolExecutor(model.workers) as pool:
            return dict(zip(chosen, pool.map(sample, chosen.values()), strict=True))

    def _report_time(self, seconds: float) -> None:
        self.progress(seconds / (self.recording.about.duration or math.inf))

    def _detect_language(self, window: Window) -> str | None:
        if not self.options.may_run_whisper:
            return None
        try:
            model = self._load()
        except VideoContextError as error:
            if error.code == "INGEST_INTERRUPTED":
                raise
            self.notes.append(f"The languages of the audio tracks could not be checked ({error}).")
            return None
        return _code_if_sure(model.detect_language(model.encode(window)))

    def _load(self) -> Whisper:
        with failing_as("ASR_FAILED"):
            model, note = whisper.load(self.settings, self.fetching)
        if note:
            self.notes.append(note)
        self.model = model.with_glossary(list(self.options.glossary))
        return self.model


def _code_if_sure(language: DetectedLanguage) -> str | None:
    logger.debug("A sample of speech is in %s, with a probability of %.2f.", language.code, language.probability)
    return language.code if language.probability >= languages.PARAMETERS.sure_probability_of_sample else None
