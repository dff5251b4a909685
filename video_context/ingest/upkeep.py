"""What a process does for its library when it first opens it. None of it evicts a video."""

from functools import partial
from typing import Any

from video_context.core.settings import Settings
from video_context.ingest import retention, submit
from video_context.ingest.payloads import RepairPayload
from video_context.jobs import workers
from video_context.jobs.payloads import Caller
from video_context.models import choices
from video_context.sources import naming, urls
from video_context.store import annotations, batch_items, job_queue, quota, retained, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.retained import RetainedVideo
from video_context.store.video_record import Video


def on_opening(db: Database, notebook: Notebook, settings: Settings) -> None:
    """Finish what a migration left to do, follow a change of embedding model, and resume the queue."""
    if db.setting("unchecked_urls"):
        with db.unless_busy():  # A library that cannot be written can still be searched.
            _withhold_secrets(db)
    if db.setting("unsaved_choices"):
        with db.unless_busy():
            _save_choices(db, notebook)
    with db.unless_busy():
        _adopt_notebook(db, notebook, settings)
    if settings.embed_model:
        model = choices.embed_model(settings.embed_model)
        retention.remember_setting(db, notebook, "embed_model", model if isinstance(model, str) else None)
    identity = choices.embed_identity(db.setting("embed_model"))
    with db.unless_busy():
        if db.setting("embed_identity") != identity:
            with db.writing():
                for video in videos.not_embedded_with(db, identity):
                    submit.queue(db, video, RepairPayload(), Caller(settings, batched=True))
                db.remember("embed_identity", identity)
                db.remember("notebook", None)
        workers.ensure_workers(db)
        quota.sweep(db, thorough=True)


def _withhold_secrets(db: Database) -> None:
    """Format 1 left out only those parts of a URL whose names were on a list."""
    changed = False
    with db.writing():
        for video in videos.page(db, None):
            if video.source.kind == "url":
                changed |= job_queue.rewrite_errors(db, partial(_redact, video.source.locator), video.id)
            fields = _without_secrets(video)
            if any(getattr(video, name) != value for name, value in fields.items()):
                videos.update(db, video, **fields)
                videos.discard_exports(db, video.key)
                changed = True
            for name in videos.unalias(db, video, "site:"):
                videos.alias(db, video, urls.site_name(*name.split(":", 2)[1:]))
                changed = True
        changed |= batch_items.rewrite_sources(db, naming.display_name)
        changed |= job_queue.rewrite_errors(db, lambda message: urls.redact(message, ""))
        db.remember("unchecked_urls", None)
    if changed:
        db.erase_deleted()


def _redact(url: str, message: str) -> str:
    return urls.redact(message, url)


def _without_secrets(video: Video) -> dict[str, Any]:
    source, about, transcript = video.source, video.about, video.transcript
    if source.kind == "local":
        return {"about": about.model_copy(update={"link": urls.linkable(about.link or "")})}
    url, locator = source.locator, urls.public(source.locator)
    public = {"title": urls.public_title(about.title, url), "link": urls.public_link(video.id, url, about.link)}
    return {
        "source": source.model_copy(update={"locator": locator}),
        "about": about.model_copy(update=public),
        "transcript": transcript.model_copy(update={"captions_beside": locator}) if transcript else None,
        "notes": {stage: [urls.redact(note, url) for note in notes] for stage, notes in video.notes.items()},
    }


def _save_choices(db: Database, notebook: Notebook) -> None:
    for name in retention.LIBRARY_SETTINGS:
        if (value := db.setting(name)) is not None:
            notebook.remember(name, value)
    with db.writing():
        for video in videos.page(db, None):
            retention.save(db, notebook, video)
        db.remember("unsaved_choices", None)


def _adopt_notebook(db: Database, notebook: Notebook, settings: Settings) -> None:
    """A new index takes the quota and the pinned videos from the notebook."""
    identity, _ = annotations.notebook_state(notebook)
    if not identity or db.setting("adopted_notebook") == identity:
        return
    with db.writing():
        for name in retention.LIBRARY_SETTINGS:
            if db.setting(name) is None:
                db.remember(name, notebook.setting(name))
        for known in retained.with_text(notebook):
            if known.pinned and not videos.find(db, known.video_id):
                restore(db, notebook, settings, known)
        db.remember("adopted_notebook", identity)


def restore(db: Database, notebook: Notebook, settings: Settings, known: RetainedVideo) -> Video:
    """Bring saved text back, and queue its vectors."""
    video = retention.restore(db, notebook, known)
    submit.queue(db, video, RepairPayload(), Caller(settings, batched=True))
    return video


def follow_notebook(db: Database, notebook: Notebook, settings: Settings) -> None:
    """Bring the index in line with the notebook, if that has changed."""
    if annotations.notebook_state(notebook) != (db.setting("notebook") or "", db.setting("notebook_revision") or 0):
        from video_context.ingest import notebook_sync

        notebook_sync.catch_up(db, notebook, settings)
