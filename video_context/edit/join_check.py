"""Checking a finished render at every join, by decoding the file itself."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from video_context.core import clock
from video_context.core.records import Progress
from video_context.edit import sound_check
from video_context.edit.sound_check import RenderProblem
from video_context.media import contact_sheets, picture, probe
from video_context.media.audio import Samples
from video_context.media.picture import Ffmpeg, Image, Picture, VideoFrame
from video_context.media.sequential import PictureReader, SoundReader

logger = logging.getLogger(__name__)

_SHEET_JOINS = 15  # the most that a contact sheet shows
_SHEET_TILE_PIXELS = 400


@dataclass(frozen=True)
class JoinCheckParameters:
    """What counts as a fault at a join. Pictures are compared as small gray thumbnails, with levels from 0 to 255."""

    frames: int = 2  # that are checked on each side of a join
    thumbnail_pixels: int = 32 * 12  # the upper rows of a thumbnail, where no caption is drawn
    black_level: int = 20  # A frame with no brighter pixel is black.
    black_margin: int = 5  # The source's frame must average this much more for that to be a fault.
    still_difference: float = 0.1  # Two frames that differ by less on average are the same.
    moving_difference: float = 1.5  # Two that differ by more show movement, beyond the encoder's noise.
    other_difference: float = 8  # A frame that differs from the source's by more is another frame.
    end_tolerance_seconds: float = 0.002  # for the last frame's time, since containers round to milliseconds

    level_jump_db: float = 20  # from before a join to after it
    fade_seconds: float = 0.03  # on each side, which the fade at a join makes quieter and the levels leave out
    click_db: float = 12  # by which a step between two samples stands above those around it
    click_seconds: float = 0.004  # on each side of a join, within which a click is looked for
    faint_amplitude: float = 0.003  # about -50 dBFS, under which a step is not heard and a waveform is not matched

    window_seconds: float = 0.2  # of sound after a join, which is matched against the source's
    reach_seconds: float = 0.15  # by which it is slid each way
    coarse_rate: int = 4000  # samples a second at which it is matched, which keeps that cheap
    fewest_samples: int = 50  # At that rate, a shorter clip would match anywhere.
    drift_seconds: float = 0.05  # Sound that is off by less seems in step.
    least_correlation: float = 0.6  # of a match elsewhere, for it to count as drift
    correlation_margin: float = 0.3  # by which it must beat the match in place, since steady tones match anywhere


PARAMETERS = JoinCheckParameters()


def frames_around(join: int, length: int) -> range:
    """Return the frames that are checked at a join, in an edit of that length."""
    return range(max(0, join - PARAMETERS.frames), min(length, join + PARAMETERS.frames))


@dataclass
class ExpectedJoins:
    """What the joins should look and sound like: a few kilobytes for each, taken from the sources."""

    pictures: dict[int, Image] = field(default_factory=dict)  # by frame of the edit
    sounds: dict[int, Samples] = field(default_factory=dict)

    def add_picture(self, number: int, frame: VideoFrame) -> None:
        """Record what that frame of the edit should show."""
        self.pictures[number] = _thumbnail(frame)

    def add_sound(self, number: int, samples: Samples, rate: int) -> None:
        """Record the sound that should begin at that frame of the edit."""
        self.sounds[number] = _downsampled(samples[: round(PARAMETERS.window_seconds * rate)], rate)


def check_joins(
    path: Path,
    joins: list[int],
    length: int,
    rate: Fraction,
    expected: ExpectedJoins,
    ffmpeg: Ffmpeg,
    progress: Progress,
) -> tuple[list[RenderProblem], bytes | None]:
    """Return the problems, and a contact sheet of the joins that have some, with others spread evenly."""
    media = probe.probe(path)
    found = list(_check_sound(media, joins, rate, expected, progress)) if media.audio else []
    if media.video is None:
        return sorted(found), None

    faults: dict[int, str] = {problem.frame: problem.kind for problem in found}
    spread = {joins[round(at)] for at in np.linspace(0, len(joins) - 1, _SHEET_JOINS)} if joins else set()
    pairs: dict[int, list[Image]] = {}  # the frames before and after each join that the sheet may show
    with closing(PictureReader(path, media.video)) as reader:
        decoded: dict[int, Picture] = {}
        for join in joins:
            progress(join / length)
            # Close joins share frames, which are not decoded again.
            decoded = {n: decoded.get(n) or reader.at(float((n + 0.5) / rate)) for n in frames_around(join, length)}
            thumbnails = {n: _thumbnail(each.frame) for n, each in decoded.items() if n in expected.pictures}
            if problem := _picture_problem(join, thumbnails, expected.pictures):
                found.append(problem)
                faults[join] = problem.kind
            if join in spread or (join in faults and len(pairs) < 2 * _SHEET_JOINS):
                pairs[join] = [
                    contact_sheets.fitted(decoded[n].colour(ffmpeg), _SHEET_TILE_PIXELS) for n in (join - 1, join)
                ]
        last = reader.at(float(length / rate) + 1).time
    if abs(last - float((length - 1) / rate)) > max(PARAMETERS.end_tolerance_seconds, 0.5 / rate):
        found.append(RenderProblem(length, "drift", f"the last frame is at {last:.3f} s"))
    return sorted(found), _contact_sheet(pairs, faults, rate)


def _contact_sheet(pairs: dict[int, list[Image]], faults: dict[int, str], rate: Fraction) -> bytes | None:
    faulty_first = sorted(pairs, key=lambda join: join not in faults)
    tiles: list[tuple[str, Image]] = []
    for join in sorted(faulty_first[:_SHEET_JOINS]):
        before, after = pairs[join]
        tiles.append((f"{clock.precise(float(join / rate))} before", before))
        tiles.append((f"after {faults.get(join, '').upper()}", after))
    return picture.jpeg(contact_sheets.contact_sheet(tiles, 2)) if tiles else None


def _thumbnail(frame: VideoFrame) -> Image:
    return picture.thumbnail(frame)[0, : PARAMETERS.thumbnail_pixels].copy()


def _difference(first: Image, second: Image) -> float:
    return float(np.abs(first.astype(np.int16) - second).mean())


def _picture_problem(join: int, actual: dict[int, Image], wanted: dict[int, Image]) -> RenderProblem | None:
    """Return the gravest fault of the thumbnails around a join, which are keyed by frame."""
    for number, thumbnail in actual.items():
        if thumbnail.max() < PARAMETERS.black_level < wanted[number].mean() - PARAMETERS.black_margin:
            return RenderProblem(join, "black", "a frame is black where the source is not")
    for first, second in pairwise(actual):
        repeats = _difference(actual[first], actual[second]) < PARAMETERS.still_difference
        if repeats and _difference(wanted[first], wanted[second]) > PARAMETERS.moving_difference:
            return RenderProblem(join, "frozen", "a frame repeats where the source moves")
    for number, thumbnail in actual.items():
        difference = _difference(thumbnail, wanted[number])
        if difference > PARAMETERS.other_difference:
            logger.debug("Frame %d differs from its source's by %.1f gray levels.", number, difference)
            return RenderProblem(join, "drift", "a frame is not the source's")
    return None


def _downsampled(samples: Samples, rate: int) -> Samples:
    step = rate // PARAMETERS.coarse_rate
    return np.asarray(samples[: len(samples) // step * step].reshape(-1, step * samples.shape[1]).mean(axis=1))


def _check_sound(
    media: probe.Media, joins: list[int], rate: Fraction, expected: ExpectedJoins, progress: Progress
) -> Iterator[RenderProblem]:
    sample_rate = probe.presentation(media, None).sample_rate
    reach = round(PARAMETERS.reach_seconds * sample_rate)
    window = round(PARAMETERS.window_seconds * sample_rate)
    held = np.zeros((reach, 1), np.float32)  # kept from join to join, since the samples around close ones overlap
    position = -reach
    with closing(SoundReader(media.path, media.audio[0].stream, sample_rate, 1)) as sound:
        for join in joins:
            progress(0)
            low = round(join * sample_rate / rate) - reach
            held = held[low - position :]
            position = low
            held = np.concatenate([held, sound.read(low + len(held), 2 * reach + window - len(held))])

            jump_db = _level_change_db(held[:, 0], reach, sample_rate)
            if abs(jump_db) > PARAMETERS.level_jump_db:
                yield RenderProblem(join, "level_jump", f"the level changes by {jump_db:+.0f} dB")
            click_db = _click_db(held[:, 0], reach, sample_rate)
            if click_db > PARAMETERS.click_db:
                yield RenderProblem(join, "click", f"a click stands {click_db:.0f} dB above its surroundings")
            lag = _drift_seconds(held, reach, sample_rate, expected.sounds.get(join))
            if lag is not None:
                yield RenderProblem(join, "drift", f"the sound is {1000 * lag:+.0f} ms off")
            logger.debug(
                "At frame %d the level changes by %+.0f dB, and the largest step by %+.0f dB.", join, jump_db, click_db
            )


def _level_change_db(mono: Samples, at: int, rate: int) -> float:
    """Return how much louder the sound is after sample `at` than before it."""
    fade = round(PARAMETERS.fade_seconds * rate)

    def level(part: Samples) -> float:
        return float(max(sound_check.PARAMETERS.quiet_db, 10 * np.log10(part.var() + 1e-12)))

    return level(mono[at + fade : 2 * at]) - level(mono[: at - fade])


def _click_db(mono: Samples, at: int, rate: int) -> float:
    """Return how far the largest step near sample `at` stands above the largest one further away."""
    near = round(PARAMETERS.click_seconds * rate)
    steps = np.abs(np.diff(mono[: 2 * at]))
    usual = max(float(steps[: at - near].max()), float(steps[at + near :].max()), PARAMETERS.faint_amplitude)
    return float(20 * np.log10(steps[at - near : at + near].max() / usual + 1e-9))


def _drift_seconds(around: Samples, at: int, rate: int, wanted: Samples | None) -> float | None:
    """Return how late the sound that should begin at sample `at` is, or None unless it is clearly out of place."""
    if wanted is None or len(wanted) <= PARAMETERS.fewest_samples or wanted.std() <= PARAMETERS.faint_amplitude:
        return None
    actual = _downsampled(around, rate)
    energy = np.convolve(np.square(actual), np.ones(len(wanted)), "valid")
    correlation = np.correlate(actual, wanted, "valid") / (np.sqrt(energy * np.square(wanted).sum()) + 1e-6)
    lags = (np.arange(len(correlation)) * (rate // PARAMETERS.coarse_rate) - at) / rate
    in_place = correlation[np.abs(lags) <= PARAMETERS.drift_seconds].max()
    if correlation.max() > max(PARAMETERS.least_correlation, in_place + PARAMETERS.correlation_margin):
        logger.debug(
            "The sound matches its source's by %.2f elsewhere, and %.2f in place.", correlation.max(), in_place
        )
        return float(lags[correlation.argmax()])
    return None
