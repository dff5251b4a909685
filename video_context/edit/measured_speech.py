"""Having a worker measure the sound and the word times that recipes and captions need."""

from video_context.core.errors import VideoContextError
from video_context.edit import word_boundaries
from video_context.edit.timeline import Timeline
from video_context.edit.word_boundaries import SpeechLookup
from video_context.ingest import measuring
from video_context.ingest.context import Context
from video_context.sources import naming


def measure_videos(context: Context, names: list[str], seconds: float, with_fillers: bool = False) -> None:
    """Wait up to that long for the videos' levels and word times. Raises STAGE_NOT_READY if they take longer."""
    wanted = ["levels", "words"]
    if with_fillers:
        wanted.append("fillers")
    chosen = [naming.require(context.db, name) for name in dict.fromkeys(names)]
    measuring.ensure(context, chosen, wanted, seconds)


def measure_timeline(context: Context, timeline: Timeline, seconds: float, with_fillers: bool = False) -> SpeechLookup:
    """Measure every source that the timeline uses, and return a function from a video's id to its speech."""
    if not timeline.clips:
        raise VideoContextError("INVALID_ARGUMENT", "The edit is empty.", "Add a clip first.")
    measure_videos(context, [clip.video_id for clip in timeline.clips], seconds, with_fillers)
    return word_boundaries.speech_lookup(context.db)
