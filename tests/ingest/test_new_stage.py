"""A copy of the package gains a stage through one new module and one new line, and is used as a user would use it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from testkit import making
from testkit.client import PROGRAM, over_stdio
from tests.conftest import environment, run
from tests.jobs.test_faults import kill, until, workers

ROOT = Path(__file__).parents[2]
BLACK = [{"start_seconds": 2.0, "end_seconds": 3.0, "label": "black"}]


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "checkout"
    for name in ("video_context", "runtime"):
        shutil.copytree(ROOT / name, root / name)
    shutil.copy(ROOT / "examples" / "black_frames.py", root / "video_context" / "ingest" / "stages")
    replace(
        root / "video_context" / "ingest" / "registry.py", '    "scenes",\n', '    "scenes",\n    "black_frames",\n'
    )
    return root


@pytest.fixture
def film(tmp_path):
    black = np.zeros((90, 160, 3), np.uint8)
    return making.film(
        tmp_path / "film.mp4", lambda time: black if 2 <= time < 3 else making.scenery(time, (160, 90)), 5
    )


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def command(library, package, *arguments):
    done = run(library, *arguments, "--json", "--verbose", cwd=package, PYTHONPATH=package)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_its_facts_reach_the_tool_and_the_terminal_and_are_measured_once(library, package, film):
    variables = environment(library, PYTHONPATH=package, PYTHONSAFEPATH=1)
    with over_stdio(**variables) as call:
        video = call("ingest_video", url_or_path=str(film), visual=False, embed=False, wait_seconds=50)["video_id"]
        assert call("get_facts", video_id=video, kind="black")["facts"] == BLACK
        assert call("get_facts", video_id=video, kind="black", start=3)["facts"] == []
        assert "black" in call("get_ingest_status", video_id=video)["capabilities"]["stages"]
    film.unlink()
    assert command(library, package, "facts", video, "black")[0]["facts"] == BLACK


@pytest.mark.slow
def test_an_ingest_that_is_killed_in_it_resumes_there(library, package, film, tmp_path):
    module = package / "video_context" / "ingest" / "stages" / "black_frames.py"
    replace(
        module, '    reads = "picture"\n', '    reads = "picture"\n    on_demand = False\n    requires = ("screen",)\n'
    )
    stall = "        __import__('time').sleep(60)\n"
    replace(module, "        black_since = None\n        for", f"{stall}        black_since = None\n        for")
    variables = environment(library, PYTHONPATH=package)
    with subprocess.Popen([*PROGRAM, "ingest", film, "--no-embed"], env=variables, cwd=package) as first:
        # The jobs table is read directly, since this process does not know the stage.
        until(lambda: library.context.db.value("SELECT 1 FROM jobs WHERE activity = 'measuring black'"))
        kill(workers(library))
    assert first.returncode == 1
    replace(module, stall, "")
    _, trace = command(library, package, "ingest", film, "--no-embed")
    assert "measuring black" in trace and "reading the screen" not in trace and "transcribing" not in trace
    assert command(library, package, "facts", film, "black")[0]["facts"] == BLACK


@pytest.mark.slow
def test_it_runs_on_the_cluster_where_stages_share_one_download(open_library, package, film, site, tmp_path):
    library = open_library()
    module = package / "video_context" / "ingest" / "stages" / "black_frames.py"
    replace(module, '    reads = "picture"\n', '    reads = "picture"\n    on_demand = False\n')
    site.pages["/film.mp4"] = film.read_bytes()
    start = "from distributed import LocalCluster as C\nc = C(n_workers=1, processes=False, protocol='tcp', host='127.0.0.1', dashboard_address=None)\nprint(c.scheduler_address, flush=True)\ninput()"
    variables = environment(library, PYTHONPATH=package, TMPDIR=tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", start], env=variables, cwd=package, **pipes) as cluster:
        try:
            on_cluster = "--cluster", cluster.stdout.readline().strip()
            private = {"cwd": package, "PYTHONPATH": package, "VCM_ALLOW_PRIVATE_URLS": 1}
            assert run(library, "ingest", site.url("/film.mp4"), *on_cluster, **private).returncode == 0
            # yt-dlp looks at the address once, and downloads it once, for the sound, the screen and the new stage.
            assert site.requests["/film.mp4"] == 2
            scenes = run(library, "facts", site.url("/film.mp4"), "scene", "--json", *on_cluster, **private)
            assert [fact["start_seconds"] for fact in json.loads(scenes.stdout)["facts"]] == [0, 2, 3]
            assert not list(tmp_path.glob("video-context-*"))
        finally:
            cluster.kill()
    assert command(library, package, "facts", site.url("/film.mp4"), "black")[0]["facts"] == BLACK
    assert not workers(library) and not list((library.settings.root / "workers").glob("*.log"))


DARK_STAGE = """
from video_context.core.records import Passage
from video_context.ingest.stage import PassageStage
from video_context.ingest.stages import black_frames


class DarkStage(PassageStage):
    name = "dark"
    reads = "picture"

    def find_passages(self, media, video):
        for event in black_frames.STAGE.find_events(media, video):
            yield Passage(event.start, event.end, "The picture is black.")


STAGE = DarkStage()
"""


@pytest.mark.slow
def test_a_searchable_kind_takes_one_more_module(library, package, film):
    source = package / "video_context"
    (source / "ingest" / "stages" / "dark.py").write_text(DARK_STAGE)
    replace(source / "ingest" / "registry.py", '"black_frames"', '"dark"')
    (source / "search" / "retrievers" / "dark.py").write_text(
        "from video_context.search.retriever import Retriever\n\nRETRIEVER = Retriever\n"
    )
    found, _ = command(library, package, "search", "a very dark image", film, "--kind", "dark")
    assert [(hit["kind"], hit["timestamp_seconds"], hit["end_seconds"]) for hit in found["hits"]] == [("dark", 2, 3)]
    assert found["hits"][0]["matched"] == "meaning"
    command(library, package, "delete", film)
    assert library.context.db.value("SELECT count(*) FROM passages") == 0
