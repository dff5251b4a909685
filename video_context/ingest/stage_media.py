"""What a stage's `extract` is given: the recording, its sound and its picture, with no store in sight."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from video_context.core.settings import Settings
from video_context.extractors.speech.sound_source import SoundSource, SpeechOptions
from video_context.media import audio
from video_context.media.picture_feed import PictureFeed
from video_context.sources.recording import Recording
from video_context.store.video_record import Video


class Observer(Protocol):
    """Is told how far the work has come. Any of its methods may raise, to stop the work."""

    def progress(self, share: float) -> None:
        """Report the share of the stage that is done."""

    def downloading(self, share: float) -> None:
        """Report the share of the source that is downloaded."""

    def fetching(self, model: str, share: float) -> None:
        """Report the share of a model that is downloaded."""


@dataclass(frozen=True)
class StageMedia:
    """One stage's view of the source that all the stages of a job share."""

    open_recording: Callable[[], Recording]
    read_channels: Callable[..., Iterator[audio.Samples]]
    settings: Settings
    observer: Observer
    output_folder: Path  # for files that `save` needs
    picture: PictureFeed | None  # for a stage that reads the picture, unless the recording has none

    @property
    def recording(self) -> Recording:
        """The local file or the download."""
        return self.open_recording()

    @property
    def duration(self) -> float:
        """The recording's length in seconds, or 1 if that is not known, so that a time can be divided by it."""
        return self.recording.about.duration or 1

    def sound_source(self, options: SpeechOptions) -> SoundSource:
        """Return the sound, with Whisper to transcribe it."""
        observer = self.observer
        return SoundSource(
            self.recording, options, self.settings, observer.progress, observer.fetching, self.read_channels
        )

    def sound_for(self, video: Video) -> SoundSource:
        """Return the sound of the tracks that the video's transcript was made from. `.sound()` yields its samples."""
        transcript = video.transcript
        if not transcript:
            return self.sound_source(SpeechOptions())
        return self.sound_source(
            SpeechOptions(
                transcript.asked_language, asked_tracks=transcript.asked_tracks, known_tracks=transcript.audio_tracks
            )
        )
