"""Finding the stretches of an H.264 source that can be copied as they are."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import av

from video_context.media.container import open_media, origin, packets, seek

START_CODE = b"\0\0\0\1"
DELAY = 5  # frames by which decoding runs ahead of showing, in everything that is written
_IDR, _SPS = 5, 7


class Stretch(NamedTuple):
    first: int  # its first frame, counted from the clip's
    length: int
    pts: int


class Unit(NamedTuple):
    data: bytes  # with start codes
    frame: int
    keyframe: bool


def parameter_sets(path: Path, index: int) -> list[bytes] | None:
    """None unless it is H.264 as MP4 and Matroska store it."""
    with open_media(path) as container:
        context: Any = container.streams[index].codec_context
        name, record = context.name, bytes(context.extradata or b"")
    if name != "h264" or len(record) < 7 or record[0] != 1 or record[4] & 3 != 3:
        return None
    found, at = [], 5
    for mask in (0x1F, 0xFF):
        count, at = record[at] & mask, at + 1
        for _ in range(count):
            length = int.from_bytes(record[at : at + 2])
            found.append(record[at + 2 : at + 2 + length])
            at += 2 + length
    return found or None


def _nals(data: bytes) -> Iterator[bytes]:
    at = 0
    while at + 4 < len(data):
        length = int.from_bytes(data[at : at + 4])
        yield data[at + 4 : at + 4 + length]
        at += 4 + length


def _is_idr(packet: Any) -> bool:
    return bool(packet.is_keyframe) and any(nal and nal[0] & 31 == _IDR for nal in _nals(bytes(packet)))


def _numbered(path: Path, index: int, start: Fraction, rate: Fraction) -> Iterator[tuple[float, Any]]:
    """Packets from before `start`, each with its place in frames after it."""
    with open_media(path) as container:
        stream, zero = container.streams[index], origin(container)
        with suppress(av.FFmpegError):
            seek(container, stream, float(start))
        for packet in packets(container, stream):
            if packet.pts is None:
                return
            yield (packet.pts * float(packet.time_base) - zero - float(start)) * float(rate), packet


def copyable(path: Path, index: int, start: Fraction, length: int, rate: Fraction) -> list[Stretch]:
    """Runs of packets from an IDR frame that show one frame of the clip each, with no hole. A hiccup ends a run."""
    found: dict[int, Stretch] = {}
    head, highest, seen, free = None, -1, set[int](), 0
    for place, packet in _numbered(path, index, start, rate):
        if place > length + 16:  # the deepest reordering
            break
        offset = round(place - head[0]) if head else 0
        if packet.is_keyframe and offset != len(seen):  # Frames were dropped before it.
            head = None
        if head and (
            abs(place - head[0] - offset) > 0.2
            or offset in seen
            or not max(0, len(seen) - DELAY) <= offset < length - round(head[0])
        ):
            head = None
        if not head:
            # Halfway between two frames of the output, it could be taken for either.
            if not (free <= round(place) < length and abs(abs(place - round(place)) - 0.5) > 0.02 and _is_idr(packet)):
                continue
            head, highest, seen, offset = (place, packet.pts), -1, set(), 0
        seen.add(offset)
        if (highest := max(highest, offset)) == len(seen) - 1:
            found[head[1]], free = Stretch(round(head[0]), len(seen), head[1]), round(head[0]) + len(seen)
    return list(found.values())


def copied(
    path: Path, index: int, start: Fraction, rate: Fraction, stretch: Stretch, sets: list[bytes]
) -> Iterator[Unit]:
    """Frames are counted from the stretch's first."""
    head = None
    for place, packet in islice(
        dropwhile(
            lambda each: each[1].pts != stretch.pts,
            _numbered(path, index, start + max(0, stretch.first - 1) / rate, rate),
        ),
        stretch.length,
    ):
        head, nals = place if head is None else head, list(_nals(bytes(packet)))
        if (idr := _is_idr(packet)) and not any(nal and nal[0] & 31 == _SPS for nal in nals):
            nals = sets + [nal for nal in nals if nal and nal[0] & 31 != 9]  # A delimiter may only come first.
        yield Unit(b"".join(START_CODE + nal for nal in nals), round(place - head), idr)
