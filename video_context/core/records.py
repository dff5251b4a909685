"""Plain records that extractors return and the store keeps."""

import math
from bisect import bisect_right
from collections.abc import Callable
from fractions import Fraction
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from video_context.core import text

Box = tuple[float, float, float, float]  # x0, y0, x1, y1, from 0 to 1, origin top left
Span = tuple[float, float]
Kind = str  # of a passage, such as "speech". Each kind has a module in search/retrievers.
Verdict = Literal["hypothesis", "verified", "refuted"]
Progress = Callable[[float], None]  # the share done, from 0 to 1; may raise to stop the work
ModelProgress = Callable[[str, float], None]  # a model's name and the share of it downloaded


class Word(NamedTuple):
    """One word with its time."""

    start: float
    end: float
    text: str  # with the space before it, if any, so that words join without a separator


class Segment(NamedTuple):
    """One cue of a transcript. `words` is empty where their times are not known."""

    start: float
    end: float
    text: str
    speaker: str | None = None
    words: tuple[Word, ...] = ()

    @property
    def spoken(self) -> str:
        """The text, after the speaker's name if there is one."""
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


class Chapter(NamedTuple):
    """One of a video's own chapters."""

    start: float
    title: str


class OcrLine(NamedTuple):
    """One line of text in one picture."""

    text: str
    box: Box
    confidence: float


class Placement(NamedTuple):
    """Where on the screen a line stood, and for how long."""

    start: float
    end: float
    box: Box


class ScreenLine(NamedTuple):
    """One line of screen text, with every place and time at which it was shown."""

    text: str
    confidence: float
    placements: list[Placement]
    searchable: bool = True  # false for a clock's tick or a half-typed line, kept only to describe a keyframe


class Passage(NamedTuple):
    """The unit of search, such as a sentence or two of speech, one line on screen, or a note."""

    start: float
    end: float
    text: str
    speaker: str | None = None
    ref: str | None = None  # what it stands for elsewhere, such as a note's id. Its kind's retriever reads it.


class Event(NamedTuple):
    """Something that a stage found at a time, such as a filler, a beat or a face."""

    start: float
    end: float
    label: str | None = None
    score: float | None = None
    box: Box | None = None
    track: int | None = None  # the same for the events that follow one thing through time


class Record(BaseModel):
    """An immutable value that is stored as JSON, so its fields' names are part of the stored format."""

    model_config = ConfigDict(defer_build=True, frozen=True)


class MediaFormat(Record):
    """A recording's picture and sound as a player presents them. Zeros stand for no picture, or no sound."""

    width: int = 0
    height: int = 0
    rate: Fraction = Fraction(25)
    sample_rate: int = 0
    channels: int = 0
    timecode: str | None = None  # of the first frame


def standard_rate(measured: float) -> Fraction:
    """Return the exact frame rate: 29.97 is 30000/1001, and the average of a variable rate becomes a whole number."""
    ntsc = Fraction(1000 * round(measured), 1001)
    if round(measured) % 6 == 0 and abs(measured - ntsc) < 0.004:
        return ntsc
    return Fraction(25, 2) if measured == 12.5 else Fraction(max(1, min(240, round(measured))))


class Metadata(Record):
    """What a file's tags or a site say about a video."""

    title: str
    creator: str | None = None
    published_at: str | None = None
    link: str | None = None
    duration: float | None = None
    language: str | None = None
    chapters: list[Chapter] = []
    video_stream: int | None = None
    format: MediaFormat | None = None  # of a download, which is not at hand later

    def chapter_at(self, seconds: float) -> str | None:
        """Return the title of the chapter that the moment is in, if there is one."""
        index = bisect_right(self.chapters, seconds, key=lambda chapter: chapter.start)
        return self.chapters[index - 1].title if index else None


TrackUse = Literal["speech", "no_speech", "commentary", "duplicate", "other_language", "timecode", "not_chosen"]


class AudioTrack(Record):
    """One track of a file that has several, and what was done with it."""

    number: int  # from 1
    title: str | None
    language: str | None  # as tagged or heard
    use: TrackUse
    unheard_seconds: float = 0  # of speech that is on no track in use
    delay_seconds: float = 0  # after another track in use with the same voice. It is moved earlier by that much.

    @property
    def used(self) -> bool:
        """Whether it is part of what is transcribed and measured."""
        return self.use in ("speech", "no_speech")


def track_delays(tracks: list[AudioTrack]) -> dict[int, float]:
    """Return the delay of each track that has one, by its number."""
    return {track.number: track.delay_seconds for track in tracks if track.delay_seconds}


class Transcript(Record):
    """Where a stored transcript came from, and how complete it is. Its segments are stored apart."""

    source: Literal["captions", "whisper"] | None  # None: there is nothing to transcribe
    detail: str
    language: str | None = None
    spoken_language: str | None = None
    translation: bool = False
    asked_language: str | None = None
    asked_tracks: list[int] | None = None
    whisper_forced: bool = False
    audio_tracks: list[AudioTrack] = []  # only of a file that has several
    outlived_captions: bool = False  # Those that it was made from are no longer beside the file.
    all_tracks_heard: bool = False  # Format 1 heard one track, and not all of its channels.
    captions_pending: bool = False  # The site has captions, which could not be fetched.
    captions_signature: str = ""  # of the files beside the video when it was made
    captions_beside: str = ""  # where the video was then
    resume_at: float | None = None  # where an unfinished Whisper run goes on
    unchecked_gaps: bool = False
    missed: list[Span] = []  # speech for which Whisper found no words
    undecodable_seconds: float = 0
    seconds_by_language: dict[str, int] = {}
    segment_count: int = 0
    digest: str = ""  # of its words before any correction
    corrections: int = 0
    last_correction: str = ""  # the notebook's identity, and the number of the last rule that is applied
    outdated: bool = False  # The file has grown since.

    @property
    def speech_language(self) -> str | None:
        """The language that is spoken, as far as that is known."""
        return self.spoken_language or self.language

    @property
    def written_in(self) -> str:
        """The code of its text's language, and English where that is not known."""
        return text.language_code(self.language) or "en"

    @property
    def tracks_in_use(self) -> list[int] | None:
        """The numbers of the audio tracks that were used, or None where no choice is on record."""
        return [track.number for track in self.audio_tracks if track.used] or None

    @property
    def speech_coverage(self) -> float | None:
        """The share of the speech that has words, rounded down. It is known once Whisper has heard everything."""
        missed = sum(end - start for start, end in self.missed)
        unheard = self.undecodable_seconds + sum(track.unheard_seconds for track in self.audio_tracks)
        whole = max(sum(self.seconds_by_language.values()), missed) + unheard
        if self.source != "whisper" or self.resume_at is not None or self.outdated or not whole:
            return None
        return math.floor(1000 * (1 - (missed + unheard) / whole)) / 1000


class Screen(Record):
    """How a video's screen was read. Its lines are stored apart."""

    engine: str | None  # None: there is no picture
    file: str | None = None  # of keyframes, in the video's folder
    frame_count: int = 0
    line_count: int = 0
    language: str | None = None
    outdated: bool = False  # The file has grown since.
