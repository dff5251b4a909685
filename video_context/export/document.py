"""A transcript with all that a format may show beside its words."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from video_context.core import clock, grouping, text
from video_context.core.records import Chapter, Passage, Segment, Transcript
from video_context.sources import urls
from video_context.sources.links import frame_link
from video_context.store.video_record import Video

PARAGRAPH_WORDS = 70  # after which a paragraph may end
LONGEST_PARAGRAPH_WORDS = 140
_ANCHOR_SECONDS = 3  # A long segment goes with what was shown this far into it, rather than at its middle.
_HEADER_NOTES = 5  # from each stage
UNKNOWN_SPEAKER = "Unknown speaker"


def speaker_label(speaker: str | None, previous: str | None) -> str | None:
    """Return the name to show for a speaker, given who spoke before."""
    return UNKNOWN_SPEAKER if previous and not speaker else speaker


class Slide(NamedTuple):
    """A finished slide, with the time at which it first appeared and its lines of text."""

    start: float
    lines: list[str]
    jpeg: bytes


@dataclass
class Document:
    """What a format's writer is given: a range of a transcript, with its video and any slides."""

    video: Video
    link: str | None
    segments: list[Segment]
    slides: list[Slide] = field(default_factory=list)
    slide_folder: str | None = None  # where Markdown finds its pictures; without one they are embedded
    speaker_before: str | None = None  # of the segment before the first

    @property
    def title(self) -> str:
        """The video's title."""
        return self.video.about.title

    @property
    def language(self) -> str | None:
        """The transcript's language tag, if it is known."""
        tag = self.video.transcript.language if self.video.transcript else None
        return None if not tag or tag.startswith("und") else tag

    def slide_link(self, slide: Slide) -> str | None:
        """Return a link that opens the video at a slide, if the video has a link."""
        return self.link and frame_link(self.link, slide.start)

    def link_at(self, seconds: float) -> str | None:
        """Return a link that opens the video at a time, if the video has a link."""
        return self.link and urls.link_at(self.link, seconds)

    def header(self) -> list[tuple[str, str]]:
        """Return the names and values that head a file. "Text" is always there, and says where the text came from."""
        about = self.video.about
        transcript = self.video.transcript
        assert transcript
        entries = [
            ("Video", self.video.id),
            ("Source", about.link or self.video.source.locator),
            ("Creator", about.creator),
            ("Published", about.published_at),
            ("Length", clock.stamp(about.duration) if about.duration else None),
            ("Text", _text_origin(transcript)),
            ("Language", self.language),
        ]
        if transcript.corrections:
            count = text.counted(transcript.corrections, "correction")
            entries.append(("Corrected", f"{count}; see `video-context corrections`"))
        if transcript.resume_at is not None:
            entries.append(("Incomplete", f"transcribed up to {clock.stamp(transcript.resume_at)} so far"))
        for stage in ("source", "speech"):
            entries += [("Note", note) for note in self.video.notes.get(stage, [])[:_HEADER_NOTES]]
        return [(name, value) for name, value in entries if value is not None]

    def parts(
        self, enough: int = PARAGRAPH_WORDS, most: int = LONGEST_PARAGRAPH_WORDS
    ) -> Iterator[Chapter | Slide | Passage]:
        """Yield chapters, slides and paragraphs in order. A segment belongs to what was shown at its middle.

        A paragraph with no speaker after one that has a speaker is labelled, so that it does not read as theirs.
        """
        previous = self.speaker_before
        chapters = self.video.about.chapters
        if self.segments:
            first = max(0, bisect_right(chapters, self.segments[0].start, key=lambda chapter: chapter.start) - 1)
            chapters = [chapter for chapter in chapters[first:] if chapter.start <= self.segments[-1].end]
        marks: list[Chapter | Slide] = [*chapters, *self.slides]
        marks.sort(key=lambda mark: mark.start)
        starts = [mark.start for mark in marks]

        def marks_before(segment: Segment) -> int:
            return bisect_right(starts, min((segment.start + segment.end) / 2, segment.start + _ANCHOR_SECONDS))

        pending = 0  # the first mark that has not been yielded
        for reached, run in groupby(self.segments, marks_before):
            yield from marks[pending:reached]
            pending = max(pending, reached)
            for passage in map(grouping.as_passage, grouping.group(run, enough, most)):
                yield passage._replace(speaker=speaker_label(passage.speaker, previous))
                previous = passage.speaker
        yield from marks[pending:]


def _text_origin(transcript: Transcript) -> str:
    if transcript.source == "captions":
        return f"captions, from {transcript.detail}"
    if transcript.source != "whisper":
        return transcript.detail
    if transcript.segment_count:
        return f"Whisper ({transcript.detail}), which may mishear"
    if transcript.resume_at is not None or transcript.missed:
        return "none, since Whisper has found no words"
    return "none, since no speech was heard"
