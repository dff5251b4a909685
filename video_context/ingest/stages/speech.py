"""The transcript: from captions, or else from Whisper."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from video_context.core.errors import failing_as
from video_context.core.records import ModelProgress
from video_context.core.settings import Settings
from video_context.ingest import transcript_state
from video_context.ingest.stage import Stage, StageContext, VideoState
from video_context.models import choices
from video_context.models.manifest import Pin
from video_context.models.needs import ModelNeed
from video_context.models.results import Check
from video_context.store import annotations, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.extractors.speech.transcript_builder import TranscriptUpdate
    from video_context.ingest.stage_media import StageMedia
    from video_context.ingest.transcript_replacement import TranscriptPlan


def _choose_whisper(settings: Settings) -> list[Pin | str]:
    return [choices.asr_model(settings, choices.cuda_state().usable)]


def _try_whisper(settings: Settings, fetching: ModelProgress, _offline: bool) -> list[Check]:
    from video_context.extractors.speech import whisper

    with failing_as("ASR_FAILED"):
        model, note = whisper.load(settings, fetching)
        model.try_out()
    return [Check(name="asr", status="warning", detail=note, fix=None)] if note else []


WHISPER = ModelNeed("asr", _choose_whisper, _try_whisper, "VCM_ASR_MODEL", ("model.bin",), large=True)


class _Part(NamedTuple):
    """Updates that are stored together."""

    plan: TranscriptPlan
    updates: list[TranscriptUpdate]


class SpeechStage(Stage):
    """Stores a long transcript part by part, so that it can be searched early and an interrupted run can resume."""

    name = "speech"
    reads = "sound"
    on_demand = False
    searchable = True
    models = (WHISPER,)
    replaces_own_result = True
    relative_time = 10
    error_code = "ASR_FAILED"
    if_failed = "The transcript is missing or incomplete."
    how_to_get = "Ingest it with whisper_fallback=true."
    activity = "transcribing"
    result_name = "transcript"

    def has_result(self, state: VideoState) -> bool:
        transcript = state.video.transcript
        return transcript is not None and transcript.resume_at is None

    def why_stale(self, state: VideoState) -> str | None:
        assert state.video.transcript
        return transcript_state.why_stale(state.video, state.video.transcript, state.options)

    def prepare(self, context: StageContext) -> TranscriptPlan:
        from video_context.ingest import correction_rules, transcript_replacement

        corrections = annotations.corrections(context.notebook, None) if context.options.use_glossary else []
        glossary = correction_rules.glossary(corrections, videos.collections_of(context.db, context.video.key))
        return transcript_replacement.plan(
            context.video.transcript, context.options, context.is_outdated(self), context.captions_signature(), glossary
        )

    def extract(self, media: StageMedia, plan: TranscriptPlan) -> Iterator[_Part]:
        from video_context.extractors.speech.transcript_builder import TranscriptBuilder

        updates = TranscriptBuilder(media.sound_source(plan.options)).build(plan.unfinished)
        if plan.replaced:  # A whole transcript is only ever replaced by another whole one.
            yield _Part(plan, list(updates))
        else:
            for update in updates:
                yield _Part(plan, [update])

    def save(self, context: StageContext, part: _Part) -> None:
        from video_context.ingest import notebook_sync, transcript_replacement

        db, last = context.db, part.updates[-1]
        if transcript_replacement.store(db, context.video, part.plan, part.updates):
            context.invalidate_dependents(self)
            if last.levels is not None:  # Whisper has had all of the sound decoded, and it was measured on the way.
                context.store(context.stages["levels"], [last.levels])
        notebook_sync.correct(db, context.notebook, videos.current(db, context.video))
        if last.rate_limited:
            context.on_rate_limit()

    def clear(self, db: Database, video: Video) -> None:
        from video_context.ingest import transcript_replacement

        transcript_replacement.remove(db, video)
        videos.update(db, video, transcript=None)


STAGE = SpeechStage()
