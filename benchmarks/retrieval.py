"""Whether search lands on the moment that answers a question, and knows when there is none."""

import json
from statistics import fmean

from benchmarks.harness import OURS, milliseconds, serving, table, timed
from testkit import making

LEAD_SECONDS = 5  # A hit may point this far before the answer.
MOST_QUERIES = 1500
# The ranking was tuned on the even-numbered queries. These are no independent test of it, since they are about the
# same videos, and in TutorialVQA mostly about the same answers.
ODD_NUMBERED = slice(1, None, 2)


def run(setting):
    """Print each tool's accuracy and times on each retrieval set."""
    if not setting.data:
        return
    sets = sorted(path.parent for path in (setting.data / "retrieval").glob("*/queries.jsonl"))
    quality = []
    speed = []
    for folder in sets:
        others = [other / "queries.jsonl" for other in sets if other != folder]
        foreign = [query["query"] for path in others for query in rows(path)[ODD_NUMBERED]]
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
        ["Set", "Tool", "Ingest", "Library p50 / p95", "Video p50 / p95", "Answerable flagged", "Foreign flagged"],
        speed,
    )


def rows(path):
    """Return the objects of a JSON Lines file."""
    return [json.loads(line) for line in path.read_text().splitlines()]


def ingest(server, setting, folder):
    """Ingest a set's captions, each beside a blank video. Return the videos' ids by name, and the seconds taken."""
    videos = {}
    seconds = 0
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
    queries = rows(folder / "queries.jsonl")[:MOST_QUERIES]
    times = {"library": [], "video": []}
    ranks = {"library": [], "video": []}
    weak = []
    for query in queries:
        video = videos[query["video"]]
        spans = query.get("spans", [[query["start"], query["end"]]])
        for scope, options in (("library", {}), ("video", {"video_id": video})):
            found, took = timed(server.call, "search_videos", query=query["query"], limit=5, **options)
            right = [
                hit["video_id"] == video and any(a - LEAD_SECONDS <= hit["timestamp_seconds"] <= b for a, b in spans)
                for hit in found["hits"]
            ]
            ranks[scope].append(right.index(True) if True in right else 5)
            times[scope].append(took)
            if scope == "library":
                weak.append(found.get("weak"))
    quality = [
        (name, _accuracy(ranks["library"][part]), _accuracy(ranks["video"][part]))
        for name, part in ((f"all {len(queries)}", slice(None)), ("odd-numbered half", ODD_NUMBERED))
    ]
    flags = ["", ""]
    if foreign:
        foreign_weak = [server.call("search_videos", query=query)["weak"] for query in foreign]
        flags = [fmean(weak[ODD_NUMBERED]), fmean(foreign_weak)]
    spreads = [f"{milliseconds(each)} / {milliseconds(each, 0.95)}" for each in times.values()]
    return quality, (f"{seconds:.1f} s", *spreads, *flags)


def _accuracy(ranks):
    return " / ".join(f"{fmean(rank < top for rank in ranks):.3f}" for top in (1, 5))
