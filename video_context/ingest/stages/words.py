"""The time of each word, for a transcript that came from captions without them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from video_context.core import segments, text
from video_context.core.records import Segment, Span, Word
from video_context.ingest.stage import FactKind, Finding, Stage, StageContext, VideoState
from video_context.ingest.stages import levels
from video_context.ingest.stages.speech import WHISPER
from video_context.store import stored_segments
from video_context.store.database import Database
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia


_LONGEST_SEGMENT_SECONDS = 30  # A segment that starts this long before a span may reach into it.


def spoken_words(db: Database, video: Video, span: Span, only_timed: bool = False) -> list[tuple[Word, str | None]]:
    """Return the words in and around the span, each with its speaker.

    Whisper stretches words over the pauses beside them, so any silences that have been measured are taken off.
    """
    start, end = span
    stored = stored_segments.segments(db, video.key, max(0, start - _LONGEST_SEGMENT_SECONDS), end + 1, words=True)
    pauses = levels.silences(db, video)
    found = []
    for segment in segments.with_whole_words(stored):
        if only_timed and not segment.words:
            continue
        for index, word in enumerate(segments.whole_words(segment)):
            if index == 0 and not text.is_unspaced(word.text[0]):
                word = word._replace(text=f" {word.text}")
            found.append((segments.trimmed(word, pauses), segment.speaker))
    return found


def _find_words(db: Database, video: Video, span: Span) -> list[Finding]:
    return [
        Finding(word.start, word.end, {"text": word.text.strip(), "speaker": speaker})
        for word, speaker in spoken_words(db, video, span)
    ]


class TranscriptInputs(NamedTuple):
    """The segments that a second Whisper pass is to go over."""

    video: Video
    segments: list[Segment]
    language: str | None

    @classmethod
    def read(cls, context: StageContext) -> TranscriptInputs:
        """Read the whole transcript, with its corrections."""
        video = context.video
        assert video.transcript
        return cls(
            video, list(stored_segments.segments(context.db, video.key, words=True)), video.transcript.speech_language
        )


class WordsStage(Stage):
    """Aligns the captions' own words to the sound. The times are stored in the transcript's segments."""

    name = "words"
    reads = "sound"
    requires = ("speech",)
    models = (WHISPER,)
    facts = (FactKind("word", ("words",), _find_words),)
    relative_time = 10

    def has_result(self, state: VideoState) -> bool:
        if super().has_result(state):
            return True
        return state.video.transcript is not None and not stored_segments.lacks_word_times(state.db, state.video.key)

    def prepare(self, context: StageContext) -> TranscriptInputs:
        inputs = TranscriptInputs.read(context)
        if context.is_outdated(self):
            return inputs
        return inputs._replace(segments=[segment for segment in inputs.segments if not segment.words])

    def extract(self, media: StageMedia, inputs: TranscriptInputs) -> Iterator[list[Segment]]:
        from video_context.extractors.speech import align

        runs = media.sound_for(inputs.video).run_second_pass(inputs.segments, inputs.language, align.align_segments)
        yield [segment for run in runs for segment in run]

    def save(self, context: StageContext, output: list[Segment]) -> None:
        stored_segments.set_words(context.db, context.video.key, output)

    def clear(self, db: Database, video: Video) -> None:
        """Leave the times, which go with their segments."""


STAGE = WordsStage()
