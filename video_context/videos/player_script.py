"""A video's text with a time for every word and line, as a player needs it."""

from video_context.core import clock, grouping, text
from video_context.core.segments import whole_words, with_whole_words
from video_context.export import document, slides
from video_context.sources import naming
from video_context.store import screen_text, stored_segments
from video_context.store.database import Database
from video_context.store.video_record import Video
from video_context.videos.results import PlayerScript, ScriptParagraph, SlideEntry


def build_script(db: Database, video: Video) -> PlayerScript:
    """Return a video's paragraphs, with a time for every word, and its slides."""
    with db.reading():
        segments = list(with_whole_words(stored_segments.segments(db, video.key, words=True)))
        showings = slides.showings(db, video)
    paragraphs = []
    for run in grouping.group(segments, document.PARAGRAPH_WORDS // 2, document.PARAGRAPH_WORDS):
        words: list[tuple[float, str]] = []
        for segment in run:
            timed = [(word.start, word.text) for word in whole_words(segment)]
            if words and timed:
                timed[0] = timed[0][0], text.join([words[-1][1], timed[0][1]])[len(words[-1][1]) :]
            words += timed
        paragraphs.append(ScriptParagraph(speaker=run[0].speaker, words=words))
    return PlayerScript(
        link=naming.link(video),
        playable=naming.source_state(db, video) == "intact",
        has_picture=video.about.video_stream is not None or bool(video.screen and video.screen.frame_count),
        paragraphs=paragraphs,
        slides=[
            SlideEntry(
                start_seconds=clock.within_frame(s.start), keyframe_seconds=s.keyframe, title=next(iter(s.lines), "")
            )
            for s in showings
        ],
        keyframes=screen_text.keyframes(db, video.key),
    )
