"""Running stages' `extract` on a cluster. The machine that has a job's download or sound gets its further stages."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from video_context.core import settings as configuration
from video_context.core.errors import VideoContextError
from video_context.core.settings import Settings
from video_context.ingest.extraction import OUTPUT_FOLDER, LocalExtraction, Outcome, SourceDescription, Task
from video_context.ingest.registry import STAGES
from video_context.ingest.stage_media import Observer
from video_context.jobs.cluster import Cluster
from video_context.jobs.runner import storable_error

# What decides the result travels with the task. Folders, programs and cookies are each machine's own.
_SHARED_SETTINGS = {
    "max_video_height",
    "asr_model",
    "ocr_backend",
    "ocr_language",
    "embed_backend",
    "allow_private_urls",
}
_ABANDONED_SECONDS = 3600  # A job whose driver has been silent for this long has lost it.


class _RemoteJob(NamedTuple):
    """What a machine needs to know to work on a job."""

    token: str
    source: Path | str
    settings: dict[str, Any]


class _Reply(NamedTuple):
    outcomes: list[Outcome]
    description: SourceDescription | None
    files: dict[str, bytes]  # that the stages wrote to their output folder


class ClusterExtraction:
    """The driver's side. Each group of stages is one task."""

    def __init__(
        self, source: Path | str, folder: Path, settings: Settings, observer: Observer, cluster: Cluster
    ) -> None:
        self._job = _RemoteJob(uuid4().hex, source, settings.model_dump(include=_SHARED_SETTINGS))
        self._folder = folder
        self._observer = observer
        self._cluster = cluster
        self._description: SourceDescription | None = None
        self._machines: set[str] = set()  # that have worked on the job
        self._lost_a_task = False  # Then it is not known which machine has begun it.
        self._machine_with_media: str | None = None

    def describe(self) -> SourceDescription:
        """Return what the source says of itself."""
        if not self._description:
            self._description, _ = self._call("describe", partial(_describe, self._job), None)
        return self._description

    def run(self, tasks: list[Task]) -> list[Iterable[Any]]:
        """Run the tasks on one machine, and bring their outputs and files here."""
        versions = {task.stage: STAGES[task.stage].version for task in tasks}
        reads_source = _reads_source(tasks)
        function = partial(_run, self._job, tasks, versions)
        reply, machine = self._call("-".join(versions), function, self._machine_with_media if reads_source else None)
        if reads_source and (isinstance(self._job.source, str) or any(task.share_sound for task in tasks)):
            self._machine_with_media = machine
        if reply.description and (not self._description or reply.description.about.duration):
            self._description = reply.description
        (self._folder / OUTPUT_FOLDER).mkdir(exist_ok=True)
        for name, data in reply.files.items():
            (self._folder / OUTPUT_FOLDER / Path(name).name).write_bytes(data)
        return [outcome.replay() for outcome in reply.outcomes]

    def close(self) -> None:
        """Have the machines delete the job's files."""
        self._cluster.notify(partial(_forget, self._job.token), None if self._lost_a_task else self._machines)

    def _call[Returned](self, name: str, function: Callable[[], Returned], machine: str | None) -> tuple[Returned, str]:
        try:
            result, ran_on = self._cluster.call(name, function, machine, partial(self._observer.progress, 0))
        except BaseException:
            self._lost_a_task = True
            raise
        self._machines.add(ran_on)
        return result, ran_on


def _reads_source(tasks: list[Task]) -> bool:
    return any(STAGES[task.stage].reads != "nothing" for task in tasks)


class _Workspace:
    """A machine's side: what it keeps of one job between tasks."""

    def __init__(self, job: _RemoteJob) -> None:
        # The folder is deleted when the last task that uses this object has ended.
        self._directory = tempfile.TemporaryDirectory(prefix="video-context-")
        self.folder = Path(self._directory.name)
        self.extraction = LocalExtraction(job.source, self.folder, configuration.load(**job.settings), _NoObserver())
        self.idle_since: float | None = None


class _NoObserver:
    def progress(self, share: float) -> None: ...

    def downloading(self, share: float) -> None: ...

    def fetching(self, model: str, share: float) -> None: ...


_workspaces: dict[str, _Workspace] = {}


@contextmanager
def _workspace(job: _RemoteJob) -> Iterator[_Workspace]:
    for token, other in list(_workspaces.items()):
        if token != job.token and other.idle_since and time.monotonic() - other.idle_since > _ABANDONED_SECONDS:
            _forget(token)
    workspace = _workspaces.get(job.token) or _Workspace(job)
    _workspaces[job.token] = workspace
    workspace.idle_since = None
    try:
        yield workspace
    finally:
        workspace.idle_since = time.monotonic()


def _forget(token: str) -> None:
    _workspaces.pop(token, None)


def _describe(job: _RemoteJob) -> SourceDescription:
    with _workspace(job) as workspace:
        return workspace.extraction.describe()


def _run(job: _RemoteJob, tasks: list[Task], versions: dict[str, int]) -> _Reply:
    for name, version in versions.items():
        if name not in STAGES or STAGES[name].version != version:
            problem = f"A machine of the cluster lacks version {version} of the stage {name}."
            raise VideoContextError("BINARY_MISSING", problem, "Install the same video-context on all of them.")
    with _workspace(job) as workspace:
        return _extract(workspace, tasks)


def _extract(workspace: _Workspace, tasks: list[Task]) -> _Reply:
    outcomes = []
    for task, outputs in zip(tasks, workspace.extraction.run(tasks), strict=True):
        outcome = Outcome.collect(outputs)
        if outcome.error:  # A library's own exception may not survive the journey.
            outcome = outcome._replace(error=storable_error(outcome.error, STAGES[task.stage].error_code))
        outcomes.append(outcome)
    files = {}
    for path in (workspace.folder / OUTPUT_FOLDER).iterdir():
        files[path.name] = path.read_bytes()
        path.unlink()
    has_outputs = any(outcome.error is None for outcome in outcomes)
    return _Reply(outcomes, workspace.extraction.describe() if has_outputs and _reads_source(tasks) else None, files)
