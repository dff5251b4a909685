"""The supercut recipe: a clip for every mention of some words."""

import logging
from typing import NamedTuple

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.edit import steps, timeline_ops, word_boundaries
from video_context.edit.draft import DraftPlan, RecipeOptions
from video_context.edit.measured_speech import measure_videos
from video_context.edit.timeline import Timeline
from video_context.ingest.context import Context
from video_context.search.operations import mentions, search_videos
from video_context.search.results import Hit
from video_context.sources import naming

logger = logging.getLogger(__name__)

_DEFAULT_MARGIN_SECONDS = 1
_MOST_HITS_BY_MEANING = 20


class _HitClip(NamedTuple):
    hit: Hit  # the first in the clip
    start: float
    end: float


def plan_supercut(context: Context, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Append a clip for every hit of the query."""
    query = " ".join(options.words)
    hits, _ = _find_hits(context, query, options)
    measure_videos(context, [hit.video_id for hit in hits], options.wait_seconds)
    hits, warning = _find_hits(context, query, options)  # Measuring has given them their words' times.

    plan = DraftPlan(warnings=[warning] if warning else [])
    margin = _DEFAULT_MARGIN_SECONDS if options.margin_seconds is None else options.margin_seconds
    position = timeline.seconds(timeline.length)
    for hit, start, end in _clips_around(context, hits, margin):
        reason = steps.hit_reason(query, hit)
        plan.batch.append(timeline_ops.Add(op="add", video_id=hit.video_id, start=start, end=end, reason=reason))
        plan.list_cut((position, position + end - start), hit.video_id, start, "added", hit.snippet)
        position += end - start
    return plan


def _find_hits(context: Context, query: str, options: RecipeOptions) -> tuple[list[Hit], str | None]:
    """Return where the words are said. Failing that, return other matches, with a warning that says so."""
    exact = mentions(context, query, options.videos, options.collection).whole().hits
    spoken = [hit for hit in exact if hit.kind == "speech"]
    logger.debug("The supercut's query has %d exact hits, of which %d are spoken.", len(exact), len(spoken))
    if spoken:
        return spoken, None
    never_said = f"{text.clean(query)[:200]!r} is never said."
    if exact:
        return exact, f"{never_said} These clips are where it is on screen or in a note."

    found = search_videos(context, query, options.videos, _MOST_HITS_BY_MEANING, options.collection).whole()
    if found.weak or not found.hits:
        raise VideoContextError(
            "INVALID_ARGUMENT", f"{never_said} Nothing matches that query well.", "Try it with search_videos."
        )
    good = [hit for hit in found.hits if hit.matched == "both"] or found.hits[:1]
    logger.debug("The supercut takes %d of %d hits of a ranked search.", len(good), len(found.hits))
    example = text.shortened(good[0].snippet, 200)
    warning = f"{never_said} These clips match other words, which may mean something else, such as {example!r}."
    return sorted(good, key=lambda hit: (hit.video_id, hit.timestamp_seconds)), warning


def _clips_around(context: Context, hits: list[Hit], margin: float) -> list[_HitClip]:
    """Return a span of whole words around each hit. Hits that run into each other share one."""
    clips: list[_HitClip] = []
    for hit in hits:
        video = naming.require(context.db, hit.video_id)
        start, end = word_boundaries.around_words(context.db, video, steps.hit_span(hit), margin)
        previous = clips[-1] if clips else None
        if previous and previous.hit.video_id == hit.video_id and previous.start <= start <= previous.end:
            clips[-1] = previous._replace(end=max(previous.end, end))
        else:
            clips.append(_HitClip(hit, start, end))
    return clips
