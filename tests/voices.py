"""Recordings with several tracks or channels, built from the sentences of the demo video."""

from functools import cache

import numpy as np

from testkit import making
from video_context.core import settings
from video_context.extractors.speech import whisper

RATE = 16_000
# Where each sentence is in the demo, and a word that only it has.
SENTENCES = {"customers": (0, 7), "certificate": (7.3, 13.6), "deadline": (14, 19.3), "purpose": (19.6, 26)}


@cache
def demo_sound():
    """Return the whole sound of the demo video."""
    raw = making.ffmpeg("-i", making.DEMO, f"-ar {RATE} -ac 1 -f f32le -", capture_output=True).stdout
    return np.frombuffer(raw, np.float32)


def whisper_model():
    """Return the Whisper model of the tests, in this process."""
    model, _ = whisper.load(settings.load(), lambda *_: None)
    return model


def speech(seconds, **starts):
    """Return one channel, in which each named sentence starts at the given time."""
    channel = np.zeros(round(seconds * RATE), np.float32)
    for word, at in starts.items():
        low, high = SENTENCES[word]
        sentence = demo_sound()[round(low * RATE) : round(high * RATE)]
        channel[round(at * RATE) :][: len(sentence)] += sentence[: len(channel) - round(at * RATE)]
    return channel


def music(seconds, level=0.2):
    """Return chords that change twice a second, with a drum."""
    generator, time = np.random.default_rng(1), np.arange(RATE // 2) / RATE
    bars = []
    for _ in range(round(2 * seconds)):
        chord = sum(np.sin(2 * np.pi * 220 * 2 ** (note / 12) * time) for note in generator.integers(0, 24, 4))
        bars.append(chord / 4 * np.exp(-2 * time) + generator.normal(0, 0.5, len(time)) * np.exp(-40 * time))
    return (level * np.concatenate(bars)).astype(np.float32)


def delayed(channel, seconds):
    """Return the channel that much later. Its end wraps round to the start."""
    return np.roll(channel, round(seconds * RATE))


def in_a_room(channel):
    """Return the channel as a distant microphone gets it, with as much reverberation as direct sound, and noise."""
    generator, length = np.random.default_rng(1), RATE // 2
    response = generator.normal(0, 1, length) * np.logspace(0, -3, length)
    response /= np.linalg.norm(response)
    response[0] = 1
    recorded = np.fft.irfft(np.fft.rfft(channel) * np.fft.rfft(response, len(channel)))
    return (recorded / 2 + generator.normal(0, 0.002, len(recorded))).astype(np.float32)


def timecode(seconds, fps=25, level=0.35):
    """Return biphase mark code at 80 bits a frame, made at a higher rate and averaged, as a recorder's filter does."""
    bits = np.random.default_rng(1).random(round(80 * fps * seconds) + 1) < 0.35
    halves = np.cumsum(np.stack([np.ones_like(bits), bits], axis=1)) % 2 * 2 - 1
    wave = halves[(np.arange(round(8 * seconds * RATE)) * 160 * fps / (8 * RATE)).astype(int)]
    return (level * wave.reshape(-1, 8).mean(axis=1)).astype(np.float32)


def write(path, *tracks, options="", codec="pcm_s16le"):
    """Write a media file and return its path. Each track is one channel, or a list of channels."""
    inputs = []
    for number, track in enumerate(tracks):
        columns = np.stack(track if isinstance(track, list) else [track], axis=1).astype("<f4")
        raw = path.with_name(f"{path.name}.{number}.raw")
        raw.write_bytes(columns.tobytes())
        layout = {1: "mono", 2: "stereo"}.get(columns.shape[1], f"{columns.shape[1]}C")
        inputs += [f"-guess_layout_max 0 -f f32le -ar {RATE} -ch_layout {layout} -i", raw]
    making.ffmpeg(*inputs, *(f"-map {number}" for number in range(len(tracks))), f"-c:a {codec}", options, path)
    return path
