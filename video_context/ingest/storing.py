"""Putting what was extracted into the store. Each function runs inside its caller's transaction."""

import hashlib
from pathlib import Path

from video_context.core import segments
from video_context.core.records import ScreenLine
from video_context.extractors.speech.acquisition import Update
from video_context.ingest import indexing
from video_context.ingest.extraction import Seen
from video_context.store import content, passages, videos
from video_context.store.database import Database
from video_context.store.retained import SavedText
from video_context.store.video_record import Video


def note(db: Database, video: Video, stage: str, notes: list[str]) -> Video:
    return videos.update(db, video, notes=video.notes | {stage: list(dict.fromkeys(notes))})


def store_speech(db: Database, video: Video, update: Update) -> Video:
    found, count, digest = update.segments, 0, ""
    if update.append and video.transcript:
        found = segments.tidy(found, after=(content.last_segment(db, video.key) or (-1,))[0])
        count, digest = video.transcript.segment_count, video.transcript.digest
    else:
        found = segments.tidy(found)
        content.clear_segments(db, video.key)
        passages.clear(db, video.key, "speech")
        videos.discard_exports(db, video.key)
    content.add_segments(db, video.key, found)
    passages.append(db, video.key, "speech", indexing.speech(found, update.transcript.language))
    if update.levels is not None:
        content.set_signal(db, video.key, "levels", update.levels)
    for segment in found:
        digest = hashlib.sha256(f"{digest}{segment.start}{segment.text}".encode()).hexdigest()[:16]
    facts = {"segment_count": count + len(found), "digest": digest, "captions_beside": video.source.locator}
    facts |= {"corrections": 0, "last_correction": ""}  # The new segments have yet to be corrected.
    video = videos.update(db, video, transcript=update.transcript.model_copy(update=facts))
    return note(db, video, "speech", update.notes)


def store_saved(db: Database, video: Video, saved: SavedText) -> Video:
    """Store the text that the notebook has kept of a video."""
    transcript, screen = saved.transcript, saved.screen
    if transcript:
        content.add_segments(db, video.key, saved.segments)
        passages.append(db, video.key, "speech", indexing.speech(saved.segments, transcript.language))
        transcript = transcript.model_copy(update={"corrections": 0, "last_correction": ""})
    if screen and screen.engine:
        _store_lines(db, video, saved.lines, screen.language)
        screen = screen.model_copy(update={"file": None, "frame_count": 0, "outdated": True})
    return videos.update(db, video, about=saved.about, transcript=transcript, screen=screen, notes=saved.notes)


def _store_lines(db: Database, video: Video, lines: list[ScreenLine], language: str | None) -> None:
    passages.clear(db, video.key, "screen")
    first = passages.append(db, video.key, "screen", indexing.screen(lines, language))
    content.add_placements(db, first, [line.placements for line in lines])


def store_screen(db: Database, video: Video, seen: Seen, keyframes: Path, job: int) -> Video:
    """The keyframes get a new name, so that the old ones stay whole until the transaction commits."""
    name = f"keyframes-{job}.mkv" if seen.keyframes else None
    _store_lines(db, video, seen.lines, seen.screen.language)
    content.set_keyframes(db, video.key, seen.keyframes)
    if name:
        videos.folder(db, video.key).mkdir(parents=True, exist_ok=True)
        keyframes.replace(videos.folder(db, video.key) / name)
    video = videos.update(db, video, screen=seen.screen.model_copy(update={"file": name}))
    return note(db, video, "screen", seen.notes)
