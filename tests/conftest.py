import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from testkit import making
from testkit.client import PROGRAM, connect
from tests.site import Site
from video_context import Library
from video_context.mcp import server

SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_user(tmp_path_factory):
    """Models are the exception: they are downloaded once, to their usual place."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("VCM_", "YTDLP_")) and name != "VCM_MODELS_DIR":
                patch.delenv(name)
        for name in ("XDG_CONFIG_HOME", "VCM_CACHE_DIR", "VCM_DATA_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.setenv("VCM_ASR_MODEL", "base")
        # Containers often set this, and each of the hundreds of workers and commands would compile the package anew.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public test data in ../shared is not here")
    return SHARED


def _libraries(home):
    opened = []

    def open_library(**overrides):
        opened.append(Library(**{"cache_dir": home / "cache", "data_dir": home / "data"} | overrides))
        return opened[-1]

    yield open_library
    for library in opened:
        library.close()
    shutil.rmtree(home, ignore_errors=True)  # which also ends its workers


@pytest.fixture
def open_library(tmp_path):
    yield from _libraries(tmp_path / "home")


@pytest.fixture(scope="module")
def open_lasting_library(tmp_path_factory):
    yield from _libraries(tmp_path_factory.mktemp("lasting"))


@pytest.fixture
def library(open_library):
    return open_library()


@pytest.fixture(scope="module")
def lasting(open_lasting_library):
    """Shared by a module's tests, which spares each of them a cold worker."""
    return open_lasting_library()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A library that holds the demo video. Tests only read it."""
    for open_library in _libraries(tmp_path_factory.mktemp("demo")):
        library = open_library()
        assert ingest(library, making.DEMO).error is None
        yield library


@pytest.fixture(scope="session")
def tools(demo):
    with connect(server.create(lambda: demo)) as call:
        yield call


@pytest.fixture
def site():
    with Site() as served:
        yield served


def ingest(library, source, **options):
    return library.wait(library.ingest_video(source, **options).video_id)


def said(library, video):
    """The words of the whole transcript."""
    lines = library.render_transcript(video).decode().splitlines()
    return " ".join(line.partition("] ")[2] for line in lines if not line.startswith("#"))


def environment(library, **more):
    homes = {"VCM_CACHE_DIR": library.settings.cache_dir, "VCM_DATA_DIR": library.settings.data_dir}
    return os.environ | {name: str(value) for name, value in (homes | more).items()}


def run(library, *arguments, stdin="", cwd=None, **variables):
    command = [*PROGRAM, *map(str, arguments)]
    env = environment(library, **variables)
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=env, cwd=cwd, timeout=300)


def refused(code, saying=""):
    from video_context import VideoContextError

    return pytest.raises(VideoContextError, match=rf"(?s)^{code}: .*{saying}")
