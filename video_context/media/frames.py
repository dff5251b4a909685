"""Decoding the frame at one moment, or samples over the whole length."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import av

from video_context.core.settings import usable_cores
from video_context.media.container import Damage, decode, open_media, origin, packets, seek, unsupported
from video_context.media.picture import Image, Picture, geometry, thumbnail

SAMPLE_SECONDS = 0.48  # so that anything shown for a second is in two samples
_ANCHOR_SECONDS = 0.35  # frames between two anchors this close are never needed as samples
_EMPTY_BYTES_PER_PIXEL = 0.0005  # a B-frame this small repeats its neighbours
_LIGHT_BITS_PER_PIXEL = 0.012  # a screen recording; a camera needs several times this
_ROUNDING_SECONDS = 0.0006  # public times are rounded to milliseconds


def samples(path: Path, index: int, damage: Damage) -> Iterator[tuple[Picture, float]]:
    """Pictures at most SAMPLE_SECONDS apart, each with how long that very frame stays up."""
    with open_media(path) as container:
        stream = threaded(container, index, _is_light(container, index))
        held, taken = None, -SAMPLE_SECONDS - 1
        for picture in pictures(stream, origin(container), _thinned(stream, packets(container, stream)), damage):
            if held and picture.time <= held.time:
                continue
            if held and picture.time - taken > SAMPLE_SECONDS:
                taken = held.time
                yield held, picture.time - held.time
            held = picture
        if held:
            yield held, 0.0


def thumbnails(path: Path, index: int) -> Iterator[tuple[float, Image]]:
    """Every frame's time, with a coarse grid of samples from each of its three planes."""
    with open_media(path) as container:
        stream = threaded(container, index, _is_light(container, index))
        stream.codec_context.options = {"skip_loop_filter": "all"}  # Deblocking is invisible at this size.
        for picture in pictures(stream, origin(container), packets(container, stream), Damage()):
            yield picture.time, thumbnail(picture.frame)


def frame_at(path: Path, index: int, seconds: float) -> Picture:
    """The frame on screen at that time: the last that starts by then, or the first of all."""
    seconds += _ROUNDING_SECONDS
    for back in (0, 2, 10, 60, None):  # Some containers land after the target, or between keyframes.
        with open_media(path) as container:
            stream, zero = threaded(container, index), origin(container)
            from_start = back is None or seconds - back < 1
            try:
                if back is not None and not from_start:
                    seek(container, stream, seconds - back)
            except av.FFmpegError:
                continue
            needed = _leading_to(stream, packets(container, stream), (seconds + zero) / float(stream.time_base))
            best = None
            for picture in pictures(stream, zero, needed, Damage(), from_start):
                if picture.time > seconds and (best or not from_start):
                    break
                best = picture
            if best:
                return best
            if from_start:
                break
    raise unsupported(path, f"no frame can be decoded at {seconds:.1f} s")


def keyframe(path: Path, seconds: float) -> Image:
    """One picture of a file that media.keyframes wrote, whose times are the video's own."""
    with open_media(path) as container:
        stream = container.streams.video[0]
        container.seek(round(seconds * 1000), stream=stream)
        for frame in container.decode(stream):
            if (frame.time or 0) + _ROUNDING_SECONDS >= seconds:
                break
        return frame.to_ndarray(format="bgr24")


def _is_light(container: Any, index: int) -> bool:
    stream = container.streams[index]
    pixels = stream.codec_context.width * stream.codec_context.height * float(stream.guessed_rate or 25)
    return bool(container.bit_rate and container.bit_rate < _LIGHT_BITS_PER_PIXEL * pixels)


def threaded(container: Any, index: int, light: bool = False) -> Any:
    """Frames that hardly change cost more to hand between threads than to decode."""
    stream = container.streams[index]
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = min(max(1, usable_cores() // 4) if light else usable_cores(), 16)
    return stream


def pictures(
    stream: Any, zero: float, source: Iterable[Any], damage: Damage, from_start: bool = True
) -> Iterator[Picture]:
    tick, shape = float(stream.time_base), None
    step, time = 1 / float(stream.guessed_rate or 25), -1.0
    for packet in chain(source, [None]):
        for frame in decode(stream, packet, damage):
            if frame.pts is not None:
                time = max(0.0, frame.pts * tick - zero)
            elif from_start:  # A bare stream has no timestamps, so it can only be counted from its start.
                time = 0.0 if time < 0 else time + step
            else:
                return
            shape = shape or geometry(stream, frame)
            yield Picture(frame, time, *shape)


def _thinned(stream: Any, source: Iterable[Any]) -> Iterator[Any]:
    """Spare the decoder the B-frames between close anchors, which are most of its work."""
    context, tick = stream.codec_context, float(stream.time_base)
    empty = _EMPTY_BYTES_PER_PIXEL * context.width * context.height if context.name == "h264" else 0
    anchor, spacing = None, 0.0
    for packet in source:
        between = packet.pts is not None and anchor is not None and packet.pts < anchor
        if packet.pts is not None and not between:
            anchor, spacing = packet.pts, (packet.pts - (packet.pts if anchor is None else anchor)) * tick
        spare = between and spacing <= _ANCHOR_SECONDS
        # Other frames may refer to a B-frame. For a missing one H.264 uses its neighbour, which an empty one equals.
        if not (spare and packet.size < empty):
            context.skip_frame = "NONREF" if spare else "DEFAULT"
            yield packet


def _leading_to(stream: Any, source: Iterator[Any], target: float) -> Iterator[Any]:
    """The packets that the frame at `target` ticks needs, with the decoder told to skip what nothing refers to."""
    run: list[Any] = []
    beyond = 0
    for packet in source:
        if packet.pts is None:
            yield from chain(run, [packet], source)
            return
        if packet.is_keyframe and packet.pts <= target:
            run.clear()
        if run or packet.is_keyframe:
            run.append(packet)
        beyond = beyond + 1 if packet.pts > target and run else 0
        if beyond > 16:  # the deepest reordering that any codec allows
            break
    last = max((i for i, p in enumerate(run) if p.pts <= target), key=lambda i: run[i].pts, default=None)
    # AVI numbers its packets in stored order, so there the wanted frame cannot be told beforehand.
    reordered = any(p.pts != p.dts for p in run) and stream.container.format.name != "avi"
    if last is not None and reordered:
        del run[last + 1 :]
    for position, packet in enumerate(run):
        stream.codec_context.skip_frame = "NONREF" if reordered and last is not None and position < last else "DEFAULT"
        yield packet
