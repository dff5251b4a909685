"""Small media files with known contents, for the tests and the benchmarks."""

import subprocess
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from PIL import Image, ImageDraw, ImageFont

from video_context.core import clock

DEMO = Path(__file__).parents[1] / "examples" / "demo.mp4"


def ffmpeg(*arguments, **options):
    """A string is split into words; a path or a list is passed whole."""
    words = [
        w
        for each in arguments
        for w in (each.split() if isinstance(each, str) else each if isinstance(each, list) else [each])
    ]
    return subprocess.run([get_ffmpeg_exe(), "-v", "error", "-y", *map(str, words)], check=True, **options)


@cache
def font(size):
    return ImageFont.load_default(size)


def page(lines, size=(960, 540), height=30, left=60, top=50, step=1.7, ink=(20, 20, 30), paper=(245, 245, 240)):
    image = Image.new("RGB", size, paper)
    pen = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        pen.text((left, top + round(row * step * height)), line, font=font(height), fill=ink)
    return np.array(image)


def written(picture, position, words, height, ink=(20, 20, 30), outline=0):
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text(
        position, words, font=font(height), fill=ink, stroke_width=outline, stroke_fill=(0, 0, 0)
    )
    return np.array(image)


@cache
def _landscape(seed):
    generator = np.random.default_rng(seed)
    layers = [
        cv2.resize(generator.random((n, 2 * n, 3), np.float32), (4096, 2048), interpolation=cv2.INTER_CUBIC) / n**0.4
        for n in (5, 24, 120, 500)
    ]
    return cv2.normalize(sum(layers), None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def scenery(time, size=(960, 540), seed=0):
    """What a panning camera sees."""
    x, y = int(60 * time) % 2000, int(400 + 40 * np.sin(time))
    return _landscape(seed)[y : y + size[1], x : x + size[0]].copy()


def film(path, picture_at, seconds, fps=10, options=""):
    height, width = picture_at(0).shape[:2]
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i - -preset veryfast -pix_fmt yuv420p {options}"
    with subprocess.Popen(
        [get_ffmpeg_exe(), "-v", "error", "-y", *source.split(), str(path)], stdin=subprocess.PIPE
    ) as encoder:
        for number in range(round(seconds * fps)):
            encoder.stdin.write(picture_at(number / fps).tobytes())
    assert encoder.returncode == 0
    return Path(path)


def slideshow(path, slides, each=2, **layout):
    pages = [page(lines, **layout) for lines in slides]
    return film(path, lambda time: pages[int(time / each)], each * len(pages), fps=5)


def vtt(cues):
    """From (start, end, text)."""
    return "WEBVTT\n\n" + "".join(f"{clock.precise(a)} --> {clock.precise(b)}\n{text}\n\n" for a, b, text in cues)


def blank(path, seconds, title=""):
    """A tiny silent video. The file's name goes into it, so that no two are the same video."""
    tags = ["-metadata", f"comment={Path(path).name!a}", "-metadata", f"title={title}"]
    ffmpeg(f"-f lavfi -i color=s=16x16:r=1/2 -t {seconds} -preset ultrafast -f matroska", tags, [f"file:{path}"])
    return Path(path)


def captioned(path, said, each=10, title=""):
    """A blank video with one cue every `each` seconds."""
    path = blank(path, each * len(said), title)
    cues = [(each * number, each * number + min(each, 4), text) for number, text in enumerate(said)]
    path.with_suffix(".vtt").write_text(vtt(cues), "utf-8")
    return path
