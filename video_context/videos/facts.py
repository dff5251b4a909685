"""Listing a video's facts of one kind. Each kind is declared by its stage, in `ingest/stages`."""

from video_context.core import paging
from video_context.core.paging import Paged
from video_context.core.records import Span
from video_context.ingest.results import Fact
from video_context.ingest.stage import FactKind
from video_context.store.database import Database
from video_context.store.video_record import Video
from video_context.videos.results import Facts


def list_facts(db: Database, video: Video, kind: FactKind, span: Span, offset: int) -> Paged[Facts]:
    """Return the facts that overlap the span, or that are an instant inside it. Their stages must have run."""
    start, end = span
    found = [
        each for each in kind.find(db, video, span) if each.start < end and (each.end > start or each.start >= start)
    ]
    note = kind.note(db, video)

    def first(count: int) -> Facts:
        shown = [
            Fact(start_seconds=each.start, end_seconds=each.end, **each.fields)
            for each in found[offset : offset + count]
        ]
        more = paging.next_offset(offset, len(shown), len(found))
        return Facts(video_id=video.id, kind=kind.name, facts=shown, total=len(found), next_offset=more, note=note)

    return Paged(max(0, len(found) - offset), first)
