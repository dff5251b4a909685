"""The FFmpeg program: finding it, and running it."""

import shutil

from video_context.core.errors import VideoContextError
from video_context.core.settings import Settings


def executable(settings: Settings) -> str:
    if settings.ffmpeg_bin or settings.toolchain_mode == "system":
        if found := shutil.which(settings.ffmpeg_bin or "ffmpeg"):
            return found
        raise VideoContextError(
            "BINARY_MISSING",
            f"{settings.ffmpeg_bin or 'ffmpeg'} was not found.",
            "Unset VCM_FFMPEG_BIN and VCM_TOOLCHAIN_MODE to use the bundled FFmpeg.",
        )
    import imageio_ffmpeg

    return str(imageio_ffmpeg.get_ffmpeg_exe())
