"""Bringing the index in line with the notebook: corrections go into transcripts, and notes become searchable."""

from contextlib import suppress
from functools import partial

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Kind, Passage
from video_context.core.settings import Settings
from video_context.extractors import embedding
from video_context.ingest import corrector, indexing
from video_context.models import choices
from video_context.store import annotations, content, passages, videos
from video_context.store.annotations import Subject
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video


def catch_up(db: Database, notebook: Notebook, settings: Settings) -> None:
    """The index can be deleted, or be one of several, so it records how much of which notebook it has seen."""
    model = db.setting("embed_model")
    with db.writing():
        identity, revision = annotations.notebook_state(notebook)
        since = db.setting("notebook_revision") if db.setting("notebook") == identity else 0
        if not since:
            for key in passages.owners(db, "note"):
                passages.clear(db, key, "note")
        for subject in annotations.changed_since(notebook, since):
            _mirror(db, notebook, subject, settings, model)
            if video := videos.find(db, subject.video_id):
                known = passages.vectors_by_text(db, video.key, "speech")
                if correct(db, notebook, video) and video.embed_model:
                    _embed(db, video.key, "speech", settings, model, known)
                    videos.update(db, video, embed_model=passages.vector_model(db, video.key, "speech"))
        db.remember("notebook", identity)
        db.remember("notebook_revision", revision)


def correct(db: Database, notebook: Notebook, video: Video) -> bool:
    """Inside the caller's transaction. Returns whether the transcript changed."""
    transcript, (identity, _) = video.transcript, annotations.notebook_state(notebook)
    first, last = annotations.correction_numbers(notebook, video.id)
    mark = f"{identity}:{last}" if last else ""
    if not transcript or (mark == transcript.last_correction and (last or not transcript.corrections)):
        return False
    applied_from, _, number = transcript.last_correction.partition(":")
    # Only the new rules are applied, unless the earlier ones are another notebook's or have been purged.
    applied = int(number) if number and applied_from == identity and first <= int(number) <= last else 0
    originals = content.originals(db, video.key)
    applier = corrector.Corrector(content.corrected(db, video.key) if applied else originals)
    rules = annotations.corrections(notebook, video.id, after=applied)
    for rule in rules:
        applier.apply(rule)
    if changed := content.set_corrected(db, video.key, originals, applier.said):
        passages.clear(db, video.key, "speech")
        said = [segment for segment in applier.said if segment.text]
        passages.append(db, video.key, "speech", indexing.speech(said, transcript.language))
        videos.discard_exports(db, video.key)
    count = len(rules) + (transcript.corrections if applied else 0)
    videos.update(db, video, transcript=transcript.model_copy(update={"corrections": count, "last_correction": mark}))
    return changed


def _mirror(db: Database, notebook: Notebook, subject: Subject, settings: Settings, model: str | None) -> None:
    known = passages.vectors_by_text(db, subject.key, "note")
    passages.clear(db, subject.key, "note")
    entries = []
    for note in annotations.notes_in_order(notebook, [subject]):
        words = text.clean(f"{note.text} {' '.join(note.tags)}")
        entry = indexing.entry(Passage(note.start, note.end, words), text.guess_language(words) in (None, "en"))
        entries.append(entry._replace(passage=entry.passage._replace(speaker=note.id)))
    passages.append(db, subject.key, "note", entries)
    _embed(db, subject.key, "note", settings, model, known)


def _embed(
    db: Database, key: int, kind: Kind, settings: Settings, model: str | None, known: dict[tuple[str, str], bytes]
) -> None:
    """Only new text is embedded. Without the model at hand, it is still found by its words."""
    identity = choices.embed_identity(model)
    with suppress(VideoContextError):
        reused = {words: vector for (made_by, words), vector in known.items() if made_by == identity}
        vectors_of = partial(indexing.reusing, reused, lambda texts: embedding.load(settings, model).embed(texts))
        passages.set_vectors(
            db, key, kind, identity, *indexing.embed(passages.of_video(db, key, kind), kind, vectors_of, lambda _: None)
        )
