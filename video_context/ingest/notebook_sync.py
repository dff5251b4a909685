"""Bringing the index in line with the notebook: corrections go into transcripts, and notes become searchable."""

import logging
from functools import partial

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Kind, Passage, Transcript
from video_context.core.settings import Settings
from video_context.extractors import embedding
from video_context.ingest import correction_rules, indexing
from video_context.models import choices
from video_context.store import annotations, passages, stored_segments, videos
from video_context.store.annotations import Subject
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.passages import NOTE_KIND
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)


def catch_up(db: Database, notebook: Notebook, settings: Settings) -> None:
    """Apply to the index whatever has changed in the notebook.

    The index can be deleted, or be one of several, so it records which notebook it has seen, up to which revision.
    """
    embedder = _ShardEmbedder(db, settings)
    with db.writing():
        identity, revision = annotations.notebook_state(notebook)
        since = db.setting("notebook_revision") if db.setting("notebook") == identity else 0
        if not since:
            for key in passages.owners(db, NOTE_KIND):
                passages.clear(db, key, NOTE_KIND)
        for subject in annotations.changed_since(notebook, since):
            _index_notes(db, notebook, subject, embedder)
            if video := videos.find(db, subject.video_id):
                _correct_and_embed(db, notebook, video, embedder)
        db.remember("notebook", identity)
        db.remember("notebook_revision", revision)


def correct(db: Database, notebook: Notebook, video: Video) -> bool:
    """Apply a video's corrections to its transcript, inside the caller's transaction. Return whether it changed."""
    transcript = video.transcript
    if not transcript:
        return False
    identity, _ = annotations.notebook_state(notebook)
    first, last = annotations.correction_numbers(notebook, video.id)
    latest = f"{identity}:{last}" if last else ""
    if latest == transcript.last_correction and (last or not transcript.corrections):
        return False

    applied = _last_applied(transcript, identity, first, last)
    originals = stored_segments.originals(db, video.key)
    applier = correction_rules.Corrector(stored_segments.corrected(db, video.key) if applied else originals)
    rules = annotations.corrections(notebook, video.id, after=applied)
    for rule in rules:
        applier.apply(rule)
    changed = stored_segments.set_corrected(db, video.key, originals, applier.segments)
    if changed:
        segments = [segment for segment in applier.segments if segment.text]
        passages.clear(db, video.key, "speech")
        passages.append(db, video.key, "speech", indexing.speech(segments, transcript.language))
        videos.discard_exports(db, video.key)

    count = len(rules) + (transcript.corrections if applied else 0)
    videos.update(db, video, transcript=transcript.model_copy(update={"corrections": count, "last_correction": latest}))
    return changed


def _last_applied(transcript: Transcript, identity: str, first: int, last: int) -> int:
    """Return the number of the last rule that the transcript has, or 0 if all must be applied to the original.

    That is so if the earlier rules are another notebook's, or have been purged.
    """
    applied_from, _, number = transcript.last_correction.partition(":")
    if number and applied_from == identity and first <= int(number) <= last:
        return int(number)
    return 0


class _ShardEmbedder:
    """Embeds a shard again after a change, running the model only on its new text."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings
        self._name = db.setting("embed_model")
        self.model = choices.embed_identity(self._name)

    def stored_vectors(self, owner: int, kind: Kind) -> dict[str, bytes]:
        """Return the vectors that can be reused, by text. Call this before the shard is changed."""
        return passages.text_vectors(self._db, owner, kind, self.model)

    def embed(self, owner: int, kind: Kind, known: dict[str, bytes]) -> None:
        """Store the shard's vectors. If the model is not at hand, the shard is still found by its words."""
        embed_texts = partial(indexing.reusing, known, self._run_model)
        try:
            encoded = indexing.embed(passages.of_video(self._db, owner, kind), kind, embed_texts, lambda _: None)
            passages.set_vectors(self._db, owner, kind, self.model, *encoded)
        except VideoContextError as error:
            logger.debug("The changed passages of kind %s are left without vectors: %s", kind, error)

    def _run_model(self, texts: list[str]) -> embedding.Vectors:
        return embedding.load(self._settings, self._name).embed(texts)


def _correct_and_embed(db: Database, notebook: Notebook, video: Video, embedder: _ShardEmbedder) -> None:
    known = embedder.stored_vectors(video.key, "speech")
    if correct(db, notebook, video) and video.embed_model:
        embedder.embed(video.key, "speech", known)
        if not passages.kinds_lacking_vectors(db, video.key, passages.TEXT_SPACE, embedder.model):
            videos.update(db, video, embed_model=embedder.model)


def _index_notes(db: Database, notebook: Notebook, subject: Subject, embedder: _ShardEmbedder) -> None:
    known = embedder.stored_vectors(subject.key, NOTE_KIND)
    entries = []
    for note in annotations.notes_in_order(notebook, [subject]):
        words = text.clean(f"{note.text} {' '.join(note.tags)}")
        english = text.guess_language(words) in (None, "en")
        entries.append(indexing.entry(Passage(note.start, note.end, words, ref=note.id), english))
    passages.clear(db, subject.key, NOTE_KIND)
    passages.append(db, subject.key, NOTE_KIND, entries)
    embedder.embed(subject.key, NOTE_KIND, known)
