"""Recording corrections to a transcript, and listing them. `ingest/correction_rules.py` applies them."""

import math
import time

from pydantic import ValidationError

from video_context.core import clock, text
from video_context.core.errors import VideoContextError
from video_context.ingest import correction_rules
from video_context.notes import quotes
from video_context.notes.results import CorrectedSegment, CorrectionEntry, CorrectionList
from video_context.notes.subjects import mark_written_about
from video_context.store import annotations, notebook_entries, stored_segments, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.notebook_entries import Correction
from video_context.store.video_record import Video


def new_correction(
    start: float,
    end: float | None,
    find: str | None,
    replace: str | None,
    speaker: str | None,
    was_speaker: str | None,
    collections: list[str],
) -> Correction:
    """Return a correction made of a caller's arguments, or raise INVALID_ARGUMENT if they do not make one."""
    try:
        return Correction(
            start=start,
            end=end,
            find=text.clean(find or "") or None,
            replace=replace and text.clean(replace),
            speaker=text.clean(speaker or "") or None,
            was_speaker=was_speaker and text.clean(was_speaker),
            collections=collections,
            created_at=time.time(),
        )
    except ValidationError as error:
        problem = f"The correction is not valid: {notebook_entries.first_problem(error)}."
        raise VideoContextError("INVALID_ARGUMENT", problem) from None


def record_correction(db: Database, notebook: Notebook, video: Video, correction: Correction) -> int:
    """Save the correction and return in how many places it applies. One that changes nothing and is new is refused."""
    if not video.transcript:
        raise VideoContextError("STAGE_NOT_READY", "There is no transcript to correct yet.", "See get_ingest_status.")
    _, changes = correction_rules.apply(list(stored_segments.segments(db, video.key, words=True)), correction)
    if changes:
        with notebook.writing():
            annotations.add_correction(notebook, mark_written_about(notebook, video), correction)
        return changes
    rule = correction.model_dump(exclude={"created_at", "collections"})
    if any(each.model_dump(include=set(rule)) == rule for each in annotations.corrections(notebook, video.id)):
        return 0
    hint = None
    if correction.find:
        found = quotes.closest_wording(db, video, correction.find, (correction.start, correction.end or math.inf))
        if found:
            hint = f'The closest wording is "{found.text}" in {found.where} at {clock.stamp(found.start)}.'
    raise VideoContextError("INVALID_ARGUMENT", "That changes nothing in this part of the transcript.", hint)


def list_corrections(db: Database, notebook: Notebook, video: Video) -> CorrectionList:
    """Return a video's corrections, each changed segment beside its original, and its collections' glossary."""
    entries = [
        CorrectionEntry(
            start_seconds=each.start, end_seconds=each.end, find=each.find, replace=each.replace, speaker=each.speaker
        )
        for each in annotations.corrections(notebook, video.id)
    ]
    current = {segment.start: segment for segment in stored_segments.segments(db, video.key)}
    changes = []
    for old in stored_segments.originals(db, video.key):
        new = current.get(old.start, old._replace(text=""))
        if new.spoken != old.spoken:
            changes.append(
                CorrectedSegment(
                    start_seconds=old.start, end_seconds=old.end, original=old.spoken, corrected=new.spoken
                )
            )
    glossary = correction_rules.glossary(annotations.corrections(notebook, None), videos.collections_of(db, video.key))
    return CorrectionList(video_id=video.id, corrections=entries, changes=changes, glossary=glossary)
