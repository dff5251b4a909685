"""Choosing, among the keyframes, each slide as it looked when it was finished."""

from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from video_context.core import clock
from video_context.core.layout import reading_order
from video_context.core.records import Box, Span
from video_context.export.document import Slide
from video_context.store import content, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

_KEPT = 0.9  # of a slide's lines, while it is still that slide
_BRIEFEST_SECONDS, _BRIEFEST_PICTURE_SECONDS = 2, 8
_SIDE_PIXELS = 1280


class Showing(NamedTuple):
    start: float
    keyframe: float
    lines: list[str]


def showings(db: Database, video: Video) -> list[Showing]:
    times = content.keyframes(db, video.key)
    shown: list[dict[str, Box]] = [{} for _ in times]
    for line, (start, end, box) in content.placements(db, video.key):
        for index in range(bisect_left(times, start), bisect_left(times, end)):
            shown[index][line] = box
    # A logo or a menu bar says nothing about which slide this is.
    counts = Counter(line for lines in shown for line in lines)
    fixtures = {line for line, count in counts.items() if count > max(12, 0.8 * len(times))}
    runs: list[list[int]] = []
    seen: set[str] = set()
    for index, lines in enumerate(shown):
        own = lines.keys() - fixtures
        if not runs or (len(seen & own) < _KEPT * len(seen) if seen else bool(own)):
            runs.append([])
            seen = set()
        runs[-1].append(index)
        seen |= own
    edges, found = [*times, video.about.duration or 0], list[Showing]()
    for run in runs:
        fullest = max(run, key=lambda index: (len(shown[index]), index if shown[index] else -index))
        ordered = [line for line, _ in reading_order(list(shown[fullest].items()), lambda item: item[1])]
        lasted = edges[run[-1] + 1] - edges[run[0]]
        brief = lasted < (_BRIEFEST_SECONDS if ordered else _BRIEFEST_PICTURE_SECONDS)
        if found and set(found[-1].lines) <= set(ordered) and found[-1].lines:  # It was only interrupted.
            found[-1] = Showing(found[-1].start, times[fullest], ordered)
        elif not brief:
            found.append(Showing(times[run[0]], times[fullest], ordered))
    return found


def within(db: Database, video: Video, span: Span) -> list[Slide]:
    from video_context.media import frames, picture

    if not (path := videos.keyframe_file(db, video)):
        return []
    found = [showing for showing in showings(db, video) if showing.start < span[1]]
    first = max(0, sum(showing.start <= span[0] for showing in found) - 1)
    return [
        Slide(clock.within_frame(start), lines, picture.jpeg(frames.keyframe(path, time), _SIDE_PIXELS))
        for start, time, lines in found[first:]
    ]
