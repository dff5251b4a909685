"""Making a timeline's picture and sound, each in one pass, and noting what every join should look and sound like."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from video_context.core.prefetch import prefetch
from video_context.core.records import Progress
from video_context.edit import joins, soundcheck
from video_context.edit.joins import Expected
from video_context.edit.timeline import Clip, Timeline
from video_context.media import audio, h264, writing
from video_context.media.audio import Samples
from video_context.media.burning import BurningWriter
from video_context.media.picture import Ffmpeg, Frame
from video_context.media.sequential import Mix, Pictures
from video_context.media.writing import Canvas, PictureWriter

JOIN_FADE_SECONDS = 0.03
_OPEN_READERS = 3
_SHORTEST_COPY = 30  # frames; below this, restarting the encoder costs more than it saves
_BLOCK_SECONDS = 2

Reader = TypeVar("Reader", Pictures, Mix)
Key = TypeVar("Key")
Stream = tuple[Path, int]
Tracks = tuple[Path, tuple[audio.AlignedStream, ...]]


class Inputs(NamedTuple):
    picture: Stream | None
    sound: Tracks | None


class _Readers(Generic[Key, Reader]):
    """Keeps the latest few open, so that memory does not grow with the number of sources."""

    def __init__(self, open_reader: Callable[[Path, Key], Reader]) -> None:
        self._open: Callable[[Path, Key], Reader] = open_reader
        self._readers: dict[tuple[Path, Key], Reader] = {}

    def of(self, stream: tuple[Path, Key]) -> Reader:
        self._readers[stream] = self._readers.pop(stream) if stream in self._readers else self._open(*stream)
        if len(self._readers) > _OPEN_READERS:
            self._readers.pop(next(iter(self._readers))).close()
        return self._readers[stream]

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()


@dataclass
class Assembly:
    timeline: Timeline
    inputs: dict[str, Inputs]
    ffmpeg: Ffmpeg
    expected: Expected = field(default_factory=Expected)
    copied_frames: int = 0
    cuts: set[soundcheck.Edge] = field(default_factory=set)

    def __post_init__(self) -> None:
        clips, source_end = self.timeline.clips, self.timeline.source_end
        smooth = {
            b.position
            for a, b in pairwise(clips)
            if (a.end, a.video_id, source_end(a)) == (b.position, b.video_id, b.start)
        }
        self.edges = {edge for clip in clips for edge in (clip.position, clip.end)} - smooth
        self.joins = sorted(self.edges - {0, self.timeline.length})
        self._watched = {frame for join in self.joins for frame in joins.frames_around(join, self.timeline.length)}

    def canvas(self, width: int, height: int, fill: bool) -> Canvas:
        canvas = Canvas(width, height, self.timeline.rate, fill)
        for clip in self.timeline.clips:
            if stream := self.inputs[clip.video_id].picture:
                with closing(Pictures(*stream)) as reader:
                    return canvas._replace(colours=writing.colours(reader.at(0)))
        return canvas

    def copyable(self, canvas: Canvas) -> tuple[set[str], list[bytes]]:
        """The sources whose frames can go into the output as they are, and the parameters that they share."""
        chosen, shared = set[str](), list[bytes]()
        for name, (stream, _) in self.inputs.items():
            sets = (
                h264.parameter_sets(*stream)
                if stream and self.timeline.sources[name].format.rate == canvas.rate
                else None
            )
            if stream and sets and shared in ([], sets):
                with closing(Pictures(*stream)) as reader:
                    if writing.suits(reader.at(0), canvas):
                        chosen, shared = chosen | {name}, sets
        return chosen, shared

    def write_picture(
        self,
        writer: PictureWriter | BurningWriter,
        canvas: Canvas,
        copyable: tuple[set[str], list[bytes]],
        progress: Progress,
    ) -> None:
        done = 0
        with closing(writer), closing(prefetch(self._pieces(canvas, *copyable), 6)) as pieces:
            for piece in pieces:
                if isinstance(piece, Frame):
                    writer.encode(piece)
                    done += 1
                else:
                    writer.copy(piece[0])
                    done += piece[1]
                progress(done / self.timeline.length)

    def _pieces(
        self, canvas: Canvas, sources: set[str], sets: list[bytes]
    ) -> Iterator[Frame | tuple[Iterator[h264.Unit], int]]:
        position, black, rate = 0, writing.black(canvas), canvas.rate
        with closing(_Readers(Pictures)) as readers:
            for clip in self.timeline.clips:
                stream = self.inputs[clip.video_id].picture
                yield from (black for _ in range(position, clip.position if stream else clip.end))
                position = clip.end
                if not stream:
                    continue
                # The middle of a frame, so that timestamps rounded to milliseconds cannot pick its neighbour.
                first = float(clip.start + min(1 / rate, 1 / self.timeline.sources[clip.video_id].format.rate) / 2)
                stretches, copied = self._stretches(clip, stream, sets) if clip.video_id in sources else {}, range(0)
                for index in range(clip.length):
                    if stretch := stretches.get(index):
                        copied, self.copied_frames = (
                            range(index, index + stretch.length),
                            self.copied_frames + stretch.length,
                        )
                        yield h264.copied(*stream, clip.start, rate, stretch, sets), stretch.length
                    watched = clip.position + index in self._watched
                    if watched or index not in copied:
                        picture = readers.of(stream).at(first + index / float(rate))
                        frame = writing.conformed(picture, canvas, self.ffmpeg, self._brightness(clip, index))
                        if watched:
                            self.expected.see(clip.position + index, frame)
                        if index not in copied:
                            yield frame

    def _stretches(self, clip: Clip, stream: Stream, sets: list[bytes]) -> dict[int, h264.Stretch]:
        rate = self.timeline.rate
        lead, tail = (int(np.ceil(fade * rate)) for fade in (clip.fade_in, clip.fade_out))
        if clip.length - lead - tail < _SHORTEST_COPY:
            return {}
        found = h264.copyable(*stream, clip.start + lead / rate, clip.length - lead - tail, rate, sets)
        return {
            each.first + lead: each._replace(first=each.first + lead) for each in found if each.length >= _SHORTEST_COPY
        }

    def _brightness(self, clip: Clip, index: int) -> float:
        rate = float(self.timeline.rate)
        rising = index / rate / clip.fade_in if clip.fade_in else 1
        return min(1, rising, (clip.length - 1 - index) / rate / clip.fade_out if clip.fade_out else 1)

    def sound(self, rate: int, channels: int) -> Iterator[Samples]:
        """Every clip begins at the sample nearest its first frame, so no error adds up."""
        position = 0
        block = _BLOCK_SECONDS * rate
        mixes: _Readers[tuple[audio.AlignedStream, ...], Mix] = _Readers(partial(Mix, rate=rate, channels=channels))
        with closing(mixes) as readers:
            for clip in self.timeline.clips:
                stream = self.inputs[clip.video_id].sound
                low, high = (round(Fraction(frame * rate) / self.timeline.rate) for frame in (clip.position, clip.end))
                silent = (low if stream else high) - position
                yield from (np.zeros((min(block, silent - at), channels), np.float32) for at in range(0, silent, block))
                position = high
                if stream:
                    blocks = self._source_sound(clip, readers.of(stream), high - low, rate)
                    yield from self._faded(clip, blocks, high - low, rate)

    def _source_sound(self, clip: Clip, reader: Mix, count: int, rate: int) -> Iterator[Samples]:
        """The clip's samples. A few more are read past each end, to note whether a sound is cut there."""
        first = round(clip.start * rate)
        edge = round(soundcheck.EDGE_SECONDS * rate)
        context = soundcheck.CONTEXT_SECONDS * rate
        block = _BLOCK_SECONDS * rate
        start, end = self.timeline.source_span(clip)
        audible = clip.gain_db > soundcheck.QUIET_DB
        cut_in = audible and clip.position in self.edges and not clip.fade_in and first >= edge
        cut_out = audible and clip.end in self.edges and not clip.fade_out and not self._reaches_source_end(clip)
        before = reader.read(first - edge, edge) if cut_in else None
        latest = None
        for at in range(0, count, block):
            samples = reader.read(first + at, min(block, count - at))
            if at == 0 and before is not None:
                splits = soundcheck.splits_a_sound(samples[:context], before)
                self.cuts.add(soundcheck.Edge(clip.position, clip.video_id, start, splits))
            latest = samples if latest is None else np.concatenate([latest[-context:], samples])
            yield samples
        if cut_out and latest is not None:
            splits = soundcheck.splits_a_sound(latest[-context:][::-1], reader.read(first + count, edge))
            self.cuts.add(soundcheck.Edge(clip.end, clip.video_id, end, splits))

    def _reaches_source_end(self, clip: Clip) -> bool:
        source = self.timeline.sources[clip.video_id]
        return self.timeline.source_end(clip) + 1 / self.timeline.rate > (source.exact_end or source.duration)

    def _faded(self, clip: Clip, blocks: Iterator[Samples], count: int, rate: int) -> Iterator[Samples]:
        """With the clip's volume and fades, and a short fade at each join."""
        rising = clip.fade_in
        if clip.position in self.edges and (clip.position or clip.start):
            rising = max(rising, JOIN_FADE_SECONDS)
        falling = max(clip.fade_out, JOIN_FADE_SECONDS) if clip.end in self.edges else clip.fade_out
        at = 0
        for samples in blocks:
            steps = np.arange(at, at + len(samples))
            gain = np.minimum((steps + 1) / (rising * rate + 1), (count - steps) / (falling * rate + 1)).clip(0, 1)
            faded = samples * (gain * 10 ** (clip.gain_db / 20)).astype(np.float32)[:, None]
            if at == 0:
                self.expected.hear(clip.position, faded, rate)
            at += len(samples)
            yield faded
