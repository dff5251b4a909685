"""How much of what is shown is found and read, and how fast."""

import json
from collections import defaultdict
from functools import partial
from statistics import fmean

from rapidfuzz import fuzz

from benchmarks.harness import OURS, milliseconds, serving, table, timed
from testkit import making, screens

SHORTEST_LINE = 20
SEEDS = (11, 12, 13)  # The tests use others.
FOOTAGE = {"tears_of_steel_hard_cuts.webm": 2, "talking_head.mp4": 6, "gopro_start_timecode.mp4": 11}  # repeats


def run(setting):
    header = ["Lecture", "Tool", "Ingest", "Found", "Weakest kind", "Read", "`peek_frame`", "ffmpeg"]
    table(
        "Lectures", header, (_lecture(setting, folder, tool) for folder in setting.lectures for tool in setting.tools)
    )
    table("Hard screens", ["Kind", "Found", "Read", "Lines stored for each shown"], _scenes(setting))
    if setting.data:
        table("Camera footage", ["Clip", *setting.tools], _camera(setting))
        table("Real screens, as video", ["Reference lines", "Read", "Missed"], [_screens(setting)])


def _found(server, line, spans):
    hits = server.call("search_videos", query=line, limit=5)["hits"]
    return any(a - 1 <= hit["timestamp_seconds"] <= b + 1 for hit in hits if hit["kind"] == "screen" for a, b in spans)


def _text_at(server, video, time):
    frame = server.call("peek_frame", video_id=video, timestamp=time, return_image=False)
    return " ".join(word for line in frame["ocr"] for word in line["text"].split())


def _holds(text, line):
    return len(text) >= 0.9 * len(line) and fuzz.partial_ratio(line, text) >= 95


def _lecture(setting, folder, tool):
    states, spans = json.loads((folder / "truth.json").read_text())["shown"], defaultdict(list)
    for state in states:
        state["lines"] = [" ".join(line.split()) for line in state["lines"] if len(line.strip()) >= SHORTEST_LINE]
        for line in state["lines"]:
            spans[state["kind"], line].append((state["start"], state["end"]))
    found, read, ours, theirs = defaultdict(list), [], [], []
    with serving(tool, setting) as server:
        video, seconds = server.ingest(folder / "lecture.mp4", folder / "captions.vtt")
        for (kind, line), times in spans.items():
            found[kind].append(_found(server, line, times))
        for state in states:
            middle = (state["start"] + state["end"]) / 2
            text, took = timed(_text_at, server, video, middle)
            read += [_holds(text, line) for line in state["lines"]]
            ours.append(took)
            theirs.append(
                timed(
                    making.ffmpeg, f"-ss {middle} -i", folder / "lecture.mp4", "-frames:v 1", server.folder / "f.jpg"
                )[1]
            )
    weakest, overall = (
        min(found, key=lambda kind: fmean(found[kind])),
        fmean(x for kind in found.values() for x in kind),
    )
    weakest = f"{weakest} {fmean(found[weakest]):.3f}"
    return (
        folder.name,
        tool,
        f"{seconds:.1f} s",
        overall,
        weakest,
        fmean(read),
        milliseconds(ours),
        milliseconds(theirs),
    )


def _scenes(setting):
    kinds = {make.__name__: make for make in screens.ALL}
    for clip in FOOTAGE if setting.data else ():
        kinds[f"subtitles_on_{clip}"] = partial(screens.over_footage, clip=setting.data / "video" / clip)
    for name, make in kinds.items():
        found, read, stored, shown = [], [], 0, 0
        for seed in SEEDS:
            scene, path = make(seed), setting.work / f"{name}-{seed}.mp4"
            if not path.exists():
                making.film(path, scene.picture_at, scene.seconds)
            with serving(OURS, setting) as server:
                video = server.ingest(path)[0]
                found += [_found(server, line, [span]) for line, *span in scene.shown]
                read += [_holds(_text_at(server, video, (start + end) / 2), line) for line, start, end in scene.shown]
                stored += server.call("get_ingest_status", video_id=video)["capabilities"]["ocr"]["block_count"]
                shown += len(scene.shown)
        yield name.replace("_", " "), fmean(found), fmean(read), f"{stored / shown:.2f}"


def _camera(setting):
    for name, repeats in FOOTAGE.items():
        path = setting.work / f"camera-{name}.mp4"
        if not path.exists():
            making.ffmpeg(f"-stream_loop {repeats - 1} -i", setting.data / "video" / name, "-preset veryfast", path)
        captions = setting.work / "camera.vtt"
        captions.write_text(making.vtt((time, time + 4, "Someone speaks.") for time in range(0, 116, 5)))
        seconds = []
        for tool in setting.tools:
            with serving(tool, setting) as server:
                seconds.append(f"{server.ingest(path, captions)[1]:.1f} s")
        yield f"{name} × {repeats}", *seconds


def _screens(setting):
    read = {}
    with serving(OURS, setting) as server:
        for screen in map(json.loads, (setting.data / "screens" / "references.jsonl").read_text().splitlines()):
            path = setting.work / f"{screen['file']}.mp4"
            still = "-t 2 -r 5 -vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p"
            making.ffmpeg("-loop 1 -i", setting.data / "screens" / screen["file"], still, path)
            text = _text_at(server, server.ingest(path, language=screen["language"])[0], 1)
            read |= {(screen["file"], line): _holds(text, line) for line in screen["lines"]}
    return len(read), fmean(read.values()), ", ".join(file for (file, _), right in read.items() if not right)
