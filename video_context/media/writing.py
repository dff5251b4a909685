"""Encoding picture and sound, and putting them into one file."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from video_context.core.settings import usable_cores
from video_context.media import avcc, h264
from video_context.media.audio import Samples, layout
from video_context.media.picture import Ffmpeg, Picture

QUALITY = {"crf": "18", "preset": "veryfast"}
CONTAINERS = {
    ".mp4": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".m4a": "ipod",
    ".wav": "wav",
    ".flac": "flac",
    ".mp3": "mp3",
}
SOUND_CODECS = {".m4a": "aac", ".wav": "pcm_s16le", ".flac": "flac", ".mp3": "libmp3lame"}
LOSSY = (".m4a", ".mp3")
_AAC = {"aac_coder": "fast", "aac_tns": "0", "aac_pns": "0", "aac_is": "0"}  # These tools only help at low rates.
_MP3 = {"abr": "1"}  # At a constant 160 kbit/s or more, LAME holds back more than FFmpeg has room for at the end.
_BT709, _FULL_RANGE = 1, 2
# Broadcasts change between these sizes, whose pixels are not square, while the picture keeps its shape.
_ANAMORPHIC_SIZES = {(1440, 1080), *product((352, 480, 528, 544, 704, 720), (480, 576))}
_INDEX_FIRST = {"movflags": "+faststart"}  # so that a player can start before the whole file has arrived


class Canvas(NamedTuple):
    width: int
    height: int
    rate: Fraction
    fill: bool  # crop to cover it, rather than add bars
    colours: tuple[int, int, int] = (_BT709, _BT709, _BT709)  # matrix, primaries, transfer


def colours(picture: Picture) -> tuple[int, int, int]:
    frame = picture.frame
    return (
        (int(frame.colorspace), int(frame.color_primaries), int(frame.color_trc))
        if is_plain(picture)
        else Canvas._field_defaults["colours"]
    )


def is_plain(picture: Picture) -> bool:
    """Whether its pixels are already what a player shows."""
    frame = picture.frame
    upright = not picture.matrix or picture.matrix == (1, 0, 0, 1)
    usual = frame.format.name == "yuv420p" and frame.color_range != _FULL_RANGE and not frame.interlaced_frame
    return upright and usual and not picture.is_hdr and picture.size == (frame.width, frame.height)


def suits(picture: Picture, canvas: Canvas) -> bool:
    return is_plain(picture) and picture.size == canvas[:2] and colours(picture) == canvas.colours


def _in_own_shape(picture: Picture) -> Picture:
    """A picture has the size of the first that was read. One from after a change of size gets its own again."""
    coded = picture.frame.width, picture.frame.height
    if coded[1] == picture.size[1] or coded in _ANAMORPHIC_SIZES:
        return picture
    return replace(picture, size=coded)


def conformed(
    picture: Picture, canvas: Canvas, ffmpeg: Ffmpeg, brightness: float = 1, pixels: str = "yuv420p"
) -> av.VideoFrame:
    picture = _in_own_shape(picture)
    as_it_is = brightness == 1 and pixels == "yuv420p"
    if as_it_is and suits(picture, canvas):
        return picture.frame
    same_shape = abs(picture.size[0] * canvas.height / picture.size[1] - canvas.width) <= 2
    if as_it_is and same_shape and is_plain(picture) and colours(picture) == canvas.colours:
        return picture.frame.reformat(canvas.width, canvas.height, interpolation="BICUBIC")
    image = picture.colour(ffmpeg)
    scale = (max if canvas.fill or same_shape else min)(canvas.width / image.shape[1], canvas.height / image.shape[0])
    width, height = (
        min(length, round(limit / scale)) for length, limit in zip(image.shape[1::-1], canvas[:2], strict=True)
    )
    left, top = (image.shape[1] - width) // 2, (image.shape[0] - height) // 2
    size = canvas[:2] if canvas.fill or same_shape else (max(1, round(width * scale)), max(1, round(height * scale)))
    image = cv2.resize(
        image[top : top + height, left : left + width],
        size,
        interpolation=cv2.INTER_AREA if scale < 0.6 else cv2.INTER_CUBIC,
    )
    across, down = canvas.width - size[0], canvas.height - size[1]
    image = cv2.copyMakeBorder(
        image, down // 2, down - down // 2, across // 2, across - across // 2, cv2.BORDER_CONSTANT
    )
    return _as_frame(image if brightness == 1 else cv2.convertScaleAbs(image, alpha=brightness), canvas, pixels)


def black(canvas: Canvas) -> av.VideoFrame:
    return _as_frame(np.zeros((canvas.height, canvas.width, 3), np.uint8), canvas)


def _as_frame(image: Any, canvas: Canvas, pixels: str = "yuv420p") -> av.VideoFrame:
    matrix = "ITU709" if canvas.colours[0] == _BT709 else "ITU601"
    return av.VideoFrame.from_ndarray(image, format="bgr24").reformat(
        format=pixels, dst_colorspace=matrix, dst_color_range="MPEG"
    )


class PictureWriter:
    """One H.264 stream, of frames that it encodes and stretches that are copied."""

    def __init__(self, path: Path, canvas: Canvas, copied_sets: list[bytes]) -> None:
        self._canvas, self._shown, self._written = canvas, 0, 0
        self._files = ExitStack()
        self._container: Any = self._files.enter_context(
            av.open(self._files.enter_context(path.open("wb")), "w", format="mp4")
        )
        self._stream = self._container.add_mux_stream(
            "h264", canvas.rate, width=canvas.width, height=canvas.height, time_base=1 / canvas.rate
        )
        self._encoder: Any = None
        self._own_id = avcc.free_id(copied_sets)  # so that copied and fresh frames each keep their own parameters
        # The file's header is made from the first packet, and must list both kinds of parameters.
        self._header = b"".join(h264.START_CODE + each for each in copied_sets)
        if copied_sets:
            probe = self._open_encoder(av.codec.context.Flags.global_header)
            self._header += (
                h264.START_CODE
                + h264.START_CODE.join(bytes(probe.extradata).split(h264.START_CODE)[1:3]).partition(b"\0\0\1\6")[0]
            )

    def _open_encoder(self, flags: int = 0) -> Any:
        encoder: Any = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height, encoder.pix_fmt = self._canvas.width, self._canvas.height, "yuv420p"
        encoder.framerate, encoder.time_base = self._canvas.rate, 1 / self._canvas.rate
        encoder.colorspace, encoder.color_primaries, encoder.color_trc = self._canvas.colours
        encoder.thread_type, encoder.thread_count = "FRAME", min(24, usable_cores() * 3 // 2)
        encoder.flags |= flags
        encoder.options = QUALITY | {"x264-params": f"sps-id={self._own_id}"}
        encoder.open()
        return encoder

    def encode(self, frame: av.VideoFrame) -> None:
        self._encoder = self._encoder or self._open_encoder()
        frame.pts, frame.time_base, frame.pict_type = (
            self._shown,
            1 / self._canvas.rate,
            av.video.frame.PictureType.NONE,
        )
        self._shown += 1
        for packet in self._encoder.encode(frame):
            self._write(h264.Unit(bytes(packet), packet.pts, packet.is_keyframe))

    def copy(self, units: Iterable[h264.Unit]) -> None:
        self._drain()
        for unit in units:
            self._write(unit._replace(frame=self._shown + unit.frame))
        self._shown = self._written

    def _drain(self) -> None:
        for packet in self._encoder.encode(None) if self._encoder else []:
            self._write(h264.Unit(bytes(packet), packet.pts, packet.is_keyframe))
        self._encoder = None

    def _write(self, unit: h264.Unit) -> None:
        packet = av.Packet(unit.data if self._written else self._header + unit.data)
        packet.stream, packet.time_base, packet.duration = self._stream, 1 / self._canvas.rate, 1
        packet.pts, packet.dts, packet.is_keyframe = unit.frame, self._written - h264.DELAY, unit.keyframe
        self._container.mux(packet)
        self._written += 1

    def close(self) -> None:
        with self._files:
            self._drain()


@contextmanager
def _output(path: Path, suffix: str) -> Iterator[Any]:
    """A container of the kind that the suffix names. FFmpeg opens the path again to move the index to the front."""
    options = _INDEX_FIRST if suffix in (".mp4", ".mov", ".m4a") else {}
    with av.open(f"file:{path}", "w", format=CONTAINERS[suffix], container_options=options) as container:
        yield container


def write_sound(path: Path, suffix: str, rate: int, channels: int, blocks: Iterator[Samples]) -> None:
    with _output(path, suffix) as container:
        options = {".m4a": _AAC, ".mp3": _MP3}.get(suffix, {})
        stream: Any = container.add_stream(SOUND_CODECS[suffix], rate, options, layout=layout(channels))
        if suffix in LOSSY:
            stream.codec_context.bit_rate = min(96_000, 4 * rate) * channels
        position = 0
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(block.clip(-1, 1).reshape(1, -1), format="flt", layout=layout(channels))
            frame.sample_rate, frame.pts, frame.time_base = rate, position, Fraction(1, rate)
            container.mux(stream.encode(frame))
            position += len(block)
        container.mux(stream.encode(None))


def join(parts: list[Path], target: Path, suffix: str) -> Iterator[float]:
    """Copies one stream from each part into the target. Yields how many seconds are done."""
    with ExitStack() as files:
        output = files.enter_context(_output(target, suffix))
        inputs: list[Any] = [files.enter_context(av.open(files.enter_context(part.open("rb")), "r")) for part in parts]
        streams = [output.add_stream_from_template(each.streams[0]) for each in inputs]
        for stream in streams:
            # FFmpeg lists the parameter sets as it met them, and takes the profile and level from the first.
            if stream.type == "video" and (sets := avcc.parse(stream.codec_context.extradata)):
                stream.codec_context.extradata = avcc.build(sets)

        def timed(index: int) -> Iterator[tuple[float, int, Any]]:
            for packet in inputs[index].demux():
                if packet.size:
                    yield float(packet.dts * packet.time_base), index, packet

        for count, (seconds, index, packet) in enumerate(
            heapq.merge(*map(timed, range(len(parts))), key=lambda each: each[:2])
        ):
            packet.stream = streams[index]
            output.mux(packet)
            if count % 500 == 0:
                yield seconds
