"""Whether search lands on the moment that answers a question, and knows when there is none."""

import json
from statistics import fmean

from benchmarks.harness import OURS, milliseconds, serving, table, timed
from testkit import making

LEAD_SECONDS = 5  # A hit may point this far before the answer.


def run(setting):
    if not setting.data:
        return
    sets = sorted(path.parent for path in (setting.data / "retrieval").glob("*/queries.jsonl"))
    quality, speed = [], []
    for folder in sets:
        foreign = [query["query"] for other in sets if other != folder for query in rows(other / "queries.jsonl")[1::2]]
        for tool in setting.tools:
            with serving(tool, setting) as server:
                found, took = _measure(server, setting, folder, foreign if tool == OURS else None)
            quality += [(folder.name, tool, *row) for row in found]
            speed.append((folder.name, tool, *took))
    table(
        "Right answer first / in the top five", ["Set", "Tool", "Queries", "Whole library", "Within the video"], quality
    )
    table(
        "Time, and weak flags",
        ["Set", "Tool", "Ingest", "Search p50", "p95", "Answerable flagged", "Foreign flagged"],
        speed,
    )


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def ingest(server, setting, folder):
    videos, seconds = {}, 0
    for row in rows(folder / "videos.jsonl"):
        media = setting.work / f"{row['video']}.mkv"
        if not media.exists():
            silent = "-f lavfi -i color=s=16x16:r=1 -f lavfi -i anullsrc=r=8000:cl=mono -c:a flac"
            tags = ["-metadata", f"title={row['title']}", "-metadata", f"comment={row['video']}"]
            making.ffmpeg(f"{silent} -t {row['duration'] + 1}", tags, media)
        videos[row["video"]], took = server.ingest(media, folder / f"{row['video']}.vtt", visual=False)
        seconds += took
    return videos, seconds


def _measure(server, setting, folder, foreign):
    videos, seconds = ingest(server, setting, folder)
    queries, times, weak, ranks = rows(folder / "queries.jsonl")[:1500], [], [], {"library": [], "video": []}
    for query in queries:
        video, spans = videos[query["video"]], query.get("spans", [[query["start"], query["end"]]])
        for scope, options in (("library", {}), ("video", {"video_id": video})):
            found, took = timed(server.call, "search_videos", query=query["query"], limit=5, **options)
            right = [
                hit["video_id"] == video and any(a - LEAD_SECONDS <= hit["timestamp_seconds"] <= b for a, b in spans)
                for hit in found["hits"]
            ]
            ranks[scope].append(right.index(True) if True in right else 5)
            times.append(took)
            weak += [found.get("weak")] * (scope == "library")
    quality = [
        (
            name,
            *(" / ".join(f"{fmean(rank < k for rank in ranks[scope][part]):.3f}" for k in (1, 5)) for scope in ranks),
        )
        for name, part in ((f"all {len(queries)}", slice(None)), ("held-out half", slice(1, None, 2)))
    ]
    flags = ["", ""]
    if foreign:
        flags = [fmean(weak[1::2]), fmean(server.call("search_videos", query=query)["weak"] for query in foreign)]
    return quality, (f"{seconds:.1f} s", milliseconds(times), milliseconds(times, 0.95), *flags)
