"""A timeline, and what each operation does to it. Positions and lengths are whole frames of the edit's rate."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count, pairwise
from typing import NamedTuple, assert_never

from pydantic import Field

from video_context.core import clock, limits, text
from video_context.core.errors import VideoContextError
from video_context.core.records import MediaFormat, Record, Segment, Span, standard_rate
from video_context.edit import timeline_ops
from video_context.sources import urls

_DEFAULT_RATE = Fraction(25)  # frames a second, of an edit that has no clip yet
_END_SLACK_SECONDS = 0.5  # A span may end this far past its source, since callers round durations.
_LAST_FRAME_SLACK = Fraction(1, 4)  # A last frame counts if the source fills all but this much of it.


class EditSource(Record):
    """What an edit knows of a video. It is stored in the edit's log, so that it outlives the video's index."""

    video_id: str
    title: str
    locator: str
    link: str | None
    stamp: str | None
    sha256: str | None
    language: str | None  # of the sound track that was asked for
    duration: float
    format: MediaFormat
    exact_end: Fraction | None = None  # in seconds, where the file was at hand to measure it
    audio_tracks: list[int] | None = Field(None, exclude_if=lambda tracks: tracks is None)  # in use, of several
    audio_delays: dict[int, float] = Field({}, exclude_if=lambda delays: not delays)  # in seconds, by track

    @property
    def public_locator(self) -> str:
        """The locator to put in a receipt or an export. A URL that was saved in format 1 may hold a secret."""
        return self.locator if self.locator.startswith("file:") else urls.public(self.locator)


class ClipCaption(NamedTuple):
    """A caption of a clip. Its times are seconds in the source, so that it moves with the clip."""

    start: Fraction
    end: Fraction
    text: str


class Clip(NamedTuple):
    """A span of one source's picture and sound, at a place in the edit."""

    id: str
    video_id: str
    start: Fraction  # seconds into the source
    position: int
    length: int
    reason: str | None
    note_id: str | None = None
    gain_db: float = 0
    fade_in: float = 0
    fade_out: float = 0
    captions: tuple[ClipCaption, ...] = ()

    @property
    def end(self) -> int:
        """The number of the first frame of the edit after the clip."""
        return self.position + self.length


@dataclass
class Timeline:
    """The clips of an edit in order, without overlaps, and the sources that they come from."""

    sources: dict[str, EditSource] = field(default_factory=dict)
    clips: list[Clip] = field(default_factory=list)  # the one track so far
    format: MediaFormat | None = None
    _format_overrides: dict[str, object] = field(default_factory=dict)  # set by `format` operations
    _indexes: dict[str, int] = field(default_factory=dict)  # where each clip was last seen
    _ids: Iterator[str] = field(default_factory=lambda: iter(()))

    @property
    def rate(self) -> Fraction:
        """The edit's frames a second."""
        return self.format.rate if self.format else _DEFAULT_RATE

    @property
    def length(self) -> int:
        """The edit's length in frames."""
        return self.clips[-1].end if self.clips else 0

    @property
    def used_sources(self) -> list[EditSource]:
        """The sources that have a clip, in the order of their first one."""
        return [self.sources[name] for name in dict.fromkeys(clip.video_id for clip in self.clips)]

    def seconds(self, frames: int) -> float:
        """Convert frames of the edit to seconds, rounded to microseconds."""
        return round(float(frames / self.rate), 6)

    def source_end(self, clip: Clip) -> Fraction:
        """Return the exact time in its source at which a clip ends."""
        return clip.start + clip.length / self.rate

    def source_span(self, clip: Clip) -> Span:
        """Return the start and end of a clip in its source, in seconds."""
        return float(clip.start), float(self.source_end(clip))

    def captions(self) -> list[Segment]:
        """Return the captions at the edit's times. The parts of one that meet at a join are one cue again."""
        cues: list[Segment] = []
        open_at: dict[tuple[int, str], int] = {}  # the index of each cue that lasts to a clip's end, by frame and text
        for clip in self.clips:
            clip_end = self.source_end(clip)
            shift = clip.position / self.rate - clip.start
            for start, end, words in clip.captions:
                low = float(max(start, clip.start) + shift)
                high = float(min(end, clip_end) + shift)
                if high <= low:  # It was trimmed away.
                    continue
                index = open_at.pop((clip.position, words), None) if start <= clip.start else None
                if index is None:
                    index = len(cues)
                    cues.append(Segment(low, high, words))
                else:
                    cues[index] = cues[index]._replace(end=high)
                if end >= clip_end:
                    open_at[clip.end, words] = index
        return cues

    def apply(self, batch: list[timeline_ops.Op], revision: int) -> None:
        """Apply a batch of operations in place. If one is invalid this raises, and the timeline must be discarded.

        A new clip's id comes from the revision that made it, so that no undo ever frees it for another.
        """
        self._ids = (f"c{revision}.{number}" for number in count(1))
        for index, op in enumerate(batch):
            try:
                self._apply_op(op)
            except VideoContextError as error:
                raise op_error(batch, index, error) from None
        limits.check("The edit's length in seconds", self.seconds(self.length), limits.DURATION_SECONDS, "Shorten it.")

    def frame_at(self, time: float | str) -> int:
        """Return the frame of the edit that is nearest to a time."""
        return round(Fraction(clock.parse(time)) * self.rate)

    def _apply_op(self, op: timeline_ops.Op) -> None:
        match op.op:
            case "add":
                self._add(op)
            case "split":
                self._split(op)
            case "trim":
                self._trim(op)
            case "move":
                self._move(op)
            case "reorder":
                self._reorder(op)
            case "remove":
                self._remove(op)
            case "cut":
                self._cut(op)
            case "volume":
                self._volume(op)
            case "fade":
                self._fade(op)
            case "captions":
                self._captions(op)
            case "format":
                self._format(op)
            case _:
                assert_never(op)

    def _index(self, clip_id: str) -> int:
        index = self._indexes.get(clip_id, len(self.clips))
        if index >= len(self.clips) or self.clips[index].id != clip_id:
            self._indexes = {clip.id: index for index, clip in enumerate(self.clips)}
        if clip_id not in self._indexes:
            raise _invalid(f"There is no clip {text.clean(clip_id)[:40]!r}.", "get_edit lists them.")
        return self._indexes[clip_id]

    def _span(self, source: EditSource, start: float, end: float) -> tuple[Fraction, int]:
        """Return the start of a span on a frame of the source, and its length in whole frames of the edit."""
        if end > source.duration + _END_SLACK_SECONDS:
            raise _invalid(f"end is past the end of the source, which is {source.duration:g} s long.")
        first = round(Fraction(start) * source.format.rate) / source.format.rate
        length = min(
            round((Fraction(end) - first) * self.rate),
            math.floor((Fraction(source.duration) - first) * self.rate + _LAST_FRAME_SLACK),
        )
        length = self._within_source(source, first, length)
        if length < 1:
            raise _invalid("The span is shorter than one frame.")
        return first, length

    def _within_source(self, source: EditSource, start: Fraction, length: int) -> int:
        """Return the length, less any last frame that the source would not fill."""
        if source.exact_end is None:
            return length
        return min(length, math.floor((source.exact_end - start) * self.rate))

    def _shift(self, index: int, frames: int) -> None:
        if frames:
            self.clips[index:] = [clip._replace(position=clip.position + frames) for clip in self.clips[index:]]

    def _part(self, clip: Clip, low: int, high: int, clip_id: str) -> Clip:
        """Return the part of a clip between two frames of the edit, with the fades and captions that fall in it."""
        start = clip.start + (low - clip.position) / self.rate
        end = start + (high - low) / self.rate
        begun, last = (bisect_right(clip.captions, time, key=lambda cue: cue.start) for time in (start, end))
        still_showing = tuple(cue for cue in clip.captions[:begun] if cue.end > start)
        return clip._replace(
            id=clip_id,
            start=start,
            position=low,
            length=high - low,
            fade_in=clip.fade_in if low == clip.position else 0.0,
            fade_out=clip.fade_out if high == clip.end else 0.0,
            captions=still_showing + clip.captions[begun:last],
        )

    def _divide(self, frame: int) -> int:
        """Split any clip that spans the frame, and return the index of the first clip after it."""
        index = bisect_right(self.clips, frame, key=lambda clip: clip.end)
        if index == len(self.clips) or self.clips[index].position >= frame:
            return index
        clip = self.clips[index]
        self.clips[index : index + 1] = (
            self._part(clip, clip.position, frame, clip.id),
            self._part(clip, frame, clip.end, next(self._ids)),
        )
        return index + 1

    def _insert(self, clip: Clip, ripple: bool) -> None:
        after = bisect_right(self.clips, clip.position, key=lambda other: other.end)
        if not ripple and after < len(self.clips) and self.clips[after].position < clip.end:
            raise _invalid(f"It would overlap {self.clips[after].id}.", "Make room, or use ripple.")
        index = self._divide(clip.position)
        if ripple:
            self._shift(index, clip.length)
        self.clips.insert(index, clip)

    def _take(self, clip_id: str, ripple: bool) -> Clip:
        index = self._index(clip_id)
        clip = self.clips.pop(index)
        if ripple:
            self._shift(index, -clip.length)
        return clip

    def _add(self, op: timeline_ops.Add) -> None:
        source = self.sources[op.video_id or ""]
        if not self.format:
            self.format = source.format.model_copy(update={"timecode": None, **self._format_overrides})
        if not self.format.width and source.format.width:
            self.format = self.format.model_copy(update={"width": source.format.width, "height": source.format.height})
        start, length = self._span(
            source, clock.parse(op.start or 0), source.duration if op.end is None else clock.parse(op.end)
        )
        position = self.length if op.at is None else self.frame_at(op.at)
        self._insert(
            Clip(next(self._ids), source.video_id, start, position, length, op.reason, op.note_id), ripple=True
        )

    def _split(self, op: timeline_ops.Split) -> None:
        before = len(self.clips)
        self._divide(self.frame_at(op.at))
        if len(self.clips) == before:
            raise _invalid("That time is not inside a clip.")

    def _trim(self, op: timeline_ops.Trim) -> None:
        index = self._index(op.clip_id)
        clip = self.clips[index]
        low = float(clip.start) if op.start is None else clock.parse(op.start)
        high = float(self.source_end(clip)) if op.end is None else clock.parse(op.end)
        start, length = self._span(self.sources[clip.video_id], low, high)
        if op.ripple:
            self.clips[index] = clip._replace(start=start, length=length)
            self._shift(index + 1, length - clip.length)
            return
        del self.clips[index]
        position = clip.position + round((start - clip.start) * self.rate)
        if position < 0:
            raise _invalid("It would begin before the edit does.", "Use ripple.")
        self._insert(clip._replace(start=start, length=length, position=position), ripple=False)

    def _move(self, op: timeline_ops.Move) -> None:
        self._insert(self._take(op.clip_id, op.ripple)._replace(position=self.frame_at(op.at)), op.ripple)

    def _remove(self, op: timeline_ops.Remove) -> None:
        self._take(op.clip_id, op.ripple)

    def _reorder(self, op: timeline_ops.Reorder) -> None:
        known = {clip.id: clip for clip in self.clips}
        if sorted(op.clip_ids) != sorted(known):
            raise _invalid("clip_ids must name every clip once.")
        self.clips = []
        for clip_id in op.clip_ids:
            self.clips.append(known[clip_id]._replace(position=self.length))

    def _cut(self, op: timeline_ops.Cut) -> None:
        ranges = sorted((self.frame_at(start), self.frame_at(end)) for start, end in op.ranges)
        within_edit = all(start < end <= self.length for start, end in ranges)
        overlapping = any(end > next_start for (_, end), (next_start, _) in pairwise(ranges))
        if overlapping or not within_edit:
            raise _invalid(
                f"Ranges must last a frame or more, not overlap, and end by {self.seconds(self.length):g} s."
            )
        kept = []
        pending = ranges[::-1]  # The next range is the last.
        removed_frames = 0
        for clip in self.clips:
            low = clip.position
            is_first_part = True
            rest = clip
            while low < clip.end:
                while pending and pending[-1][0] <= low:
                    start, end = pending[-1]
                    if end > clip.end:
                        low = clip.end
                        break
                    low = max(low, end)
                    removed_frames += end - start
                    pending.pop()
                high = min(clip.end, pending[-1][0]) if pending else clip.end
                if low < high:
                    rest = self._part(rest, low, clip.end, clip.id)  # so that no part looks at passed captions again
                    part = self._part(rest, low, high, clip.id if is_first_part else next(self._ids))
                    kept.append(part._replace(position=low - removed_frames))
                    low = high
                    is_first_part = False
        self.clips = kept

    def _volume(self, op: timeline_ops.Volume) -> None:
        indexes = range(len(self.clips)) if op.clip_id is None else [self._index(op.clip_id)]
        for index in indexes:
            self.clips[index] = self.clips[index]._replace(gain_db=op.gain_db)

    def _fade(self, op: timeline_ops.Fade) -> None:
        index = self._index(op.clip_id)
        clip = self.clips[index]
        if op.fade_in + op.fade_out > self.seconds(clip.length) + 1e-6:
            raise _invalid(f"The fades are longer than the clip, which lasts {self.seconds(clip.length):g} s.")
        self.clips[index] = clip._replace(fade_in=op.fade_in, fade_out=op.fade_out)

    def _captions(self, op: timeline_ops.SetCaptions) -> None:
        attached: list[list[ClipCaption]] = [[] for _ in self.clips]
        cues = sorted((self.frame_at(start), self.frame_at(end), text.clean(words)) for start, end, words in op.cues)
        for low, high, words in cues:
            first = bisect_right(self.clips, low, key=lambda clip: clip.end)
            stop = bisect_left(self.clips, high, key=lambda clip: clip.position)
            if not words or low >= high or first >= stop:
                raise _invalid(f"The caption at {self.seconds(low):g} s is empty, or covers no clip.")
            for index in range(first, stop):
                clip = self.clips[index]
                start = clip.start + (max(low, clip.position) - clip.position) / self.rate
                end = clip.start + (min(high, clip.end) - clip.position) / self.rate
                attached[index].append(ClipCaption(start, end, words))
        self.clips = [clip._replace(captions=tuple(each)) for clip, each in zip(self.clips, attached, strict=True)]

    def _format(self, op: timeline_ops.SetFormat) -> None:
        if bool(op.width) != bool(op.height):
            raise _invalid("Give both width and height.")
        limits.check(
            "The pixel count of a frame", (op.width or 0) * (op.height or 0), limits.FRAME_PIXELS, "Choose 8K or less."
        )
        wanted = {"width": op.width, "height": op.height, "rate": op.fps and standard_rate(op.fps)}
        self._format_overrides |= {name: value for name, value in wanted.items() if value}
        if self.format:
            earlier_rate = self.rate
            self.format = self.format.model_copy(update=self._format_overrides)
            self._conform_clips(earlier_rate)

    def _conform_clips(self, earlier_rate: Fraction) -> None:
        """Move every edge to the nearest frame of the new rate, closing up where that would outlast a source."""
        conformed = []
        lost = 0
        for clip in self.clips:
            low, high = (round(frame * self.rate / earlier_rate) for frame in (clip.position, clip.end))
            length = self._within_source(self.sources[clip.video_id], clip.start, high - low)
            if length < 1:
                raise _invalid("At that rate a clip would be shorter than one frame.")
            conformed.append(clip._replace(position=low - lost, length=length))
            lost += high - low - length
        self.clips = conformed


def _invalid(problem: str, hint: str | None = None) -> VideoContextError:
    return VideoContextError("INVALID_ARGUMENT", problem, hint)


def op_error(batch: Sequence[timeline_ops.Op], index: int, error: VideoContextError) -> VideoContextError:
    """Return the error with the place of the operation that caused it, if its batch has several."""
    if len(batch) == 1:
        return error
    problem = f"ops[{index}] ({batch[index].op}): {error.problem} Nothing was applied."
    return VideoContextError(error.code, problem, error.hint, error.retryable)
