"""Killed processes, crowds, and disks and databases that fail."""

import random
import resource
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import apsw
import psutil
import pytest

from testkit import making, screens
from testkit.client import PROGRAM, ToolFailed, over_stdio
from testkit.processes import find_processes
from tests.conftest import environment, ingest, refused, run, said
from video_context.jobs import workers as slots


def workers(library):
    return find_processes("video_context.worker", library.settings.root)


def kill(victims):
    for process in victims:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def sql(library, statement):
    with closing(apsw.Connection(str(library.settings.root / "index.sqlite"))) as connection:
        connection.set_busy_timeout(10_000)
        return connection.execute(statement).fetchall()


def assert_intact(library):
    assert sql(library, "PRAGMA integrity_check") == [("ok",)] and not sql(library, "PRAGMA foreign_key_check")
    for table, column in (("passages", "id"), ("vectors", "id"), ("placements", "passage"), ("terms", "rowid")):
        assert not sql(library, f"SELECT 1 FROM {table} WHERE {column} >> 24 NOT IN (SELECT key FROM videos)")


def contents(library, video):
    can = library.get_ingest_status(video).capabilities
    return said(library, video), can.as_dict(), library.search_videos("certificate", video).as_dict()


@pytest.fixture
def talk(tmp_path):
    path = tmp_path / "talk.mp4"
    shutil.copy(making.DEMO, path)
    path.with_suffix(".vtt").write_text(making.vtt([(0, 9, "A certificate expired."), (20, 26, "It was renewed.")]))
    return path


@pytest.mark.parametrize("rounds", [pytest.param(4, marks=pytest.mark.slow), pytest.param(100, marks=pytest.mark.long)])
def test_after_a_kill_at_any_point_ingesting_again_gives_the_same_result(library, open_library, talk, rounds):
    generator = random.Random(rounds)
    if rounds > 10:  # so that Whisper is among what is killed
        making.ffmpeg("-ss 5 -t 4 -i", making.DEMO, talk)
        talk.with_suffix(".vtt").unlink()
    began = time.monotonic()
    video = ingest(library, talk).video_id
    lasts, expected = time.monotonic() - began + 0.5, contents(library, video)
    for _ in range(rounds):
        force = generator.random() < 0.3
        if not force:
            library.delete_video(video)
        kill(workers(library))
        command = [*PROGRAM, "ingest", str(talk), *["--force"] * force]
        with subprocess.Popen(
            command, env=environment(library), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as caller:
            time.sleep(generator.uniform(0.2, lasts))
            kill(generator.choice([[caller], workers(library), [caller, *workers(library)]]))
        if library.list_videos().count:
            status = library.wait(video)
            assert status.error is None or status.error.code == "INGEST_INTERRUPTED"
        assert_intact(library)
        if force:
            assert contents(library, video)[0] == expected[0]
        assert ingest(library, talk).error is None and contents(library, video) == expected
        open_library().open()
        assert (
            not list(library.settings.root.glob("work/*")) and len(list(library.settings.root.glob("videos/*/*"))) == 1
        )


def test_a_crashed_worker_is_a_coded_error_that_doctor_finds_too(library):
    video = library.ingest_video(making.DEMO).video_id
    until(lambda: library.get_ingest_status(video).stage == "transcribing")
    for worker in workers(library):
        worker.send_signal(signal.SIGSEGV)
    until(lambda: any("has died" in check.detail for check in library.doctor().checks))
    status = library.wait(video)
    assert (status.stage, status.error.code) == (
        "error",
        "INGEST_INTERRUPTED",
    ) and "Ingest again" in status.error.detail


@pytest.mark.slow
def test_a_hung_decoder_is_ended(open_library, tmp_path):
    (hanging := tmp_path / "ffmpeg").write_text("#!/bin/sh\nexec sleep 8\n")
    hanging.chmod(0o755)
    making.ffmpeg(
        "-f lavfi -i color=s=64x64:d=1 -vf setparams=color_trc=smpte2084 -c:v ffv1", path := tmp_path / "hdr.mkv"
    )
    status = ingest(open_library(stall_seconds=3, ffmpeg_bin=str(hanging)), path)
    assert status.error.code == "INGEST_INTERRUPTED" and "VCM_STALL_SECONDS" in status.error.detail


@pytest.mark.slow
def test_a_forced_ingest_that_fails_keeps_the_old_index(open_library, talk):
    library = open_library()
    video = ingest(library, talk).video_id
    before = contents(library, video)
    status = ingest(open_library(asr_model=str(talk.parent)), talk, force=True, force_whisper=True)
    assert (status.stage, status.error.code) == ("error", "ASR_FAILED") and contents(library, video) == before


def test_deleting_a_video_cancels_its_job(library, tmp_path):
    making.ffmpeg("-stream_loop 100 -i", making.DEMO, "-c copy", path := tmp_path / "long.mp4")
    video = library.ingest_video(path).video_id
    until(lambda: library.get_ingest_status(video).stage == "transcribing")
    assert library.ingest_video(path).already_running and library.delete_video(video).deleted
    until(lambda: not list(library.settings.root.glob("work/*")))
    assert library.list_videos().count == 0 and not sql(library, "SELECT 1 FROM segments")


@pytest.mark.slow
def test_a_second_caller_can_ask_a_running_job_for_more(library, talk):
    library.ingest_video(talk, visual=False, embed=False)
    can = ingest(library, talk).capabilities
    assert can.frames.available and can.semantic_search.available


@pytest.mark.slow
def test_fifty_ingests_at_once_queue_up_behind_a_few_workers(library, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda n: making.captioned(tmp_path / f"{n}.mkv", [f"Talk number {n}."]), range(50)))
    with ThreadPoolExecutor(50) as pool:
        started = list(pool.map(lambda path: library.ingest_video(path, visual=False).video_id, paths))
    assert len(workers(library)) <= slots.slot_count()
    assert all(library.wait(video).error is None for video in started)
    assert library.search_videos("talk number", mode="exact").total == 50


@pytest.mark.parametrize(
    "seconds", [pytest.param(6, marks=pytest.mark.slow), pytest.param(120, marks=pytest.mark.long)]
)
def test_four_servers_and_32_clients_share_one_library(library, tmp_path, seconds):
    paths = [str(making.captioned(tmp_path / f"{n}.mkv", screens.sentences(n, 40, 12))) for n in range(8)]
    failures = []

    def client(call, seed, deadline):
        generator = random.Random(seed)
        while time.monotonic() < deadline:
            path = generator.choice(paths)
            tool, arguments = generator.choice([
                ("ingest_video", {"url_or_path": path, "force": generator.random() < 0.3, "wait_seconds": 1}),
                ("search_videos", {"query": "river window"}),
                ("search_videos", {"query": "river", "mode": "exact"}),
                ("get_transcript", {"video_id": path, "delivery": "file"}),
                ("peek_frame", {"video_id": path, "timestamp": 1}),
                ("delete_video", {"video_id": path}),
                ("prune_cache", {"dry_run": False}),
            ])  # fmt: skip
            try:
                result = call(tool, **arguments)
                assert result.get("segment_count", 40) == 40 and not result.get("error")
            except ToolFailed as failure:
                if not str(failure).startswith(
                    ("NOT_INGESTED", "STAGE_NOT_READY", "INGEST_INTERRUPTED: The video was deleted")
                ):
                    failures.append((tool, str(failure)))

    with ExitStack() as stack, ThreadPoolExecutor(32) as pool:
        servers = [
            stack.enter_context(over_stdio(VCM_CACHE_DIR=library.settings.cache_dir, VCM_MAX_CACHE_GB=0.0004))
            for _ in range(4)
        ]
        deadline = time.monotonic() + seconds
        list(pool.map(lambda seed: client(servers[seed % 4], seed, deadline), range(32)))
    assert not failures
    until(lambda: all(video.stage == "done" for video in library.list_videos().videos))
    assert_intact(library)
    assert all(library.get_transcript(video.video_id).segment_count == 40 for video in library.list_videos().videos)


@pytest.mark.slow
def test_a_full_disk_is_named_and_loses_nothing(library, talk, tmp_path):
    video = ingest(library, talk).video_id
    before, big = contents(library, video), making.captioned(tmp_path / "big.mkv", screens.sentences(1, 3000, 12), 4)
    # There is room to claim the job and to record its failure, and none for its transcript.
    limit = (library.settings.root / "index.sqlite-wal").stat().st_size + 200_000
    for worker in workers(library):
        worker.rlimit(resource.RLIMIT_FSIZE, (limit, limit))
    status = ingest(library, big, embed=False, visual=False)
    assert status.stage == "error" and "disk" in status.error.detail and contents(library, video) == before
    assert status.video_id in next(check.detail for check in library.doctor().checks if check.name == "jobs")


def test_a_cache_that_cannot_be_written_is_a_coded_error(open_library):
    with refused("CACHE_WRITE_FAILED", "VCM_CACHE_DIR"):
        open_library(cache_dir=__file__).ingest_video(making.DEMO)


@pytest.mark.parametrize(("fault", "saying"), [("newer", "Upgrade"), ("damaged", "ingest the videos again")])
def test_a_database_that_cannot_be_used_is_left_alone_and_doctor_finds_it(open_library, fault, saying):
    with open_library() as library:
        library.open()
    path = library.settings.root / "index.sqlite"
    if fault == "newer":
        sql(library, "PRAGMA user_version = 999")
    else:
        path.write_bytes(path.read_bytes()[:200] + bytes(50_000))
    before = path.read_bytes()
    with refused("CACHE_WRITE_FAILED", saying):
        open_library().list_videos()
    done = run(library, "doctor")
    assert done.returncode == 1 and saying in done.stdout and path.read_bytes() == before
