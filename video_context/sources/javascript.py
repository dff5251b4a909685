"""Finding the JavaScript runtime that yt-dlp needs for YouTube."""

import shutil
import sys
from pathlib import Path

from video_context.core.settings import Settings


def find_runtime(settings: Settings) -> tuple[str, str] | None:
    """Return the name and path of the runtime with which yt-dlp answers YouTube's challenges, or None."""
    bundled = shutil.which("deno", path=Path(sys.executable).parent)
    if bundled and settings.toolchain_mode == "managed":
        return "deno", bundled
    for name in ("deno", "node", "bun"):
        if path := shutil.which(name):
            return name, path
    return None
