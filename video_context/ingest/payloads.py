"""The kinds of job that run stages, and what each is asked to do."""

from typing import Self

from video_context.core.records import Record
from video_context.jobs.payloads import Payload
from video_context.store import job_queue


class StageOptions(Record):
    """What the caller chose. Each stage reads what concerns it."""

    force: bool = False
    whisper_fallback: bool = True
    force_whisper: bool = False
    language: str | None = None
    audio_tracks: list[int] | None = None
    use_glossary: bool = False


class StagesPayload(Payload):
    """Run those of the named stages whose results a video lacks."""

    stages: list[str]
    options: StageOptions = StageOptions()

    def merged_with(self, later: StagesPayload) -> Self:
        """Add what a second caller asks of a job that is under way. Forcing it would only do the work twice."""
        ours, theirs = self.options, later.options
        options = {
            "whisper_fallback": ours.whisper_fallback or theirs.whisper_fallback,
            "force_whisper": ours.force_whisper or theirs.force_whisper,
            "language": theirs.language or ours.language,
            "audio_tracks": theirs.audio_tracks or ours.audio_tracks,
        }
        stages = list(dict.fromkeys(self.stages + later.stages))
        return self.model_copy(update={"stages": stages, "options": ours.model_copy(update=options)})


class IngestPayload(StagesPayload):
    """Index a video. Unlike the other kinds, this also hashes its file and keeps the cache within its quota."""

    kind = "ingest"
    retry_hint = "Ingest again to resume."

    pin: bool = False


class BatchPayload(IngestPayload):
    """List the videos in some folders or in a list, and queue such an ingest for each."""

    kind = "batch"


class MeasurePayload(StagesPayload):
    """Run stages that an ingest leaves until something needs them."""

    kind = "measure"
    retry_hint = "Call again."


class RepairPayload(StagesPayload):
    """Make a video's vectors from its stored text."""

    kind = "repair"
    retry_hint = "Call repair_embeddings again."

    stages: list[str] = ["vectors"]

    def merged_with(self, later: StagesPayload) -> Self:
        """Take on a second caller's force, which a plain repair would not satisfy."""
        return self.model_copy(update={"options": StageOptions(force=self.options.force or later.options.force)})


def read_payload(job: job_queue.Job) -> StagesPayload:
    """Return the payload of a video's job, of whichever kind."""
    kinds: list[type[StagesPayload]] = [IngestPayload, MeasurePayload, RepairPayload]
    return next(each for each in kinds if each.kind == job.kind).from_job(job)
