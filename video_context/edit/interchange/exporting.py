"""Exporting an edit: finding its media and notes, writing the file, and saying what the format cannot hold."""

from collections import defaultdict
from fractions import Fraction
from pathlib import Path

from video_context.core import text
from video_context.core.errors import VideoContextError
from video_context.edit import auto_captions, originals, outputs, time_limits
from video_context.edit.edit_log import Edit
from video_context.edit.interchange.sequence import EditorSequence, Marker
from video_context.edit.interchange.writer_table import CAPTIONS_SUFFIX, FORMATS, SUFFIXES, Loss
from video_context.edit.results import EditExport
from video_context.edit.timeline import EditSource, Timeline
from video_context.export import files, subtitles
from video_context.ingest.context import Context
from video_context.media import extent, probe
from video_context.store import annotations
from video_context.store.notebook import Notebook

_MOST_EDL_EVENTS = 999
_LOSSES: dict[Loss, str] = {
    "volume": "Volume changes are not carried.",
    "fades": "Fades are not carried.",
    "picture fades": "Fades are carried for sound only.",
    "captions": "Captions are not carried; export them as .srt.",
    "mixed rates": "An EDL has one frame rate, so the timecodes of sources at other rates are converted to it.",
    "over 999 clips": "There are over 999 events, which some editors refuse in an EDL.",
}


def export(context: Context, edit: Edit, path: Path, overwrite: bool) -> EditExport:
    """Write the edit, or its captions, in the format that the path's extension names."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise VideoContextError("INVALID_ARGUMENT", f"The output must end in one of {', '.join(SUFFIXES)}.")
    if not edit.timeline.clips:
        raise VideoContextError("INVALID_ARGUMENT", "The edit is empty.")
    if suffix == CAPTIONS_SUFFIX:
        return _export_captions(context, edit, path, overwrite)
    return _export_timeline(context, edit, path, overwrite)


def _export_captions(context: Context, edit: Edit, asked: Path, overwrite: bool) -> EditExport:
    path = outputs.captions_path(asked, edit.id)
    files.check_free([path], overwrite if path == asked else None)  # Only the file that was named may be replaced.
    files.save(path, subtitles.srt(auto_captions.captions_for(context, edit.timeline)).encode())
    note = None
    if path != asked:
        note = f"{text.readable(asked.name)} would be taken for the captions of another recording in that folder."
    return EditExport(file_path=text.readable(path), not_carried=[], note=note)


def _export_timeline(context: Context, edit: Edit, path: Path, overwrite: bool) -> EditExport:
    files.check_free([path], overwrite)
    timeline = edit.timeline
    hashing = originals.stop_hashing_after(time_limits.EXPORT_HASH_SECONDS)
    urls = {}
    with_several_tracks = []
    ends = {}
    for source in timeline.used_sources:
        file = originals.locate(context.db, source, hashing)
        urls[source.video_id] = file.as_uri() if file else source.public_locator
        ends[source.video_id] = _ends(source, file)
        if file and len(probe.probe(file).audio) > 1:
            with_several_tracks.append(text.readable(file.name))
    sequence = EditorSequence(edit.name, timeline, urls, _markers(context.notebook, timeline), ends)
    if not sequence.items:
        raise VideoContextError("INVALID_ARGUMENT", "Every clip of the edit lies past the end of its media.")
    file_format = FORMATS[path.suffix.lower()]
    files.save(path, file_format.write(sequence).encode())
    losses = _losses(sequence, file_format.losses)
    if with_several_tracks:
        names = ", ".join(with_several_tracks[:5])
        losses.append(f"The choice of audio tracks is not carried. Enable the right ones in the editor, for {names}.")
    return EditExport(file_path=text.readable(path), not_carried=losses)


def _ends(source: EditSource, file: Path | None) -> extent.StreamEnds:
    """Return where a source's picture and its whole media end. For a URL, that is taken from its listed length."""
    rate = source.format.rate
    if file:
        return extent.ends(probe.probe(file), rate, source.duration)
    end = extent.whole_frames(source.duration, rate)
    return extent.StreamEnds(end if source.format.width else Fraction(0), end)


def _markers(notebook: Notebook, timeline: Timeline) -> dict[str, list[Marker]]:
    """Return the notes that touch each clip, by the clip's id."""
    notes = defaultdict(list)
    subjects = annotations.named(notebook, [source.video_id for source in timeline.used_sources])
    for note in annotations.notes_in_order(notebook, subjects):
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


def _losses(sequence: EditorSequence, lost: set[Loss]) -> list[str]:
    """Return a sentence for each thing that this edit loses in a format that cannot hold `lost`."""
    clips = sequence.timeline.clips
    faded = any(clip.fade_in or clip.fade_out for clip in clips)
    used = {
        "volume": any(clip.gain_db for clip in clips),
        "fades": faded,
        "picture fades": faded,
        "captions": any(clip.captions for clip in clips),
        "mixed rates": any(source.format.rate != sequence.format.rate for source in sequence.sources),
        "over 999 clips": len(sequence.items) > _MOST_EDL_EVENTS,
    }
    losses = [loss for name, loss in _LOSSES.items() if name in lost and used[name]]
    if len(clips) > 1:
        losses.append("The 30 ms sound fades that a render puts at joins are not carried.")
    if not all(url.startswith("file:") for url in sequence.urls.values()):
        losses.append("Clips from a URL will be offline until you download the video and relink them.")
    beyond = sum(clip.length for clip in clips) - sum(item.clip.length for item in sequence.items)
    if beyond:
        losses.append(f"The edit runs past the end of its media, so there is a gap of {text.counted(beyond, 'frame')}.")
    if any(sequence.source(item.clip).format.width and not item.has_picture for item in sequence.items):
        losses.append("Where sound outlasts its picture there is no picture, though a render holds the last frame.")
    return losses
