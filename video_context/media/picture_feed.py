"""The frames of one video stream, as the extractors of the picture receive them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from video_context.media import frames
from video_context.media.container import Damage, open_media, origin, packets
from video_context.media.picture import Image, Picture


class PictureFeed:
    """One extractor's pass over the picture. It reads the feed once, through one of these methods."""

    def __init__(self, path: Path, stream: int) -> None:
        self._path = path
        self._stream = stream
        self.damage = Damage()

    def frames(self) -> Iterator[Picture]:
        """Yield every frame."""
        with open_media(self._path) as container:
            stream = frames.threaded(container, self._stream)
            yield from frames.pictures(stream, origin(container), packets(container, stream), self.damage)

    def samples(self) -> Iterator[tuple[Picture, float]]:
        """Yield frames at most SAMPLE_SECONDS apart, each with how long that very frame stays up."""
        return frames.samples(self._path, self._stream, self.damage)

    def thumbnails(self) -> Iterator[tuple[float, Image]]:
        """Yield every frame's time, with a coarse grid of samples from each of its three planes."""
        return frames.thumbnails(self._path, self._stream)

    def close(self) -> None:
        """Say that no more frames are wanted, so that the other feeds of a shared decode do not wait for this one."""


@contextmanager
def open_feeds(path: Path, stream: int, count: int) -> Iterator[list[PictureFeed]]:
    """Yield that many feeds. Each is read in a thread of its own, and closed when its reader ends."""
    yield [PictureFeed(path, stream) for _ in range(count)]
