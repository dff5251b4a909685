"""The operations that install and check what the stages need. The work is done in `models`."""

from pathlib import Path

from pydantic.json_schema import SkipJsonSchema

from video_context.core import arguments as a
from video_context.core.operations import operation
from video_context.core.records import ModelProgress
from video_context.ingest.context import Context
from video_context.ingest.registry import MODEL_NEEDS
from video_context.models.manifest import Pin
from video_context.models.results import Diagnosis, ModelFiles


@operation(preparation="none")
def doctor(context: Context) -> Diagnosis:
    """Check the installation. Changes nothing, and needs no network."""
    from video_context.models.doctor import examine

    return examine(context.settings, MODEL_NEEDS)


@operation(preparation="none")
def setup(
    context: Context,
    everything: bool = False,
    update: bool = False,
    fetching: SkipJsonSchema[ModelProgress] | None = None,
    from_folder: a.PathName | None = None,
) -> Diagnosis:
    """Download and load the models now, rather than on first use.

    Any model file whose hash is pinned is taken from `from_folder`, rather than from its hub.
    """
    from video_context.models.doctor import examine, with_library_model
    from video_context.models.setup import install

    folder = None if from_folder is None else Path(from_folder).expanduser().absolute()
    settings = with_library_model(context.settings)
    checks = install(settings, MODEL_NEEDS, everything, update, folder, fetching or (lambda *_: None))
    context.open()  # A change of the embedding model is remembered, and its repairs are queued.
    return examine(context.settings, MODEL_NEEDS, checks)


@operation(preparation="none")
def model_files(context: Context) -> ModelFiles:
    """List the files that `setup` can take from a folder, with their addresses. Needs no network."""
    from video_context.models import offline
    from video_context.models.doctor import with_library_model

    settings = with_library_model(context.settings)
    used = [model for need in MODEL_NEEDS for model in need.choose(settings)]
    return offline.downloads([model for model in used if isinstance(model, Pin)])
