"""A CMX 3600 edit decision list. OpenTimelineIO's adapter would leave out the sound and the FCM lines."""

from video_context.core import paths, text
from video_context.edit.interchange.sequence import MARKER_COLOURS, EditorSequence, SequenceItem
from video_context.edit.interchange.timecode import format_timecode, is_drop_frame, start_time

_TITLE_CHARACTERS = 70
_MARKER_CHARACTERS = 200
# An event's tracks, by its number of sound channels.
_TRACKS_WITH_PICTURE = {0: "V", 1: "B", 2: "AA/V"}
_TRACKS_WITHOUT_PICTURE = {0: "", 1: "A", 2: "AA"}


def write(sequence: EditorSequence) -> str:
    """Return the sequence as an EDL, with one event for each item."""
    rate = sequence.format.rate
    reels = {source.video_id: f"R{number:03}" for number, source in enumerate(sequence.sources, 1)}
    drop_frame = sequence.drop_frame
    lines = [f"TITLE: {sequence.name[:_TITLE_CHARACTERS]}", _mode_line(drop_frame)]
    for number, item in enumerate(sequence.items, 1):
        clip = item.clip
        source_format = sequence.source(clip).format
        lines.append("")
        source_drops = is_drop_frame(source_format) and source_format.rate == rate
        if source_drops != drop_frame:
            drop_frame = source_drops
            lines.append(_mode_line(drop_frame))

        track_names = _TRACKS_WITH_PICTURE if item.has_picture else _TRACKS_WITHOUT_PICTURE
        tracks = track_names[min(2, source_format.channels)]
        first = round(start_time(source_format) * rate) + sequence.in_point(item, rate)
        times = [format_timecode(frame, rate, source_drops) for frame in (first, first + clip.length)]
        times += [format_timecode(frame, rate, sequence.drop_frame) for frame in (clip.position, clip.end)]
        lines.append(f"{number:03}  {reels[clip.video_id]:8} {tracks:5} C        {' '.join(times)}")
        lines += _comments(sequence, item)
    return "\n".join(lines) + "\n"


def _comments(sequence: EditorSequence, item: SequenceItem) -> list[str]:
    """Return the lines after an event, which name its file and hold its markers."""
    url = sequence.urls[item.clip.video_id]
    place = text.readable(paths.from_uri(url)) if url.startswith("file:") else url
    lines = [f"* FROM CLIP NAME: {sequence.file_name(sequence.source(item.clip))}", f"* FROM CLIP: {place}"]
    for marker in item.markers:
        at = format_timecode(item.clip.position + marker.offset, sequence.format.rate, sequence.drop_frame)
        lines.append(
            f"* LOC: {at.replace(';', ':')} {MARKER_COLOURS[marker.status]:7} {marker.text[:_MARKER_CHARACTERS]}"
        )
    return lines


def _mode_line(drop_frame: bool) -> str:
    return "FCM: DROP FRAME" if drop_frame else "FCM: NON-DROP FRAME"
