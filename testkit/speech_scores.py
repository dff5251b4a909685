"""Recordings joined from public clips, and the word error rate of their transcripts."""

import json
import random
import wave

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from testkit import making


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
