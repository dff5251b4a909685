"""Every stage. Planning, resuming, `get_facts`, the cluster, `setup` and `doctor` all go by this list."""

from importlib import import_module

from video_context.ingest.stage import FactKind, Stage
from video_context.ingest.stages import highlights
from video_context.models.needs import ModelNeed

# Modules of `ingest/stages`, each of which defines STAGE. A stage comes after those that it depends on.
_MODULES = [
    "speech",
    "screen",
    "scenes",
    "levels",
    "words",
    "fillers",
    "vectors",  # It depends on every searchable stage.
]
_IN_ORDER: list[Stage] = [import_module(f"video_context.ingest.stages.{name}").STAGE for name in _MODULES]

STAGES: dict[str, Stage] = {stage.name: stage for stage in _IN_ORDER}
FACT_KINDS: dict[str, FactKind] = {kind.name: kind for stage in _IN_ORDER for kind in stage.facts}
FACT_KINDS[highlights.FACT_KIND.name] = highlights.FACT_KIND
MODEL_NEEDS: list[ModelNeed] = list(dict.fromkeys(need for stage in _IN_ORDER for need in stage.models))
