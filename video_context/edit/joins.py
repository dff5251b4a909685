"""Checking a finished render at every join, by decoding the file itself."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from video_context.core import clock
from video_context.core.records import Progress
from video_context.edit.results import ProblemKind
from video_context.edit.soundcheck import QUIET_DB, Problem
from video_context.media import picture, probe, sheet
from video_context.media.audio import Samples
from video_context.media.picture import Ffmpeg, Frame, Image, Picture
from video_context.media.sequential import Pictures, Sound

LEVEL_JUMP_DB, CLICK_DB, DRIFT_SECONDS = 20, 12, 0.05
_FRAMES = 2  # on each side
_WINDOW, _REACH = 0.2, 0.15  # seconds of sound that are compared, and by how much they are slid
_COARSE_RATE = 4000
_BLACK, _STILL, _MOVING, _OTHER = 20, 0.1, 1.5, 8  # gray levels
_SHEET_JOINS = 15


def frames_around(join: int, length: int) -> range:
    return range(max(0, join - _FRAMES), min(length, join + _FRAMES))


def _glance(frame: Frame) -> Image:
    return picture.thumbnail(frame)[0, : 32 * 12].copy()  # the upper part, where no caption is drawn


def _coarse(samples: Samples, rate: int) -> Samples:
    step = rate // _COARSE_RATE
    return np.asarray(samples[: len(samples) // step * step].reshape(-1, step * samples.shape[1]).mean(axis=1))


@dataclass
class Expected:
    """A few kilobytes for each join, taken from the sources."""

    pictures: dict[int, Image] = field(default_factory=dict)
    sounds: dict[int, Samples] = field(default_factory=dict)

    def see(self, number: int, frame: Frame) -> None:
        self.pictures[number] = _glance(frame)

    def hear(self, number: int, samples: Samples, rate: int) -> None:
        self.sounds[number] = _coarse(samples[: round(_WINDOW * rate)], rate)


def check(
    path: Path, joins: list[int], length: int, rate: Fraction, expected: Expected, ffmpeg: Ffmpeg, progress: Progress
) -> tuple[list[Problem], bytes | None]:
    """The problems, and a contact sheet of the joins that have some, with others spread evenly."""
    media, tiles = probe.probe(path), list[tuple[str, Image]]()
    found = list(_listen(media, joins, rate, expected, progress)) if media.audio else []
    if media.video is not None:
        marks = {join: kind for join, kind, _ in found}
        spread = {joins[round(at)] for at in np.linspace(0, len(joins) - 1, _SHEET_JOINS)} if joins else set()
        pairs: dict[int, list[Image]] = {}
        with closing(Pictures(path, media.video)) as reader:
            seen: dict[int, Picture] = {}
            for join in joins:
                progress(join / length)
                seen = {n: seen.get(n) or reader.at(float((n + 0.5) / rate)) for n in frames_around(join, length)}
                glances = {n: _glance(each.frame) for n, each in seen.items() if n in expected.pictures}
                for kind, detail in _picture_problems(glances, expected.pictures):
                    found.append(Problem(join, kind, detail))
                    marks[join] = kind
                if join in spread or (join in marks and len(pairs) < 2 * _SHEET_JOINS):
                    pairs[join] = [sheet.fitted(seen[n].colour(ffmpeg), 400) for n in (join - 1, join)]
            last = reader.at(float(length / rate) + 1).time
        if abs(last - float((length - 1) / rate)) > max(0.002, 0.5 / rate):
            found.append(Problem(length, "drift", f"the last frame is at {last:.3f} s"))
        for join in sorted(sorted(pairs, key=lambda join: join not in marks)[:_SHEET_JOINS]):
            labels = f"{clock.precise(float(join / rate))} before", f"after {marks.get(join, '').upper()}"
            tiles += zip(labels, pairs[join], strict=True)
    return sorted(found), picture.jpeg(sheet.contact_sheet(tiles, 2)) if tiles else None


def _listen(
    media: probe.Media, joins: list[int], rate: Fraction, expected: Expected, progress: Progress
) -> Iterator[Problem]:
    sample_rate = probe.presentation(media, None).sample_rate
    reach, window = round(_REACH * sample_rate), round(_WINDOW * sample_rate)
    held, position = np.zeros((reach, 1), np.float32), -reach  # The stretches around close joins overlap.
    with closing(Sound(media.path, media.audio[0].stream, sample_rate, 1)) as sound:
        for join in joins:
            progress(0)
            low = round(join * sample_rate / rate) - reach
            held, position = held[low - position :], low
            held = np.concatenate([held, sound.read(low + len(held), 2 * reach + window - len(held))])
            for kind, detail in _sound_problems(held, reach, sample_rate, expected.sounds.get(join)):
                yield Problem(join, kind, detail)


def _apart(a: Image, b: Image) -> float:
    return float(np.abs(a.astype(np.int16) - b).mean())


def _picture_problems(seen: dict[int, Image], wanted: dict[int, Image]) -> list[tuple[ProblemKind, str]]:
    if any(seen[n].max() < _BLACK < wanted[n].mean() - 5 for n in seen):
        return [("black", "a frame is black where the source is not")]
    if any(_apart(seen[a], seen[b]) < _STILL and _apart(wanted[a], wanted[b]) > _MOVING for a, b in pairwise(seen)):
        return [("frozen", "a frame repeats where the source moves")]
    if any(_apart(seen[n], wanted[n]) > _OTHER for n in seen):
        return [("drift", "a frame is not the source's")]
    return []


def _sound_problems(around: Samples, at: int, rate: int, wanted: Samples | None) -> list[tuple[ProblemKind, str]]:
    problems: list[tuple[ProblemKind, str]] = []
    mono, fade, near = around[:, 0], round(0.03 * rate), round(0.004 * rate)
    before, after = (
        max(QUIET_DB, 10 * np.log10(part.var() + 1e-12)) for part in (mono[: at - fade], mono[at + fade : 2 * at])
    )
    if abs(after - before) > LEVEL_JUMP_DB:
        problems.append(("level_jump", f"the level changes by {after - before:+.0f} dB"))
    steps = np.abs(np.diff(mono[: 2 * at]))
    usual = max(steps[: at - near].max(), steps[at + near :].max(), 0.003)
    if (click := 20 * np.log10(steps[at - near : at + near].max() / usual + 1e-9)) > CLICK_DB:
        problems.append(("click", f"a click stands {click:.0f} dB above its surroundings"))
    if wanted is not None and len(wanted) > 50 and wanted.std() > 0.003:
        heard, step = _coarse(around, rate), rate // _COARSE_RATE
        energy = np.convolve(np.square(heard), np.ones(len(wanted)), "valid")
        likeness = np.correlate(heard, wanted, "valid") / (np.sqrt(energy * np.square(wanted).sum()) + 1e-6)
        lags = (np.arange(len(likeness)) * step - at) / rate
        if likeness.max() > max(0.6, likeness[np.abs(lags) <= DRIFT_SECONDS].max() + 0.3):
            problems.append(("drift", f"the sound is {1000 * lags[likeness.argmax()]:+.0f} ms off"))
    return problems
