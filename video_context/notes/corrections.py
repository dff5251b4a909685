"""Recording corrections to a transcript, and listing them. `ingest/corrector.py` applies them."""

import math

from video_context.core import clock
from video_context.core.errors import VideoContextError
from video_context.ingest import corrector
from video_context.notes import quotes
from video_context.notes.subjects import mark_written_about
from video_context.store import annotations, content
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import Correction
from video_context.store.video_record import Video


def record_correction(db: Database, notebook: Notebook, video: Video, correction: Correction) -> int:
    """Records the correction if it changes anything. Returns in how many places."""
    if not video.transcript:
        raise VideoContextError("STAGE_NOT_READY", "There is no transcript to correct yet.", "See get_ingest_status.")
    said = list(content.segments(db, video.key, words=True))
    changes = corrector.apply(said, correction)[1]
    if changes:
        with notebook.writing():
            annotations.add_correction(notebook, mark_written_about(notebook, video), correction)
        return changes
    same = correction.model_dump(exclude={"created_at", "collections"})
    if any(each.model_dump(include=set(same)) == same for each in annotations.corrections(notebook, video.id)):
        return 0
    found = correction.find and quotes.closest(
        db, video, correction.find, (correction.start, correction.end or math.inf)
    )
    hint = f' The closest wording is "{found.text}" in {found.where} at {clock.stamp(found.span[0])}.' if found else ""
    raise VideoContextError("INVALID_ARGUMENT", f"That changes nothing in this part of the transcript.{hint}")
