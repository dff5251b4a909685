"""Renders beside FFmpeg and smartcut, and how well fillers are found."""

import shutil
import subprocess
import tempfile

from benchmarks.harness import OURS, peak_megabytes, serving, table, timed
from testkit import making
from testkit.filler_scores import score_fillers
from testkit.processes import find_processes
from video_context import Library

X264 = "-c:v libx264 -crf 18 -preset veryfast -c:a aac"


def run(setting):
    if not setting.data:
        return
    source = setting.work / "long-recording.mp4"
    if not source.exists():
        loop = setting.work / "loop.mp4"
        making.ffmpeg(
            "-i",
            setting.data / "video" / "tears_of_steel_hard_cuts.webm",
            "-vf scale=960:400,setsar=1 -preset veryfast -sc_threshold 0",
            loop,
        )
        making.ffmpeg("-stream_loop 25 -i", loop, "-c copy", source)
    long = [(170 * n + 13.5, 170 * n + 73.5) for n in range(10)]
    header = ["Edit of a 30-minute 960×400 H.264 file", OURS, "Its worker's peak", "FFmpeg", "Speed-up", "smartcut"]
    edits = [
        ("Ten one-minute spans", long),
        ("60 cuts, 2 s each", [(3 * n, 3 * n + 2) for n in range(60)]),
        ("600 cuts, 0.25 s each", [(n / 2, n / 2 + 0.25) for n in range(600)]),
    ]
    table("Renders", header, (_render(setting, source, *edit) for edit in edits))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        Library(cache_dir=home, data_dir=home) as library,
    ):
        table(
            "Fillers",
            ["Recall", "Precision", "Fillers said", "Cuts"],
            [score_fillers(library, setting.data / "speech")],
        )


def _render(setting, source, name, spans):
    with serving(OURS, setting) as server:
        video = server.call(
            "ingest_video", url_or_path=str(source), whisper_fallback=False, visual=False, wait_seconds=50
        )["video_id"]
        edit = server.call("create_edit")["edit_id"]
        server.call(
            "apply_edit_ops",
            edit_id=edit,
            ops=[{"op": "add", "video_id": video, "start": a, "end": b} for a, b in spans],
        )

        def render():
            state = server.call("render_edit", edit_id=edit, output=str(server.folder / "ours.mp4"))
            while state["running"]:
                state = server.call("get_render_status", render_id=state["render_id"], wait_seconds=50)
            assert state["stage"] == "done", state

        ours, out = timed(render)[1], server.folder / "theirs.mp4"
        peak, smart = max(map(peak_megabytes, find_processes("video_context.worker", server.folder))), ""
        if len(spans) <= 10:
            inputs = [part for a, b in spans for part in (f"-ss {a} -t {b - a} -i", source)]
            theirs = timed(making.ffmpeg, *inputs, f"-filter_complex concat={len(spans)}:1:1 {X264}", out)[1]
            if shutil.which("uvx"):  # It pins an older PyAV, so it needs an environment of its own.
                subprocess.run(["uvx", "smartcut", "--help"], capture_output=True, check=True)
                keep = ",".join(str(time) for span in spans for time in span)
                command = ["uvx", "smartcut", source, out, "--keep", keep]
                smart = f"{timed(subprocess.run, command, capture_output=True, check=True)[1]:.1f} s"
        else:
            period, length = spans[1][0], spans[0][1]
            kept = f"'lt(mod(t+0.001,{period}),{length})'"
            filters = ["-vf", f"select={kept},setpts=N/FRAME_RATE/TB", "-af", f"aselect={kept},asetpts=N/SR/TB"]
            theirs = timed(making.ffmpeg, f"-t {spans[-1][1]} -i", source, filters, X264, out)[1]
    return name, f"{ours:.1f} s", f"{peak:.0f} MB", f"{theirs:.1f} s", f"{theirs / ours:.2f}×", smart
