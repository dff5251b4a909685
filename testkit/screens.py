"""The kinds of screen that are hard to read, each with the lines that it shows and when."""

import random
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from testkit.making import ffmpeg, page, scenery, written

_WORDS = """budget river window engine carbon signal harvest planet ticket mirror copper garden socket winter ladder
museum pocket rocket silver thunder valley walnut yellow anchor bridge candle dragon forest hammer island jacket
kitten lemon magnet needle orange pepper quartz rabbit saddle tunnel velvet buffer cluster packet schema""".split()  # noqa: SIM905


class Scene(NamedTuple):
    picture_at: Callable
    seconds: float
    shown: list[tuple[str, float, float]]


def sentences(seed, count, words=5):
    generator = random.Random(seed)
    return [" ".join(generator.sample(_WORDS, words)).capitalize() for _ in range(count)]


def code(seed, count):
    generator = random.Random(seed)
    forms = [
        "def {}_{}({}, limit={n}):",
        "if {}.{} > {n} and not {}:",
        "{} = load_{}('{}', {n})",
        "return {}[{n}] + {}.{}()",
    ]
    return [forms[row % 4].format(*generator.sample(_WORDS, 3), n=generator.randrange(10, 999)) for row in range(count)]


def _paged(pages, each, **layout):
    draw = cache(lambda index: page(pages[index], **layout))
    spans = {}
    for index, lines in enumerate(pages):
        for line in lines:
            spans[line] = (spans.get(line, (index * each,))[0], (index + 1) * each)
    return Scene(
        lambda time: draw(int(time / each + 1e-6)), each * len(pages), [(line, *span) for line, span in spans.items()]
    )


def bullets(seed):
    lines = sentences(seed, 6)
    return _paged([lines[:count] for count in range(1, 7)], 1.5)


def digits(seed):
    (title,) = sentences(seed, 1)
    return _paged([[title, f"Latency of the queue was {seed % 7 + 1}{digit}8 ms"] for digit in (3, 8, 6, 5, 9)], 1.5)


def flash(seed):
    body, (error,) = sentences(seed, 3), sentences(seed + 100, 1)
    plain, alarmed = page(body), written(page(body), (300, 400), error, 22, (190, 20, 20))
    shown = [(error, 3.3, 4.3), *((line, 0, 7) for line in body)]
    return Scene(lambda time: alarmed if 3.3 <= time < 4.3 else plain, 7, shown)


def scrolling(seed):
    lines, height = code(seed, 36), 34
    tall = page(lines, (960, 1900), 20, top=20, ink=(220, 220, 210), paper=(30, 32, 38))
    spans = [(max(0, (20 + height * row + 20 - 540) / 70), min(10, (20 + height * row + 10) / 70)) for row in range(36)]
    shown = [(line, *span) for line, span in zip(lines, spans, strict=True) if span[1] - span[0] >= 1]
    return Scene(lambda time: tall[int(70 * time) : int(70 * time) + 540], 10, shown)


def typing(seed):
    lines = [f"$ run --{line.lower()}" for line in sentences(seed, 3, 3)]

    def picture_at(time):
        row = int(time / 4)
        typed = lines[row][: int(len(lines[row]) * (time % 4) / 2.5)] + "_" * int(time * 2 % 2)
        return page([*lines[:row], typed], height=22, ink=(200, 240, 200), paper=(10, 10, 10))

    return Scene(picture_at, 12, [(line, 4 * row + 2.5, 12) for row, line in enumerate(lines)])


def subtitles(seed):
    lines = sentences(seed, 5)

    def picture_at(time):
        return written(scenery(time, seed=seed), (180, 460), lines[int(time / 1.6)], 28, (255, 255, 255), outline=2)

    return Scene(picture_at, 8, [(line, 1.6 * row, 1.6 * row + 1.6) for row, line in enumerate(lines)])


def over_footage(seed, clip):
    """Subtitles of one to five words, each for 1.1 s, anywhere on ten seconds of real camera footage."""
    generator, raw = random.Random(seed), "-t 10 -vf fps=10,scale=960:540 -f rawvideo -pix_fmt rgb24 -"
    pictures = np.frombuffer(ffmpeg("-i", clip, raw, capture_output=True).stdout, np.uint8).reshape(-1, 540, 960, 3)
    lines = [sentences(100 * seed + row, 1, 1 + row % 5)[0] for row in range(15)]
    styles = [((generator.randint(20, 400), generator.randint(40, 480)), generator.randint(18, 32)) for _ in lines]

    def picture_at(time):
        row, into = divmod(round(time * 10), 20)
        picture, (position, height) = pictures[round(time * 10) % len(pictures)], styles[row]
        return written(picture, position, lines[row], height, (255, 255, 255), 1 + row % 2) if into < 11 else picture

    return Scene(picture_at, 30, [(line, 2 * row, 2 * row + 1.1) for row, line in enumerate(lines)])


def tiny(seed):
    return _paged([code(seed, 12), sentences(seed, 12)], 2, size=(1920, 1080), height=12)


def ultra_hd(seed):
    return _paged([code(seed, 10), sentences(seed, 10)], 1.5, size=(3840, 2160), height=26, left=2200, top=1300)


def shaking(seed):
    slides = _paged([sentences(seed, 4), sentences(seed + 100, 4)], 4, size=(960, 540), left=130, top=110)

    def picture_at(time):
        generator = np.random.default_rng([seed, round(time * 100)])
        move = cv2.getRotationMatrix2D((480, 270), 1.5 + generator.normal(0, 0.4), 0.9)
        move[:, 2] += generator.normal(0, 4, 2)
        seen = cv2.warpAffine(slides.picture_at(time), move, (960, 540), borderValue=(70, 60, 55))
        return (
            (cv2.GaussianBlur(seen, (0, 0), 0.8) * 0.8 + generator.normal(15, 3, (540, 960, 1)))
            .clip(0, 255)
            .astype(np.uint8)
        )

    return slides._replace(picture_at=picture_at)


def distractions(seed):
    """A webcam inset, a moving pointer and a ticking clock, around one slide."""
    lines = sentences(seed, 3)
    slide = page(lines)

    def picture_at(time):
        picture = written(slide, (820, 10), f"10:41:{int(time):02}", 20)
        picture[380:530, 700:950] = scenery(time, (250, 150), seed)
        x, y = int(350 + 280 * np.sin(time)), int(170 + 130 * np.cos(1.7 * time))
        return cv2.fillPoly(picture, [np.array([(x, y), (x, y + 18), (x + 12, y + 13)])], (0, 0, 0))

    return Scene(picture_at, 20, [(line, 0, 20) for line in lines])


ALL = [bullets, digits, flash, scrolling, typing, subtitles, tiny, ultra_hd, shaking, distractions]
