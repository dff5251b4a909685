"""Drawing subtitles into the picture. That takes the FFmpeg program, since PyAV's has no libass."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

import av

from video_context.core.errors import VideoContextError
from video_context.media import h264
from video_context.media.canvas import Canvas
from video_context.media.ffmpeg import FfmpegProcess, run
from video_context.media.writing import QUALITY

_FFMPEG_SECONDS = 300  # to encode the frames that it still holds, or to list the system's fonts for the first time
_FILTER = "ass=captions.ass:fontsdir=fonts"  # Fixed names in FFmpeg's own folder keep all text out of the graph.
_NO_GLYPH = re.compile(r"failed to find any fallback with glyph 0x([0-9A-Fa-f]+)")


def font_name() -> str:
    """Return the font for captions: Arial or the system's stand-in for it, or Pillow's on a system with no fonts."""
    return "Arial" if sys.platform != "linux" or Path("/etc/fonts").exists() else "Aileron"


def missing_glyphs(folder: Path, ffmpeg: str, script: str) -> list[str]:
    """Return the characters that no font has, among those that an ASS script shows on its first frame.

    libass itself is asked, since only it knows which fonts it would fall back on.
    """
    _write_script_and_font(folder, script)
    arguments = f"-nostdin -v warning -f lavfi -i color=s=64x64 -vf {_FILTER} -frames:v 1 -f null -".split()
    log = run(ffmpeg, arguments, timeout=_FFMPEG_SECONDS, failure=_failure, folder=folder).log
    return list(dict.fromkeys(chr(int(code, 16)) for code in _NO_GLYPH.findall(log)))


def _write_script_and_font(folder: Path, script: str) -> None:
    from PIL import ImageFont

    (folder / "fonts").mkdir(exist_ok=True)
    font = ImageFont.load_default(1)
    if not isinstance(font, ImageFont.FreeTypeFont):
        raise VideoContextError("BINARY_MISSING", "Pillow was built without FreeType.", "Reinstall Pillow.")
    (folder / "fonts" / "fallback.otf").write_bytes(font.font_bytes)
    (folder / "captions.ass").write_text(script, "utf-8")


def _failure(reason: str) -> VideoContextError:
    return VideoContextError("RENDER_FAILED", f"FFmpeg failed: {reason}")


class BurningWriter:
    """Writes an H.264 file, and draws an ASS script on the frames as it encodes them."""

    def __init__(self, path: Path, canvas: Canvas, ffmpeg: str, script: str) -> None:
        _write_script_and_font(path.parent, script)
        tags = "setparams=colorspace={}:color_primaries={}:color_trc={}".format(*canvas.colours)
        options = f"""-v error -y -f rawvideo -pix_fmt yuv420p -s {canvas.width}x{canvas.height} -r {canvas.rate} -i -
            -vf {tags},{_FILTER} -c:v libx264 -crf {QUALITY["crf"]} -preset {QUALITY["preset"]}"""
        self._process = FfmpegProcess(
            ffmpeg, [*options.split(), path.name], timeout=_FFMPEG_SECONDS, failure=_failure, folder=path.parent
        )

    def encode(self, frame: av.VideoFrame) -> None:
        """Add a frame that has the size and the format of the canvas."""
        self._process.write(frame.to_ndarray().tobytes())

    def copy(self, units: Iterable[h264.Unit]) -> None:
        """Refuse, since a frame that is drawn on cannot be copied."""
        raise NotImplementedError("Every frame is drawn on.")

    def close(self) -> None:
        """Wait until the file is complete."""
        self._process.finish()
