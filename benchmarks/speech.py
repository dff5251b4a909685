"""Whisper's speed and errors, beside stock faster-whisper with the same model."""

import json
import random
import wave

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from benchmarks.harness import OURS, serving, table, timed
from tests import making
from video_context import settings
from video_context.toolchain import choices

# Folders, seed and repeats.
RECORDINGS = {
    "LibriSpeech 1": (["librispeech"], 1, 2),
    "LibriSpeech 2": (["librispeech"], 2, 2),
    "LibriSpeech 3": (["librispeech"], 3, 2),
    "AMI meetings": (["fillers", "speakers"], 1, 4),
    "AMI, short": (["fillers"], 1, 1),
    "Six languages": (["fleurs", "pansori"], 3, 2),
}


def run(setting):
    if setting.data:
        header = ["Recording", "Length", "Stock", "Its WER", OURS, "Its WER", "Speed-up"]
        table("Speech", header, (_compare(setting, name, *recipe) for name, recipe in RECORDINGS.items()))


def joined(folders, seed, repeats, path):
    """The clips in a random order with pauses between, as one recording. Returns its samples and its words."""
    generator, pieces, said = random.Random(seed), [], []
    clips = [(f, json.loads(line)) for f in folders for line in (f / "references.jsonl").read_bytes().splitlines()]
    for _ in range(repeats):
        for folder, clip in generator.sample(clips, len(clips)):
            sound = making.ffmpeg("-i", folder / clip["file"], "-ar 16000 -ac 1 -f s16le -", capture_output=True).stdout
            pieces += [sound, bytes(2 * generator.randrange(4000, 24000))]
            said.append(clip["text"])
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(b"".join(pieces))
    return np.frombuffer(b"".join(pieces), np.int16).astype(np.float32) / 32768, " ".join(said)


def words(text):
    """Each Chinese or Japanese character counts as one."""
    bare = regex.sub(r"[^\w\s]", "", text.lower().replace("-", " "))
    return regex.sub(r"[\p{Han}\p{Hiragana}\p{Katakana}]", r" \g<0> ", bare).split()


def error_rate(said, heard):
    return Levenshtein.distance(words(said), words(heard)) / len(words(said))


def _compare(setting, name, folders, seed, repeats):
    from faster_whisper import WhisperModel

    path = setting.work / f"{name}.wav"
    samples, said = joined([setting.data / "speech" / folder for folder in folders], seed, repeats, path)
    with serving(OURS, setting) as server:
        server.ingest(making.DEMO, visual=False, embed=False)  # Neither side is timed loading its model.
        video, ours = server.ingest(path, embed=False)
        export = server.call("get_transcript", video_id=video, delivery="file", format="json")
        with open(export["file_path"], "rb") as file:  # noqa: PTH123
            heard = " ".join(segment["text"] for segment in json.load(file)["segments"])
    chosen = settings.load()
    folder = choices.asr_model(chosen, cuda=False).folder(chosen.models_dir)
    model = WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=settings.usable_cores())
    options = {"beam_size": 5, "vad_filter": True, "word_timestamps": True}
    theirs, stock = timed(lambda: " ".join(segment.text for segment in model.transcribe(samples, **options)[0]))
    figures = (
        f"{stock:.1f} s",
        error_rate(said, theirs),
        f"{ours:.1f} s",
        error_rate(said, heard),
        f"{stock / ours:.2f}×",
    )
    return name, f"{len(samples) / 16000:.0f} s", *figures
