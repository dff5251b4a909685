"""Scene detection beside PySceneDetect, and what a glossary does to other speech."""

import json
import random

import cv2
import numpy as np

from benchmarks.harness import OURS, serving, table, timed
from testkit import making
from testkit.speech_scores import error_rate, joined

FPS, SIZE = 25, (1280, 720)
# Stretches of the public clips that hold no cut of their own: file, start, seconds.
SHOTS = [
    ("gopro_start_timecode.mp4", 0, 10),
    ("talking_head.mp4", 0, 19),
    ("phone_rotate_180_vfr.mp4", 0, 2.2),
    ("rotate_270.mp4", 0, 2.8),
    ("hdr10_av1.mp4", 0, 4),
    ("mp4_first_pts_10s.mp4", 0, 3.8),
    ("speech_with_pauses.mp4", 0, 20),
    ("screen_vim_python.mp4", 0, 4),
    ("anamorphic_sar_2_3.mp4", 0, 2),
]
GLOSSARY = "Kubernetes, Nguyễn, PostgreSQL, Siobhán, Anthropocene, GraphQL, Tchaikovsky, mRNA"


def run(setting):
    if setting.data:
        header = ["Input", "F1", "Time", "PySceneDetect's F1", "Its time", "Speed-up"]
        table("Scenes", header, (_scenes(setting, seed) for seed in (1, 2)))
        table("Speech with an unrelated glossary", ["WER without", "WER with"], [_glossary(setting)])


def montage(setting, seed, path):
    """Sixty shots joined by cuts and dissolves, with flashes. Returns each join's frame and tolerance."""
    generator, joins, plan = random.Random(seed), [], []
    shots = []
    for name, start, seconds in SHOTS:
        raw = f"-t {seconds} -vf fps={FPS},scale=640:360 -f rawvideo -pix_fmt rgb24 -"
        data = making.ffmpeg(f"-ss {start} -i", setting.data / "video" / name, raw, capture_output=True).stdout
        shots.append(np.frombuffer(data, np.uint8).reshape(-1, 360, 640, 3))
    shot = None
    for _ in range(60):
        shot = generator.choice([other for other in shots if other is not shot])
        length = generator.randint(45, min(len(shot), 150))
        first = generator.randint(0, len(shot) - length)
        frames = [[(1.0, shot[first + index], 0)] for index in range(length)]
        overlap = generator.choice([0, 0, 0, 10, 20]) if plan else 0
        if plan:
            joins.append((len(plan) - overlap // 2, overlap // 2 + 1 if overlap else 0))
        for index in range(overlap):
            share = (index + 1) / (overlap + 1)
            plan[index - overlap] = [(1 - share, *plan[index - overlap][0][1:]), (share, *frames[index][0][1:])]
        if length > 70 and generator.random() < 0.4:
            for index in range(length // 2, length // 2 + generator.randint(1, 3)):
                frames[index] = [(1.0, frames[index][0][1], 130)]
        plan += frames[overlap:]

    def picture_at(time):
        mixed = sum(np.float32(share) * picture + light for share, picture, light in plan[round(time * FPS)])
        return cv2.resize(mixed.clip(0, 255).astype(np.uint8), SIZE)

    if not path.exists():
        making.film(path, picture_at, len(plan) / FPS, FPS)
    return joins


def f1(found, joins):
    right = sum(any(abs(frame - at) <= tolerance for frame in found) for at, tolerance in joins)
    return 2 * right / (len(found) + len(joins))


def _scenes(setting, seed):
    from scenedetect import AdaptiveDetector, detect

    joins = montage(setting, seed, path := setting.work / f"montage-{seed}.mp4")
    with serving(OURS, setting) as server:
        video = server.ingest(path, visual=False)[0]
        found, ours = timed(server.call, "get_facts", video_id=video, kind="scene")
    scenes, theirs = timed(detect, str(path), AdaptiveDetector())
    scores = (
        f1([fact["start_frame"] for fact in found["facts"][1:]], joins),
        f1([start.frame_num for start, _ in scenes[1:]], joins),
    )
    return (
        f"720p montage, seed {seed}",
        scores[0],
        f"{ours:.1f} s",
        scores[1],
        f"{theirs:.1f} s",
        f"{theirs / ours:.1f}×",
    )


def _glossary(setting):
    _, said = joined([setting.data / "speech" / "librispeech"], 3, 1, path := setting.work / "glossary.wav")
    terms = making.captioned(setting.work / "terms.mkv", [f"term{n}" for n in range(8)])
    with serving(OURS, setting) as server:
        video = server.ingest(terms, terms.with_suffix(".vtt"), collection="c")[0]
        for number, term in enumerate(GLOSSARY.split(", ")):
            server.call("correct_transcript", video_id=video, find=f"term{number}", replace=term)
        for use in (False, True):
            video = server.ingest(path, collection="c", force=True, use_glossary=use)[0]
            export = server.call("get_transcript", video_id=video, delivery="file", format="json")
            with open(export["file_path"], "rb") as file:  # noqa: PTH123
                yield error_rate(said, " ".join(segment["text"] for segment in json.load(file)["segments"]))
