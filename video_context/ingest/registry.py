"""Every stage. Planning, resuming, `get_facts`, the cluster, `setup` and `doctor` all go by this list."""

from video_context.ingest.stage import FactKind, Stage
from video_context.ingest.stages import fillers, highlights, levels, scenes, screen, speech, vectors, words
from video_context.models.needs import ModelNeed

# A stage comes after those that it depends on.
_IN_ORDER: list[Stage] = [
    speech.SpeechStage(),
    screen.ScreenStage(),
    scenes.ScenesStage(),
    levels.LevelsStage(),
    words.WordsStage(),
    fillers.FillersStage(),
    vectors.VectorsStage(),
]

STAGES: dict[str, Stage] = {stage.name: stage for stage in _IN_ORDER}
FACT_KINDS: dict[str, FactKind] = {
    kind.name: kind for kind in [*(kind for stage in _IN_ORDER for kind in stage.facts), highlights.FACT_KIND]
}
MODEL_NEEDS: list[ModelNeed] = list(dict.fromkeys(need for stage in _IN_ORDER for need in stage.models))
