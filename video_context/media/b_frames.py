"""Sparing the decoder the B-frames that nobody will look at, which are most of its work.

An anchor is a frame that is shown after all those stored before it. The B-frames stored next are shown before it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain
from typing import Any, NamedTuple

from video_context.media import avcc, h264
from video_context.media.decoding import VideoDecoder
from video_context.media.h264_references import AnchorFollower

_H264_SLICES = range(1, 6)  # NAL unit types
_H264_REFERENCE_BITS = 0x60  # nal_ref_idc
_HEVC_SLICES = range(32)
_HEVC_UNREFERENCED = range(0, 15, 2)


@dataclass(frozen=True)
class ThinningParameters:
    """The tuned numbers that decide which B-frames a sampling pass can do without."""

    close_anchor_seconds: float = 0.35  # Frames between two anchors this close are never needed as samples.
    most_held_bytes: int = 32_000_000  # of one group of pictures, while it is not known whether its B-frames are needed


_THINNING = ThinningParameters()


class _AnchorPair(NamedTuple):
    """The timestamps of the anchors that are shown before and after a B-frame."""

    before: int
    after: int


class _Need(Enum):
    """How much a sampling pass needs a packet."""

    ALWAYS = auto()
    IF_REFERENCED = auto()
    NEVER = auto()


def _with_anchors(source: Iterable[Any]) -> Iterator[tuple[Any, _AnchorPair | None]]:
    """Yield each packet, with the anchors around it if it is a B-frame."""
    anchors: _AnchorPair | None = None
    for packet in source:
        if packet.pts is None:
            yield packet, None
        elif anchors and packet.pts < anchors.after:
            yield packet, anchors
        else:
            anchors = _AnchorPair(anchors.after if anchors else packet.pts, packet.pts)
            yield packet, None


def _needs_for_sampling(decoder: VideoDecoder) -> Iterator[tuple[Any, _Need]]:
    """Yield each packet with its need. A sampling pass does without the B-frames between close anchors.

    Most of those are marked as references, and without one that is really used, text comes out garbled. But an
    encoder's quicker presets use them only for other B-frames. So each H.264 group of pictures is held back for as
    long as its headers show that, and if they do to its end, its B-frames are dropped.
    """
    context = decoder.stream.codec_context
    sets = avcc.parse(bytes(context.extradata or b"")) if context.name == "h264" else None
    follower = AnchorFollower(sets) if sets else None
    held: list[tuple[Any, _Need]] = []
    held_bytes = 0
    may_drop = False
    for packet, anchors in _with_anchors(decoder.packets()):
        is_close = anchors and (anchors.after - anchors.before) * decoder.tick <= _THINNING.close_anchor_seconds
        need = _Need.IF_REFERENCED if is_close else _Need.ALWAYS
        if packet.has_sidedata("new_extradata"):
            follower = None
        if follower and packet.is_keyframe and h264.is_idr(packet):
            yield from _without_b_frames(held)
            held = []
            held_bytes = 0
            may_drop = True
        held.append((packet, need))
        held_bytes += packet.size
        if follower and may_drop:
            may_drop = _allows_dropping(follower, packet, anchors, need) and held_bytes <= _THINNING.most_held_bytes
        elif follower:
            follower.take_parameter_sets(list(h264.nal_units(bytes(packet))))
        if not (follower and may_drop):
            yield from held
            held = []
    yield from _without_b_frames(held)


def _allows_dropping(follower: AnchorFollower, packet: Any, anchors: _AnchorPair | None, need: _Need) -> bool:
    """Tell whether the B-frames of a group of pictures can still all be dropped, once this packet is part of it."""
    units = list(h264.nal_units(bytes(packet)))
    if anchors is None:
        return follower.needs_only_the_last_anchor(units)
    brings_parameter_sets = follower.take_parameter_sets(units)
    return need is _Need.IF_REFERENCED and not brings_parameter_sets


def _without_b_frames(held: list[tuple[Any, _Need]]) -> Iterator[tuple[Any, _Need]]:
    for packet, need in held:
        yield packet, _Need.NEVER if need is _Need.IF_REFERENCED else need


def thinned(decoder: VideoDecoder) -> Iterator[Any]:
    """Yield the packets for a sampling pass. Each frame that it decodes is exactly what a full decode gives."""
    for packet, need in _needs_for_sampling(decoder):
        if need is not _Need.NEVER:
            decoder.skip_unreferenced(need is _Need.IF_REFERENCED)
            yield packet


def noting_thinned(decoder: VideoDecoder, timestamps: set[int]) -> Iterator[Any]:
    """Yield every packet, and add to `timestamps` those of the frames that `thinned` would leave undecoded."""
    context = decoder.stream.codec_context
    for packet, need in _needs_for_sampling(decoder):
        if need is _Need.NEVER or (need is _Need.IF_REFERENCED and not _is_referenced(context, packet)):
            timestamps.add(packet.pts)
        yield packet


def _is_referenced(context: Any, b_frame: Any) -> bool:
    """Tell whether other frames may refer to a B-frame, which the older codecs do not allow."""
    if context.name not in ("h264", "hevc"):
        return False
    data = bytes(b_frame)
    has_lengths = bytes(context.extradata or b"").startswith(b"\1")  # as in MP4 and Matroska
    units = h264.nal_units(data) if has_lengths else data.split(b"\0\0\1")[1:]
    for header in (unit[0] for unit in units if unit):
        if context.name == "h264" and header & 0x1F in _H264_SLICES:
            return bool(header & _H264_REFERENCE_BITS)
        if context.name == "hevc" and header >> 1 in _HEVC_SLICES:
            return header >> 1 not in _HEVC_UNREFERENCED
    return True


def skipping_passed(decoder: VideoDecoder, wanted_seconds: Callable[[], float]) -> Iterator[Any]:
    """Yield every packet, and skip each B-frame whose next anchor is no later than the time that is wanted by then."""
    for packet, anchors in _with_anchors(decoder.packets()):
        is_passed = anchors is not None and anchors.after * decoder.tick - decoder.origin <= wanted_seconds()
        decoder.skip_unreferenced(is_passed)
        yield packet


def leading_to(decoder: VideoDecoder, seconds: float) -> Iterator[Any]:
    """Yield only the packets that the one frame at that time needs, and skip those that nothing refers to.

    Unlike the others here, it reads ahead to find that frame, so it can also skip the B-frames right beside it.
    """
    target = (seconds + decoder.origin) / decoder.tick
    source = decoder.packets()
    group: list[Any] = []  # from the last keyframe that is no later than the target
    beyond = 0  # packets in a row that are later than the target
    for packet in source:
        if packet.pts is None:
            yield from chain(group, [packet], source)
            return
        if packet.is_keyframe and packet.pts <= target:
            group.clear()
        if group or packet.is_keyframe:
            group.append(packet)
        beyond = beyond + 1 if packet.pts > target and group else 0
        if beyond > h264.DEEPEST_REORDERING:
            break
    in_time = [position for position, packet in enumerate(group) if packet.pts <= target]
    # AVI numbers its packets in stored order, so there the wanted frame cannot be told beforehand.
    is_reordered = any(packet.pts != packet.dts for packet in group) and decoder.container.format.name != "avi"
    if not in_time or not is_reordered:
        yield from group
        return
    wanted = max(in_time, key=lambda position: group[position].pts)
    decoder.skip_unreferenced(True)
    yield from group[:wanted]
    decoder.skip_unreferenced(False)
    yield group[wanted]
