"""Deciding which stages a video needs, and in which order they run."""

import logging

from video_context.core.errors import VideoContextError
from video_context.ingest.registry import STAGES
from video_context.ingest.stage import Stage, VideoState
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)


def stages_for_ingest(visual: bool, embed: bool) -> list[str]:
    """Return the names of the stages that an ingest asks for."""
    names = []
    for stage in STAGES.values():
        is_declined = (stage.reads == "picture" and not visual) or (stage.name == "vectors" and not embed)
        if not stage.on_demand and not is_declined:
            names.append(stage.name)
    return names


def with_requirements(names: list[str]) -> list[Stage]:
    """Return the named stages and the on-demand stages that they require, in the registry's order."""
    wanted = set(names)
    if unknown := wanted - STAGES.keys():
        problem = f"The worker is of another release, which has no stage {', '.join(sorted(unknown))}."
        raise VideoContextError("BINARY_MISSING", problem, "Try again in a minute, when it has exited.")
    for stage in reversed(STAGES.values()):
        if stage.name in wanted:
            wanted |= {name for name in stage.requires if STAGES[name].on_demand}
    return [stage for stage in STAGES.values() if stage.name in wanted]


def plan(state: VideoState, names: list[str]) -> list[Stage]:
    """Return those of the named stages that have to run, in the registry's order."""
    planned: list[Stage] = []
    for stage in with_requirements(names):
        if reason := _why_needed(state, stage, planned):
            logger.debug("%s needs the stage %s: %s.", state.video.id, stage.name, reason)
            planned.append(stage)
    return planned


def _why_needed(state: VideoState, stage: Stage, planned: list[Stage]) -> str | None:
    if state.options.force:
        return "it is forced"
    if not stage.has_result(state):
        return "it has no whole result"
    if state.is_outdated(stage):
        return f"its result is of version {state.versions[stage.name]}, not {stage.version}"
    for earlier in planned:
        if stage.depends_on(earlier):
            return f"it depends on {earlier.name}"
    return stage.why_stale(state)


def missing_result(video: Video, required: Stage) -> VideoContextError:
    """Return the error for a stage that cannot run because a stage that it requires has no whole result."""
    return VideoContextError(
        "STAGE_NOT_READY", f"That needs {video.id}'s whole {required.result_name}.", required.how_to_get
    )


def needs_source(stages: list[Stage]) -> bool:
    """Tell whether any of the stages reads the video's file or download."""
    return any(stage.reads != "nothing" for stage in stages)


def passes(stages: list[Stage]) -> list[list[Stage]]:
    """Put the stages into groups that run one after another. The stages of a group share one decode of the picture.

    Stages that read the picture wait for as long as any other can run, so that as many as possible run together.
    """
    groups: list[list[Stage]] = []
    waiting = list(stages)
    while waiting:
        ready = [stage for stage in waiting if not any(stage.depends_on(other) for other in waiting)]
        others = [stage for stage in ready if stage.reads != "picture"]
        if others:
            group = others[:1]
        else:
            group = ready
            groups += [[stage] for stage in waiting if stage.runs_early]
        groups.append(group)
        waiting = [stage for stage in waiting if stage not in group]
    return groups
