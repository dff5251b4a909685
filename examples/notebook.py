"""The Python API, from a video to a cited finding."""

from pathlib import Path

from video_context import Library

with Library() as library:
    video = library.wait(library.ingest_video(str(Path(__file__).with_name("demo.mp4"))).video_id).video_id
    hit = library.search_videos("what caused the outage", video, kind="speech").hits[0]
    print(hit.url, hit.snippet)
    for line in library.peek_frame(video, hit.timestamp_seconds + 1, return_image=False).ocr:
        print(line.text)
    print(library.mentions("certificate", video).total, "mentions")
