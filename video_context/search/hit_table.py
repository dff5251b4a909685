"""Hits as a table for a spreadsheet."""

from video_context.core import clock
from video_context.export import plain
from video_context.search.results import Hit

_HEADER = ["video_id", "title", "time", "start_seconds", "end_seconds", "kind", "speaker", "chapter", "context", "url"]


def as_csv(hits: list[Hit]) -> str:
    """Return CSV text with a row for each hit."""
    rows = []
    for hit in hits:
        times = [clock.stamp(hit.timestamp_seconds), hit.timestamp_seconds, hit.end_seconds]
        rows.append([hit.video_id, hit.title, *times, hit.kind, hit.speaker, hit.chapter, hit.snippet, hit.url])
    return plain.table(_HEADER, rows)
