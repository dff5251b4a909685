"""Writing output: whole or not at all, and never over what is there unless asked."""

import os
import re
import tempfile
from pathlib import Path

from video_context.core import text
from video_context.core.errors import VideoContextError, unless_disk_full


def check_free(paths: list[Path], overwrite: bool | None) -> None:
    """Refuse paths that exist, unless `overwrite` is true. None stands for an operation that cannot overwrite."""
    if overwrite:
        return
    for path in paths:
        if os.path.lexists(path):
            hint = "Choose another name."
            if overwrite is not None:
                hint = "Choose another name, or ask to overwrite it (--overwrite)."
            raise VideoContextError("INVALID_ARGUMENT", f"{text.readable(path)} exists.", hint)


def safe_name(title: str) -> str:
    """Return a title as a file name that is valid on any system, and cannot lead to another folder."""
    return " ".join(text.shortened(re.sub(r"[^\w ,()-]+", " ", title), 120).split()).strip("- ") or "untitled"


def save(path: Path, data: bytes, durable: bool = False) -> None:
    """Write a file whole or not at all. If `durable`, its bytes reach the disk before it gets its name."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_bytes(data)
            return
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".video-context-") as staging:
            with Path(staging, "part").open("wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file)
            Path(staging, "part").replace(path)
    except OSError as error:
        refusal = VideoContextError("INVALID_ARGUMENT", f"{text.readable(path)} cannot be written: {error.strerror}.")
        raise unless_disk_full(error, refusal) from error
