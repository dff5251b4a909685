"""Whether work grows with its input and no faster: folders, and corrections."""

import json
import os
import tempfile
import wave
from pathlib import Path

import numpy as np

from benchmarks.harness import table, timed
from testkit import making
from video_context import Library

CUES = 1000


def library_in(folder):
    return Library(cache_dir=folder / "cache", data_dir=folder / "data")


def folder_seconds(count):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, library_in(Path(name)) as library:
        (folder := Path(name, "talks")).mkdir()
        for number in range(count):
            with wave.open(os.fspath(folder / f"talk {number}.wav"), "wb") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(np.zeros(8000 + number, np.int16).tobytes())
            (folder / f"talk {number}.vtt").write_text(making.vtt([(0, 1, f"This is the talk about item{number}.")]))
        status, seconds = timed(lambda: library.wait(library.ingest_video(folder).video_id))
        assert status.batch.done == count, status
        return seconds


def correction_seconds(count):
    """To make that many corrections one by one, and to import them into another library and read its transcript."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        home = Path(name)
        path = making.captioned(home / "talk.mkv", [f"We spoke of wrong{n} that day." for n in range(CUES)], each=4)
        with library_in(home / "one") as one, library_in(home / "two") as two:
            for library in (one, two):
                video = library.wait(library.ingest_video(path, visual=False).video_id).video_id
            making_them = timed(lambda: [one.correct_transcript(video, f"wrong{n}", f"right{n}") for n in range(count)])
            one.export_notes(home / "notes.jsonl")
            importing = timed(lambda: (two.import_notes(home / "notes.jsonl"), two.render_transcript(video, "json")))
            assert sum("right" in each["text"] for each in json.loads(importing[0][1])["segments"]) == count
        return making_them[1], importing[1]


def run(_):
    def row(what, sizes, small, large):
        return what, sizes, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}×"

    few, many = correction_seconds(100), correction_seconds(1000)
    rows = [
        row("Ingest of a folder", "300, 3,000", folder_seconds(300), folder_seconds(3000)),
        row("Corrections, one call each", "100, 1,000", few[0], many[0]),
        row("Corrections, imported and applied", "100, 1,000", few[1], many[1]),
    ]
    table("Growth", ["Work", "Sizes", "Small", "Large", "Ratio"], rows)
