"""CMX 3600."""

from video_context.core import paths, text
from video_context.edit.interchange.sequence import MARKER_COLOURS, Sequence, is_drop_frame, start_time, timecode


def write(sequence: Sequence) -> str:
    rate, mode = sequence.format.rate, sequence.drop_frame
    reels = {source.video_id: f"R{number:03}" for number, source in enumerate(sequence.sources, 1)}
    lines = [f"TITLE: {sequence.name[:70]}", _mode(mode)]
    for number, item in enumerate(sequence.items, 1):
        clip = item.clip
        source = sequence.source(clip)
        form, url = source.format, sequence.urls[source.video_id]
        drops = is_drop_frame(form) and form.rate == rate
        tracks = ("V", "B", "AA/V")[min(2, form.channels)] if item.has_picture else "A" * min(2, form.channels)
        first = round(start_time(form) * rate) + sequence.in_point(item, rate)
        times = [timecode(frame, rate, drops) for frame in (first, first + clip.length)]
        times += [timecode(frame, rate, sequence.drop_frame) for frame in (clip.position, clip.end)]
        lines += [
            "",
            *[_mode(drops)] * (drops != mode),
            f"{number:03}  {reels[clip.video_id]:8} {tracks:5} C        {' '.join(times)}",
        ]
        lines += [f"* FROM CLIP NAME: {sequence.file_name(source)}"]
        lines += [f"* FROM CLIP: {text.readable(paths.from_uri(url)) if url.startswith('file:') else url}"]
        for offset, status, words in item.markers:
            at = timecode(clip.position + offset, rate, sequence.drop_frame).replace(";", ":")
            lines.append(f"* LOC: {at} {MARKER_COLOURS[status]:7} {words[:200]}")
        mode = drops
    return "\n".join(lines) + "\n"


def _mode(drop_frame: bool) -> str:
    return "FCM: DROP FRAME" if drop_frame else "FCM: NON-DROP FRAME"
