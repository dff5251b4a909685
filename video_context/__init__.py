"""Search what is said and shown in videos, and cite the exact moment."""

import os
from typing import TYPE_CHECKING

from video_context.core.errors import VideoContextError

# Both libraries report usage by default, and read these switches when they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__all__ = ["Library", "VideoContextError"]

if TYPE_CHECKING:
    from video_context.library import Library
else:

    def __getattr__(name: str) -> object:
        if name != "Library":
            raise AttributeError(name)
        from video_context.library import Library

        return Library
