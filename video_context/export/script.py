"""A video's text with a time for every word and line, as a player needs it."""

from collections.abc import Iterator
from itertools import accumulate

import regex

from video_context import results, text
from video_context.export import document, slides
from video_context.records import Segment, Word
from video_context.search import passages
from video_context.sources import naming
from video_context.store import content
from video_context.store.database import Database
from video_context.store.video import Video

_WORD = regex.compile(rf"\s*(?:[{text.UNSPACED}\p{{M}}]{{1,3}}\p{{P}}*|[^\s{text.UNSPACED}]+)")


def timed_words(segment: Segment) -> Iterator[Word]:
    """Where a cue has no word times, its words share it by their length."""
    for start, end, said in segment.words or (Word(*segment[:3]),):
        pieces = _WORD.findall(said)
        edges = [round(start + (end - start) * at / len(said), 3) for at in accumulate(map(len, pieces), initial=0)]
        yield from map(Word, edges, edges[1:], pieces)


def of(db: Database, video: Video) -> results.Script:
    with db.reading():
        segments, showings = list(content.segments(db, video.key, words=True)), slides.showings(db, video)
    paragraphs = []
    for run in passages.group(segments, document.PARAGRAPH_WORDS // 2, document.PARAGRAPH_WORDS):
        words: list[tuple[float, str]] = []
        for segment in run:
            timed = [(word.start, word.text) for word in timed_words(segment)]
            if words and timed:
                timed[0] = timed[0][0], text.join([words[-1][1], timed[0][1]])[len(words[-1][1]) :]
            words += timed
        paragraphs.append(results.Paragraph(speaker=run[0].speaker, words=words))
    return results.Script(
        link=naming.link(video),
        playable=naming.source_state(db, video) == "intact",
        has_picture=video.about.video_stream is not None or bool(video.screen and video.screen.frame_count),
        paragraphs=paragraphs,
        slides=[
            results.SlideEntry(start_seconds=s.start, keyframe_seconds=s.keyframe, title=next(iter(s.lines), ""))
            for s in showings
        ],
        keyframes=content.keyframes(db, video.key),
    )
