"""Downloading one pinned file of a model, and checking its SHA-256.

The file is streamed to a partial file, from which a later attempt or a later process goes on. `hf_hub_download` would
not do: it starts again after each interruption, and some files are pinned at other sites than the Hub.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from video_context.core import paths
from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FetchParameters:
    """How a model's files are downloaded."""

    attempts: int = 2  # that may end in a damaged file or get no further; one that gets further is not counted
    timeout_seconds: float = 30  # of silence, after which an attempt has failed
    chunk_bytes: int = 1 << 20  # between two reports of progress, at each of which a job can be cancelled


PARAMETERS = FetchParameters()


@dataclass(frozen=True)
class RemoteFile:
    """A pinned file of a model, and where to get it."""

    model: str
    name: str  # its path in the repository
    url: str
    sha256: str
    size: int | None


def download(file: RemoteFile, target: Path, home: Path, fetching: ModelProgress) -> None:
    """Download a file to `target`, which must be on the same disk as the models folder `home`.

    Raise NETWORK unless it arrives with its pinned hash. `fetching` may raise to cancel. What had arrived by then stays
    in `home` for the next call, and the caller must hold the model's lock so that no other process writes to it.
    """
    partial = home / f"{file.model}.{file.sha256[:12]}.part"
    try:
        _download_resumably(file, partial, fetching)
    except OSError:
        partial.unlink(missing_ok=True)  # The disk is probably full, and the room matters more than the head start.
        raise
    partial.replace(target)


def remove_partial_files(model: str, home: Path) -> None:
    """Delete what interrupted downloads of a model, at any revision, have left in the models folder."""
    for path in home.glob(f"{model}.*.part"):
        path.unlink(missing_ok=True)


def _download_resumably(file: RemoteFile, partial: Path, fetching: ModelProgress) -> None:
    """Complete the partial file, so that it has the pinned hash, or raise NETWORK."""
    furthest = _size(partial)
    failures = 0
    while failures < PARAMETERS.attempts:
        try:
            with _as_connection_error():
                _append_rest(file, partial, fetching)
        except ConnectionError as error:
            problem = str(error)
            arrived = _size(partial)
            logger.debug("The download of %s broke off at byte %d (%s).", file.name, arrived, _type_name(error))
            if arrived > furthest:
                furthest = arrived
            else:
                failures += 1
            continue
        if paths.sha256(partial) == file.sha256:
            return
        partial.unlink()
        problem = f"{file.name} does not have its pinned SHA-256"
        failures += 1
    raise VideoContextError(
        "NETWORK",
        f"The model {file.model} could not be downloaded ({problem}).",
        "Once online, run `video-context setup --all`; offline, see `video-context setup --list`.",
    )


def _append_rest(file: RemoteFile, partial: Path, fetching: ModelProgress) -> None:
    """Request the bytes that the partial file lacks. A server that sends the whole file instead overwrites it."""
    from huggingface_hub import get_session

    start = _size(partial)
    headers = {}
    if start:
        logger.debug("The download of %s resumes at byte %d.", file.name, start)
        headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}  # A range counts encoded bytes.
    with get_session().stream(
        "GET", file.url, headers=headers, follow_redirects=True, timeout=PARAMETERS.timeout_seconds
    ) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Nothing is lacking, and the hash will tell whether it is right.
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            start = 0
        size = file.size or start + int(response.headers.get("content-length", 1))
        with partial.open("ab" if start else "wb") as output:
            for chunk in response.iter_bytes(PARAMETERS.chunk_bytes):
                output.write(chunk)
                fetching(file.model, min(1, output.tell() / size))


@contextmanager
def _as_connection_error() -> Iterator[None]:
    """Raise any failure of the network as ConnectionError. The Hub's HTTP library differs between its releases."""
    try:
        yield
    except VideoContextError:  # `fetching` may raise one to cancel.
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:  # This is the disk's failure.
            raise
        raise ConnectionError(str(error).splitlines()[0] if str(error) else type(error).__name__) from error


def _type_name(error: OSError) -> str:
    """Return the type of a failure's cause, for the log. Its message may hold a signed URL."""
    return type(error.__cause__ or error).__name__


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
