"""A recording's sound, from the right tracks, and Whisper to listen to it."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import AudioTrack, ModelProgress, Progress, Segment, Span, track_delays
from video_context.core.settings import Settings
from video_context.extractors.sound.levels import STEP_SECONDS, Meter
from video_context.extractors.speech import align, tracks, transcribe, whisper, windows
from video_context.extractors.speech.whisper import Heard, Whisper
from video_context.extractors.speech.windows import Window
from video_context.media import audio, mixing
from video_context.media.container import Damage
from video_context.sources.recording import Recording

_SURE_OF_LANGUAGE = 0.7


class SpeechOptions(NamedTuple):
    language: str | None = None
    whisper_fallback: bool = True
    force_whisper: bool = False
    glossary: tuple[str, ...] = ()
    asked_tracks: list[int] | None = None
    known_tracks: list[AudioTrack] | None = None  # as they were chosen for the stored transcript
    only_captions: bool = False  # A transcript is stored, and nothing but captions may take its place.

    @property
    def may_listen(self) -> bool:
        return self.whisper_fallback or self.force_whisper


class SpeechSample(NamedTuple):
    heard: Heard
    language: str | None  # where Whisper is sure of it


@dataclass
class Listener:
    recording: Recording
    options: SpeechOptions
    settings: Settings
    progress: Progress
    fetching: ModelProgress
    # Decodes the sound. A job puts its own here, so that its stages share one decode.
    read_channels: Callable[..., Iterator[audio.Samples]] = audio.read_channels
    notes: list[str] = field(default_factory=list)
    damage: Damage = field(default_factory=Damage)
    model: Whisper | None = None  # once it has been needed

    @property
    def model_name(self) -> str:
        return self.model.name if self.model else ""

    @cached_property
    def tracks(self) -> list[AudioTrack]:
        """What is done with each audio track, where there are several."""
        if self.options.known_tracks:
            return self.options.known_tracks
        media = self.recording.sound(self.options.language)
        return tracks.choose(media, self.options.language, self.options.asked_tracks, self._language_of, self.progress)

    @property
    def has_sound(self) -> bool:
        return bool(self.recording.sound(self.options.language).audio)

    def sound(self, start: float = 0, end: float = math.inf) -> Iterator[audio.Samples]:
        """Blocks with a column for each channel of the tracks in use."""
        media = self.recording.sound(self.options.language)
        numbers = [track.number for track in self.tracks if track.used]
        streams = tracks.streams(media, numbers, track_delays(self.tracks))
        return self.read_channels(media.path, streams, start, end, self.damage)

    def levels(self, start: float = 0, end: float = math.inf) -> bytes:
        meter = Meter()
        for _ in meter.passing(self.sound(start, end)):
            self.progress(len(meter.packed) * STEP_SECONDS / (self.recording.about.duration or math.inf))
        return bytes(meter.packed)

    def transcribe(self, sound: Iterator[audio.Samples], start: float) -> Iterator[transcribe.Part]:
        def reached(time: float) -> None:
            self.progress(time / (self.recording.about.duration or math.inf))

        with failing_as("ASR_FAILED"):
            yield from transcribe.transcribe(sound, start, self._load, self.options.language, reached)

    def redecode(
        self, said: list[Segment], language: str | None, hearing: align.Hearing[align.Outcome]
    ) -> list[align.Outcome]:
        """Run a second Whisper pass over segments that are already written."""
        if not said:
            return []
        model = self._load()
        mono = map(mixing.mono, self.sound())
        return align.over_runs(said, mono, partial(hearing, model, language), model.workers, self.progress)

    def speech_window(self, span: Span) -> Window | None:
        """The fullest window of speech in the span."""
        self.progress(0)
        blocks = windows.blocks(self.sound(*span), span[0], transcribe.BLOCK_SECONDS)
        found = [window for block in blocks for signal in block.signals for window in signal]
        return max(found, key=windows.length, default=None)

    def samples(self, spans: list[Span]) -> dict[Span, SpeechSample]:
        """Transcribe one window of speech in each span that has any."""
        chosen = {span: window for span in spans if (window := self.speech_window(span))}
        if not chosen:
            return {}
        model = self._load()

        def hear(window: Window) -> SpeechSample:
            encoded = model.encode(window)
            language, probability = model.language_of(encoded)
            (heard,) = model.write([encoded], language)
            return SpeechSample(heard, language if probability >= _SURE_OF_LANGUAGE else None)

        with failing_as("ASR_FAILED"), ThreadPoolExecutor(model.workers) as pool:
            return dict(zip(chosen, pool.map(hear, chosen.values()), strict=True))

    def _language_of(self, window: Window) -> str | None:
        if not self.options.may_listen:
            return None
        try:
            model = self._load()
        except VideoContextError as error:
            if error.code == "INGEST_INTERRUPTED":
                raise
            self.notes.append(f"The languages of the audio tracks could not be checked ({error}).")
            return None
        language, probability = model.language_of(model.encode(window))
        return language if probability >= _SURE_OF_LANGUAGE else None

    def _load(self) -> Whisper:
        with failing_as("ASR_FAILED"):
            model, note = whisper.load(self.settings, self.fetching)
        if note:
            self.notes.append(note)
        self.model = model.expecting(list(self.options.glossary))
        return self.model
