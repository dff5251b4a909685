"""Ingesting without a worker."""

from contextlib import closing

from video_context.ingest import pipeline, submit
from video_context.ingest.extraction import Extraction
from video_context.ingest.request import Request
from video_context.jobs import workers
from video_context.store import job_queue
from video_context.store.database import Database
from video_context.store.notebook import Notebook


def ingest_here(library, source, extractor=Extraction, **wishes):
    """In this process, which spares a worker's start and lets a test step in."""
    settings = library.settings
    with closing(Database(settings.root)) as db, closing(Notebook(settings.data_root, index=db)) as book:
        request = Request(visual=False, slot=100, settings=dict(settings), **wishes)
        subject = submit.submit(db, book, str(source), request, None).subject
        with workers.lock(db.root, 100, 0):
            while job := job_queue.claim(db, 100, reserved_for=100):
                pipeline.run(db, job, extractor)
    return library.get_ingest_status(subject)
