"""An edit in the formats of other editors."""

from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.core.records import Progress, Segment
from video_context.edit import originals, outputs
from video_context.edit import results as edit_results
from video_context.edit.interchange import edl, fcp7, fcpxml, otio
from video_context.edit.interchange.sequence import Marker, Sequence
from video_context.edit.log import Edit
from video_context.edit.timeline import Source, Timeline
from video_context.export import files, subtitles
from video_context.media import extent, probe
from video_context.store import annotations
from video_context.store.database import Database
from video_context.store.notebook import Notebook

WRITERS: dict[str, tuple[Callable[[Sequence], str], set[str]]] = {  # each with what it cannot carry
    ".otio": (otio.write, {"volume", "fades", "captions"}),
    ".fcpxml": (fcpxml.write, {"picture fades", "captions"}),
    ".xml": (fcp7.write, {"fades", "captions"}),
    ".edl": (edl.write, {"volume", "fades", "captions", "mixed rates", "over 999 clips"}),
}
SUFFIXES = (*WRITERS, ".srt")
_LOSSES = {
    "volume": "Volume changes are not carried.",
    "fades": "Fades are not carried.",
    "picture fades": "Fades are carried for sound only.",
    "captions": "Captions are not carried; export them as .srt.",
    "mixed rates": "An EDL has one frame rate, so the timecodes of sources at other rates are converted to it.",
    "over 999 clips": "There are over 999 events, which some editors refuse in an EDL.",
}


def export_captions(
    edit: Edit, asked: Path, cues: Callable[[], list[Segment]], overwrite: bool
) -> edit_results.EditExport:
    _check_not_empty(edit)
    path = outputs.captions_path(asked, edit.id)
    files.check_free([path], overwrite if path == asked else None)  # Only the file that was named may be replaced.
    files.save(path, subtitles.srt(cues()).encode())
    note = None
    if path != asked:
        note = f"{text.readable(asked.name)} would be taken for the captions of another recording in that folder."
    return edit_results.EditExport(file_path=text.readable(path), not_carried=[], note=note)


def export(
    db: Database, notebook: Notebook, edit: Edit, path: Path, overwrite: bool, hashing: Progress
) -> edit_results.EditExport:
    suffix, timeline = path.suffix.lower(), edit.timeline
    if suffix not in WRITERS:
        raise VideoContextError("INVALID_ARGUMENT", f"The output must end in one of {', '.join(SUFFIXES)}.")
    _check_not_empty(edit)
    files.check_free([path], overwrite)
    urls = {}
    with_several_tracks = []
    ends = {}
    for source in timeline.used_sources:
        file = originals.locate(db, source, hashing)
        urls[source.video_id] = file.as_uri() if file else source.public_locator
        ends[source.video_id] = _ends(source, file)
        if file and len(probe.probe(file).audio) > 1:
            with_several_tracks.append(text.readable(file.name))
    sequence = Sequence(edit.name, timeline, urls, _markers(notebook, timeline), ends)
    if not sequence.items:
        raise VideoContextError("INVALID_ARGUMENT", "Every clip of the edit lies past the end of its media.")
    write, lost = WRITERS[suffix]
    files.save(path, write(sequence).encode())
    losses = _losses(sequence, lost)
    if with_several_tracks:
        names = ", ".join(with_several_tracks[:5])
        losses.append(f"The choice of audio tracks is not carried. Enable the right ones in the editor, for {names}.")
    return edit_results.EditExport(file_path=text.readable(path), not_carried=losses)


def _check_not_empty(edit: Edit) -> None:
    if not edit.timeline.clips:
        raise VideoContextError("INVALID_ARGUMENT", "The edit is empty.")


def _ends(source: Source, file: Path | None) -> extent.Ends:
    rate = source.format.rate
    if file:
        return extent.ends(probe.probe(file), rate, source.duration)
    end = extent.whole_frames(source.duration, rate)
    return extent.Ends(end if source.format.width else Fraction(0), end)


def _markers(notebook: Notebook, timeline: Timeline) -> dict[str, list[Marker]]:
    """The notes that touch each clip."""
    notes = defaultdict(list)
    for note in annotations.notes_in_order(
        notebook, annotations.named(notebook, [source.video_id for source in timeline.used_sources])
    ):
        notes[note.video_id].append(note)
    markers: dict[str, list[Marker]] = {}
    for clip in timeline.clips:
        start, end = timeline.source_span(clip)
        markers[clip.id] = []
        for note in notes[clip.video_id]:
            if start <= note.end and note.start < end:
                offset = max(0, min(clip.length - 1, round((note.start - start) * timeline.rate)))
                markers[clip.id].append(Marker(offset, note.status, " ".join(note.text.split())))
    return markers


def _losses(sequence: Sequence, lost: set[str]) -> list[str]:
    """What this edit loses, in a format that cannot carry `lost`."""
    clips = sequence.timeline.clips
    faded = any(clip.fade_in or clip.fade_out for clip in clips)
    used = {
        "volume": any(clip.gain_db for clip in clips),
        "fades": faded,
        "picture fades": faded,
        "captions": any(clip.captions for clip in clips),
        "mixed rates": any(source.format.rate != sequence.format.rate for source in sequence.sources),
        "over 999 clips": len(sequence.items) > 999,
    }
    losses = [loss for name, loss in _LOSSES.items() if name in lost and used[name]]
    if len(clips) > 1:
        losses.append("The 30 ms sound fades that a render puts at joins are not carried.")
    if not all(url.startswith("file:") for url in sequence.urls.values()):
        losses.append("Clips from a URL will be offline until you download the video and relink them.")
    if beyond := sum(clip.length for clip in clips) - sum(item.clip.length for item in sequence.items):
        losses.append(f"The edit runs past the end of its media, so there is a gap of {text.counted(beyond, 'frame')}.")
    if any(sequence.source(item.clip).format.width and not item.has_picture for item in sequence.items):
        losses.append("Where sound outlasts its picture there is no picture, though a render holds the last frame.")
    return losses
