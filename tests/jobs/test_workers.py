"""How many workers are started."""

import os
import time
from contextlib import closing, suppress

import psutil

from video_context.core import processes
from video_context.jobs import workers
from video_context.store import job_queue
from video_context.store.database import Database


def test_a_worker_that_is_slow_to_start_is_not_started_twice_and_a_dead_one_is_replaced(tmp_path, monkeypatch):
    start_detached = processes.start_detached
    started = []

    def start_slowly(_command, *options):
        started.append(psutil.Process(start_detached(["sleep", "60"], *options)))
        return started[-1].pid

    monkeypatch.setattr(processes, "start_detached", start_slowly)
    with closing(Database(tmp_path)) as db:
        job_queue.add(db, "ingest", "video", "{}", "{}", "", batched=False, slot=None)
        try:
            workers.ensure_workers(db)
            half_a_minute_ago = time.time() - 30
            os.utime(workers.starting_mark(tmp_path, 0), (half_a_minute_ago, half_a_minute_ago))
            workers.ensure_workers(db)
            assert len(started) == 1
            started[0].kill()
            started[0].wait()
            workers.ensure_workers(db)
            assert len(started) == 2
        finally:
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
