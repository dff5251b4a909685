import json
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from testkit import making
from testkit.client import PROGRAM
from tests.conftest import environment, ingest, run
from tests.jobs.test_faults import sql, until, workers


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "interviews" / "2024").mkdir(parents=True)
    for name in ("one", "two", "2024/three"):
        making.captioned(tmp_path / "interviews" / f"{name}.MKV", [f"This is interview {name}."])
    for junk in ("broken.mp4", "._one.MKV", "notes.txt"):
        (tmp_path / "interviews" / junk).write_text("junk")
    return tmp_path / "interviews"


def test_a_folder_becomes_a_collection_past_a_bad_file_and_is_skipped_next_time(library, folder, tmp_path):
    ingest(library, making.captioned(tmp_path / "other.mkv", ["Another interview."]))
    done = run(library, "ingest", folder)
    assert done.returncode == 1 and "3 of 4 done" in done.stdout and "broken.mp4: UNSUPPORTED_MEDIA" in done.stderr
    assert (
        library.list_videos("interviews").count
        == library.search_videos("interview", collection="interviews", mode="exact").total
        == 3
    )
    status = ingest(library, folder)
    assert (status.stage, status.batch.skipped, status.batch.failed) == ("done", 3, 1)
    assert library.search_videos("interview", status.video_id, mode="exact").total == 3


def test_a_list_on_stdin_may_come_from_notepad(library, folder):
    listed = f'\ufeff"{folder}/one.MKV"\r\n\r\n# a remark\r\n2024\r\nmissing.mp4\r\n'
    batch = json.loads(
        run(library, "ingest", "-", "--collection", "picked", "--pin", "--json", stdin=listed, cwd=folder).stdout
    )["batch"]
    assert (batch["done"], [failure["error"]["code"] for failure in batch["failures"]]) == (2, ["FILE_NOT_FOUND"])
    assert [video.pinned for video in library.list_videos("picked").videos] == [True, True]


@pytest.mark.slow
def test_ctrl_c_stops_the_batch_and_the_same_command_resumes(library, tmp_path):
    for number in range(5):
        making.ffmpeg("-i", making.DEMO, f"-c copy -metadata comment={number}", tmp_path / f"{number}.mp4")
    command = ["ingest", str(tmp_path), "--no-whisper-fallback"]
    with subprocess.Popen([*PROGRAM, *command], env=environment(library), stderr=subprocess.PIPE) as process:
        until(lambda: library.list_videos().count == 5)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130 and b"resumes" in process.stderr.read()
    stages = [video.stage for video in library.list_videos().videos]
    assert set(stages) <= {"done", "error"} and "error" in stages
    run(library, *command)
    assert {video.stage for video in library.list_videos().videos} == {"done"}


def index(library):
    keyed = "FROM {} JOIN videos v ON v.key = {} ORDER BY v.id, 2, 3"
    return [
        sql(library, f"SELECT v.id, start, end, text, words {keyed.format('segments', 'video')}"),
        sql(library, f"SELECT v.id, p.id & 16777215, start, end, text {keyed.format('passages p', 'p.id >> 24')}"),
        sql(library, f"SELECT v.id, p.id & 16777215, vector {keyed.format('vectors p', 'p.id >> 24')}"),
        sql(library, f"SELECT v.id, time, file_bytes, about {keyed.format('keyframes', 'video')}"),
    ]


@pytest.mark.slow
def test_a_cluster_builds_the_same_index_though_a_worker_is_killed(open_library, folder, tmp_path):
    from distributed import Client

    (folder / "broken.mp4").unlink()
    shutil.copy(making.DEMO, folder)
    local, remote = open_library(), open_library(cache_dir=tmp_path / "home" / "remote")
    ingest(local, folder)
    with ExitStack() as stack:

        def start(*arguments):
            command = [
                sys.executable,
                "-m",
                *map(str, arguments),
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--scheduler-file",
                str(tmp_path / "s.json"),
            ]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("distributed.cli.dask_scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0")
        machines = {
            name: start(
                "distributed.cli.dask_worker",
                "--name",
                name,
                "--nthreads",
                1,
                "--no-nanny",
                "--local-directory",
                tmp_path,
            )
            for name in "ab"
        }
        client = stack.enter_context(Client(scheduler_file=tmp_path / "s.json"))
        client.wait_for_workers(2)
        command = [*PROGRAM, "ingest", str(folder), "--cluster", client.scheduler.address]
        with subprocess.Popen(command, env=environment(remote), stdout=subprocess.DEVNULL) as caller:
            until(lambda: any(v.stage == "transcribing" and "checkout" in v.title for v in remote.list_videos().videos))
            busy = until(
                lambda: [
                    address for address, tasks in client.processing().items() if any("speech" in key for key in tasks)
                ]
            )
            machines[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        assert caller.returncode == 0 and not workers(remote)
    for theirs, ours in zip(index(remote), index(local), strict=True):
        assert [pair for pair in zip(theirs, ours, strict=True) if pair[0] != pair[1]] == [] and len(ours) >= 7
