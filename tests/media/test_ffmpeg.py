"""The runner of the FFmpeg program: its output, its errors and its deadlines."""

import sys
from functools import partial

import psutil
import pytest

from tests.conftest import refused
from video_context.core import settings
from video_context.core.errors import VideoContextError
from video_context.media import ffmpeg

FAILURE = partial(VideoContextError, "RENDER_FAILED")
# It stands in for an FFmpeg that hangs: it reads nothing, and ignores the request to end.
HANGING = ["-Sc", "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(60)"]


@pytest.fixture(scope="module")
def program():
    return ffmpeg.executable(settings.load())


def test_input_goes_in_and_output_comes_back(program):
    arguments = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", "2x2", "-i", "-", "-vf", "hflip", "-f", "rawvideo", "-"]
    output = ffmpeg.run(program, arguments, timeout=30, failure=FAILURE, data=b"abcd")
    assert output.data == b"badc" and "rawvideo" in output.log


def test_a_program_that_ends_while_it_is_fed_fails_with_the_end_of_its_log(program):
    process = ffmpeg.FfmpegProcess(program, ["-no_such_option"], timeout=30, failure=FAILURE)
    with refused("RENDER_FAILED", "no_such_option"):
        process.write(bytes(1 << 22))
    with refused("RENDER_FAILED", "no_such_option"):
        process.finish()


@pytest.mark.parametrize("method", ["write", "finish"])
def test_a_program_that_hangs_is_killed(monkeypatch, method):
    monkeypatch.setattr(ffmpeg, "_TERMINATE_SECONDS", 0.05)
    children = set(psutil.Process().children())
    process = ffmpeg.FfmpegProcess(sys.executable, HANGING, timeout=0.3, failure=FAILURE)
    with refused("RENDER_FAILED", "stopped after 0.3 s"):
        getattr(process, method)(bytes(1 << 22))
    assert set(psutil.Process().children()) <= children


def test_the_version_is_that_of_ffmpeg_and_empty_for_another_program():
    assert ffmpeg.version_text(settings.load()).startswith("ffmpeg version")
    assert ffmpeg.version_text(settings.load(ffmpeg_bin=sys.executable)) == ""
