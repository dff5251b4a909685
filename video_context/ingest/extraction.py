"""One source's speech, screen and vectors as records, with no store in sight, so that any machine can make them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from video_context.core import text
from video_context.core.records import Metadata, Screen, ScreenLine, Segment, Signal, Transcript
from video_context.core.settings import Settings
from video_context.extractors import embedding
from video_context.extractors.embedding import Vectors
from video_context.extractors.speech import align, fillers
from video_context.extractors.speech.acquisition import Acquisition, Update
from video_context.extractors.speech.listener import Listener, SpeechOptions
from video_context.media import ffmpeg
from video_context.media.picture_feed import PictureFeed
from video_context.sources.download import Download
from video_context.sources.recording import LocalRecording

KEYFRAMES = "keyframes.mkv"  # in the work folder


class Observer(Protocol):
    def progress(self, share: float) -> None: ...

    def downloading(self, share: float) -> None: ...

    def fetching(self, model: str, share: float) -> None: ...


class Description(NamedTuple):
    about: Metadata
    notes: list[str]
    captions_signature: str
    provider: str
    site_name: str | None
    entries: list[str] | None  # of a playlist


class Seen(NamedTuple):
    screen: Screen
    lines: list[ScreenLine]
    keyframes: list[float]
    notes: list[str]


@dataclass
class Extraction:
    source: Path | str
    folder: Path
    settings: Settings
    observer: Observer

    @cached_property
    def _recording(self) -> LocalRecording | Download:
        if isinstance(self.source, Path):
            return LocalRecording(self.source)
        return Download(self.source, self.folder, self.settings, self.observer.downloading)

    def describe(self) -> Description:
        """A download can add to it."""
        found = self._recording
        site = (found.provider, found.site_name, found.entries) if isinstance(found, Download) else ("file", None, None)
        return Description(found.about, found.notes, found.captions_signature, *site)

    def speech(self, options: SpeechOptions, unfinished: Transcript | None) -> Iterator[Update]:
        return Acquisition(self._listener(options)).updates(unfinished)

    def signal(
        self, name: Signal, options: SpeechOptions, said: list[Segment], language: str | None
    ) -> tuple[bytes, list[Segment]]:
        """Its data, and any segments whose words have new times."""
        listener, duration = self._listener(options), self._recording.about.duration or 1
        if name == "levels":
            return listener.levels(), []
        if name == "words":
            return b"", [
                each
                for run in listener.redecode([s for s in said if not s.words], language, align.aligned)
                for each in run
            ]
        if name == "fillers":
            found = listener.redecode(said, language, fillers.unwritten)
            return json.dumps([word for _, words in found for word in words]).encode(), [
                each for run, _ in found for each in run
            ]
        from video_context.extractors import scenes

        media = self._recording.picture()
        boundaries = (
            None
            if media.video is None
            else scenes.boundaries(PictureFeed(media.path, media.video), duration, self.observer.progress)
        )
        return json.dumps(boundaries).encode(), []

    def _listener(self, options: SpeechOptions) -> Listener:
        return Listener(self._recording, options, self.settings, self.observer.progress, self.observer.fetching)

    def screen(self, language: str | None) -> Seen:
        media, about = self._recording.picture(), self._recording.about
        if media.video is None:
            return Seen(Screen(engine=None), [], [], [])
        from video_context.extractors.screen import ocr, scan

        language = language or about.language or text.guess_language(about.title)
        engine, note = ocr.load(self.settings, language, self.observer.fetching)
        find_ffmpeg, target = partial(ffmpeg.executable, self.settings), self.folder / KEYFRAMES
        found = scan.scan(
            PictureFeed(media.path, media.video),
            about.duration or 1,
            engine,
            find_ffmpeg,
            target,
            self.observer.progress,
        )
        notes = [note] if note else []
        if found.damage.matters or not found.keyframes:
            lost = found.damage.seconds if found.keyframes else about.duration
            notes.append(f"The picture is damaged: at least {lost:.1f} s could not be decoded.")
        lines = sum(line.searchable for line in found.lines)
        screen = Screen(engine=engine.name, frame_count=len(found.keyframes), line_count=lines, language=language)
        return Seen(screen, found.lines, found.keyframes, notes)

    def embed(self, model: str | None, texts: list[str]) -> Vectors:
        return embedding.load(self.settings, model, self.observer.fetching).embed(texts)


Extractor = Callable[[Path | str, Path, Settings, Observer], Extraction]
