"""The table of recipes. It names their functions without importing them, so that listing the tools stays quick."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from video_context.edit.draft import DraftPlan, RecipeOptions
from video_context.edit.timeline import Timeline
from video_context.ingest.context import Context

# Each is a function in this package that takes the context, the timeline and the options, and returns a DraftPlan.
RECIPES = {
    "silences": "recipes:plan_silences",
    "fillers": "recipes:plan_fillers",
    "tighten": "recipes:plan_tighten",
    "delete_words": "recipes:plan_delete_words",
    "keep_words": "recipes:plan_keep_words",
    "supercut": "supercut:plan_supercut",
    "captions": "auto_captions:plan_captions",
}

if TYPE_CHECKING:
    Recipe = str
else:
    Recipe = Literal[tuple(RECIPES)]


def run_recipe(context: Context, recipe: Recipe, timeline: Timeline, options: RecipeOptions) -> DraftPlan:
    """Return what the recipe proposes for the timeline."""
    plan: DraftPlan = resolve_name(f"video_context.edit.{RECIPES[recipe]}")(context, timeline, options)
    return plan
