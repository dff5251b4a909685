"""What a process does for its library when it first opens it."""

from functools import partial

from video_context.ingest import submit, workers
from video_context.ingest.request import Request
from video_context.settings import Settings
from video_context.sources import naming
from video_context.store import notebook, quota, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.toolchain import choices


def on_opening(db: Database, settings: Settings, prune: bool) -> None:
    # MCP clients drop most variables, so a process that was not told keeps what the library was last told.
    if settings.max_cache_gb:
        db.remember("max_cache_gb", settings.max_cache_gb)
    if settings.embed_model:
        model = choices.embed_model(settings.embed_model)
        name = model if isinstance(model, str) else None
        db.remember("embed_model", name)
    identity = choices.embed_identity(db.setting("embed_model"))
    with db.unless_busy():  # A library that cannot be written can still be searched.
        if db.setting("embed_identity") != identity:
            with db.writing():
                for video in videos.not_embedded_with(db, identity):
                    submit.queue(db, video, repair(settings, force=False), None, batched=True)
                db.remember("embed_identity", identity)
                db.remember("notebook", None)
        workers.tend(db)
        quota.sweep(db, thorough=True)
    if prune:
        quota.prune(db, partial(naming.is_replaceable, db))


def follow_notebook(db: Database, book: Notebook, settings: Settings) -> None:
    if notebook.state(book) != (db.setting("notebook") or "", db.setting("notebook_revision") or 0):
        from video_context.ingest import overlay

        overlay.catch_up(db, book, settings)


def repair(settings: Settings, force: bool) -> Request:
    return Request(speech=False, visual=False, whisper_fallback=False, force=force, settings=dict(settings))
