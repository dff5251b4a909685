"""Choosing, among the keyframes, each slide as it looked when it was finished."""

import logging
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from video_context.core import clock
from video_context.core.reading_order import reading_order
from video_context.core.records import Box, Span
from video_context.export.document import Slide
from video_context.store import screen_text, videos
from video_context.store.database import Database
from video_context.store.video_record import Video

logger = logging.getLogger(__name__)

_SIDE_PIXELS = 1280


@dataclass(frozen=True)
class SlideParameters:
    """How keyframes are grouped into slides."""

    kept_share: float = 0.9  # of a slide's lines, while it is still that slide
    briefest_seconds: float = 2  # A slide that is shown for less was only passed on the way to another.
    briefest_picture_seconds: float = 8  # Without text it must stay longer, or every camera shot would count.
    fixture_share: float = 0.8  # A line in more of the keyframes is a logo or a menu bar, and tells no slide apart.
    fixture_keyframes: int = 12  # It must also be in more than this many, so that a short talk keeps its title.


PARAMETERS = SlideParameters()


class Showing(NamedTuple):
    """When a slide first appears, the time of the keyframe that shows it finished, and its lines there."""

    start: float
    keyframe: float
    lines: list[str]


def showings(db: Database, video: Video) -> list[Showing]:
    """Return the video's slides in order."""
    times = screen_text.keyframes(db, video.key)
    shown: list[dict[str, Box]] = [{} for _ in times]  # the lines of each keyframe
    for line, placement in screen_text.placements(db, video.key):
        for index in range(bisect_left(times, placement.start), bisect_left(times, placement.end)):
            shown[index][line] = placement.box

    edges = [*times, video.about.duration or 0]
    runs = _runs_of_one_slide(shown)
    found: list[Showing] = []
    for run in runs:
        # The last of the keyframes with the most text, or the first if none has any.
        fullest = max(run, key=lambda index: (len(shown[index]), index if shown[index] else -index))
        lines = [line for line, _ in reading_order(list(shown[fullest].items()), lambda item: item[1])]
        seconds = edges[run[-1] + 1] - edges[run[0]]
        briefest = PARAMETERS.briefest_seconds if lines else PARAMETERS.briefest_picture_seconds
        if found and found[-1].lines and set(found[-1].lines) <= set(lines):  # It was only interrupted.
            found[-1] = Showing(found[-1].start, times[fullest], lines)
        elif seconds >= briefest:
            found.append(Showing(times[run[0]], times[fullest], lines))
    logger.debug("%d keyframes fall into %d runs, which give %d slides.", len(times), len(runs), len(found))
    return found


def _runs_of_one_slide(shown: list[dict[str, Box]]) -> list[list[int]]:
    """Group the keyframes' indexes into runs in which text is added, and hardly any goes."""
    counts = Counter(line for lines in shown for line in lines)
    too_often = max(PARAMETERS.fixture_keyframes, PARAMETERS.fixture_share * len(shown))
    fixtures = {line for line, count in counts.items() if count > too_often}
    runs: list[list[int]] = []
    so_far: set[str] = set()
    for index, lines in enumerate(shown):
        own = lines.keys() - fixtures
        is_new_slide = len(so_far & own) < PARAMETERS.kept_share * len(so_far) if so_far else bool(own)
        if is_new_slide or not runs:
            runs.append([])
            so_far = set()
        runs[-1].append(index)
        so_far |= own
    return runs


def within(db: Database, video: Video, span: Span) -> list[Slide]:
    """Return the slides that are shown during the span, with their pictures."""
    from video_context.media import frames, picture

    start, end = span
    path = videos.keyframe_file(db, video)
    if not path:
        return []
    found = [showing for showing in showings(db, video) if showing.start < end]
    first = max(0, sum(showing.start <= start for showing in found) - 1)
    return [
        Slide(
            clock.within_frame(each.start), each.lines, picture.jpeg(frames.keyframe(path, each.keyframe), _SIDE_PIXELS)
        )
        for each in found[first:]
    ]
