"""An overview of one video."""

from video_context.core import results, spans, text
from video_context.ingest import status
from video_context.notes import ledger
from video_context.store import annotations, content, job_queue, passages
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video
from video_context.videos import outline

_BARE_SECONDS = 15
_MOST_BARE = 12  # the longest


def build_overview(db: Database, notebook: Notebook, video: Video) -> results.Timeline:
    about = video.about
    chapters = [results.ChapterEntry(title=title, start_seconds=start) for start, title in about.chapters]
    shown = results.fitting(chapters, 14_000)
    with db.reading():
        speech = list(passages.of_video(db, video.key, "speech").values())
        screen = content.placements(db, video.key)
    entries = [] if len(chapters) > 1 else outline.outline(speech, screen, about.duration or 1)
    noted = list(
        map(
            ledger.presenter(db, notebook),
            annotations.notes_in_order(notebook, annotations.named(notebook, annotations.names_of(video))),
        )
    )
    known = results.fitting([_known(note) for note in noted], 8000)
    covered = [each[:2] for each in speech] + [placed[:2] for _, placed in screen]
    covered += [(note.start_seconds, note.end_seconds) for note in noted if not note.stale]
    bare = sorted(
        spans.gaps(covered, (0, about.duration or 0), min(_BARE_SECONDS, (about.duration or 0) / 4)),
        key=lambda gap: gap[0] - gap[1],
    )
    running = job_queue.is_under_way(db, video.id)
    notes = status.notes(db, video, running) + ["It is still being ingested."] * running
    return results.Timeline(
        video_id=video.id,
        title=about.title,
        source=status.source(video),
        creator=about.creator,
        published_at=about.published_at,
        duration_seconds=about.duration,
        capabilities=status.capabilities(db, video),
        chapters=shown,
        outline=[results.OutlineEntry(start_seconds=start, text=label) for start, label in entries],
        known=known,
        uncovered=[
            results.TimeRange(start_seconds=round(a, 2), end_seconds=round(b, 2)) for a, b in sorted(bare[:_MOST_BARE])
        ],
        notes=notes
        + [f"Only {len(known)} of {len(noted)} notes are listed; see list_notes."] * (len(known) < len(noted))
        + [f"Only {len(shown)} of {len(chapters)} chapters are listed."] * (len(shown) < len(chapters)),
    )


def _known(note: results.Note) -> results.Known:
    fields = note.model_dump(include={"start_seconds", "end_seconds", "note_id", "status", "stale"})
    return results.Known(text=text.shortened(text.clean(note.text), 160), **fields)
