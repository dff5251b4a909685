"""The sound's level over time, from which silences and loudness are read."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from video_context.core.records import Span
from video_context.ingest.stage import FactKind, Finding, Stage, StageContext
from video_context.store import measurements
from video_context.store.database import Database
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia


SHORTEST_SILENCE_SECONDS = 0.3
_MOST_LOUDNESS_FACTS = 300  # for any range, so that one reply shows its shape
_FINEST_STEPS = 10  # of the level's own, in one fact


def packed(db: Database, video: Video) -> bytes:
    """Return the stored levels, which `extractors.sound.levels.unpack` reads. They are empty if there is no sound."""
    return measurements.read(db, video.key, LevelsStage.name) or b""


def silences(db: Database, video: Video) -> list[Span]:
    """Return the silences that are long enough to count."""
    return _silences_in(packed(db, video))


@lru_cache(2)
def _silences_in(stored: bytes) -> list[Span]:
    from video_context.extractors.sound import levels

    return levels.silences(levels.unpack(stored), SHORTEST_SILENCE_SECONDS)


def _find_silences(db: Database, video: Video, _span: Span) -> list[Finding]:
    duration = video.about.duration or 0
    return [Finding(start, min(end, duration), {}) for start, end in silences(db, video)]


def _find_loudness(db: Database, video: Video, span: Span) -> list[Finding]:
    from video_context.extractors.sound import levels

    decibels = levels.unpack(packed(db, video))
    start, end = span
    first = round(start / levels.STEP_SECONDS)
    last = math.ceil(min(end / levels.STEP_SECONDS, len(decibels)))
    if last <= first:
        return []
    steps = _FINEST_STEPS * math.ceil((last - first) / _MOST_LOUDNESS_FACTS / _FINEST_STEPS)
    averages = levels.averaged(decibels[first:last], steps).tolist()
    found = []
    for low, average in zip(range(first, last, steps), averages, strict=True):
        high = min(last, low + steps)
        fields = {"level_db": round(average, 1), "peak_db": float(decibels[low:high].max())}
        found.append(Finding(round(low * levels.STEP_SECONDS, 2), round(high * levels.STEP_SECONDS, 2), fields))
    return found


def _note_if_soundless(db: Database, video: Video) -> str | None:
    return None if packed(db, video) else "The video has no sound."


class LevelsStage(Stage):
    """Measures the tracks that the transcript was made from."""

    name = "levels"
    reads = "sound"
    uses = ("speech",)
    facts = (
        FactKind("silence", ("levels",), _find_silences, _note_if_soundless),
        FactKind("loudness", ("levels",), _find_loudness, _note_if_soundless),
    )

    def extract(self, media: StageMedia, video: Video) -> Iterator[bytes]:
        yield media.sound_for(video).levels()

    def save(self, context: StageContext, output: bytes) -> None:
        measurements.write(context.db, context.video.key, self.name, output)

    def clear(self, db: Database, video: Video) -> None:
        measurements.clear(db, video.key, self.name)


STAGE = LevelsStage()
