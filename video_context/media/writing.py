"""Encoding picture and sound, and putting them into one file."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.video.frame import PictureType

from video_context.core.settings import usable_cores
from video_context.media import avcc, h264
from video_context.media.audio import Samples, layout
from video_context.media.canvas import Canvas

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
_CHANNEL_BIT_RATE = 96_000
_MOST_BITS_PER_SAMPLE = 4  # which lowers that rate for sound with a low sample rate
_INDEX_FIRST = {"movflags": "+faststart"}  # so that a player can start before the whole file has arrived
_MOST_ENCODER_THREADS = 24
_SEI_START = b"\0\0\1\6"  # x264 lists its settings in such a unit, after the parameter sets
_PACKETS_PER_REPORT = 500


class PictureWriter:
    """Writes one H.264 stream, of frames that it encodes and stretches that are copied.

    `copied_sets` are the parameter sets of the sources that will be copied from, if any.
    """

    def __init__(self, path: Path, canvas: Canvas, copied_sets: list[bytes]) -> None:
        self._canvas = canvas
        self._frames_taken = 0  # including those that the encoder still holds
        self._packets_written = 0
        self._files = ExitStack()
        file = self._files.enter_context(path.open("wb"))
        self._container: Any = self._files.enter_context(av.open(file, "w", format="mp4"))
        self._stream = self._container.add_mux_stream(
            "h264", canvas.rate, width=canvas.width, height=canvas.height, time_base=1 / canvas.rate
        )
        self._encoder: Any = None
        self._own_id = avcc.free_id(copied_sets)  # so that copied and fresh frames each keep their own parameters
        # The file's header is made from the first packet, and must list both kinds of parameters.
        self._header = h264.with_start_codes([*copied_sets, *self._own_sets()]) if copied_sets else b""

    def _own_sets(self) -> list[bytes]:
        """Return the SPS and the PPS that the encoder will use."""
        header = bytes(self._open_encoder(av.codec.context.Flags.global_header).extradata)
        before_sei, _, _ = header.partition(_SEI_START)
        return before_sei.split(h264.START_CODE)[1:3]

    def _open_encoder(self, flags: int = 0) -> Any:
        encoder: Any = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height = self._canvas.size
        encoder.pix_fmt = "yuv420p"
        encoder.framerate = self._canvas.rate
        encoder.time_base = 1 / self._canvas.rate
        encoder.colorspace, encoder.color_primaries, encoder.color_trc = self._canvas.colours
        encoder.thread_type = "FRAME"
        encoder.thread_count = min(_MOST_ENCODER_THREADS, usable_cores() * 3 // 2)  # x264's own rule
        encoder.flags |= flags
        encoder.options = QUALITY | {"x264-params": f"sps-id={self._own_id}"}
        encoder.open()
        return encoder

    def encode(self, frame: av.VideoFrame) -> None:
        """Add a frame that has the size and the format of the canvas."""
        if self._encoder is None:
            self._encoder = self._open_encoder()
        frame.pts = self._frames_taken
        frame.time_base = 1 / self._canvas.rate
        frame.pict_type = PictureType.NONE  # Otherwise the encoder would repeat the source's choice.
        self._frames_taken += 1
        self._write_packets(self._encoder.encode(frame))

    def copy(self, units: Iterable[h264.Unit]) -> None:
        """Add a stretch that begins with an IDR frame, without encoding it again."""
        self._drain()
        for unit in units:
            self._write(unit._replace(frame=self._frames_taken + unit.frame))
        self._frames_taken = self._packets_written

    def close(self) -> None:
        """Write the frames that the encoder still holds, and complete the file."""
        with self._files:
            self._drain()

    def _drain(self) -> None:
        if self._encoder is not None:
            self._write_packets(self._encoder.encode(None))
            self._encoder = None

    def _write_packets(self, packets: Iterable[Any]) -> None:
        for packet in packets:
            self._write(h264.Unit(bytes(packet), packet.pts, packet.is_keyframe))

    def _write(self, unit: h264.Unit) -> None:
        packet = av.Packet(unit.data if self._packets_written else self._header + unit.data)
        packet.stream = self._stream
        packet.time_base = 1 / self._canvas.rate
        packet.duration = 1
        packet.pts = unit.frame
        packet.dts = self._packets_written - h264.DELAY
        packet.is_keyframe = unit.keyframe
        self._container.mux(packet)
        self._packets_written += 1


@contextmanager
def _open_output(path: Path, suffix: str) -> Iterator[Any]:
    """Open a container of the kind that the suffix names. FFmpeg opens the path again to put the index first."""
    options = _INDEX_FIRST if suffix in (".mp4", ".mov", ".m4a") else {}
    with av.open(f"file:{path}", "w", format=CONTAINERS[suffix], container_options=options) as container:
        yield container


def write_sound(path: Path, suffix: str, rate: int, channels: int, blocks: Iterator[Samples]) -> None:
    """Encode blocks, which have a column for each channel, into a file of the kind that the suffix names."""
    with _open_output(path, suffix) as container:
        options = {".m4a": _AAC, ".mp3": _MP3}.get(suffix, {})
        stream: Any = container.add_stream(SOUND_CODECS[suffix], rate, options, layout=layout(channels))
        if suffix in LOSSY:
            stream.codec_context.bit_rate = min(_CHANNEL_BIT_RATE, _MOST_BITS_PER_SAMPLE * rate) * channels
        position = 0
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(block.clip(-1, 1).reshape(1, -1), format="flt", layout=layout(channels))
            frame.sample_rate = rate
            frame.pts = position
            frame.time_base = Fraction(1, rate)
            container.mux(stream.encode(frame))
            position += len(block)
        container.mux(stream.encode(None))


def join(parts: list[Path], target: Path, suffix: str) -> Iterator[float]:
    """Copy the one stream of each part into the target. Now and then, yield how many seconds are done."""
    with ExitStack() as files:
        output = files.enter_context(_open_output(target, suffix))
        inputs: list[Any] = [files.enter_context(av.open(files.enter_context(part.open("rb")), "r")) for part in parts]
        streams = [output.add_stream_from_template(each.streams[0]) for each in inputs]
        for stream in streams:
            if stream.type != "video":
                continue
            # FFmpeg lists the parameter sets as it met them, and takes the profile and level from the first.
            if sets := avcc.parse(stream.codec_context.extradata):
                stream.codec_context.extradata = avcc.build(sets)

        def timed_packets(index: int) -> Iterator[tuple[float, int, Any]]:
            for packet in inputs[index].demux():
                if packet.size:
                    yield float(packet.dts * packet.time_base), index, packet

        # No two parts share an index, so the packets themselves are never compared.
        for count, (seconds, index, packet) in enumerate(heapq.merge(*map(timed_packets, range(len(parts))))):
            packet.stream = streams[index]
            output.mux(packet)
            if count % _PACKETS_PER_REPORT == 0:
                yield seconds
