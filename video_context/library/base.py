"""What every part of the API stands on: settings, the two databases, and naming a video."""

import threading
from typing import Any, Self

from video_context.core import settings
from video_context.core.errors import failing_as
from video_context.ingest import retention, upkeep
from video_context.jobs import workers
from video_context.sources import naming
from video_context.store import reserve, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.store.video_record import Video


class Base:
    def __init__(self, **overrides: Any) -> None:
        self.settings = settings.load(**overrides)
        self._database = Database(self.settings.root)
        self._notebook = Notebook(self.settings.data_root, index=self._database)
        self._slot: int | None = None
        self._opened, self._opening = False, threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Jobs go on in their workers."""
        self._database.close()
        self._notebook.close()

    def open(self) -> None:
        """Do the upkeep now that the first call would do, which resumes what is queued."""
        with self._opening, failing_as("CACHE_WRITE_FAILED", OSError):
            if not self._opened:
                with reserve.released(self._database.path):
                    upkeep.on_opening(self._database, self._notebook, self.settings)
                self._opened = True

    @property
    def _db(self) -> Database:
        self.open()
        return self._database

    def _synced(self) -> Database:
        upkeep.follow_notebook(self._db, self._notebook, self.settings)
        return self._db

    def _subject(self, name: str) -> str:
        return naming.find_batch(self._db, name) or naming.require(self._db, name).id

    def _restore(self, name: str) -> None:
        """Bring back the saved text of a video that was evicted while its file was gone."""
        db = self._db
        if not self._notebook.exists() or naming.find(db, name, strict=False):
            return
        if known := retention.saved_as(self._notebook, name):
            upkeep.restore(db, self._notebook, self.settings, known)
            workers.ensure_workers(db)

    def _use(self, name: str) -> Video:
        self._restore(name)
        video = naming.require(self._synced(), name)
        with self._db.unless_busy():
            videos.touch(self._db, [video.key])
        return video
