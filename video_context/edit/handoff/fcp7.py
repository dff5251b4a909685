"""Final Cut Pro 7's XML, which Premiere reads."""

from fractions import Fraction
from xml.etree.ElementTree import Element, SubElement

from video_context.edit.handoff.sequence import Sequence, as_xml, first_frame, is_drop_frame, timecode
from video_context.edit.timeline import Clip, Source
from video_context.records import Format


def write(sequence: Sequence) -> str:
    root, form = Element("xmeml", version="4"), sequence.format
    node = _fill(SubElement(root, "sequence", id="sequence-1"), name=sequence.name, duration=sequence.timeline.length)
    _rate(node, form.rate)
    _timecode(node, form.rate, 0, sequence.drop_frame)
    media = SubElement(node, "media")
    video, audio = SubElement(media, "video"), SubElement(media, "audio")
    _picture(SubElement(video, "format"), form)
    # Track 0 is the picture; each channel of sound has a track of its own.
    tracks = [
        SubElement(video, "track"),
        *(SubElement(audio, "track") for _ in range(max(s.format.channels for s in sequence.sources))),
    ]
    items: dict[tuple[int, int], Element] = {}
    described: set[str] = set()
    for number, track in enumerate(tracks):
        for index, clip in enumerate(sequence.timeline.clips):
            if number in _tracks_of(sequence.source(clip)):
                items[index, number] = _item(track, sequence, clip, f"clipitem-{index}-{number}", number, described)
    places = {item: place for track in tracks for place, item in enumerate(track, 1)}
    for (index, _), item in items.items():
        for number in _tracks_of(sequence.source(sequence.timeline.clips[index])):
            other, kind = items[index, number], "audio" if number else "video"
            _fill(
                SubElement(item, "link"),
                linkclipref=other.get("id"),
                mediatype=kind,
                trackindex=number or 1,
                clipindex=places[other],
            )
    for clip in sequence.timeline.clips:
        for offset, status, words in sequence.markers[clip.id]:
            _fill(SubElement(node, "marker"), name=words, comment=status, **{"in": clip.position + offset, "out": -1})
    return as_xml(root)


def _tracks_of(source: Source) -> range:
    return range(0 if source.format.width else 1, source.format.channels + 1)


def _fill(element: Element, **children: object) -> Element:
    for tag, value in children.items():
        SubElement(element, tag).text = str(value)
    return element


def _rate(parent: Element, rate: Fraction) -> None:
    _fill(SubElement(parent, "rate"), timebase=round(rate), ntsc="TRUE" if rate.denominator == 1001 else "FALSE")


def _timecode(parent: Element, rate: Fraction, frame: int, drop_frame: bool) -> None:
    _rate(element := SubElement(parent, "timecode"), rate)
    _fill(element, string=timecode(frame, rate, drop_frame), frame=frame, displayformat="DF" if drop_frame else "NDF")


def _picture(parent: Element, form: Format) -> None:
    _rate(element := SubElement(parent, "samplecharacteristics"), form.rate)
    _fill(element, width=form.width or 1920, height=form.height or 1080, pixelaspectratio="square")


def _item(track: Element, sequence: Sequence, clip: Clip, name: str, channel: int, described: set[str]) -> Element:
    """Its in and out count from the start of the file, whatever its timecode, at the sequence's rate."""
    source, rate = sequence.source(clip), sequence.format.rate
    item = _fill(
        SubElement(track, "clipitem", id=name),
        name=sequence.file_name(source),
        enabled="TRUE",
        duration=round(source.duration * rate),
    )
    _rate(item, rate)
    first = round(clip.start * rate)
    _fill(item, start=clip.position, end=clip.end, **{"in": first, "out": first + clip.length})
    file = SubElement(item, "file", id=f"file-{source.video_id}")
    if source.video_id not in described:
        described.add(source.video_id)
        _file(file, sequence, source)
    if channel:
        _fill(SubElement(item, "sourcetrack"), mediatype="audio", trackindex=channel)
    if channel and clip.gain_db:
        effect = SubElement(SubElement(item, "filter"), "effect")
        _fill(effect, name="Audio Levels", effectid="audiolevels", effecttype="audiolevels", mediatype="audio")
        _fill(
            SubElement(effect, "parameter"), parameterid="level", name="Level", value=f"{10 ** (clip.gain_db / 20):.5f}"
        )
    return item


def _file(file: Element, sequence: Sequence, source: Source) -> None:
    form = source.format
    _fill(
        file,
        name=sequence.file_name(source),
        pathurl=sequence.urls[source.video_id].replace("file:///", "file://localhost/"),
    )
    _rate(file, form.rate)
    _timecode(
        _fill(file, duration=round(source.duration * form.rate)), form.rate, first_frame(form), is_drop_frame(form)
    )
    media = SubElement(file, "media")
    if form.width:
        _picture(SubElement(media, "video"), form)
    if form.channels:
        _fill(
            SubElement(audio := SubElement(media, "audio"), "samplecharacteristics"),
            depth=16,
            samplerate=form.sample_rate,
        )
        _fill(audio, channelcount=form.channels)
