"""The vectors by which passages are found by their meaning."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from video_context.core.errors import failing_as
from video_context.core.records import Kind, ModelProgress
from video_context.core.settings import Settings
from video_context.ingest.stage import Stage, StageContext, VideoState
from video_context.models import choices
from video_context.models.manifest import Pin
from video_context.models.needs import ModelNeed
from video_context.models.results import Check
from video_context.store import passages, videos
from video_context.store.database import Database
from video_context.store.passages import TEXT_SPACE
from video_context.store.video_record import Video

if TYPE_CHECKING:
    from video_context.ingest.stage_media import StageMedia


_BATCH_TEXTS = 256  # between two reports of progress


def _choose_embedder(settings: Settings) -> list[Pin | str]:
    return [choices.embed_model(settings.embed_model)]


def _try_embedder(settings: Settings, fetching: ModelProgress, offline: bool) -> list[Check]:
    from video_context.extractors import embedding

    # Given no way to report a download, the embedder makes none: it runs the pinned model, even beside a GPU.
    is_pinned = isinstance(choices.embed_model(settings.embed_model), Pin)
    only_pinned = offline and is_pinned and settings.embed_backend != "sentence-transformers"
    with failing_as("EMBED_FAILED"):
        embedding.load(settings, settings.embed_model, None if only_pinned else fetching).embed(["a test"])
    return []


_ENTRY_FILES = ("config.json", "modules.json", "tokenizer.json")


class _Texts(NamedTuple):
    model: str | None  # the library's
    kinds: list[Kind]  # of the passages that the texts are from
    texts: list[str]


class _Vectors(NamedTuple):
    inputs: _Texts
    by_text: dict[str, bytes]


class VectorsStage(Stage):
    """Embeds the passages of every searchable stage that lack vectors of the library's model."""

    name = "vectors"
    reads = "nothing"
    on_demand = False
    models = (ModelNeed("embedding", _choose_embedder, _try_embedder, "VCM_EMBED_MODEL", _ENTRY_FILES),)
    runs_early = True
    relative_time = 0.5
    error_code = "EMBED_FAILED"
    if_failed = "Search matches its words only, until repair_embeddings has run."
    activity = "embedding"

    def depends_on(self, other: Stage) -> bool:
        return other.searchable

    def has_result(self, state: VideoState) -> bool:
        return state.video.embed_model == choices.embed_identity(state.db.setting("embed_model"))

    def prepare(self, context: StageContext) -> _Texts:
        from video_context.ingest import indexing

        db, key = context.db, context.video.key
        model = db.setting("embed_model")
        # A forced ingest replaces the passages, and so their vectors. Only a forced repair has to ask for that.
        redo = context.is_outdated(self) or (context.options.force and context.requested == [self.name])
        if redo:
            kinds = list(passages.kinds_in_space(db, key, TEXT_SPACE))
        else:
            kinds = passages.kinds_lacking_vectors(db, key, TEXT_SPACE, choices.embed_identity(model))
        texts = [each for kind in kinds for each in indexing.texts_to_embed(passages.of_video(db, key, kind), kind)]
        return _Texts(model, kinds, list(dict.fromkeys(texts)))

    def extract(self, media: StageMedia, inputs: _Texts) -> Iterator[_Vectors]:
        from video_context.extractors import embedding
        from video_context.store import vector_encoding

        by_text: dict[str, bytes] = {}
        for first in range(0, len(inputs.texts), _BATCH_TEXTS):
            media.observer.progress(first / len(inputs.texts))
            texts = inputs.texts[first : first + _BATCH_TEXTS]
            vectors = embedding.load(media.settings, inputs.model, media.observer.fetching).embed(texts)
            by_text.update(zip(texts, map(vector_encoding.as_int8, vectors), strict=True))
        yield _Vectors(inputs, by_text)

    def save(self, context: StageContext, output: _Vectors) -> None:
        from video_context.extractors import embedding
        from video_context.ingest import indexing

        db, key, model = context.db, context.video.key, output.inputs.model
        identity = choices.embed_identity(model)

        def embed_here(texts: list[str]) -> embedding.Vectors:
            """Embed what a correction has changed meanwhile. The index is locked, so nothing is downloaded."""
            return embedding.load(context.settings, model).embed(texts)

        vectors_of = partial(indexing.reusing, output.by_text, embed_here)
        lacking = passages.kinds_lacking_vectors(db, key, TEXT_SPACE, identity)
        for kind in dict.fromkeys(output.inputs.kinds + lacking):
            encoded = indexing.embed(passages.of_video(db, key, kind), kind, vectors_of, lambda _: None)
            passages.set_vectors(db, key, kind, identity, *encoded)
        videos.update(db, context.video, embed_model=identity)
        if context.requested == [self.name]:  # A repair has fetched the model, which the notes may have lacked too.
            db.remember("notebook", None)

    def clear(self, db: Database, video: Video) -> None:
        """Leave the vectors, which go with their passages."""

    def invalidate(self, db: Database, video: Video) -> None:
        """Keep the version on record, since the vectors of the other passages stay."""


STAGE = VectorsStage()
