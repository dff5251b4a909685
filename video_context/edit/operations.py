"""The operations on edits: timelines, recipes, renders and exports to other editors."""

import secrets
import time
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from video_context.core import arguments as a
from video_context.core import text
from video_context.core.operations import operation
from video_context.core.paging import Paged
from video_context.edit import edit_log, originals, replies, time_limits
from video_context.edit.draft import RecipeOptions
from video_context.edit.edit_log import Step
from video_context.edit.interchange.writer_table import OUTPUT_DESCRIPTION
from video_context.edit.recipe_table import Recipe
from video_context.edit.results import CutPlan, EditExport, EditList, EditState, Render
from video_context.edit.timeline_ops import Op
from video_context.ingest.context import Context
from video_context.jobs import workers
from video_context.sources import local
from video_context.store import edits

EditId = Annotated[str, Field(description="The id from create_edit.")]
Revision = Annotated[int | None, Field(description="Refuse if the edit is no longer at this revision.")]
IdempotencyKey = Annotated[str | None, Field(max_length=200, description="A retry with the same key changes nothing.")]

# An agent changes an edit many times, so those replies show only its first clips.
_PREVIEW_BYTES = 4000
_PLAN_BYTES = 20_000


@operation("edit", reply_bytes=_PREVIEW_BYTES)
def create_edit(
    context: Context,
    name: Annotated[str, Field(max_length=200, description="The edit's name.")] = "Untitled",
    video_ids: Annotated[Sequence[a.Name], Field(description="Start with these videos, whole and in order.")] = (),
    idempotency_key: IdempotencyKey = None,
) -> Paged[EditState]:
    """Start an edit: a timeline of clips that can be changed, undone, rendered and exported."""
    from video_context.edit import steps

    edit_id = f"edit-{edit_log.fingerprint(idempotency_key or secrets.token_hex(), name, list(video_ids))[:12]}"
    edit = steps.start_edit(context, edit_id, text.clean(name), video_ids)
    return replies.describe_edit(edit_log.create(context.notebook, edit))


@operation("edit", read_only=True, preparation="none")
def get_edit(
    context: Context,
    edit_id: Annotated[str | None, Field(description="Leave it out to list all edits.")] = None,
    offset: a.Offset = 0,
) -> Paged[EditState | EditList]:
    """Show an edit's revision, format and clips."""
    if edit_id:
        return replies.describe_edit(edit_log.load(context.notebook, edit_id), offset)
    return replies.list_edits(edits.names(context.notebook), offset)


@operation("edit", reply_bytes=_PREVIEW_BYTES)
def apply_edit_ops(
    context: Context,
    edit_id: EditId,
    ops: Annotated[Sequence[Op], Field(min_length=1, max_length=10_000, description="They are applied in order.")],
    expected_revision: Revision = None,
    idempotency_key: IdempotencyKey = None,
) -> Paged[EditState]:
    """Change an edit. All of the operations apply or none, as one undo step. Picture and sound stay linked, and the
    first clip sets the format.
    """
    from video_context.edit import steps

    edit = edit_log.load(context.notebook, edit_id)
    return replies.describe_edit(steps.apply_batch(context, edit, list(ops), idempotency_key, expected_revision))


@operation("edit", preparation="none", reply_bytes=_PREVIEW_BYTES)
def undo_edit(
    context: Context,
    edit_id: EditId,
    redo: Annotated[bool, Field(description="Redo the last undone step instead.")] = False,
    expected_revision: Revision = None,
    idempotency_key: IdempotencyKey = None,
) -> Paged[EditState]:
    """Undo or redo one step of an edit."""
    step = Step(kind="redo" if redo else "undo", request=edit_log.fingerprint(redo))
    edit = edit_log.load(context.notebook, edit_id)
    return replies.describe_edit(edit_log.append(context.notebook, edit, step, idempotency_key, expected_revision))


@operation("edit", online=True, reply_bytes=_PLAN_BYTES)
def plan_cuts(
    context: Context,
    edit_id: EditId,
    recipe: Annotated[
        Recipe,
        Field(
            description="fillers cuts filler words and false starts. tighten cuts those and silences. "
            "supercut appends every mention of the words."
        ),
    ],
    words: Annotated[
        Sequence[str], Field(max_length=200, description="The quotes to delete or keep, or supercut's query.")
    ] = (),
    apply: Annotated[bool, Field(description="Apply the plan, as one undo step.")] = False,
    video_id: Annotated[a.Name | None, Field(description="Limit supercut to this video.")] = None,
    collection: a.CollectionFilter = None,
    margin_seconds: Annotated[
        float | None,
        Field(ge=0, le=60, description="Keep this much on each side of a silence (0.15) or a mention (1)."),
    ] = None,
    expected_revision: Revision = None,
    idempotency_key: IdempotencyKey = None,
    offset: a.Offset = 0,
    wait_seconds: a.Wait = 45,
) -> Paged[CutPlan]:
    """Plan cuts from the transcript and the sound, and list each with its reason and words. Cuts fall at the
    quietest point between two words. Read the warnings.
    """
    from video_context.edit import planning

    edit = edit_log.load(context.notebook, edit_id)
    seconds = min(wait_seconds, time_limits.MEASURE_SECONDS)
    options = RecipeOptions(list(words), video_id, collection, margin_seconds, seconds)
    return planning.plan_edit(
        context,
        edit,
        recipe,
        options,
        apply=apply,
        key=idempotency_key,
        expected_revision=expected_revision,
        offset=offset,
    )


@operation("edit", online=True)
def render_edit(
    context: Context,
    edit_id: EditId,
    output: Annotated[a.Name, Field(description="A new .mp4, .mov, .mkv, .m4a, .wav, .flac or .mp3 file.")],
    preset: Annotated[a.Preset, Field(description="vertical and square crop the middle.")] = "source",
    captions: Annotated[
        a.CaptionMode, Field(description="burn draws them in the picture; beside writes an .srt file.")
    ] = "none",
    wait_seconds: a.Wait = 0,
) -> Paged[Render]:
    """Render an edit in the background, and check the result. An output name that is taken is refused. Follow it
    with get_render_status.
    """
    from video_context.edit import auto_captions, render_job

    deadline = time.monotonic() + time_limits.TOTAL_WAIT_SECONDS
    edit = edit_log.load(context.notebook, edit_id)
    order = render_job.order_for(edit, local.as_path(output), preset, captions)
    cues = [] if captions == "none" else auto_captions.captions_for(context, edit.timeline)
    hashing = originals.stop_hashing_after(time_limits.HASH_SECONDS)
    render_id = render_job.submit(context.db, context.settings, edit, order, cues, hashing)
    workers.ensure_workers(context.db)
    return get_render_status(context, render_id, min(wait_seconds, max(0, deadline - time.monotonic())))


@operation("edit", preparation="open")
def get_render_status(
    context: Context,
    render_id: Annotated[str, Field(description="The id from render_edit.")],
    wait_seconds: a.Wait = 0,
    cancel: Annotated[bool, Field(description="Stop the render, leaving nothing behind.")] = False,
    return_image: Annotated[bool, Field(description="Once it is done, show the frames at its cuts.")] = False,
) -> Paged[Render]:
    """Follow or cancel a render. Once it is done, this gives the faults found in it and the path of its receipt."""
    from video_context.edit import render_job

    if cancel:
        render_job.cancel(context.db, render_id)
    render_job.wait(context.db, text.clean(render_id), wait_seconds)
    return render_job.status(context.db, text.clean(render_id), return_image)


@operation("edit", destructive=True, online=True)
def export_edit(
    context: Context,
    edit_id: EditId,
    output: Annotated[a.Name, Field(description=OUTPUT_DESCRIPTION)],
    overwrite: Annotated[bool, Field(description="Replace the file if it exists.")] = False,
) -> EditExport:
    """Export an edit for Resolve, Premiere or Final Cut, with notes as markers. The reply lists what the format
    cannot hold.
    """
    from video_context.edit.interchange import exporting

    return exporting.export(context, edit_log.load(context.notebook, edit_id), local.as_path(output), overwrite)


@operation()
def quick_edit(
    context: Context,
    name: str,
    clips: Sequence[a.Name | tuple[a.Name, a.Timestamp, a.Timestamp]] = (),
    recipe: Recipe | None = None,
    words: Sequence[str] = (),
    within: list[a.Name] | None = None,
    collection: a.CollectionFilter = None,
    margin_seconds: float | None = None,
    dry_run: bool = False,
) -> Paged[CutPlan]:
    """Make a new edit of videos, batches or spans, with one recipe applied.

    The same cuts always give the same edit. If another edit has the name, a number is added to it.
    """
    from video_context.edit import planning

    options = RecipeOptions(list(words), within, collection, margin_seconds, wait_seconds=1)
    return planning.plan_new_edit(context, name, clips, recipe, options, save=not dry_run)
