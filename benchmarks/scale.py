"""A library of 1,000 hours, recombined from real transcripts."""

import math
import os
import random
import subprocess
from statistics import fmean

from benchmarks import retrieval
from benchmarks.harness import OURS, milliseconds, peak_megabytes, serving, table, timed
from testkit import making, screens
from testkit.client import PROGRAM
from testkit.processes import find_processes
from video_context import Library
from video_context.core.records import Metadata, Passage, Placement, Screen, ScreenLine, Segment, Transcript
from video_context.extractors import embedding
from video_context.ingest import indexing
from video_context.models import choices
from video_context.search import ranking
from video_context.search.catalog import Scope
from video_context.sources.captions import caption_tracks
from video_context.store import content, passages, videos
from video_context.store.video_record import Origin

VIDEOS, SECONDS, WORDS_EACH_SECOND, SLIDES, LINES = 2000, 1800, 2.5, 40, 6
QUERIES = 200


def run(setting):
    if not setting.data:
        return
    home = setting.work / "thousand-hours"
    if not home.exists():
        build(setting, home)
    sets = sorted((setting.data / "retrieval").glob("*/queries.jsonl"))
    queries = [
        row["query"] for path in sets for row in random.Random(1).sample(retrieval.rows(path), QUERIES // len(sets))
    ]
    table("1,000 hours", ["Measure", "Result"], _measures(setting, home, queries))


def build(setting, home):
    """Each passage joins two real ones, with the mean of their vectors: embedding a million takes hours."""
    library, generator = Library(cache_dir=home), random.Random(0)
    db, model = library.context.db, choices.embed_identity(None)
    pool = [
        s.text
        for path in sorted((setting.data / "retrieval").glob("*/*.vtt"))
        for s in caption_tracks.read_file(path)[0]
    ]
    pool = [" ".join(text.split()[:12]) for text in pool if len(text.split()) >= 5]
    vectors = embedding.load(library.settings, None, lambda *_: None).embed(pool)

    def mixed(count):
        pairs = []
        while len(pairs) < count:
            first, second = (generator.randrange(len(pool) - 30) for _ in range(2))
            pairs += [(first + step, second + step) for step in range(30)]
        return pairs[:count]

    def store(video, kind, entries, pairs):
        first = passages.append(db, video.key, kind, entries)
        means = [vectors[a] + 0.6 * vectors[b] for a, b in pairs]
        rows = {first + index: indexing.as_int8(vector) for index, vector in enumerate(means)}
        passages.set_vectors(db, video.key, kind, model, rows, b"".join(map(indexing.as_bits, means)))
        return first

    for number in range(VIDEOS):
        pairs = mixed(round(SECONDS * WORDS_EACH_SECOND / 17))
        step = SECONDS / len(pairs)
        said = [
            Segment(round(i * step, 3), round((i + 1) * step, 3), f"{pool[a]} {pool[b]}.")
            for i, (a, b) in enumerate(pairs)
        ]
        shown, lines = mixed(SLIDES * LINES), []
        for index, (a, b) in enumerate(shown):
            start, top = index // LINES * SECONDS / SLIDES, 0.1 + 0.1 * (index % LINES)
            text = " ".join(pool[a].split()[:6] + pool[b].split()[:2])
            lines.append(
                ScreenLine(text, 0.99, [Placement(start, start + SECONDS / SLIDES, (0.1, top, 0.9, top + 0.05))])
            )
        with db.writing():
            origin = Origin(kind="url", provider="generic", locator=f"https://example.invalid/{number}")
            video = videos.add(
                db,
                f"url-{number:016}",
                origin,
                Metadata(title=" ".join(pool[pairs[0][0]].split()[:6]), duration=SECONDS),
            )
            content.add_segments(db, video.key, said)
            store(video, "speech", [indexing.entry(Passage(*segment[:3]), english=True) for segment in said], pairs)
            content.add_placements(
                db, store(video, "screen", indexing.screen(lines, "en"), shown), [line.placements for line in lines]
            )
            transcript = Transcript(source="captions", detail="generated", segment_count=len(said))
            videos.update(
                db,
                video,
                transcript=transcript,
                screen=Screen(engine="generated", line_count=len(lines)),
                embed_model=model,
            )


def _measures(setting, home, queries):
    def searches(server, **options):
        return [timed(server.call, "search_videos", query=query, **options)[1] for query in queries]

    def spread(times):
        return f"{milliseconds(times)} / {milliseconds(times, 0.95)}"

    with serving(OURS, setting, VCM_CACHE_DIR=home) as server:
        listing, took = timed(server.call, "list_videos")
        yield "Videos, and size on disk", f"{listing['count']}, {listing['cache_gb']:.2f} GB"
        yield "First search", f"{timed(server.call, 'search_videos', query='first')[1]:.2f} s"
        yield "Search, p50 / p95", spread(searches(server))
        yield "Within one video", spread(searches(server, video_id="url-0000000000001000"))
        found, took = timed(server.call, "search_videos", query="remote control", mode="exact")
        yield f"Exact mode, {found['total']} mentions", f"{took:.2f} s"
        yield "`list_videos`", milliseconds([timed(server.call, "list_videos")[1] for _ in range(9)])
        talk = making.captioned(setting.work / "talk.mkv", screens.sentences(1, 60, 12))
        server.ingest(making.DEMO, visual=False)
        video, took = server.ingest(talk, talk.with_suffix(".vtt"), visual=False)
        yield "Ingest of a ten-minute transcript", f"{took:.2f} s"
        yield "`delete_video`", f"{1000 * timed(server.call, 'delete_video', video_id=video)[1]:.0f} ms"
        long = setting.work / "long.mp4"
        making.ffmpeg("-stream_loop 200 -i", making.DEMO, "-c copy", long)
        server.call("ingest_video", url_or_path=str(long), wait_seconds=4)
        yield "Search during an ingest", spread(searches(server))
        assert server.call("get_ingest_status", video_id=str(long))["running"]
        for name in (long, server.folder / making.DEMO.name):
            server.call("delete_video", video_id=str(name))
        yield "The server's peak memory", f"{max(map(peak_megabytes, find_processes('serve', 'video_context'))):.0f} MB"
    command = [*PROGRAM, "search", queries[0]]
    environment = {**os.environ, "VCM_CACHE_DIR": str(home)}
    yield (
        "`video-context search`, cold",
        f"{min(timed(subprocess.run, command, env=environment, capture_output=True)[1] for _ in range(3)):.2f} s",
    )
    yield "Top ten shared with an exhaustive search", _agreement(home, queries[::8])


def _agreement(home, queries):
    searcher, everything = Library(cache_dir=home)._searcher, ranking.Effort(20_000, 10**8, 20_000)

    def top(query, effort):
        hits = searcher.search(query, Scope(None, None, 0, math.inf), "hybrid", 0, 10, effort=effort).hits
        return {(hit.video_id, hit.kind, hit.timestamp_seconds) for hit in hits}

    return fmean(len(top(query, ranking.USUAL) & top(query, everything)) / 10 for query in queries)
