"""The one exception that the product raises, and its stable codes."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

Code = Literal[
    "INVALID_ARGUMENT",
    "FILE_NOT_FOUND",
    "UNSUPPORTED_MEDIA",
    "UNSUPPORTED_URL",
    "NEEDS_COOKIES",
    "PRIVATE_VIDEO",
    "VIDEO_UNAVAILABLE",
    "AGE_RESTRICTED",
    "MEMBERS_ONLY",
    "GEO_BLOCKED",
    "LIVE_NOT_SUPPORTED",
    "NETWORK",
    "YTDLP_FAILED",
    "NO_CAPTIONS",
    "NOT_INGESTED",
    "STAGE_NOT_READY",
    "BINARY_MISSING",
    "INSUFFICIENT_DISK",
    "CACHE_WRITE_FAILED",
    "INGEST_INTERRUPTED",
    "ASR_FAILED",
    "VISUAL_FAILED",
    "EMBED_FAILED",
    "LIMIT_EXCEEDED",
    "REVISION_CONFLICT",
    "RENDER_FAILED",
    "INTERNAL_ERROR",
]

DISK_FULL = "The disk is full."
FREE_SPACE = "Free some space, or lower VCM_MAX_CACHE_GB and run `video-context prune --no-dry-run`."
NOT_WRITABLE = "Fix the folder's permissions, or point VCM_CACHE_DIR at a writable folder."

_PASSING_CODES = ("NETWORK", "INGEST_INTERRUPTED")


class VideoContextError(Exception):
    """A failure that a program can act on without reading its words.

    `code` is stable, `problem` says what went wrong, and `hint` says what to do about it, where that is known.
    `retryable` is true if the same call may succeed later; by default, the code decides that.
    """

    def __init__(self, code: Code, problem: str, hint: str | None = None, retryable: bool | None = None) -> None:
        super().__init__(code, problem, hint, retryable)
        self.code = code
        self.problem = problem
        self.hint = hint or None
        self.retryable = code in _PASSING_CODES if retryable is None else retryable

    @property
    def detail(self) -> str:
        """The problem and the hint, as one text."""
        return f"{self.problem} {self.hint}" if self.hint else self.problem

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class RateLimited(VideoContextError):
    """A site refuses requests for now. A batch stops at this, since each further request prolongs it."""


def disk_full() -> VideoContextError:
    """Return the error for a full disk."""
    return VideoContextError("INSUFFICIENT_DISK", DISK_FULL, FREE_SPACE)


def is_disk_full(error: BaseException) -> bool:
    """Tell whether an error of the operating system means that there is no room to write."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def unless_disk_full(error: BaseException, otherwise: VideoContextError) -> VideoContextError:
    """Return the error for a full disk if that is the cause, and else the given one."""
    return disk_full() if is_disk_full(error) else otherwise


def as_coded(error: Exception, otherwise: Code) -> VideoContextError:
    """Return the error itself if it has a code, and else describe it under the given code."""
    if isinstance(error, VideoContextError):
        return error
    hint = NOT_WRITABLE if otherwise == "CACHE_WRITE_FAILED" else "Run `video-context doctor`."
    return unless_disk_full(error, VideoContextError(otherwise, f"{type(error).__name__}: {error}.", hint))


@contextmanager
def failing_as(code: Code, kind: type[Exception] = Exception) -> Iterator[None]:
    """Give the code to any exception of that kind that the block raises without one."""
    try:
        yield
    except VideoContextError:
        raise
    except kind as error:
        raise as_coded(error, code) from error
