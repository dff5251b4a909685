"""Decoding a recording's sound once for all the stages of a job that read the whole of it."""

import logging
import math
import shutil
import threading
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from video_context.media import audio
from video_context.media.audio import AlignedStream, Samples
from video_context.media.container import Damage

logger = logging.getLogger(__name__)

_SPARE_BYTES = 2_000_000_000  # With less free disk space, the sound is decoded again instead.


class SharedSound:
    """Keeps the decoded blocks in a file. Later stages need the results of earlier ones, so they cannot read along."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._spools: dict[tuple[Path, tuple[AlignedStream, ...]], _Spool] = {}

    def read_channels(
        self, path: Path, streams: Sequence[AlignedStream], start: float, end: float, damage: Damage
    ) -> Iterator[Samples]:
        """Yield what `audio.read_channels` would. A part of the sound is quicker to seek to, and is not shared."""
        if start > 0 or end < math.inf:
            return audio.read_channels(path, streams, start, end, damage)
        key = path, tuple(streams)
        if key not in self._spools:
            blocks = audio.read_channels(path, streams, start, end, damage)
            self._spools[key] = _Spool(blocks, self._folder / f"sound-{len(self._spools)}.f32")
        spool = self._spools[key]
        return spool.read() if spool.is_usable else audio.read_channels(path, streams, start, end, damage)


class _Spool:
    """A reader gets the blocks that are in the file, and then goes on decoding from where the last reader stopped."""

    def __init__(self, decoded: Iterator[Samples], path: Path) -> None:
        self.is_usable = True
        self._decoded = decoded
        self._path = path
        self._places: list[tuple[int, tuple[int, ...]]] = []  # each block's offset in the file, and its shape
        self._lock = threading.Lock()

    def read(self) -> Iterator[Samples]:
        for index in count():
            with self._lock:
                block = self._stored(index) if index < len(self._places) else self._decode_next()
            if block is None:
                return
            yield block

    def _stored(self, index: int) -> Samples:
        offset, shape = self._places[index]
        return np.fromfile(self._path, np.float32, math.prod(shape), offset=offset).reshape(shape)

    def _decode_next(self) -> Samples | None:
        was_usable = self.is_usable
        self.is_usable = False  # A decoder that has raised is at its end, which the next reader must not believe.
        block = next(self._decoded, None)
        if block is None or not was_usable:
            self.is_usable = was_usable
        elif shutil.disk_usage(self._path.parent).free < _SPARE_BYTES:
            logger.debug("The disk is nearly full, so each stage decodes the sound for itself.")
        else:
            with self._path.open("ab") as file:
                self._places.append((file.tell(), block.shape))
                file.write(block.astype(np.float32, copy=False).tobytes())
            self.is_usable = True
        return block
