"""Progress bars on stderr while jobs run or models download."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress
from video_context.edit import results as edit_results
from video_context.ingest.results import IngestStart, IngestStatus
from video_context.library import Library

if TYPE_CHECKING:
    from rich.progress import Progress

_REFRESH_SECONDS = 0.25
_MOST_BARS = 8
_LABEL_CHARACTERS = 40


def _bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(24), TaskProgressColumn(), TimeRemainingColumn()
    stage = TextColumn("{task.fields[stage]}", markup=False, style="dim")
    return Progress(
        *columns, stage, console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=900
    )


def open_library() -> Library:
    """Return the user's library. If its first use has to upgrade the index, that shows its progress."""
    library = Library()
    command = click.get_current_context()
    bars: Progress | None = None

    def report(share: float) -> None:
        nonlocal bars
        if bars is None:
            click.echo("Upgrading the index to this release's format. That is done once.", err=True)
            bars = _bars()
            bars.add_task("Upgrading", stage="", total=1)
            bars.start()
            command.call_on_close(bars.stop)
        bars.update(bars.task_ids[0], completed=share)
        if share >= 1:
            bars.stop()

    library.context.db.on_migration_progress = report
    return library


def follow(library: Library, started: list[IngestStart]) -> list[IngestStart]:
    """Wait for the jobs, and return how they ended. Ctrl-C stops those that this command started."""
    latest = list(started)
    if not any(state.running for state in latest):
        return latest
    try:
        with _bars() as bars:
            tasks: dict[str, Any] = {}
            while running := [index for index, state in enumerate(latest) if state.running]:
                for index in running:
                    wait_seconds = _REFRESH_SECONDS if index == running[0] else 0
                    state = library.get_ingest_status(latest[index].video_id, wait_seconds)
                    latest[index] = latest[index].model_copy(update={**dict(state), "next": state.next_step()})
                rows = {row.key: row for index in running[:_MOST_BARS] for row in _rows(latest[index])}
                for key in tasks.keys() - rows.keys():
                    bars.remove_task(tasks.pop(key))
                for key, row in rows.items():
                    if key not in tasks:
                        tasks[key] = bars.add_task("", stage="")
                    bars.update(tasks[key], description=row.label, completed=row.percent, stage=row.stage)
    except KeyboardInterrupt:
        for state in started:
            if not state.already_running:
                library.stop_ingest(state.video_id)
        raise
    return latest


class _Row(NamedTuple):
    key: str
    label: str
    percent: int
    stage: str


def _rows(state: IngestStatus) -> Iterator[_Row]:
    batch = state.batch
    stage = f"{batch.done + batch.failed} of {batch.total}" if batch else state.stage
    yield _Row(state.video_id, state.title[:_LABEL_CHARACTERS], state.progress_pct, stage)
    for entry in batch.running if batch else []:
        file_name = PureWindowsPath(entry.source).name  # which splits at both kinds of slash
        yield _Row(entry.source, f"  {file_name}"[:_LABEL_CHARACTERS], entry.progress_pct, entry.stage)


def follow_render(library: Library, state: edit_results.Render) -> edit_results.Render:
    """Wait for a render, and return how it ended. Ctrl-C cancels it."""
    try:
        with _bars() as bars:
            task = bars.add_task("Rendering", stage="")
            while state.running:
                state = library.get_render_status(state.render_id, _REFRESH_SECONDS)
                bars.update(task, completed=state.progress_pct, stage=state.stage)
    except KeyboardInterrupt:
        library.get_render_status(state.render_id, cancel=True)
        raise
    return state


def retry_while_measuring[Outcome](action: Callable[[], Outcome]) -> Outcome:
    """Call again for as long as a worker is still measuring what the call needs."""
    with _bars() as bars:
        task = None
        while True:
            try:
                return action()
            except VideoContextError as error:
                if error.code != "STAGE_NOT_READY" or not error.retryable:
                    raise
                if task is None:
                    task = bars.add_task("Measuring", total=None, stage="")
                bars.update(task, stage=error.problem)


@contextmanager
def downloads() -> Iterator[ModelProgress]:
    """Yield a callback that shows the download of a model."""
    with _bars() as bars:
        task = bars.add_task("Loading the models", stage="", total=1)
        yield lambda model, share: bars.update(task, description=model, completed=share)
