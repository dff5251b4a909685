"""Finding the stretches of an H.264 source that can be copied as they are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

from video_context.media import avcc
from video_context.media.container import open_media, origin, packets, try_seek

START_CODE = b"\0\0\0\1"
DELAY = 5  # frames by which decoding runs ahead of showing, in everything that is written
DEEPEST_REORDERING = 16  # frames, in any codec
_IDR = 5  # NAL unit types
_DELIMITER = 9


@dataclass(frozen=True)
class CopyParameters:
    """How closely a source's frames must fall on those of the output to be copied. Both are in frames."""

    most_jitter: float = 0.2  # between a frame's time and its place in a run
    least_from_halfway: float = 0.02  # Halfway between two frames of the output, a frame could be taken for either.


_COPY = CopyParameters()


class Stretch(NamedTuple):
    """Frames that can be copied together, beginning with an IDR frame."""

    first: int  # its first frame, counted from the clip's
    length: int
    pts: int  # of its first packet


class Unit(NamedTuple):
    """One encoded frame."""

    data: bytes  # with start codes
    frame: int
    keyframe: bool


class _PlacedPacket(NamedTuple):
    place: float  # in frames after the start of the clip
    packet: Any


@dataclass
class _PacketRun:
    """The packets since an IDR frame, which may still have holes that later packets fill."""

    place: float  # of the IDR frame
    pts: int
    offsets: set[int] = field(default_factory=set)  # of its frames from the first

    def offset(self, place: float) -> int:
        return round(place - self.place)

    def accepts(self, place: float, is_keyframe: bool, clip_length: int) -> bool:
        offset = self.offset(place)
        if is_keyframe and offset != len(self.offsets):  # Frames were dropped before it.
            return False
        if abs(place - self.place - offset) > _COPY.most_jitter or offset in self.offsets:
            return False
        return max(0, len(self.offsets) - DELAY) <= offset < clip_length - round(self.place)


def parameter_sets(path: Path, index: int) -> list[bytes] | None:
    """Return the stream's SPS and PPS units, or None unless it is H.264 as MP4 and Matroska store it."""
    with open_media(path) as container:
        context: Any = container.streams[index].codec_context
        if context.name != "h264":
            return None
        sets = avcc.parse(bytes(context.extradata or b""))
    return sets if sets and avcc.free_id(sets) is not None else None


def nal_units(data: bytes) -> Iterator[bytes]:
    """Yield the units of a packet, each of which follows its length."""
    at = 0
    while at + 4 < len(data):
        length = int.from_bytes(data[at : at + 4])
        yield data[at + 4 : at + 4 + length]
        at += 4 + length


def with_start_codes(units: Iterable[bytes]) -> bytes:
    """Join NAL units as a bare stream has them."""
    return b"".join(START_CODE + unit for unit in units)


def sets_in(packet: Any) -> frozenset[bytes]:
    """Return the parameter sets that a packet brings: among its units, or as a new record for the stream."""
    found = [nal.rstrip(b"\0") for nal in nal_units(bytes(packet)) if avcc.unit_type(nal) in (avcc.SPS, avcc.PPS)]
    if packet.has_sidedata("new_extradata"):
        record = bytes(packet.get_sidedata("new_extradata"))
        found += avcc.parse(record) or [record]
    return frozenset(found)


def is_idr(packet: Any) -> bool:
    """Tell whether a packet holds an IDR frame, after which no frame refers to an earlier one."""
    return bool(packet.is_keyframe) and any(avcc.unit_type(nal) == _IDR for nal in nal_units(bytes(packet)))


def _placed_packets(path: Path, index: int, start: Fraction, rate: Fraction) -> Iterator[_PlacedPacket]:
    """Yield the packets from a keyframe before `start`."""
    with open_media(path) as container:
        stream = container.streams[index]
        zero = origin(container)
        try_seek(container, stream, float(start))
        for packet in packets(container, stream):
            if packet.pts is None:
                return
            yield _PlacedPacket((packet.pts * float(packet.time_base) - zero - float(start)) * float(rate), packet)


def copyable(path: Path, index: int, start: Fraction, length: int, rate: Fraction, sets: list[bytes]) -> list[Stretch]:
    """Return the runs of packets from an IDR frame that show one frame of the clip each, with no hole.

    An irregular timestamp ends a run. So do other parameters than `sets`, as where the frame size changes.
    """
    stretches: dict[int, Stretch] = {}
    run: _PacketRun | None = None
    highest_offset = -1
    first_uncovered = 0
    has_other_sets = False
    for place, packet in _placed_packets(path, index, start, rate):
        if place > length + DEEPEST_REORDERING:
            break
        if new_sets := sets_in(packet):
            has_other_sets = not new_sets.issubset(sets)
        if has_other_sets:
            run = None
            continue
        if not run or not run.accepts(place, packet.is_keyframe, length):
            run = None
            is_clear = abs(abs(place - round(place)) - 0.5) > _COPY.least_from_halfway
            if not (first_uncovered <= round(place) < length and is_clear and is_idr(packet)):
                continue
            run = _PacketRun(place, packet.pts)
            highest_offset = -1
        run.offsets.add(run.offset(place))
        highest_offset = max(highest_offset, run.offset(place))
        if highest_offset == len(run.offsets) - 1:  # It has no hole.
            stretches[run.pts] = Stretch(round(run.place), len(run.offsets), run.pts)
            first_uncovered = round(run.place) + len(run.offsets)
    return list(stretches.values())


def copied(
    path: Path, index: int, start: Fraction, rate: Fraction, stretch: Stretch, sets: list[bytes]
) -> Iterator[Unit]:
    """Yield the frames of a stretch as they are stored, numbered from its first."""
    placed = _placed_packets(path, index, start + max(0, stretch.first - 1) / rate, rate)
    from_first = dropwhile(lambda each: each.packet.pts != stretch.pts, placed)
    first_place = None
    for place, packet in islice(from_first, stretch.length):
        if first_place is None:
            first_place = place
        units = list(nal_units(bytes(packet)))
        starts_anew = is_idr(packet)
        if starts_anew and not any(avcc.unit_type(nal) == avcc.SPS for nal in units):
            units = sets + [nal for nal in units if avcc.unit_type(nal) != _DELIMITER]  # It may only come first.
        yield Unit(with_start_codes(units), round(place - first_place), starts_anew)
