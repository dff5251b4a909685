"""The keyframes, and the text on screen."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from video_context.core import text
from video_context.core.errors import failing_as
from video_context.core.records import ModelProgress, Screen, ScreenLine
from video_context.core.settings import Settings
from video_context.ingest.stage import Stage, StageContext, VideoState
from video_context.models import choices
from video_context.models.manifest import Pin, pins
from video_context.models.needs import ModelNeed
from video_context.models.results import Check
from video_context.store import passages, screen_text, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia


_KEYFRAMES = "keyframes.mkv"  # in the output folder


def _choose_ocr(settings: Settings) -> list[Pin | str]:
    if settings.ocr_backend == "easyocr":
        return ["easyocr"]
    chosen: list[Pin | str] = [pins()[choices.DEFAULT_OCR_MODEL]]  # Its detector serves every script.
    recognizer = choices.ocr_model(settings.ocr_language)
    if recognizer and recognizer not in chosen:
        chosen.append(recognizer)
    return chosen


def _try_ocr(settings: Settings, fetching: ModelProgress, _offline: bool) -> list[Check]:
    import numpy as np

    from video_context.extractors.screen import ocr

    blank = np.zeros((32, 96), np.uint8)
    with failing_as("VISUAL_FAILED"):
        engine, note = ocr.load(settings, settings.ocr_language, fetching)
        engine.detect(blank)
        engine.recognise(blank)
    return [Check(name="ocr", status="error", detail=note, fix="Do that, or unset VCM_OCR_LANGUAGE.")] if note else []


class _ScreenResult(NamedTuple):
    screen: Screen
    lines: list[ScreenLine]
    keyframes: list[float]
    notes: list[str]


class ScreenStage(Stage):
    """Reads the screen in the script of the language that is asked for, or else of the one that is spoken."""

    name = "screen"
    version = 2
    reads = "picture"
    on_demand = False
    searchable = True
    models = (ModelNeed("ocr", _choose_ocr, _try_ocr),)
    relative_time = 12
    error_code = "VISUAL_FAILED"
    if_failed = "The screen was not read."
    how_to_get = "Ingest it with visual=true."
    activity = "reading the screen"
    result_name = "screen text"

    def has_result(self, state: VideoState) -> bool:
        return state.video.screen is not None

    def why_stale(self, state: VideoState) -> str | None:
        screen = state.video.screen
        assert screen
        if screen.outdated:
            return "the file has grown, or the keyframes were evicted"
        language = state.settings.ocr_language or state.options.language
        if screen.engine and language and language != screen.language:
            return "another language is asked for"
        return None

    def prepare(self, context: StageContext) -> str | None:
        transcript = context.video.transcript
        spoken = transcript.speech_language if transcript else None
        return context.settings.ocr_language or context.options.language or spoken

    def extract(self, media: StageMedia, language: str | None) -> Iterator[_ScreenResult]:
        if not media.picture:
            yield _ScreenResult(Screen(engine=None), [], [], [])
            return
        from video_context.extractors.screen import ocr, scan
        from video_context.media import ffmpeg

        about = media.recording.about
        language = language or about.language or text.guess_language(about.title)
        engine, note = ocr.load(media.settings, language, media.observer.fetching)
        find_ffmpeg = partial(ffmpeg.executable, media.settings)
        target = media.output_folder / _KEYFRAMES
        found = scan.scan(media.picture, media.duration, engine, find_ffmpeg, target, media.observer.progress)
        notes = [note] if note else []
        if found.damage.matters or not found.keyframes:
            lost = found.damage.seconds if found.keyframes else about.duration
            notes.append(f"The picture is damaged: at least {lost:.1f} s could not be decoded.")
        line_count = sum(line.searchable for line in found.lines)
        screen = Screen(engine=engine.name, frame_count=len(found.keyframes), line_count=line_count, language=language)
        yield _ScreenResult(screen, found.lines, found.keyframes, notes)

    def save(self, context: StageContext, result: _ScreenResult) -> None:
        db, video = context.db, context.video
        store_lines(db, video, result.lines, result.screen.language)
        screen_text.set_keyframes(db, video.key, result.keyframes)
        file_name = None
        if result.keyframes:
            # Under a new name, so that the old keyframes stay whole until the transaction commits.
            file_name = f"keyframes-{context.job_id}.mkv"
            videos.folder(db, video.key).mkdir(parents=True, exist_ok=True)
            (context.output_folder / _KEYFRAMES).replace(videos.folder(db, video.key) / file_name)
        video = videos.update(db, video, screen=result.screen.model_copy(update={"file": file_name}))
        videos.set_notes(db, video, self.name, result.notes)

    def clear(self, db: Database, video: Video) -> None:
        passages.clear(db, video.key, "screen")
        screen_text.set_keyframes(db, video.key, [])
        videos.update(db, video, screen=None)


def store_lines(db: Database, video: Video, lines: list[ScreenLine], language: str | None) -> None:
    """Store lines of screen text as passages, each with where it stood and when."""
    from video_context.ingest import indexing

    first = passages.append(db, video.key, "screen", indexing.screen(lines, language))
    screen_text.add_placements(db, first, [line.placements for line in lines])


STAGE = ScreenStage()
