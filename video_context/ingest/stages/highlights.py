"""Highlights, which are read from other stages' results and from the transcript, and are not stored."""

from video_context.core.records import Span
from video_context.ingest.stage import FactKind, Finding
from video_context.ingest.stages import levels, scenes
from video_context.store import stored_segments
from video_context.store.database import Database
from video_context.store.video_record import Video


def _find_highlights(db: Database, video: Video, _span: Span) -> list[Finding]:
    from video_context.extractors import highlights
    from video_context.extractors.sound.levels import unpack

    cuts = [boundary.time for boundary in scenes.boundaries(db, video) or []]
    transcript = list(stored_segments.segments(db, video.key))
    found = highlights.find(video.about.duration or 0, unpack(levels.packed(db, video)), cuts, transcript)
    return [Finding(each.start, each.end, {"score": each.score, "reason": each.reason}) for each in found]


FACT_KIND = FactKind("highlight", ("levels", "scenes"), _find_highlights)
