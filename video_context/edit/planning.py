"""Running a recipe on an edit, and saving its plan as a step if that is asked for."""

from collections.abc import Sequence

from video_context.core import text
from video_context.core.paging import Paged
from video_context.edit import edit_log, replies, steps
from video_context.edit.draft import DraftPlan, RecipeOptions
from video_context.edit.edit_log import Edit
from video_context.edit.recipe_table import Recipe, run_recipe
from video_context.edit.results import CutPlan
from video_context.ingest.context import Context

_NAME_CHARACTERS = 200


def plan_edit(
    context: Context,
    edit: Edit,
    recipe: Recipe,
    options: RecipeOptions,
    *,
    apply: bool,
    key: str | None,
    expected_revision: int | None,
    offset: int,
) -> Paged[CutPlan]:
    """Plan cuts in a saved edit. A retry with the same key plans from the revision that the first call saw."""
    request = edit_log.fingerprint(recipe, options.words, options.videos, options.collection, options.margin_seconds)
    if apply and edit.has_applied(key, request):
        before = edit_log.load(context.notebook, edit.id, edit.keys.index(key))
    else:
        edit.check_revision(expected_revision)
        before = edit
    plan = run_recipe(context, recipe, before.timeline, options)
    step = steps.build_step(context, before, plan.batch, request)
    if apply and plan.batch:
        edit = edit_log.append(context.notebook, edit, step, key, before.revision)
    return replies.describe_plan(edit, plan, before.timeline, before.after(step).timeline, apply, offset)


def plan_new_edit(
    context: Context,
    name: str,
    clips: Sequence[steps.VideoOrSpan],
    recipe: Recipe | None,
    options: RecipeOptions,
    *,
    save: bool,
) -> Paged[CutPlan]:
    """Make an edit of the clips with the recipe applied. The same cuts always give the same edit."""
    before = steps.start_edit(context, "", text.clean(name)[:_NAME_CHARACTERS], clips)
    plan = run_recipe(context, recipe, before.timeline, options) if recipe else DraftPlan()
    after = before.after(steps.build_step(context, before, plan.batch)) if plan.batch else before
    after = edit_log.with_unique_name(context.notebook, after)
    if save:
        edit_log.create(context.notebook, after)
    return replies.describe_plan(after, plan, before.timeline, after.timeline, applied=save)
