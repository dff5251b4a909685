"""A video's measured facts, in pages."""

import json
import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

from video_context.core import paging, segments, text
from video_context.core.arguments import FactKind
from video_context.core.paging import Paged
from video_context.core.records import Signal, Span, Word
from video_context.extractors.sound import levels
from video_context.ingest.results import Fact
from video_context.store import content
from video_context.store.database import Database
from video_context.store.video_record import Video
from video_context.videos import highlights
from video_context.videos.results import Facts

SHORTEST_SILENCE = 0.3
_LOUDNESS_FACTS = 300  # for any range, so that one reply shows its shape

NEEDS: dict[FactKind, list[Signal]] = {
    "scene": ["scenes"],
    "silence": ["levels"],
    "loudness": ["levels"],
    "word": ["words"],
    "highlight": ["levels", "scenes"],
}


def sound_levels(db: Database, video: Video) -> levels.Levels:
    return levels.unpack(content.signal(db, video.key, "levels") or b"")


def words(db: Database, video: Video, span: Span, only_timed: bool = False) -> list[tuple[Word, str | None]]:
    """With their speakers. Whisper stretches words over the pauses beside them, so measured silences are taken off."""
    said = content.segments(db, video.key, max(0, span[0] - 30), span[1] + 1, words=True)
    pauses = _pauses(content.signal(db, video.key, "levels") or b"")
    return [
        (
            segments.trimmed(
                word._replace(text=f" {word.text}") if not index and not text.is_unspaced(word.text[0]) else word,
                pauses,
            ),
            each.speaker,
        )
        for each in segments.with_whole_words(said)
        if each.words or not only_timed
        for index, word in enumerate(segments.whole_words(each))
    ]


@lru_cache(2)
def _pauses(packed: bytes) -> list[Span]:
    return levels.silences(levels.unpack(packed), SHORTEST_SILENCE)


def unwritten_fillers(db: Database, video: Video) -> list[Word]:
    return [Word(*each) for each in json.loads(content.signal(db, video.key, "fillers") or "[]")]


def list_facts(db: Database, video: Video, kind: FactKind, span: Span, offset: int) -> Paged[Facts]:
    found = [
        fact for fact in _all(db, video, kind, span) if fact[0] < span[1] and (fact[1] > span[0] or fact[0] >= span[0])
    ]
    note = None
    if kind in ("silence", "loudness") and not content.signal(db, video.key, "levels"):
        note = "The video has no sound."

    def first(count: int) -> Facts:
        shown = [Fact(start_seconds=start, end_seconds=end, **more) for start, end, more in found[offset:][:count]]
        more = paging.next_offset(offset, len(shown), len(found))
        return Facts(video_id=video.id, kind=kind, facts=shown, total=len(found), next_offset=more, note=note)

    return Paged(max(0, len(found) - offset), first)


def _all(db: Database, video: Video, kind: FactKind, span: Span) -> list[tuple[float, float, dict[str, Any]]]:
    duration = video.about.duration or 0
    if kind == "word":
        return [
            (word.start, word.end, {"text": word.text.strip(), "speaker": speaker})
            for word, speaker in words(db, video, span)
        ]
    sound, boundaries = sound_levels(db, video), json.loads(content.signal(db, video.key, "scenes") or "null")
    if kind == "scene":
        edges = [(0, 0, None), *boundaries, (duration, None, None)] if boundaries is not None else []
        return [
            (start, end, {"start_frame": frame, "transition": how})
            for (start, frame, how), (end, _, _) in pairwise(edges)
        ]
    if kind == "silence":
        return [(start, min(end, duration), {}) for start, end in levels.silences(sound, SHORTEST_SILENCE)]
    if kind == "highlight":
        found = highlights.find(
            duration, sound, [time for time, _, _ in boundaries or []], list(content.segments(db, video.key))
        )
        return [(start, end, {"score": score, "reason": reason}) for start, end, score, reason in found]
    low, high = (
        round(span[0] / levels.STEP_SECONDS),
        min(len(sound), math.ceil(min(span[1], 1e6) / levels.STEP_SECONDS)),
    )
    steps = max(10, 10 * math.ceil((high - low) / _LOUDNESS_FACTS / 10))
    averages = levels.averaged(sound[low:high], steps).tolist() if high > low else []
    return [
        (
            round(at * levels.STEP_SECONDS, 2),
            round(min(high, at + steps) * levels.STEP_SECONDS, 2),
            {"level_db": round(level, 1), "peak_db": float(sound[at : min(high, at + steps)].max())},
        )
        for at, level in zip(range(low, high, steps), averages, strict=True)
    ]
