"""Cutting a transcript into the passages that search ranks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from video_context.core import text
from video_context.core.records import Passage, Segment


@dataclass(frozen=True)
class GroupingParameters:
    """Where a passage ends."""

    enough_words: int = 10  # It ends at the first end of a sentence from here on.
    most_words: int = 30  # It ends here anyway, in captions without punctuation.
    pause_seconds: float = 8  # It ends at a pause so long that its start would no longer lead to its words.


PARAMETERS = GroupingParameters()
ENOUGH_WORDS = PARAMETERS.enough_words
MOST_WORDS = PARAMETERS.most_words


def group(segments: Iterable[Segment], enough: int = ENOUGH_WORDS, most: int = MOST_WORDS) -> Iterator[list[Segment]]:
    """Yield runs of one speaker's segments, which end with a sentence after `enough` words or anywhere after `most`."""
    run: list[Segment] = []
    words = 0
    for segment in segments:
        if run and (
            segment.speaker != run[-1].speaker
            or segment.start - run[-1].end > PARAMETERS.pause_seconds
            or words >= (enough if text.ends_sentence(run[-1].text) else most)
        ):
            yield run
            run = []
            words = 0
        run.append(segment)
        words += text.word_count(segment.text)
    if run:
        yield run


def as_passage(run: list[Segment]) -> Passage:
    """Join a run of segments into one passage."""
    return Passage(run[0].start, max(s.end for s in run), text.join([s.text for s in run]), run[0].speaker)


def from_speech(segments: Iterable[Segment]) -> list[Passage]:
    """Return a transcript as the passages that search ranks."""
    return [as_passage(run) for run in group(segments)]
