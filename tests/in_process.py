"""Running jobs without a worker."""

from contextlib import contextmanager

from video_context.ingest.handlers import HANDLERS
from video_context.jobs import runner, workers
from video_context.store import job_queue

SLOT = workers.FIRST_RESERVED_SLOT


@contextmanager
def jobs_run_in(context):
    """Run the jobs that the block queues in this process, which spares a worker's start and lets a test step in."""
    context.open()
    with workers.lock(context.db.root, SLOT, 0):
        context.cluster_slot = SLOT
        try:
            yield
        finally:
            context.cluster_slot = None
        while job := job_queue.claim(context.db, SLOT, reserved_for=SLOT):
            runner.run(context.db, job, HANDLERS)


def ingest_here(library, source, visual=False, **options):
    with jobs_run_in(library.context):
        subject = library.ingest_video(str(source), visual=visual, **options).video_id
    return library.get_ingest_status(subject)
