"""Running a video's planned stages, and saving their results. One that fails leaves the others' results usable."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from video_context.core.errors import RateLimited, VideoContextError
from video_context.ingest import planner
from video_context.ingest.extraction import OUTPUT_FOLDER, Task
from video_context.ingest.job_source import JobSource
from video_context.ingest.payloads import MeasurePayload, StagesPayload
from video_context.ingest.registry import STAGES
from video_context.ingest.stage import Stage, StageContext
from video_context.jobs.runner import RunningJob, storable_error
from video_context.store import videos

logger = logging.getLogger(__name__)

_STAGES_SHARE = 0.99  # of a job; the rest is tidying up
# After these, no further stage would fare better.
_FATAL_CODES = ("INSUFFICIENT_DISK", "CACHE_WRITE_FAILED", "INGEST_INTERRUPTED", "LIMIT_EXCEEDED")


class Pipeline:
    """The stages of one job. `errors` holds the failure of each stage whose last try failed."""

    def __init__(self, running: RunningJob, source: JobSource) -> None:
        self.errors: dict[str, VideoContextError] = {}
        self._running = running
        self._source = source

    def run(self, payload: StagesPayload) -> None:
        """Run those of the payload's stages whose results the video lacks."""
        stages = planner.plan(self._context(payload), payload.stages)
        if planner.needs_source(stages):
            self._source.open()
        groups = planner.passes(stages)
        share_sound = sum(stage.reads == "sound" for stage in stages) > 1
        reporter = self._running.reporter
        for index, group in enumerate(groups):
            runs_again = group in groups[index + 1 :]
            if runs_again and group[0].has_result(self._context(payload)):
                continue
            share_of_rest = _relative_time([group]) / _relative_time(groups[index:])
            until = reporter.share_done + share_of_rest * (_STAGES_SHARE - reporter.share_done)
            reporter.begin(group[0].activity, until)
            self._run_group(payload, group, share_sound)
        if payload.options.force and planner.needs_source(stages) and not self.errors:
            self._invalidate_on_demand_results(payload)

    def _run_group(self, payload: StagesPayload, group: list[Stage], share_sound: bool) -> None:
        tasks = []
        for stage in group:
            self.errors.pop(stage.name, None)
            with self._recording_failure([stage]):
                context = self._context(payload)
                _check_requirements(context, stage)
                tasks.append(Task(stage.name, stage.prepare(context), share_sound))
        prepared = [STAGES[task.stage] for task in tasks]
        with self._recording_failure(prepared):
            all_outputs = self._source.extraction.run(tasks) if tasks else []
            for stage, outputs in zip(prepared, all_outputs, strict=True):
                with self._recording_failure([stage]):
                    self._save(payload, stage, outputs)
        if not isinstance(payload, MeasurePayload):  # whose failure goes to its caller
            for stage in group:
                self._note_outcome(payload, stage)

    def _save(self, payload: StagesPayload, stage: Stage, outputs: Iterable[Any]) -> None:
        """Save all of the outputs in one transaction, or each in its own for a stage that can resume."""
        parts = ([output] for output in outputs) if stage.replaces_own_result else [list(outputs)]
        for part in parts:
            if stage.reads != "nothing":
                self._source.check_unchanged()
            with self._running.reporter.writing():
                self._context(payload).store(stage, part)
        if stage.reads != "nothing":
            self._source.store_description()

    @contextmanager
    def _recording_failure(self, stages: list[Stage]) -> Iterator[None]:
        """Count what the block raises as those stages' failure, and go on unless it is fatal."""
        try:
            yield
        except Exception as failure:
            for stage in stages:
                error = storable_error(failure, stage.error_code)
                logger.debug("The stage %s failed: %s", stage.name, error)
                self.errors[stage.name] = error
                if error.code in _FATAL_CODES:
                    raise error from None
                if isinstance(error, RateLimited):
                    self._source.stop_batch_at_rate_limit()

    def _note_outcome(self, payload: StagesPayload, stage: Stage) -> None:
        """Put a stage's failure into the video's notes, or take an earlier one out."""
        with self._running.reporter.writing():
            context = self._context(payload)
            notes = []
            if error := self.errors.get(stage.name):
                consequence = "What was stored before is kept." if stage.has_result(context) else stage.if_failed
                notes.append(f"{consequence} {error}")
            videos.set_notes(context.db, context.video, f"{stage.name} failure", notes)

    def _invalidate_on_demand_results(self, payload: StagesPayload) -> None:
        """Have what a forced ingest leaves untouched measured again when it is next needed."""
        with self._running.reporter.writing():
            context = self._context(payload)
            for stage in STAGES.values():
                has_new_inputs = any(stage.depends_on(STAGES[name]) for name in payload.stages)
                if stage.on_demand and not has_new_inputs:
                    stage.invalidate(context.db, context.video)

    def _context(self, payload: StagesPayload) -> StageContext:
        running = self._running
        return StageContext(
            db=running.db,
            video=self._source.video,
            options=payload.options,
            settings=running.settings,
            notebook=running.notebook,
            stages=STAGES,
            requested=payload.stages,
            job_id=running.job.id,
            output_folder=running.folder / OUTPUT_FOLDER,
            captions_signature=lambda: self._source.extraction.describe().captions_signature,
            on_rate_limit=self._source.stop_batch_at_rate_limit,
        )


def _relative_time(groups: list[list[Stage]]) -> float:
    return sum(stage.relative_time for group in groups for stage in group)


def _check_requirements(context: StageContext, stage: Stage) -> None:
    for name in stage.requires:
        if not STAGES[name].has_result(context):
            raise planner.missing_result(context.video, STAGES[name])
