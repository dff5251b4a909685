"""What a stage is. A stage extracts one kind of result from a video, and stores it. `registry.py` lists them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from video_context.core.errors import Code
from video_context.core.records import Event, Passage, Span
from video_context.core.settings import Settings
from video_context.ingest.payloads import StageOptions
from video_context.models.needs import ModelNeed
from video_context.store import events, passages, stage_results
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia


class Finding(NamedTuple):
    """One fact. `fields` holds what else `Fact` in results.py shows of it."""

    start: float
    end: float
    fields: dict[str, Any]


@dataclass(frozen=True)
class FactKind:
    """One value of `get_facts`' kind."""

    name: str
    stages: tuple[str, ...]  # that must have run first
    find: Callable[[Database, Video, Span], list[Finding]]  # in order of time; it may go beyond the span
    note: Callable[[Database, Video], str | None] = lambda _db, _video: None


@dataclass(frozen=True)
class VideoState:
    """What a stage may consult to say whether it has to run."""

    db: Database
    video: Video
    options: StageOptions
    settings: Settings

    @cached_property
    def versions(self) -> dict[str, int]:
        """The version of each stage that has stored a result."""
        return stage_results.versions(self.db, self.video.key)

    def is_outdated(self, stage: Stage) -> bool:
        """Tell whether the stored result is that of an earlier version of the stage."""
        return self.versions.get(stage.name, stage.version) < stage.version


@dataclass(frozen=True)
class StageContext(VideoState):
    """What a stage prepares and saves with, in the process that writes the index."""

    notebook: Notebook
    stages: Mapping[str, Stage]  # the registry
    requested: list[str]  # the stages that the job is asked for
    job_id: int
    output_folder: Path  # holds the files that the stage wrote to its media's output_folder
    captions_signature: Callable[[], str]  # of the caption files beside the source
    on_rate_limit: Callable[[], None]  # to be called if the site refused something that the stage could do without

    def invalidate_dependents(self, stage: Stage) -> None:
        """Remove the results that were made from the stage's result, and those that were made from these."""
        for other in self.stages.values():
            if other.depends_on(stage):
                other.invalidate(self.db, self.video)
                self.invalidate_dependents(other)

    def store(self, stage: Stage, outputs: Iterable[Any]) -> None:
        """Save a stage's outputs in place of its earlier result, inside the caller's transaction."""
        if not stage.replaces_own_result:
            stage.clear(self.db, self.video)
            self.invalidate_dependents(stage)
        for output in outputs:
            stage.save(self, output)
        stage_results.record(self.db, self.video.key, stage.name, stage.version)


class Stage(ABC):
    """A stage runs in three steps, of which only the first and the last may touch the store.

    `prepare` gathers its inputs. `extract` turns those and the media into outputs, here or on a cluster, so both must
    be picklable. `save` stores each output. A stage's module is imported at start-up, so it imports numpy, decoders,
    models and `indexing` only inside its functions.
    """

    name: ClassVar[str]
    # Raise this when the stage gives better results. It, and what depends on it, is then redone when next asked for.
    version: ClassVar[int] = 1
    reads: ClassVar[Literal["picture", "sound", "nothing"]]
    requires: ClassVar[tuple[str, ...]] = ()  # the stages without whose results it cannot run
    uses: ClassVar[tuple[str, ...]] = ()  # further stages whose results it reads, where there are any
    on_demand: ClassVar[bool] = True  # It runs when something needs it, rather than in every ingest.
    searchable: ClassVar[bool] = False  # It stores passages, which then need vectors.
    models: ClassVar[tuple[ModelNeed, ...]] = ()
    facts: ClassVar[tuple[FactKind, ...]] = ()

    # Each output is saved as it comes, and `save` itself decides what it replaces. Such a stage can resume.
    replaces_own_result: ClassVar[bool] = False
    # It also runs before the picture is read, so that what is stored by then need not wait for that.
    runs_early: ClassVar[bool] = False

    relative_time: ClassVar[float] = 1  # beside the other stages of a job, for the progress bar
    error_code: ClassVar[Code] = "UNSUPPORTED_MEDIA"
    if_failed: ClassVar[str] = "Some facts could not be measured."  # for the status of an ingest
    how_to_get: ClassVar[str] = "Ingest it again."  # for a stage that requires this one, and finds no result

    @property
    def activity(self) -> str:
        """What a job's status shows while the stage runs."""
        return f"measuring {self.name}"

    @property
    def result_name(self) -> str:
        """What messages call its result."""
        return self.name

    def depends_on(self, other: Stage) -> bool:
        """Tell whether this stage's result is made from the other's."""
        return other.name in self.requires or other.name in self.uses

    def has_result(self, state: VideoState) -> bool:
        """Tell whether a whole result is stored, of whichever version."""
        return self.name in state.versions

    def why_stale(self, state: VideoState) -> str | None:
        """Say why a stored result of the current version will not do, or return None if it will."""
        return None

    def prepare(self, context: StageContext) -> Any:
        """Return what `extract` needs to know from the store. By default that is the video's record."""
        return context.video

    @abstractmethod
    def extract(self, media: StageMedia, inputs: Any) -> Iterable[Any]:
        """Yield the outputs, and report progress to `media`."""

    @abstractmethod
    def save(self, context: StageContext, output: Any) -> None:
        """Store one output, inside the caller's transaction."""

    @abstractmethod
    def clear(self, db: Database, video: Video) -> None:
        """Remove the stored result, inside the caller's transaction."""

    def invalidate(self, db: Database, video: Video) -> None:
        """Remove a result whose inputs have been replaced, so that the stage runs again."""
        self.clear(db, video)
        stage_results.forget(db, video.key, self.name)


class EventStage(Stage):
    """A stage that finds timed events. They are stored, and listed by `get_facts`, under the stage's name."""

    def __init_subclass__(cls) -> None:
        if "facts" not in vars(cls):
            cls.facts = (FactKind(cls.name, (cls.name,), cls._find),)

    def extract(self, media: StageMedia, inputs: Any) -> Iterable[list[Event]]:
        """Yield all of the events as one output."""
        yield list(self.find_events(media, inputs))

    @abstractmethod
    def find_events(self, media: StageMedia, video: Video) -> Iterable[Event]:
        """Yield the events that the media holds."""

    def save(self, context: StageContext, output: list[Event]) -> None:
        """Store the events."""
        events.add(context.db, context.video.key, self.name, output)

    def clear(self, db: Database, video: Video) -> None:
        """Remove the events."""
        events.clear(db, video.key, self.name)

    @classmethod
    def _find(cls, db: Database, video: Video, span: Span) -> list[Finding]:
        return [
            Finding(e.start, e.end, {"label": e.label, "score": e.score, "bbox": e.box, "track": e.track})
            for e in events.within(db, video.key, cls.name, span)
        ]


class PassageStage(Stage):
    """A stage that finds timed text, which is searched by words and by meaning under the stage's name."""

    on_demand = False  # A search runs no stage, so the ingest has to.
    searchable = True

    def extract(self, media: StageMedia, inputs: Any) -> Iterable[list[Passage]]:
        """Yield all of the passages as one output."""
        yield list(self.find_passages(media, inputs))

    @abstractmethod
    def find_passages(self, media: StageMedia, video: Video) -> Iterable[Passage]:
        """Yield the passages that the media holds, in order of time."""

    def save(self, context: StageContext, output: list[Passage]) -> None:
        """Store the passages. The vectors stage then embeds them."""
        from video_context.ingest import indexing

        indexing.store_passages(context.db, context.video.key, self.name, output)

    def clear(self, db: Database, video: Video) -> None:
        """Remove the passages, with their vectors."""
        passages.clear(db, video.key, self.name)
