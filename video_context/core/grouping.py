"""Cutting a transcript into the passages that search ranks."""

from collections.abc import Iterable, Iterator

from video_context.core import text
from video_context.core.records import Passage, Segment

ENOUGH_WORDS = 10  # a passage ends at the first sentence end past this
MOST_WORDS = 30  # or here, in captions without punctuation
PAUSE_SECONDS = 8  # or at a pause so long that its start would no longer lead to its words


def group(segments: Iterable[Segment], enough: int = ENOUGH_WORDS, most: int = MOST_WORDS) -> Iterator[list[Segment]]:
    """Runs of one speaker's segments, ending with a sentence where they can."""
    run: list[Segment] = []
    words = 0
    for segment in segments:
        if run and (
            segment.speaker != run[-1].speaker
            or segment.start - run[-1].end > PAUSE_SECONDS
            or words >= (enough if text.ends_sentence(run[-1].text) else most)
        ):
            yield run
            run, words = [], 0
        run.append(segment)
        words += text.word_count(segment.text)
    if run:
        yield run


def as_passage(run: list[Segment]) -> Passage:
    return Passage(run[0].start, max(s.end for s in run), text.join([s.text for s in run]), run[0].speaker)


def from_speech(segments: Iterable[Segment]) -> list[Passage]:
    return [as_passage(run) for run in group(segments)]
