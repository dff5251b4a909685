"""The FFmpeg program: finding it, and running it. Every launch of it goes through here."""

import logging
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from video_context.core.errors import VideoContextError
from video_context.core.settings import Settings

DescribeFailure = Callable[[str], VideoContextError]  # makes the caller's error from the reason for a failure

_USE_BUNDLED = "Unset VCM_FFMPEG_BIN and VCM_TOOLCHAIN_MODE to use the bundled FFmpeg."
_VERSION_SECONDS = 1.5  # so that `doctor` stays quick
_TERMINATE_SECONDS = 1  # for it to end when asked, after which it is killed
_REASON_CHARACTERS = 400  # from the end of its log

logger = logging.getLogger(__name__)


class FfmpegOutput(NamedTuple):
    """What a run that succeeded wrote to its standard output and its standard error."""

    data: bytes
    log: str


def executable(settings: Settings) -> str:
    """Return the path of the FFmpeg program that the settings choose, which by default is the bundled one."""
    if settings.ffmpeg_bin or settings.toolchain_mode == "system":
        name = settings.ffmpeg_bin or "ffmpeg"
        if found := shutil.which(name):
            return found
        raise VideoContextError("BINARY_MISSING", f"{name} was not found.", _USE_BUNDLED)
    import imageio_ffmpeg

    return str(imageio_ffmpeg.get_ffmpeg_exe())


def version_text(settings: Settings) -> str:
    """Return what `ffmpeg -version` prints, or "" if the program does not run. Raise if there is no such program."""
    program = executable(settings)

    def failure(reason: str) -> VideoContextError:
        return VideoContextError("BINARY_MISSING", f"{program} does not run: {reason}", _USE_BUNDLED)

    try:
        return run(program, ["-version"], timeout=_VERSION_SECONDS, failure=failure).data.decode(errors="replace")
    except VideoContextError as error:
        logger.debug("%s", error.problem)
        return ""


def run(
    program: str,
    arguments: Sequence[str],
    *,
    timeout: float,
    failure: DescribeFailure,
    data: bytes = b"",
    folder: Path | None = None,
) -> FfmpegOutput:
    """Run FFmpeg to its end, with `data` as its standard input. The other arguments are those of `FfmpegProcess`."""
    return FfmpegProcess(program, arguments, timeout=timeout, failure=failure, folder=folder).finish(data)


class FfmpegProcess:
    """A running FFmpeg, which is fed through its standard input. Always call `finish`.

    Each call of `write` or `finish` may take `timeout` seconds, after which the program is terminated, and if need be
    killed. For that or any other failure, the error raised is `failure(reason)`, and the reason ends with the end of
    FFmpeg's log.
    """

    def __init__(
        self,
        program: str,
        arguments: Sequence[str],
        *,
        timeout: float,
        failure: DescribeFailure,
        folder: Path | None = None,
    ) -> None:
        self._timeout = timeout
        self._failure = failure
        self._has_timed_out = False
        self._error: VideoContextError | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  # A pipe could fill while frames are being written.
        logger.debug("Running FFmpeg with %s.", arguments)
        try:
            self._process = subprocess.Popen(
                [program, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, cwd=folder
            )
        except OSError as error:
            self._log.close()
            raise failure(f"it could not be started: {error.strerror}") from error

    def write(self, data: bytes) -> None:
        """Send more input. FFmpeg must be writing to a file, since its standard output is not read until `finish`."""
        assert self._process.stdin
        watchdog = threading.Timer(self._timeout, self._time_out)  # Writing to a pipe has no timeout of its own.
        watchdog.start()
        try:
            self._process.stdin.write(data)
        except OSError:  # It has ended, and its log says why.
            self.finish()
            self._fail("it ended before it had read all of its input")
        finally:
            watchdog.cancel()

    def finish(self, data: bytes = b"") -> FfmpegOutput:
        """Send the last of the input, and wait for the program to end. After a failure, it raises that again."""
        if self._error:
            raise self._error
        with self._log:
            output = b""
            try:
                output, _ = self._process.communicate(data, self._timeout)
            except subprocess.TimeoutExpired:
                self._has_timed_out = True
            finally:
                self._stop()
                self._close_pipes()
            self._log.seek(0)
            log = self._log.read().decode(errors="replace")
        log_end = log[-_REASON_CHARACTERS:].strip()
        if self._has_timed_out:
            self._fail(f"it was stopped after {self._timeout:g} s. {log_end}".strip())
        if self._process.returncode:
            self._fail(log_end or f"it ended with status {self._process.returncode}")
        return FfmpegOutput(output, log)

    def _fail(self, reason: str) -> NoReturn:
        self._error = self._failure(reason)
        raise self._error

    def _time_out(self) -> None:
        self._has_timed_out = True
        self._stop()

    def _stop(self) -> None:
        """End the program, unless it has ended."""
        self._process.terminate()
        try:
            self._process.wait(_TERMINATE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _close_pipes(self) -> None:
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):  # Closing flushes what the program can no longer read.
                pipe.close()
