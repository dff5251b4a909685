"""A library of 1,000 hours, recombined from real transcripts."""

import math
import os
import random
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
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
from video_context.search.ranker import USUAL_EFFORT, Effort
from video_context.search.scope import Scope
from video_context.search.searcher import Searcher
from video_context.sources.captions import caption_tracks
from video_context.store import passages, screen_text, stored_segments, vector_encoding, videos
from video_context.store.database import Database
from video_context.store.migrations import MIGRATIONS
from video_context.store.video_record import Origin

VIDEOS = 2000
SECONDS = 1800  # of each video
WORDS_EACH_SECOND = 2.5
SLIDES = 40  # in each video
LINES = 6  # on each slide
QUERIES = 200


def run(setting):
    """Build the library, unless the work folder has it, and print its measures."""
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
    """Build the library. Each passage joins two real ones and blends their vectors, as embedding all takes hours."""
    library = Library(cache_dir=home)
    generator = random.Random(0)
    db = library.context.db
    model = choices.embed_identity(None)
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
        rows = {first + index: vector_encoding.as_int8(vector) for index, vector in enumerate(means)}
        passages.set_vectors(db, video.key, kind, model, rows, b"".join(map(vector_encoding.as_bits, means)))
        return first

    for number in range(VIDEOS):
        pairs = mixed(round(SECONDS * WORDS_EACH_SECOND / 17))
        step = SECONDS / len(pairs)
        segments = [
            Segment(round(i * step, 3), round((i + 1) * step, 3), f"{pool[a]} {pool[b]}.")
            for i, (a, b) in enumerate(pairs)
        ]
        shown = mixed(SLIDES * LINES)
        lines = []
        for index, (a, b) in enumerate(shown):
            start = index // LINES * SECONDS / SLIDES
            top = 0.1 + 0.1 * (index % LINES)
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
            stored_segments.add_segments(db, video.key, segments)
            spoken = [Passage(segment.start, segment.end, segment.text) for segment in segments]
            store(video, "speech", [indexing.entry(passage, english=True) for passage in spoken], pairs)
            screen_text.add_placements(
                db, store(video, "screen", indexing.screen(lines, "en"), shown), [line.placements for line in lines]
            )
            transcript = Transcript(source="captions", detail="generated", segment_count=len(segments))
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
    yield "Upgrade from index format 2", f"{_upgrade_seconds(home):.1f} s"


def _agreement(home, queries):
    context = Library(cache_dir=home).context
    searcher = Searcher(context.db, context.notebook, context.settings)
    everything = Effort(by_words=20_000, by_bits=10**8, by_meaning=20_000)

    def top(query, effort):
        found = searcher.search(query, Scope(None, None, 0, math.inf), "hybrid", 0, 10, effort=effort).whole()
        return {(hit.video_id, hit.kind, hit.timestamp_seconds) for hit in found.hits}

    return fmean(len(top(query, USUAL_EFFORT) & top(query, everything)) / 10 for query in queries)


class _Format2(Database):
    migrations = MIGRATIONS[:2]


def _upgrade_seconds(home):
    """Copy the library into format 2, without the terms, which no migration touches, and time its upgrade."""
    with tempfile.TemporaryDirectory(dir=home.parent) as folder:
        with closing(_Format2(Path(folder))) as old:
            old.query("ATTACH ? AS new", str(Library(cache_dir=home).context.db.path))
            shared = (
                "SELECT name FROM pragma_table_info(?1, 'main') INTERSECT SELECT name FROM pragma_table_info(?1, 'new')"
            )
            for name in ("videos", "segments", "passages", "placements", "vectors"):
                columns = ", ".join(column for (column,) in old.query(shared, name))
                old.query(f"INSERT INTO main.{name}({columns}) SELECT {columns} FROM new.{name}")
            old.query(
                """INSERT INTO main.shards SELECT id, revision, model, layout, bits
                FROM new.shards JOIN new.shard_vectors ON shard = id"""
            )
        with closing(Database(Path(folder))) as db:
            _, seconds = timed(db.size)
    return seconds
