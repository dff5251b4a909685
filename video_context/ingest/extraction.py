"""A recording's speech and screen as records, with no store in sight."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from video_context import text
from video_context.ingest.acquire import Acquisition, Update, Wish
from video_context.records import Fetching, Progress, Screen, ScreenLine, Transcript
from video_context.settings import Settings
from video_context.sources.recording import Recording
from video_context.toolchain import choices


class Seen(NamedTuple):
    screen: Screen
    lines: list[ScreenLine]
    keyframes: list[float]
    notes: list[str]


@dataclass
class Extraction:
    recording: Recording
    settings: Settings
    progress: Progress
    fetching: Fetching

    def speech(self, wish: Wish, unfinished: Transcript | None) -> Iterator[Update]:
        return Acquisition(self.recording, wish, self.settings, self.progress, self.fetching).updates(unfinished)

    def screen(self, language: str | None, keyframes: Path) -> Seen:
        media, about = self.recording.picture(), self.recording.about
        if media.video is None:
            return Seen(Screen(engine=None), [], [], [])
        from video_context.screen import ocr, scan

        language = language or about.language or text.guess_language(about.title)
        engine, note = ocr.load(self.settings, language, self.fetching)
        found = scan.scan(
            media.path,
            media.video,
            about.duration or 1,
            engine,
            lambda: choices.ffmpeg(self.settings),
            keyframes,
            self.progress,
        )
        notes = [note] if note else []
        if found.damage.matters or not found.keyframes:
            lost = found.damage.seconds if found.keyframes else about.duration
            notes.append(f"The picture is damaged: at least {lost:.1f} s could not be decoded.")
        screen = Screen(
            engine=engine.name,
            frame_count=len(found.keyframes),
            line_count=sum(line.searchable for line in found.lines),
            language=language,
        )
        return Seen(screen, found.lines, found.keyframes, notes)
