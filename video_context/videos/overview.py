"""An overview of one video."""

from video_context.core import spans, text
from video_context.core.paging import Paged
from video_context.core.records import Span
from video_context.core.results import TimeRange
from video_context.ingest import status
from video_context.ingest.context import Context
from video_context.notes.results import CheckedNote
from video_context.notes.staleness import NoteChecker
from video_context.store import annotations, job_queue, passages, screen_text
from video_context.store.video_record import Video
from video_context.videos import outline
from video_context.videos.results import ChapterEntry, NoteSummary, OutlineEntry, Overview

_SHORTEST_UNCOVERED_SECONDS = 15
_MOST_UNCOVERED = 12  # the longest ones
_SUMMARY_BYTES = 160


def build_overview(context: Context, video: Video) -> Paged[Overview]:
    """Describe a video: its details, its chapters or else an outline, its notes, and what no text covers."""
    db, notebook = context.db, context.notebook
    about = video.about
    chapters = [ChapterEntry(title=chapter.title, start_seconds=chapter.start) for chapter in about.chapters]
    with db.reading():
        speech = list(passages.of_video(db, video.key, "speech").values())
        screen = screen_text.placements(db, video.key)
    entries = [] if len(chapters) > 1 else outline.outline(speech, screen, about.duration or 1)
    subjects = annotations.named(notebook, annotations.names_of(video))
    notes = list(map(NoteChecker(db, notebook).check, annotations.notes_in_order(notebook, subjects)))
    covered = [(passage.start, passage.end) for passage in speech]
    covered += [(placement.start, placement.end) for _, placement in screen]
    covered += [(note.start_seconds, note.end_seconds) for note in notes if not note.stale]
    running = job_queue.is_under_way(db, video.id)
    warnings = status.notes(db, video, running)
    if running:
        warnings.append("It is still being ingested.")
    whole = Overview(
        video_id=video.id,
        title=about.title,
        source=status.source(video),
        creator=about.creator,
        published_at=about.published_at,
        duration_seconds=about.duration,
        capabilities=status.capabilities(db, context.settings, video),
        chapters=chapters,
        outline=[OutlineEntry(start_seconds=start, text=label) for start, label in entries],
        known=[_summary(note) for note in notes],
        uncovered=_uncovered(covered, about.duration or 0),
        notes=warnings,
    )

    def first(count: int) -> Overview:
        left_out = []
        if count < len(notes):
            left_out.append(f"Only {count} of {len(notes)} notes are listed; see list_notes.")
        if count < len(chapters):
            left_out.append(f"Only {count} of {len(chapters)} chapters are listed.")
        shorter = {"chapters": chapters[:count], "known": whole.known[:count], "notes": warnings + left_out}
        return whole.model_copy(update=shorter)

    return Paged(max(len(chapters), len(notes)), first)


def _uncovered(covered: list[Span], duration: float) -> list[TimeRange]:
    gaps = spans.gaps(covered, (0, duration), min(_SHORTEST_UNCOVERED_SECONDS, duration / 4))
    longest = sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MOST_UNCOVERED]
    return [TimeRange(start_seconds=round(start, 2), end_seconds=round(end, 2)) for start, end in sorted(longest)]


def _summary(note: CheckedNote) -> NoteSummary:
    fields = note.model_dump(include={"start_seconds", "end_seconds", "note_id", "status", "stale"})
    return NoteSummary(text=text.shortened(text.clean(note.text), _SUMMARY_BYTES), **fields)
