"""Writing output: whole or not at all, and never over what is there unless asked."""

import os
import tempfile
from pathlib import Path

from video_context.errors import VideoContextError, as_coded
from video_context.sources import local


def check_free(paths: list[Path], overwrite: bool) -> None:
    for path in paths:
        if os.path.lexists(path) and not overwrite:
            raise VideoContextError(
                "INVALID_ARGUMENT", f"{local.readable(path)} exists. Choose another name, or give --overwrite."
            )


def save(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_bytes(data)
            return
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".video-context-") as staging:
            Path(staging, "part").write_bytes(data)
            Path(staging, "part").replace(path)
    except OSError as error:
        refusal = VideoContextError("INVALID_ARGUMENT", f"{local.readable(path)} cannot be written: {error.strerror}.")
        raise full if (full := as_coded(error, "INVALID_ARGUMENT")).code == "INSUFFICIENT_DISK" else refusal from error
