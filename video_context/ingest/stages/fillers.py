"""The fillers, such as "um", that are said and that the transcript leaves out."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from video_context.core.records import Event, Segment, Word
from video_context.ingest.stage import Stage, StageContext
from video_context.ingest.stages.speech import WHISPER
from video_context.ingest.stages.words import TranscriptInputs
from video_context.store import events, stored_segments
from video_context.store.database import Database
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia


_EVENT_KIND = "filler"


def unwritten(db: Database, video: Video) -> list[Word]:
    """Return the fillers that were found, as words."""
    found = events.within(db, video.key, _EVENT_KIND, (0, math.inf))
    return [Word(event.start, event.end, event.label or "") for event in found]


class _FillerResult(NamedTuple):
    fillers: list[Word]
    retimed: list[Segment]  # whose words had taken in a filler's time


class FillersStage(Stage):
    """Runs Whisper again, with a prompt that makes it write fillers."""

    name = "fillers"
    reads = "sound"
    requires = ("speech",)
    models = (WHISPER,)
    relative_time = 10

    def prepare(self, context: StageContext) -> TranscriptInputs:
        return TranscriptInputs.read(context)

    def extract(self, media: StageMedia, inputs: TranscriptInputs) -> Iterator[_FillerResult]:
        from video_context.extractors.speech import fillers

        runs = media.sound_for(inputs.video).run_second_pass(
            inputs.segments, inputs.language, fillers.find_omitted_fillers
        )
        yield _FillerResult(
            fillers=[word for _, words in runs for word in words],
            retimed=[segment for retimed, _ in runs for segment in retimed],
        )

    def save(self, context: StageContext, output: _FillerResult) -> None:
        stored_segments.set_words(context.db, context.video.key, output.retimed)
        found = [Event(word.start, word.end, word.text) for word in output.fillers]
        events.add(context.db, context.video.key, _EVENT_KIND, found)

    def clear(self, db: Database, video: Video) -> None:
        events.clear(db, video.key, _EVENT_KIND)


STAGE = FillersStage()
