"""Setting the installation up, and checking it."""

from pathlib import Path
from typing import TYPE_CHECKING

from video_context.core import results
from video_context.core.records import ModelProgress
from video_context.library.base import Base

if TYPE_CHECKING:
    from video_context.models.offline import ModelFiles


class Installation(Base):
    def doctor(self) -> results.Diagnosis:
        """Check the installation. Changes nothing, and needs no network."""
        from video_context.models import doctor

        return doctor.examine(self.settings)

    def setup(
        self,
        everything: bool = False,
        update: bool = False,
        fetching: ModelProgress | None = None,
        from_folder: str | Path | None = None,
    ) -> results.Diagnosis:
        """Download and load the models now, rather than on first use.

        Any model file whose hash is pinned is taken from `from_folder`, rather than from its hub.
        """
        from video_context.ingest import model_setup
        from video_context.models import doctor

        folder = None if from_folder is None else Path(from_folder).expanduser().absolute()
        embed_model = doctor.embed_model_name(self.settings)
        checks = model_setup.install(
            self.settings, embed_model, everything, update, folder, fetching or (lambda *_: None)
        )
        self.open()  # A change of the embedding model is remembered, and its repairs are queued.
        return doctor.examine(self.settings, checks)

    def model_files(self) -> "ModelFiles":
        """List the files that `setup` can take from a folder, with their addresses. Needs no network."""
        from video_context.models import choices, doctor, manifest, offline

        used = choices.models_in_use(self.settings, doctor.embed_model_name(self.settings))
        return offline.downloads([model for _, model in used if isinstance(model, manifest.Pin)])
