"""Start-up, and how time, memory and storage grow with length."""

import os
import subprocess
import sys
import time

from benchmarks.harness import OURS, peak_megabytes, serving, table, timed
from testkit import making, screens
from testkit.client import PROGRAM
from testkit.processes import find_processes

_BARE_SEARCH = """import sys, apsw, click, numpy, onnxruntime, pydantic_settings, rapidfuzz, regex, Stemmer, tokenizers
onnxruntime.InferenceSession(sys.argv[1] + '/model_quantized.onnx')
tokenizers.Tokenizer.from_file(sys.argv[1] + '/tokenizer.json')"""


def run(setting):
    table("Start-up", ["What", "Time"], _start_up(setting))
    table("A 10-hour transcript as a file", ["Tool", "Format", "1 hour", "10 hours"], _exports(setting))
    header = ["Input", "Ingest", "Worker's peak", "Retained"]
    table("Length", header, (_ingest(setting, *each) for each in _long_inputs(setting)))


def _start_up(setting):
    from video_context.core import settings
    from video_context.models import choices

    began = time.perf_counter()
    with serving(OURS, setting) as server:
        yield "MCP handshake", f"{time.perf_counter() - began:.2f} s"
        server.ingest(making.DEMO)
        huge = making.blank(server.folder / "huge.mkv", 10)
        os.truncate(huge, 50 * 10**9)
        yield (
            "`ingest_video` of a sparse 50 GB file",
            f"{timed(server.call, 'ingest_video', url_or_path=str(huge))[1]:.2f} s",
        )
        server.call("delete_video", video_id=str(huge))
        for worker in find_processes("video_context.worker", server.folder):
            worker.kill()
        environment = os.environ | {"VCM_CACHE_DIR": str(server.folder / "cache"), "ORT_DISABLE_TELEMETRY": "1"}
        model = choices.embed_model(None).folder(settings.load().models_dir)
        commands = {f"`{words}`": [*PROGRAM, *words.split()] for words in ("--help", "doctor", "search outage")}
        for name, command in (
            commands
            | {"Only importing its libraries, and loading its model": [sys.executable, "-c", _BARE_SEARCH, model]}
        ).items():
            best = min(
                timed(subprocess.run, command, env=environment, capture_output=True, check=True)[1] for _ in range(5)
            )
            yield name, f"{best:.2f} s"


def _exports(setting):
    talks = []
    for hours in (1, 10):
        talks.append(
            making.captioned(
                setting.work / f"{hours}h.mkv", [f"{line}." for line in screens.sentences(1, 900 * hours, 10)], 4
            )
        )
    for tool in setting.tools:
        with serving(tool, setting) as server:
            videos = []
            for talk in talks:  # The peer wants a sound track.
                making.ffmpeg(
                    "-i",
                    talk,
                    "-f lavfi -i anullsrc=r=8000:cl=mono -shortest -c:v copy -c:a flac",
                    sounding := talk.with_stem(f"s{talk.stem}"),
                )
                videos.append(server.ingest(sounding, talk.with_suffix(".vtt"), visual=False, embed=False)[0])
            for form in ("txt", "srt", "docx") if tool == OURS else ("txt",):
                options = {"delivery": "file"} | ({"format": form} if tool == OURS else {})
                times = [
                    min(timed(server.call, "get_transcript", video_id=video, **options)[1] for _ in range(3))
                    for video in videos
                ]
                yield tool, form, *(f"{1000 * each:.0f} ms" for each in times)


def _long_inputs(setting):
    for folder in setting.lectures[:1]:
        for repeats in (1, 10):
            making.ffmpeg(
                f"-stream_loop {repeats - 1} -i",
                folder / "lecture.mp4",
                "-c copy",
                path := setting.work / f"lecture-{repeats}.mp4",
            )
            yield f"{5 * repeats} minutes of 1080p lecture, with Whisper", path
    making.ffmpeg("-i", making.DEMO, "-vn -ar 16000 -af apad=whole_dur=30", once := setting.work / "half-minute.flac")
    for minutes in (20, 240):
        making.ffmpeg(f"-stream_loop {2 * minutes - 1} -i", once, path := setting.work / f"speech-{minutes}.flac")
        yield f"{minutes} minutes of speech", path


def _ingest(setting, name, path):
    with serving(OURS, setting) as server:
        seconds = server.ingest(path)[1]
        peak = max(map(peak_megabytes, find_processes("video_context.worker", server.folder)))
        return (
            name,
            f"{seconds:.0f} s",
            f"{peak:.0f} MB",
            f"{server.call('list_videos')['videos'][0]['retained_mb']:.1f} MB",
        )
