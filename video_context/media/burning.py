"""Drawing subtitles into the picture. That takes the FFmpeg program, since PyAV's has no libass."""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import av

from video_context.core.errors import VideoContextError
from video_context.media import h264
from video_context.media.writing import QUALITY, Canvas

_FFMPEG_SECONDS = 300  # to encode the frames that it still holds, or to list the system's fonts for the first time
_FILTER = "ass=captions.ass:fontsdir=fonts"  # Fixed names in FFmpeg's own folder keep all text out of the graph.
_NO_GLYPH = re.compile(r"failed to find any fallback with glyph 0x([0-9A-Fa-f]+)")


def font_name() -> str:
    """Arial or the system's stand-in for it. A system with no fonts gets Pillow's."""
    return "Arial" if sys.platform != "linux" or Path("/etc/fonts").exists() else "Aileron"


def missing_glyphs(folder: Path, ffmpeg: str, script: str) -> list[str]:
    """The characters that no font has, among those that an ASS script shows on its first frame.

    libass itself is asked, since only it knows which fonts it would fall back on.
    """
    _prepare(folder, script)
    command = f"-nostdin -v warning -f lavfi -i color=s=64x64 -vf {_FILTER} -frames:v 1 -f null -"
    done = subprocess.run(
        [ffmpeg, *command.split()], cwd=folder, capture_output=True, timeout=_FFMPEG_SECONDS, check=False
    )
    log = done.stderr.decode(errors="replace")
    if done.returncode:
        raise _failure(log)
    return list(dict.fromkeys(chr(int(code, 16)) for code in _NO_GLYPH.findall(log)))


def _prepare(folder: Path, script: str) -> None:
    from PIL import ImageFont

    (folder / "fonts").mkdir(exist_ok=True)
    (folder / "fonts" / "fallback.otf").write_bytes(getattr(ImageFont.load_default(1), "font_bytes", b""))
    (folder / "captions.ass").write_text(script, "utf-8")


def _failure(log: str) -> VideoContextError:
    return VideoContextError("RENDER_FAILED", f"FFmpeg failed: {log[-400:]}")


class BurningWriter:
    """Draws an ASS script on the frames as it encodes them."""

    def __init__(self, path: Path, canvas: Canvas, ffmpeg: str, script: str) -> None:
        _prepare(path.parent, script)
        tags = "setparams=colorspace={}:color_primaries={}:color_trc={}".format(*canvas.colours)
        command = f"""-v error -y -f rawvideo -pix_fmt yuv420p -s {canvas.width}x{canvas.height} -r {canvas.rate} -i -
            -vf {tags},{_FILTER} -c:v libx264 -crf {QUALITY["crf"]} -preset {QUALITY["preset"]}"""
        self._log = path.with_name("ffmpeg.log")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [ffmpeg, *command.split(), path.name], stdin=subprocess.PIPE, stderr=log, cwd=path.parent
            )

    def encode(self, frame: av.VideoFrame) -> None:
        assert self._process.stdin
        self._process.stdin.write(frame.to_ndarray().tobytes())

    def copy(self, units: Iterable[h264.Unit]) -> None:
        raise NotImplementedError("Every frame is drawn on.")

    def close(self) -> None:
        self._process.communicate(timeout=_FFMPEG_SECONDS)
        if self._process.returncode:
            raise _failure(self._log.read_text(errors="replace"))
