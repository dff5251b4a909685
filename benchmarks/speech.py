"""Whisper's speed and errors, beside stock faster-whisper with the same model."""

import json

from benchmarks.harness import OURS, serving, table, timed
from testkit import making
from testkit.speech_scores import error_rate, joined
from video_context.core import settings
from video_context.models import choices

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
