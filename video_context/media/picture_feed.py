"""The frames of one video stream, as the extractors of the picture receive them."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import av

from video_context.core.errors import VideoContextError
from video_context.core.fan_out import FanOut
from video_context.media import b_frames
from video_context.media.container import Damage, open_media
from video_context.media.decoding import VideoDecoder
from video_context.media.picture import Image, Picture, filter_chain, thumbnail

SAMPLE_SECONDS = 0.48  # so that anything shown for a second is in two samples
_SHARED_FRAMES_AHEAD = 8  # of the slowest reader, which bounds the memory of a shared decode
_FIELDS_THAT_FILTERS_SET = ("time_base", "pts", "colorspace", "color_range")

logger = logging.getLogger(__name__)


class _Use(Enum):
    """What a reader wants the frames for, which decides the work that a decoder may leave out."""

    FRAMES = auto()
    SAMPLES = auto()
    THUMBNAILS = auto()


class PictureFeed:
    """One extractor's pass over the picture. It reads the feed once, through `frames`, `samples` or `thumbnails`.

    `damage` says what could not be decoded, and is complete when the feed has been read to its end.
    """

    def __init__(self, path: Path, stream: int) -> None:
        self._path = path
        self._stream = stream
        self._is_closed = False
        self.damage = Damage()

    def frames(self) -> Iterator[Picture]:
        """Yield every frame."""
        return self._read(_Use.FRAMES)

    def samples(self) -> Iterator[tuple[Picture, float]]:
        """Yield frames at most SAMPLE_SECONDS apart, each with how long that very frame stays up."""
        latest: Picture | None = None
        sampled_at = -SAMPLE_SECONDS - 1
        for picture in self._read(_Use.SAMPLES):
            if latest and picture.time <= latest.time:
                continue
            if latest and picture.time - sampled_at > SAMPLE_SECONDS:
                sampled_at = latest.time
                yield latest, picture.time - latest.time
            latest = picture
        if latest:
            yield latest, 0.0

    def thumbnails(self) -> Iterator[tuple[float, Image]]:
        """Yield every frame's time, with a coarse grid of samples from each of its three planes."""
        for picture in self._read(_Use.THUMBNAILS):
            yield picture.time, thumbnail(picture.frame)

    def close(self) -> None:
        """Say that no more frames are wanted, so that the other feeds of a shared decode do not wait for this one.

        Any thread may call it. A reader that goes on gets INGEST_INTERRUPTED, not what looks like a short video.
        """
        self._is_closed = True

    def _read(self, use: _Use) -> Iterator[Picture]:
        with closing(self), closing(self._pictures(use)) as pictures:
            for picture in pictures:
                if self._is_closed:
                    break
                yield picture
            if self._is_closed:
                raise VideoContextError("INGEST_INTERRUPTED", "Reading the picture was stopped before its end.")

    def _pictures(self, use: _Use) -> Generator[Picture]:
        with open_media(self._path) as container:
            decoder = VideoDecoder(container, self._stream, whole_pass=True)
            if use is _Use.THUMBNAILS:
                decoder.skip_deblocking()  # It is invisible at that size.
            packets = b_frames.thinned(decoder) if use is _Use.SAMPLES else decoder.packets()
            yield from decoder.pictures(packets, self.damage)


class _SharedPicture(NamedTuple):
    """A picture that all the feeds of one decode hold, and that none may convert or change."""

    picture: Picture
    is_thinned: bool  # A feed that sampled alone would not have decoded it.


class _SharedFeed(PictureFeed):
    """A feed that takes its frames from a decode that it shares with others."""

    def __init__(self, path: Path, stream: int, damage: Damage, source: FanOut[_SharedPicture], number: int) -> None:
        super().__init__(path, stream)
        self.damage = damage
        self._source = source
        self._number = number

    def close(self) -> None:
        super().close()
        self._source.disconnect(self._number)

    def _pictures(self, use: _Use) -> Generator[Picture]:
        own_frame = _frame_cloner()
        for shared in self._source.read(self._number):
            # Samples fall on the same frames whichever other stages run.
            if use is not _Use.SAMPLES or not shared.is_thinned:
                yield replace(shared.picture, frame=own_frame(shared.picture.frame))


def _frame_cloner() -> Callable[[av.VideoFrame], av.VideoFrame]:
    """Return a function that makes a new frame object over the same pixels, for one thread to use.

    A PyAV frame caches its converter, and encoding it changes its fields, so two threads cannot use one frame.
    PyAV has no call to clone one, but an empty filter graph does that without copying the pixels.
    """
    graph: Any = None
    graph_shape = None

    def clone(frame: av.VideoFrame) -> av.VideoFrame:
        nonlocal graph, graph_shape
        shape = (frame.width, frame.height, frame.format.name)
        if shape != graph_shape:
            graph = filter_chain(frame)
            graph_shape = shape
        graph.vpush(frame)
        cloned: av.VideoFrame = graph.vpull()
        for name in _FIELDS_THAT_FILTERS_SET:
            setattr(cloned, name, getattr(frame, name))
        return cloned

    return clone


def _decode_for_all(path: Path, stream: int, damage: Damage) -> Generator[_SharedPicture]:
    with open_media(path) as container:
        decoder = VideoDecoder(container, stream, whole_pass=True)
        thinned: set[Any] = set()
        for picture in decoder.pictures(b_frames.noting_thinned(decoder, thinned), damage):
            is_thinned = picture.frame.pts in thinned
            thinned.discard(picture.frame.pts)
            yield _SharedPicture(picture, is_thinned)


@contextmanager
def open_feeds(path: Path, stream: int, count: int) -> Iterator[list[PictureFeed]]:
    """Yield that many feeds of one decode. Read each in a thread of its own, and close it when its reader ends.

    The decode keeps the pace of the slowest open feed, so one that is neither read nor closed holds up the others.
    An error in decoding is raised in every reader. Leaving the context closes the feeds and ends the decode.
    """
    if count == 1:
        with closing(PictureFeed(path, stream)) as feed:
            yield [feed]
        return
    logger.debug("One full decode of stream %d serves %d feeds.", stream, count)
    damage = Damage()
    with FanOut(_decode_for_all(path, stream, damage), count, _SHARED_FRAMES_AHEAD) as source:
        feeds: list[PictureFeed] = [_SharedFeed(path, stream, damage, source, number) for number in range(count)]
        try:
            yield feeds
        finally:
            for feed in feeds:
                feed.close()
