"""What a recipe is given, and what it gives back."""

from dataclasses import dataclass, field

from video_context.core import text
from video_context.core.records import Span
from video_context.edit import timeline_ops
from video_context.edit.results import PlannedCut

_QUOTED_CHARACTERS = 300


@dataclass(frozen=True)
class RecipeOptions:
    """What the caller asked of a recipe. Each recipe reads the options that concern it."""

    words: list[str]  # quotes to delete or keep, or the words of a query
    videos: str | list[str] | None  # to search in
    collection: str | None  # to search in
    margin_seconds: float | None
    wait_seconds: float  # for a worker to measure what the recipe needs


@dataclass
class DraftPlan:
    """The operations that a recipe proposes, with the cuts and warnings that explain them to the user."""

    batch: list[timeline_ops.Op] = field(default_factory=list)
    cuts: list[PlannedCut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def list_cut(self, span: Span, video_id: str, source_start: float, reason: str, words: str) -> None:
        """Add an entry to `cuts`. The span is in the edit's time."""
        start, end = span
        self.cuts.append(
            PlannedCut(
                start_seconds=round(start, 3),
                end_seconds=round(end, 3),
                video_id=video_id,
                source_start_seconds=round(source_start, 3),
                reason=reason,
                words=text.shortened(words, _QUOTED_CHARACTERS),
            )
        )
