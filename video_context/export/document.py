"""A transcript with all that a format may show beside its words."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from video_context.core import clock, grouping, text
from video_context.core.records import Chapter, Passage, Segment
from video_context.sources import urls
from video_context.sources.links import frame_link
from video_context.store.video_record import Video

PARAGRAPH_WORDS, LONGEST_PARAGRAPH_WORDS = 70, 140
UNKNOWN_SPEAKER = "Unknown speaker"


def label(speaker: str | None, previous: str | None) -> str | None:
    """The name to show for a speaker, given who spoke before."""
    return UNKNOWN_SPEAKER if previous and not speaker else speaker


class Slide(NamedTuple):
    start: float
    lines: list[str]
    jpeg: bytes


@dataclass
class Document:
    video: Video
    link: str | None
    segments: list[Segment]
    slides: list[Slide] = field(default_factory=list)
    slide_folder: str | None = None  # where Markdown finds its pictures; without one they are embedded
    speaker_before: str | None = None  # of the segment before the first

    @property
    def title(self) -> str:
        return self.video.about.title

    @property
    def language(self) -> str | None:
        tag = self.video.transcript.language if self.video.transcript else None
        return None if not tag or tag.startswith("und") else tag

    def link_to(self, slide: Slide) -> str | None:
        return self.link and frame_link(self.link, slide.start)

    def link_at(self, seconds: float) -> str | None:
        return self.link and urls.at(self.link, seconds)

    def facts(self) -> list[tuple[str, str]]:
        """The header, which always says where the text came from."""
        about, said = self.video.about, self.video.transcript
        assert said
        origin = {"captions": f"captions, from {said.detail}", "whisper": f"Whisper ({said.detail}), which may mishear"}
        if said.source == "whisper" and not said.segment_count:
            origin["whisper"] = "none, since no speech was heard"
            if said.resume_at is not None or said.missed:
                origin["whisper"] = "none, since Whisper has found no words"
        corrections = f"{text.counted(said.corrections, 'correction')}; see `video-context corrections`"
        facts = [
            ("Video", self.video.id),
            ("Source", about.link or self.video.source.locator),
            ("Creator", about.creator),
            ("Published", about.published_at),
            ("Length", about.duration and clock.stamp(about.duration)),
            ("Text", origin.get(said.source or "", said.detail)),
            ("Language", self.language),
            ("Corrected", said.corrections and corrections),
            ("Incomplete", said.resume_at is not None and f"transcribed up to {clock.stamp(said.resume_at)} so far"),
            *(("Note", note) for stage in ("source", "speech") for note in self.video.notes.get(stage, [])[:5]),
        ]
        return [(name, value) for name, value in facts if isinstance(value, str)]

    def flow(
        self, enough: int = PARAGRAPH_WORDS, most: int = LONGEST_PARAGRAPH_WORDS
    ) -> Iterator[Chapter | Slide | Passage]:
        """Chapters, slides and paragraphs in order. A segment belongs to what was up at its middle.

        A paragraph with no speaker after one that has a speaker is labelled, so that it does not read as theirs.
        """
        previous = self.speaker_before
        chapters, pending = self.video.about.chapters, 0
        if self.segments:
            first = max(0, bisect_right(chapters, self.segments[0].start, key=lambda chapter: chapter.start) - 1)
            chapters = [chapter for chapter in chapters[first:] if chapter.start <= self.segments[-1].end]
        marks: list[Chapter | Slide] = [*chapters, *self.slides]
        marks.sort(key=lambda mark: mark.start)
        starts = [mark.start for mark in marks]
        for reached, run in groupby(
            self.segments, lambda s: bisect_right(starts, min((s.start + s.end) / 2, s.start + 3))
        ):
            yield from marks[pending:reached]
            pending = max(pending, reached)
            for passage in map(grouping.as_passage, grouping.group(run, enough, most)):
                yield passage._replace(speaker=label(passage.speaker, previous))
                previous = passage.speaker
        yield from marks[pending:]
