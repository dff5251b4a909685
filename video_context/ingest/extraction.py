"""Running stages' `extract` in this process, on one source that they share."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from video_context.core.records import Metadata
from video_context.core.settings import Settings
from video_context.ingest.registry import STAGES
from video_context.ingest.shared_sound import SharedSound
from video_context.ingest.stage_media import Observer, StageMedia
from video_context.media import audio, picture_feed
from video_context.media.picture_feed import PictureFeed
from video_context.sources.download import Download
from video_context.sources.recording import LocalRecording

OUTPUT_FOLDER = "output"  # inside a job's folder


class SourceDescription(NamedTuple):
    """What a source says of itself. A download can add to it."""

    about: Metadata
    notes: list[str]
    captions_signature: str
    provider: str = "file"
    site_name: str | None = None
    entries: list[str] | None = None  # of a playlist


class Task(NamedTuple):
    """One stage, with what its `prepare` returned."""

    stage: str
    inputs: Any
    share_sound: bool  # Another stage of the job reads the sound too.


class Extraction(Protocol):
    """Extracts from one source, here or on a cluster."""

    def describe(self) -> SourceDescription:
        """Return what the source says of itself."""

    def run(self, tasks: list[Task]) -> list[Iterable[Any]]:
        """Return each task's outputs. A stage's failure is raised when its outputs are read."""

    def close(self) -> None:
        """Give up whatever is held for the job."""


class LocalExtraction:
    """Opens or downloads its source once, when a stage first needs it."""

    def __init__(self, source: Path | str, folder: Path, settings: Settings, observer: Observer) -> None:
        self._source = source
        self._folder = folder
        self._settings = settings
        self._observer = observer
        self._shared_sound = SharedSound(folder)

    @cached_property
    def _recording(self) -> LocalRecording | Download:
        if isinstance(self._source, Path):
            return LocalRecording(self._source)
        return Download(self._source, self._folder, self._settings, self._observer.downloading)

    def describe(self) -> SourceDescription:
        """Return what the source says of itself."""
        found = self._recording
        description = SourceDescription(found.about, found.notes, found.captions_signature)
        if isinstance(found, Download):
            return description._replace(provider=found.provider, site_name=found.site_name, entries=found.entries)
        return description

    def run(self, tasks: list[Task]) -> list[Iterable[Any]]:
        """Run one task, whose outputs come as they are made, or several that read the picture, side by side."""
        (self._folder / OUTPUT_FOLDER).mkdir(exist_ok=True)
        if len(tasks) == 1:
            return [self._run_alone(tasks[0])]
        media = self._recording.picture()
        if media.video is None:
            return [self._extract(task, None) for task in tasks]
        with (
            ThreadPoolExecutor(len(tasks)) as pool,
            picture_feed.open_feeds(media.path, media.video, len(tasks)) as feeds,
        ):
            outcomes = list(pool.map(self._run_on_feed, tasks, feeds))
        return [outcome.replay() for outcome in outcomes]

    def close(self) -> None:
        """Do nothing: the files go with the job's folder."""

    def _run_alone(self, task: Task) -> Iterator[Any]:
        feed = None
        if STAGES[task.stage].reads == "picture":
            media = self._recording.picture()
            if media.video is not None:
                feed = PictureFeed(media.path, media.video)
        yield from self._extract(task, feed)

    def _run_on_feed(self, task: Task, feed: PictureFeed) -> Outcome:
        with closing(feed):
            return Outcome.collect(self._extract(task, feed))

    def _extract(self, task: Task, feed: PictureFeed | None) -> Iterator[Any]:
        media = StageMedia(
            open_recording=lambda: self._recording,
            read_channels=self._shared_sound.read_channels if task.share_sound else audio.read_channels,
            settings=self._settings,
            observer=self._observer,
            output_folder=self._folder / OUTPUT_FOLDER,
            picture=feed,
        )
        yield from STAGES[task.stage].extract(media, task.inputs)


class Outcome(NamedTuple):
    """The outputs of a task that has run, and the error that ended it, if one did."""

    outputs: list[Any]
    error: Exception | None

    @classmethod
    def collect(cls, outputs: Iterable[Any]) -> Outcome:
        """Run a task to its end."""
        collected = []
        try:
            for output in outputs:
                collected.append(output)
        except Exception as error:
            return cls(collected, error)
        return cls(collected, None)

    def replay(self) -> Iterator[Any]:
        """Yield the outputs, and then raise the error."""
        yield from self.outputs
        if self.error:
            raise self.error
