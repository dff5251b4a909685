"""A timeline, and what each operation does to it. Positions and lengths are whole frames of the edit's rate."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from pydantic import Field

from video_context.core import clock, limits, text
from video_context.core.errors import VideoContextError
from video_context.core.records import MediaFormat, Record, Segment, Span, standard_rate
from video_context.edit import ops
from video_context.edit import results as edit_results
from video_context.sources import urls


class Source(Record):
    """What an edit knows of a video, so that it outlives the video's index."""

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
        """For a receipt or another editor. A URL that was saved in format 1 may hold a secret."""
        return self.locator if self.locator.startswith("file:") else urls.public(self.locator)


class Clip(NamedTuple):
    """Picture and sound together."""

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
    captions: tuple[tuple[Fraction, Fraction, str], ...] = ()  # in source seconds

    @property
    def end(self) -> int:
        return self.position + self.length


@dataclass
class Timeline:
    sources: dict[str, Source] = field(default_factory=dict)
    clips: list[Clip] = field(default_factory=list)  # the one track so far
    format: MediaFormat | None = None
    _chosen: dict[str, object] = field(default_factory=dict)  # before the first clip
    _indexes: dict[str, int] = field(default_factory=dict)  # where each clip was last seen
    _ids: Iterator[str] = field(default_factory=lambda: iter(()))

    @property
    def rate(self) -> Fraction:
        return self.format.rate if self.format else Fraction(25)

    @property
    def length(self) -> int:
        return self.clips[-1].end if self.clips else 0

    @property
    def used_sources(self) -> list[Source]:
        """In order of their first clip."""
        return [self.sources[name] for name in dict.fromkeys(clip.video_id for clip in self.clips)]

    def seconds(self, frames: int) -> float:
        return round(float(frames / self.rate), 6)

    def source_end(self, clip: Clip) -> Fraction:
        return clip.start + clip.length / self.rate

    def source_span(self, clip: Clip) -> Span:
        return float(clip.start), float(self.source_end(clip))

    def described(self, clip: Clip) -> edit_results.ClipEntry:
        return edit_results.ClipEntry(
            clip_id=clip.id,
            start_seconds=self.seconds(clip.position),
            end_seconds=self.seconds(clip.end),
            source_start_seconds=round(float(clip.start), 6),
            source_end_seconds=round(float(self.source_end(clip)), 6),
            **{
                name: getattr(clip, name)
                for name in ("video_id", "reason", "note_id", "gain_db", "fade_in", "fade_out")
            },
        )

    def captions(self) -> list[Segment]:
        """The cues at the edit's times. The parts of one that meet at a join are one cue again."""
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

    def apply(self, batch: list[ops.Op], revision: int) -> None:
        """A new clip's id comes from the revision that made it, so that no undo ever frees it for another."""
        self._ids = (f"c{revision}.{number}" for number in range(1, 10**9))
        for index, op in enumerate(batch):
            try:
                getattr(self, f"_{op.op}")(op)
            except VideoContextError as error:
                raise refusal(index, op, error) from None
        limits.check("The edit's length in seconds", self.seconds(self.length), limits.DURATION_SECONDS, "Shorten it.")

    def frame_at(self, time: float | str) -> int:
        return round(Fraction(clock.parse(time)) * self.rate)

    def _index(self, clip_id: str) -> int:
        index = self._indexes.get(clip_id, len(self.clips))
        if index >= len(self.clips) or self.clips[index].id != clip_id:
            self._indexes = {clip.id: index for index, clip in enumerate(self.clips)}
        if clip_id not in self._indexes:
            raise _invalid(f"There is no clip {text.clean(clip_id)[:40]!r}. get_edit lists them.")
        return self._indexes[clip_id]

    def _span(self, source: Source, start: float, end: float) -> tuple[Fraction, int]:
        """From a frame of the source, for whole frames of the edit."""
        if end > source.duration + 0.5:
            raise _invalid(f"end is past the end of the source, which is {source.duration:g} s long.")
        first = round(Fraction(start) * source.format.rate) / source.format.rate
        length = min(
            round((Fraction(end) - first) * self.rate),
            math.floor((Fraction(source.duration) - first) * self.rate + Fraction(1, 4)),
        )
        length = self._within_source(source, first, length)
        if length < 1:
            raise _invalid("The span is shorter than one frame.")
        return first, length

    def _within_source(self, source: Source, start: Fraction, length: int) -> int:
        """The length, less any last frame that the source would not fill."""
        if source.exact_end is None:
            return length
        return min(length, math.floor((source.exact_end - start) * self.rate))

    def _shift(self, index: int, frames: int) -> None:
        if frames:
            self.clips[index:] = [clip._replace(position=clip.position + frames) for clip in self.clips[index:]]

    def _part(self, clip: Clip, low: int, high: int, clip_id: str) -> Clip:
        start = clip.start + (low - clip.position) / self.rate
        end = start + (high - low) / self.rate
        begun, last = (bisect_right(clip.captions, time, key=lambda cue: cue[0]) for time in (start, end))
        still_up = tuple(cue for cue in clip.captions[:begun] if cue[1] > start)
        return clip._replace(
            id=clip_id,
            start=start,
            position=low,
            length=high - low,
            fade_in=clip.fade_in if low == clip.position else 0.0,
            fade_out=clip.fade_out if high == clip.end else 0.0,
            captions=still_up + clip.captions[begun:last],
        )

    def _divide(self, frame: int) -> int:
        """Makes a boundary at the frame, and returns the index of the first clip after it."""
        index = bisect_right(self.clips, frame, key=lambda clip: clip.end)
        if index < len(self.clips) and (clip := self.clips[index]).position < frame:
            self.clips[index : index + 1] = (
                self._part(clip, clip.position, frame, clip.id),
                self._part(clip, frame, clip.end, next(self._ids)),
            )
            return index + 1
        return index

    def _insert(self, clip: Clip, ripple: bool) -> None:
        after = bisect_right(self.clips, clip.position, key=lambda other: other.end)
        if not ripple and after < len(self.clips) and self.clips[after].position < clip.end:
            raise _invalid(f"It would overlap {self.clips[after].id}. Make room, or use ripple.")
        index = self._divide(clip.position)
        self._shift(index, clip.length if ripple else 0)
        self.clips.insert(index, clip)

    def _take(self, clip_id: str, ripple: bool) -> Clip:
        clip = self.clips.pop(index := self._index(clip_id))
        self._shift(index, -clip.length if ripple else 0)
        return clip

    def _add(self, op: ops.Add) -> None:
        source = self.sources[op.video_id or ""]
        if not self.format:
            self.format = source.format.model_copy(update={"timecode": None, **self._chosen})
        if not self.format.width and source.format.width:
            self.format = self.format.model_copy(update={"width": source.format.width, "height": source.format.height})
        start, length = self._span(
            source, clock.parse(op.start or 0), source.duration if op.end is None else clock.parse(op.end)
        )
        position = self.length if op.at is None else self.frame_at(op.at)
        self._insert(
            Clip(next(self._ids), source.video_id, start, position, length, op.reason, op.note_id), ripple=True
        )

    def _split(self, op: ops.Split) -> None:
        before = len(self.clips)
        self._divide(self.frame_at(op.at))
        if len(self.clips) == before:
            raise _invalid("That time is not inside a clip.")

    def _trim(self, op: ops.Trim) -> None:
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
            raise _invalid("It would begin before the edit does. Use ripple.")
        self._insert(clip._replace(start=start, length=length, position=position), ripple=False)

    def _move(self, op: ops.Move) -> None:
        self._insert(self._take(op.clip_id, op.ripple)._replace(position=self.frame_at(op.at)), op.ripple)

    def _remove(self, op: ops.Remove) -> None:
        self._take(op.clip_id, op.ripple)

    def _reorder(self, op: ops.Reorder) -> None:
        known = {clip.id: clip for clip in self.clips}
        if sorted(op.clip_ids) != sorted(known):
            raise _invalid("clip_ids must name every clip once.")
        self.clips = []
        for clip_id in op.clip_ids:
            self.clips.append(known[clip_id]._replace(position=self.length))

    def _cut(self, op: ops.Cut) -> None:
        ranges = sorted((self.frame_at(start), self.frame_at(end)) for start, end in op.ranges)
        if any(not start < end <= self.length for start, end in ranges) or any(
            a[1] > b[0] for a, b in pairwise(ranges)
        ):
            raise _invalid(
                f"Ranges must last a frame or more, not overlap, and end by {self.seconds(self.length):g} s."
            )
        kept, waiting, removed = [], ranges[::-1], 0
        for clip in self.clips:
            low, first = clip.position, True
            rest = clip
            while low < clip.end:
                while waiting and waiting[-1][0] <= low:
                    start, end = waiting[-1]
                    if end > clip.end:
                        low = clip.end
                        break
                    low, removed = max(low, end), removed + end - start
                    waiting.pop()
                high = min(clip.end, waiting[-1][0]) if waiting else clip.end
                if low < high:
                    rest = self._part(rest, low, clip.end, clip.id)  # so that no part looks at passed captions again
                    part = self._part(rest, low, high, clip.id if first else next(self._ids))
                    kept.append(part._replace(position=low - removed))
                    low, first = high, False
        self.clips = kept

    def _volume(self, op: ops.Volume) -> None:
        for index in range(len(self.clips)) if op.clip_id is None else [self._index(op.clip_id)]:
            self.clips[index] = self.clips[index]._replace(gain_db=op.gain_db)

    def _fade(self, op: ops.Fade) -> None:
        clip = self.clips[index := self._index(op.clip_id)]
        if op.fade_in + op.fade_out > self.seconds(clip.length) + 1e-6:
            raise _invalid(f"The fades are longer than the clip, which lasts {self.seconds(clip.length):g} s.")
        self.clips[index] = clip._replace(fade_in=op.fade_in, fade_out=op.fade_out)

    def _captions(self, op: ops.Captions) -> None:
        attached: list[list[tuple[Fraction, Fraction, str]]] = [[] for _ in self.clips]
        for low, high, words in sorted(
            (self.frame_at(start), self.frame_at(end), text.clean(words)) for start, end, words in op.cues
        ):
            index, covered = bisect_right(self.clips, low, key=lambda clip: clip.end), False
            while words and low < high and index < len(self.clips) and (clip := self.clips[index]).position < high:
                start, end = (
                    clip.start + (frame - clip.position) / self.rate
                    for frame in (max(low, clip.position), min(high, clip.end))
                )
                attached[index].append((start, end, words))
                index, covered = index + 1, True
            if not covered:
                raise _invalid(f"The caption at {self.seconds(low):g} s is empty, or covers no clip.")
        self.clips = [clip._replace(captions=tuple(cues)) for clip, cues in zip(self.clips, attached, strict=True)]

    def _format(self, op: ops.Output) -> None:
        if bool(op.width) != bool(op.height):
            raise _invalid("Give both width and height.")
        limits.check(
            "The pixel count of a frame", (op.width or 0) * (op.height or 0), limits.FRAME_PIXELS, "Choose 8K or less."
        )
        wanted = {"width": op.width, "height": op.height, "rate": op.fps and standard_rate(op.fps)}
        self._chosen |= {name: value for name, value in wanted.items() if value}
        if self.format:
            before, self.format = self.rate, self.format.model_copy(update=self._chosen)
            self._conform_clips(before)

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


def _invalid(why: str) -> VideoContextError:
    return VideoContextError("INVALID_ARGUMENT", why)


def refusal(index: int, op: ops.Op, error: VideoContextError) -> VideoContextError:
    return VideoContextError(error.code, f"ops[{index}] ({op.op}): {error.detail} Nothing was applied.")
