"""The open library, which every operation is given."""

import threading

from video_context.core.errors import failing_as
from video_context.core.settings import Settings
from video_context.ingest import retention, upkeep
from video_context.jobs import workers
from video_context.jobs.payloads import Caller
from video_context.sources import naming
from video_context.store import reserve, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video


class Context:
    """The settings, the index and the notebook of one library. Creating it touches nothing on disk."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(settings.root)
        self.notebook = Notebook(settings.data_root, index=self.db)
        self.cluster_slot: int | None = None  # While it is set, new jobs are reserved for the cluster.
        self._is_open = False
        self._opening = threading.Lock()

    @property
    def caller(self) -> Caller:
        """How the jobs that this library asks for are to run."""
        return Caller(self.settings, self.cluster_slot)

    def open(self) -> None:
        """Do the upkeep that is due when a process first uses a library, which also resumes its queued jobs."""
        with self._opening, failing_as("CACHE_WRITE_FAILED", OSError):
            if not self._is_open:
                with reserve.released(self.db.path):
                    upkeep.on_opening(self.db, self.notebook, self.settings)
                self._is_open = True

    def sync(self) -> None:
        """Apply the notes and corrections that have been written since the index last saw the notebook."""
        upkeep.follow_notebook(self.db, self.notebook, self.settings)

    def close(self) -> None:
        """Close both databases. They open again when they are next used."""
        self.db.close()
        self.notebook.close()

    def restore_if_evicted(self, name: str) -> None:
        """Bring back the saved text of a video that was evicted while its file was gone."""
        if not self.notebook.exists() or naming.find(self.db, name, strict=False):
            return
        if saved := retention.saved_as(self.notebook, name):
            upkeep.restore(self.db, self.notebook, self.settings, saved)
            workers.ensure_workers(self.db)

    def use_video(self, name: str) -> Video:
        """Return the video that an id, a path or a URL names, and count it as used, which delays its eviction."""
        self.restore_if_evicted(name)
        video = naming.require(self.db, name)
        with self.db.unless_busy():
            videos.touch(self.db, [video.key])
        return video
