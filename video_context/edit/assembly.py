"""Making a timeline's picture and sound, each in one pass, and noting what every join should look and sound like."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import pairwise, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from video_context.core.prefetch import prefetch
from video_context.core.records import Progress
from video_context.edit import join_check, sound_check
from video_context.edit.join_check import ExpectedJoins
from video_context.edit.timeline import Clip, Timeline
from video_context.media import audio, h264
from video_context.media.audio import Samples
from video_context.media.burn_in import BurningWriter
from video_context.media.canvas import Canvas, black_frame, colours, conformed, suits
from video_context.media.picture import Ffmpeg, VideoFrame
from video_context.media.sequential import MixReader, PictureReader
from video_context.media.writing import PictureWriter

logger = logging.getLogger(__name__)

_JOIN_FADE_SECONDS = 0.03  # long enough to avoid a click, and too short to hear
_OPEN_READERS = 3
_SHORTEST_COPY_FRAMES = 30  # Below this, restarting the encoder costs more than it saves.
_BLOCK_SECONDS = 2  # of sound that is read at a time
_PREFETCHED_PIECES = 6

PictureStream = tuple[Path, int]
SoundStreams = tuple[Path, tuple[audio.AlignedStream, ...]]


class SourceStreams(NamedTuple):
    """The files and streams that a source's picture and sound are read from, where it has them."""

    picture: PictureStream | None
    sound: SoundStreams | None


class CopyableSources(NamedTuple):
    """The sources whose H.264 frames can go into the output as they are, and the parameter sets that they share."""

    video_ids: frozenset[str]
    parameter_sets: list[bytes]


NOTHING_COPYABLE = CopyableSources(frozenset(), [])


class _CopiedFrames(NamedTuple):
    units: Iterator[h264.Unit]
    length: int


class _Readers[StreamKey, Reader: (PictureReader, MixReader)]:
    """Keeps only the latest few readers open, so that memory does not grow with the number of sources."""

    def __init__(self, open_reader: Callable[[Path, StreamKey], Reader]) -> None:
        self._open: Callable[[Path, StreamKey], Reader] = open_reader
        self._readers: dict[tuple[Path, StreamKey], Reader] = {}

    def get(self, stream: tuple[Path, StreamKey]) -> Reader:
        """Return the stream's reader, opening it if need be."""
        reader = self._readers.pop(stream) if stream in self._readers else self._open(*stream)
        self._readers[stream] = reader  # The dictionary's order is that of use.
        if len(self._readers) > _OPEN_READERS:
            self._readers.pop(next(iter(self._readers))).close()
        return reader

    def close(self) -> None:
        """Close every reader."""
        for reader in self._readers.values():
            reader.close()


@dataclass
class Assembly:
    """Reads a timeline's picture and sound from its sources, and collects on the way what the render's check needs.

    `edges` are the frames at which a clip begins or ends, except where its source simply plays on. `joins` are those
    that lie inside the edit.
    """

    timeline: Timeline
    inputs: dict[str, SourceStreams]  # by video id
    ffmpeg: Ffmpeg
    expected: ExpectedJoins = field(default_factory=ExpectedJoins)
    copied_frames: int = 0
    cut_edges: set[sound_check.CutEdge] = field(default_factory=set)

    def __post_init__(self) -> None:
        timeline = self.timeline
        continuous = {
            second.position
            for first, second in pairwise(timeline.clips)
            if first.end == second.position
            and first.video_id == second.video_id
            and timeline.source_end(first) == second.start
        }
        self.edges = {edge for clip in timeline.clips for edge in (clip.position, clip.end)} - continuous
        self.joins = sorted(self.edges - {0, timeline.length})
        self._checked_frames = {
            frame for join in self.joins for frame in join_check.frames_around(join, timeline.length)
        }

    def canvas(self, width: int, height: int, fill: bool) -> Canvas:
        """Return the output's format, in the colours of the first clip with a picture. `fill` crops it to fit."""
        canvas = Canvas(width, height, self.timeline.rate, fill)
        for clip in self.timeline.clips:
            if stream := self.inputs[clip.video_id].picture:
                with closing(PictureReader(*stream)) as reader:
                    return canvas._replace(colours=colours(reader.at(0)))
        return canvas

    def copyable(self, canvas: Canvas) -> CopyableSources:
        """Find the sources that need not be encoded again. The first of them sets the parameters for the others."""
        chosen = set()
        shared: list[bytes] = []
        for video_id, streams in self.inputs.items():
            if not streams.picture or self.timeline.sources[video_id].format.rate != canvas.rate:
                continue
            sets = h264.parameter_sets(*streams.picture)
            if not sets or (shared and sets != shared):
                continue
            with closing(PictureReader(*streams.picture)) as reader:
                if suits(reader.at(0), canvas):
                    chosen.add(video_id)
                    shared = sets
        logger.debug("The frames of %d of %d sources can be copied: %s.", len(chosen), len(self.inputs), sorted(chosen))
        return CopyableSources(frozenset(chosen), shared)

    def write_picture(
        self, writer: PictureWriter | BurningWriter, canvas: Canvas, copyable: CopyableSources, progress: Progress
    ) -> None:
        """Give every frame of the edit to the writer, and close it."""
        done = 0
        with closing(writer), closing(prefetch(self._pieces(canvas, copyable), _PREFETCHED_PIECES)) as pieces:
            for piece in pieces:
                if isinstance(piece, _CopiedFrames):
                    writer.copy(piece.units)
                    done += piece.length
                else:
                    writer.encode(piece)
                    done += 1
                progress(done / self.timeline.length)
        logger.debug("%d of %d frames were copied, and the others encoded.", self.copied_frames, done)

    def _pieces(self, canvas: Canvas, copyable: CopyableSources) -> Iterator[VideoFrame | _CopiedFrames]:
        """Yield the edit's picture in order. Gaps and clips without a picture are black."""
        black = black_frame(canvas)
        rate = canvas.rate
        sets = copyable.parameter_sets
        position = 0
        with closing(_Readers(PictureReader)) as readers:
            for clip in self.timeline.clips:
                stream = self.inputs[clip.video_id].picture
                yield from repeat(black, (clip.position if stream else clip.end) - position)
                position = clip.end
                if not stream:
                    continue
                # The middle of a frame, so that timestamps rounded to milliseconds cannot pick its neighbour.
                first = float(clip.start + min(1 / rate, 1 / self.timeline.sources[clip.video_id].format.rate) / 2)
                stretches = self._stretches(clip, stream, sets) if clip.video_id in copyable.video_ids else {}
                copied = range(0)
                for index in range(clip.length):
                    if stretch := stretches.get(index):
                        copied = range(index, index + stretch.length)
                        self.copied_frames += stretch.length
                        yield _CopiedFrames(h264.copied(*stream, clip.start, rate, stretch, sets), stretch.length)
                    is_checked = clip.position + index in self._checked_frames
                    if is_checked or index not in copied:
                        picture = readers.get(stream).at(first + index / float(rate))
                        frame = conformed(picture, canvas, self.ffmpeg, self._brightness(clip, index))
                        if is_checked:
                            self.expected.add_picture(clip.position + index, frame)
                        if index not in copied:
                            yield frame

    def _stretches(self, clip: Clip, stream: PictureStream, sets: list[bytes]) -> dict[int, h264.Stretch]:
        """Return the runs of a clip's frames that can be copied, by their first frame. Fades must be encoded."""
        rate = self.timeline.rate
        lead, tail = (int(np.ceil(fade * rate)) for fade in (clip.fade_in, clip.fade_out))
        if clip.length - lead - tail < _SHORTEST_COPY_FRAMES:
            return {}
        found = h264.copyable(*stream, clip.start + lead / rate, clip.length - lead - tail, rate, sets)
        long_enough = [each for each in found if each.length >= _SHORTEST_COPY_FRAMES]
        logger.debug(
            "The clip from %.3f s has %d runs of frames that start at an IDR frame. %d are copied, having %d or more.",
            clip.start,
            len(found),
            len(long_enough),
            _SHORTEST_COPY_FRAMES,
        )
        return {each.first + lead: each._replace(first=each.first + lead) for each in long_enough}

    def _brightness(self, clip: Clip, index: int) -> float:
        rate = float(self.timeline.rate)
        rising = index / rate / clip.fade_in if clip.fade_in else 1
        falling = (clip.length - 1 - index) / rate / clip.fade_out if clip.fade_out else 1
        return min(1, rising, falling)

    def sound(self, rate: int, channels: int) -> Iterator[Samples]:
        """Yield the edit's sound in blocks. Each clip begins at the sample nearest its frame, so no error adds up."""
        position = 0
        block = _BLOCK_SECONDS * rate
        mixes: _Readers[tuple[audio.AlignedStream, ...], MixReader] = _Readers(
            partial(MixReader, rate=rate, channels=channels)
        )
        with closing(mixes) as readers:
            for clip in self.timeline.clips:
                stream = self.inputs[clip.video_id].sound
                low, high = (round(Fraction(frame * rate) / self.timeline.rate) for frame in (clip.position, clip.end))
                silent = (low if stream else high) - position
                yield from (np.zeros((min(block, silent - at), channels), np.float32) for at in range(0, silent, block))
                position = high
                if stream:
                    blocks = self._source_sound(clip, readers.get(stream), high - low, rate)
                    yield from self._faded(clip, blocks, high - low, rate)

    def _source_sound(self, clip: Clip, reader: MixReader, count: int, rate: int) -> Iterator[Samples]:
        """Yield the clip's samples. A few more are read past each end, to note whether a sound is cut there."""
        first = round(clip.start * rate)
        edge = round(sound_check.PARAMETERS.edge_seconds * rate)
        context = sound_check.PARAMETERS.context_seconds * rate
        block = _BLOCK_SECONDS * rate
        start, end = self.timeline.source_span(clip)
        audible = clip.gain_db > sound_check.PARAMETERS.quiet_db
        cut_in = audible and clip.position in self.edges and not clip.fade_in and first >= edge
        cut_out = audible and clip.end in self.edges and not clip.fade_out and not self._reaches_source_end(clip)
        before = reader.read(first - edge, edge) if cut_in else None
        latest = None
        for at in range(0, count, block):
            samples = reader.read(first + at, min(block, count - at))
            if at == 0 and before is not None:
                splits = sound_check.splits_a_sound(samples[:context], before)
                self.cut_edges.add(sound_check.CutEdge(clip.position, clip.video_id, start, splits))
            latest = samples if latest is None else np.concatenate([latest[-context:], samples])
            yield samples
        if cut_out and latest is not None:
            splits = sound_check.splits_a_sound(latest[-context:][::-1], reader.read(first + count, edge))
            self.cut_edges.add(sound_check.CutEdge(clip.end, clip.video_id, end, splits))

    def _reaches_source_end(self, clip: Clip) -> bool:
        source = self.timeline.sources[clip.video_id]
        return self.timeline.source_end(clip) + 1 / self.timeline.rate > (source.exact_end or source.duration)

    def _faded(self, clip: Clip, blocks: Iterator[Samples], count: int, rate: int) -> Iterator[Samples]:
        """Apply the clip's volume and fades, and a short fade at each join."""
        rising = clip.fade_in
        if clip.position in self.edges and (clip.position or clip.start):
            rising = max(rising, _JOIN_FADE_SECONDS)
        falling = max(clip.fade_out, _JOIN_FADE_SECONDS) if clip.end in self.edges else clip.fade_out
        at = 0
        for samples in blocks:
            steps = np.arange(at, at + len(samples))
            gain = np.minimum((steps + 1) / (rising * rate + 1), (count - steps) / (falling * rate + 1)).clip(0, 1)
            faded = samples * (gain * 10 ** (clip.gain_db / 20)).astype(np.float32)[:, None]
            if at == 0:
                self.expected.add_sound(clip.position, faded, rate)
            at += len(samples)
            yield faded
