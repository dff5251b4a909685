"""Text subtitle tracks inside a container."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from video_context.media.container import Damage, decode, open_media, origin, packets


def events(path: Path, index: int) -> Iterator[tuple[float, float, str, str]]:
    """Start, end, markup (`ass`, `srt` or `vtt`) and text of each event."""
    with open_media(path) as container:
        stream: Any = container.streams[index]
        zero = origin(container)
        # FFmpeg's decoders for these two drop speakers and anything that looks like a tag, so take them raw.
        markup = {"subrip": "srt", "srt": "srt", "webvtt": "vtt"}.get(stream.codec_context.name, "ass")
        for packet in packets(container, stream):
            if packet.pts is None:
                continue
            start = packet.pts * float(packet.time_base) - zero
            end = start + (packet.duration or 0) * float(packet.time_base)
            payloads = [bytes(packet)] if markup != "ass" else [s.ass for s in decode(stream, packet, Damage())]
            for payload in payloads:
                yield start, end, markup, payload.decode(errors="replace")
