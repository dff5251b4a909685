"""Text subtitle tracks inside a container."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from video_context.media.container import Damage, decode, open_media, origin, packets


def events(path: Path, index: int) -> Iterator[tuple[float, float, str, str]]:
    """Yield the start, the end, the markup (`ass`, `srt` or `vtt`) and the text of each event."""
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
            if markup == "ass":
                payloads = [subtitle.ass for subtitle in decode(stream, packet, Damage())]
            else:
                payloads = [bytes(packet)]
            for payload in payloads:
                yield start, end, markup, payload.decode(errors="replace")
