"""The limiter, and the render check given files that are wrong on purpose."""

import re
from fractions import Fraction

import numpy as np
import pytest

from testkit import making
from tests.clips import timeline_of
from video_context.core.records import Word
from video_context.edit import render_check
from video_context.edit.assembly import Assembly, SourceStreams
from video_context.edit.word_boundaries import TimedSpeech
from video_context.media import peaks
from video_context.media.audio import AlignedStream

RATE = 48_000
SIZE = (64, 36)
PICTURE = "-f lavfi -i color=gray:s=64x36:r=25:d={}"
BURSTS = "0.3*sin(2*PI*440*t)*lt(mod(t,1),0.6)"  # like words, from each whole second for 0.6 s


def true_peak_db(path):
    """As FFmpeg's EBU R 128 meter gives it."""
    log = making.ffmpeg("-v info -i", path, "-af ebur128=peak=true -f null -", capture_output=True).stderr.decode()
    return float(re.findall(r"Peak: +(\S+) dBFS", log)[-1])


def limited(samples, block):
    blocks = (samples[at : at + block] for at in range(0, len(samples), block))
    return np.concatenate(list(peaks.limited(blocks, RATE, -1)))


@pytest.mark.parametrize("block", [100, 4801, 10**6])
def test_the_limiter_catches_peaks_between_samples_and_touches_nothing_else(block):
    steps = np.arange(RATE // 2)
    loudness = np.interp(steps, [9000, 9100, 12000, 12100], [0.5, 1.2, 1.2, 0.5]) * np.hanning(len(steps)) ** 0.1
    wave = (loudness * np.sin(np.pi / 2 * steps + np.pi / 4)).astype(np.float32)  # No sample is near its crest.
    samples = np.stack([wave, wave / 4], axis=1)
    assert np.abs(samples).max() < peaks.amplitude(-1)
    result = limited(samples, block)
    finer = np.fft.irfft(np.fft.rfft(result[:, 0]), 16 * len(steps)) * 16
    assert 20 * np.log10(np.abs(finer).max()) == pytest.approx(-1, abs=0.02)
    assert np.array_equal(result[:6500], samples[:6500]) and np.array_equal(result[14500:], samples[14500:])
    assert np.array_equal(result[:, 1], result[:, 0] / 4)


def film(path, sound=BURSTS, sound_seconds=4, picture_seconds=4):
    tracks = [PICTURE.format(picture_seconds)]
    if sound:
        tracks += ["-f lavfi -i", [f"aevalsrc='{sound}':s={RATE}:d={sound_seconds}"]]
    making.ffmpeg(*tracks, "-preset ultrafast -c:a pcm_f32le", path)
    return path


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return film(tmp_path_factory.mktemp("check") / "source.mkv")


@pytest.fixture(scope="module")
def speech():
    levels = np.where(np.arange(400) % 100 < 60, -13.5, -120)
    words = [Word(second, second + 0.6, f" word{second}") for second in range(4)]
    return {"v": TimedSpeech(words, words, [], levels)}


def problems(output, source, speech, start=0, end=4):
    timeline = timeline_of([{"op": "add", "video_id": "v", "start": start, "end": end}], 4, Fraction(25))
    assembly = Assembly(timeline, {"v": SourceStreams((source, 0), (source, (AlignedStream(1),)))}, None)
    list(assembly.sound(RATE, 1))
    verdict, _ = render_check.check_render(output, assembly, SIZE, None, speech, lambda _: None)
    assert verdict.passed == (not verdict.problems)
    return [(problem.kind, problem.at_seconds) for problem in verdict.problems]


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ({}, []),
        ({"sound": None}, [("missing", 0)]),
        ({"sound": f"{BURSTS}*not(between(t,2,2.8))"}, [("missing", 2)]),
        ({"sound_seconds": 3.7}, [("drift", 4)]),
        ({"picture_seconds": 3}, [("drift", 4)]),
        ({"sound": f"{BURSTS}*(1+2.2*between(t,1.3,1.31))"}, [("clipping", 1.28)]),
        ({"sound": f"{BURSTS}+between(t,1.7,1.71)*sin(2*PI*12000*t+PI/4)"}, [("clipping", 1.68)]),
    ],
    ids=["sound", "no sound", "a word missing", "short sound", "short picture", "loud samples", "a true peak"],
)
def test_the_check_fails_on_a_damaged_output(source, speech, tmp_path, damage, expected):
    assert problems(film(tmp_path / "out.mkv", **damage), source, speech) == expected


@pytest.mark.parametrize("indexed", [True, False], ids=["by its words", "by its sound"])
def test_the_check_fails_on_a_cut_through_a_word(source, speech, tmp_path, indexed):
    output = film(tmp_path / "out.mkv", "0.3*sin(2*PI*440*t)", 2, 2)
    known = speech if indexed else {}
    assert problems(output, source, known, 1.32, 3.32) == [("cut_off", 0), ("cut_off", 2)]
    assert problems(output, source, known, 0.8, 2.8) == problems(output, source, known, 1, 3) == []


def test_the_check_fails_on_a_picture_held_past_its_end(source, speech, tmp_path):
    assert problems(source, film(tmp_path / "short.mkv", picture_seconds=3), speech) == [("frozen", 3)]
