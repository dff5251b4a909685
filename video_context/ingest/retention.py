"""Keeping pins, collections, the quota and irreplaceable text in the notebook, and bringing them back from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from video_context.core import paths, text
from video_context.core.errors import VideoContextError
from video_context.core.settings import Settings
from video_context.ingest.transcript_state import captions_changed
from video_context.sources import local, naming, urls
from video_context.store import (
    job_queue,
    passages,
    quota,
    retained,
    screen_text,
    stage_results,
    stored_segments,
    videos,
)
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.retained import RetainedVideo, SavedText
from video_context.store.video_record import Video

LIBRARY_SETTINGS = ("max_cache_gb", "embed_model")


@contextmanager
def when_writable(db: Database) -> Iterator[None]:
    """Let an ingest go on if the notebook cannot be written. The index has the choices until it can be."""
    try:
        yield
    except VideoContextError as error:
        if error.code != "CACHE_WRITE_FAILED":
            raise
        db.remember("unsaved_choices", 1)


def remember_setting(db: Database, notebook: Notebook, name: str, value: object) -> None:
    """Store a setting of the library in the index and in the notebook."""
    db.remember(name, value)
    if value is not None or notebook.exists():
        with when_writable(db):
            notebook.remember(name, value)


def remember_quota(db: Database, notebook: Notebook, settings: Settings) -> None:
    """Store the quota, if this process was given one. MCP clients drop most variables, so others may not be."""
    if settings.max_cache_gb:
        remember_setting(db, notebook, "max_cache_gb", settings.max_cache_gb)


def is_replaceable(db: Database, video: Video) -> bool:
    """Tell whether ingesting a video again would bring its text back."""
    state = naming.source_state(db, video, quickly=True)
    transcript = video.transcript
    if state == "remote":
        return urls.is_whole(video.source.locator, video.id)
    captions_are_gone = (
        transcript and transcript.source == "captions" and (transcript.outlived_captions or captions_changed(video))
    )
    return state == "intact" and not captions_are_gone


def save(db: Database, notebook: Notebook, video: Video) -> None:
    """Bring the notebook's record of a video up to date, if there is anything to keep."""
    collections = videos.collections_of(db, video.key)
    known = retained.find(notebook, video.id)
    if not (collections or video.pinned or known):
        return
    with notebook.writing():
        retained.record(notebook, video, collections)
        if video.pinned:
            retained.set_pinned(notebook, video.id, True)
        had_text = known and known.has_text
        if video.pinned or (had_text and not is_replaceable(db, video)):
            _save_text(db, notebook, video)
        elif had_text and video.transcript and not (known and known.pinned):
            retained.set_text(notebook, video.id, None)


def _save_text(db: Database, notebook: Notebook, video: Video) -> None:
    if not (video.transcript or video.screen):
        return
    with db.reading(), notebook.writing():
        retained.record(notebook, video, videos.collections_of(db, video.key))
        saved = SavedText(
            about=video.about,
            notes=video.notes,
            transcript=video.transcript,
            segments=stored_segments.originals(db, video.key),
            screen=video.screen,
            lines=screen_text.screen_lines(db, video.key),
            stage_versions=stage_results.versions(db, video.key),
        )
        retained.set_text(notebook, video.id, saved)


def pin(db: Database, notebook: Notebook, video: Video, pinned: bool) -> Video:
    """Pin or unpin a video. A pinned video is never evicted, and its text is saved in the notebook."""
    with db.writing():
        video = videos.update(db, video, pinned=pinned)
        if not pinned and retained.find(notebook, video.id):
            retained.set_pinned(notebook, video.id, False)
        save(db, notebook, video)
    return video


def apply_choices(db: Database, notebook: Notebook, video: Video, collection: str | None, pinned: bool) -> Video:
    """Give a video the pin, collections and saved text that it had, and the pin and collection that are asked for."""
    with db.writing():
        videos.current(db, video)  # which raises if it has been deleted
        known = retained.find(notebook, video.id)
        if known and known.has_text and not (video.transcript or video.screen):
            video = _with_saved_text(db, notebook, video)
        earlier = retained.collections_of(notebook, video.id) if known else []
        for name in filter(None, [*earlier, collection]):
            videos.collect(db, video, name)
        newly_pinned = not video.pinned and (pinned or bool(known and known.pinned))
        if newly_pinned:
            video = videos.update(db, video, pinned=True)
        if newly_pinned or (collection and collection not in earlier) or (known and known.source != video.source):
            with when_writable(db):
                save(db, notebook, video)
    return video


def _with_saved_text(db: Database, notebook: Notebook, video: Video) -> Video:
    """Put the text that the notebook has saved of a video back into the index."""
    from video_context.ingest import indexing, notebook_sync
    from video_context.ingest.stages.screen import store_lines

    saved = retained.saved_text(notebook, video.id)
    if not saved:
        return video
    transcript, screen = saved.transcript, saved.screen
    if transcript:
        stored_segments.add_segments(db, video.key, saved.segments)
        passages.append(db, video.key, "speech", indexing.speech(saved.segments, transcript.language))
        stage_results.record(db, video.key, "speech", saved.stage_versions.get("speech", 1))
        transcript = transcript.model_copy(update={"corrections": 0, "last_correction": ""})
    if screen and screen.engine:
        store_lines(db, video, saved.lines, screen.language)
        screen = screen.model_copy(update={"file": None, "frame_count": 0, "outdated": True})
    video = videos.update(db, video, about=saved.about, transcript=transcript, screen=screen, notes=saved.notes)
    notebook_sync.correct(db, notebook, video)
    return videos.current(db, video)


def prune(db: Database, notebook: Notebook, after: job_queue.Job | None = None) -> quota.Pruned:
    """Evict videos down to the quota, saving first the text of those that cannot be ingested again."""
    return quota.prune(db, quota.budget(db), partial(is_replaceable, db), partial(_save_text, db, notebook), after)


def kept_as(notebook: Notebook, name: str) -> RetainedVideo | None:
    """Return the video that an id, a URL or a path stands for in the notebook."""
    path, bare = local.as_path(name), local.unquoted(name)
    url = None if path.exists() else urls.as_url(bare)
    return retained.find(notebook, urls.video_id(url) if url else text.clean(bare)) or retained.at(
        notebook, path.as_uri()
    )


def saved_as(notebook: Notebook, name: str) -> RetainedVideo | None:
    """Return that video if its text is saved, and the path, if it is one, does not now hold something else."""
    known = kept_as(notebook, name)
    if not known or not known.has_text:
        return None
    return known if paths.stamp(local.as_path(name)) in (None, known.source.stamp) else None


def restore(db: Database, notebook: Notebook, known: RetainedVideo) -> Video:
    """Put saved text back into the index. Its keyframes return when its source is ingested again."""
    with db.writing():
        if video := videos.find(db, known.video_id):
            return video
        saved = retained.saved_text(notebook, known.video_id)
        if not saved:
            raise VideoContextError("NOT_INGESTED", f"{known.video_id} was deleted just now.", "Ingest it again.")
        source = known.source
        video = videos.add(db, known.video_id, source, saved.about)
        names = [source.locator, *source.copies] if source.kind == "local" else []
        if source.sha256:
            names.append(f"sha256:{source.sha256}")
        videos.alias(db, video, *(name for name in names if not videos.find(db, name)))
        return apply_choices(db, notebook, video, None, pinned=False)
