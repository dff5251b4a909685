"""Final Cut Pro 7's XML, which Premiere reads.

OpenTimelineIO's adapter writes no picture size, channels, links or levels, and refuses rates such as 15 fps.
"""

from fractions import Fraction
from xml.etree.ElementTree import Element, SubElement

from video_context.core.records import MediaFormat
from video_context.edit.interchange.sequence import DEFAULT_HEIGHT, DEFAULT_WIDTH, EditorSequence, SequenceItem, as_xml
from video_context.edit.interchange.timecode import first_frame, format_timecode, is_drop_frame
from video_context.edit.timeline import EditSource

_STEREO = 2  # channels


def write(sequence: EditorSequence) -> str:
    """Return the sequence as an xmeml document."""
    root = Element("xmeml", version="4")
    media_format = sequence.format
    node = _fill(SubElement(root, "sequence", id="sequence-1"), name=sequence.name, duration=sequence.length)
    _rate(node, media_format.rate)
    _timecode(node, media_format.rate, 0, sequence.drop_frame)
    media = SubElement(node, "media")
    video = SubElement(media, "video")
    audio = SubElement(media, "audio")
    _picture(SubElement(video, "format"), media_format)
    # Track 0 is the picture, and each channel of sound has one of its own.
    tracks = [SubElement(video, "track"), *_sound_tracks(audio, sequence)]
    paired = sum("premiereTrackType" in track.attrib for track in tracks)
    described: set[str] = set()
    clips: list[dict[int, Element]] = [{} for _ in sequence.items]  # for each item, its element on each track
    for number, track in enumerate(tracks):  # in the file's order, since a file is described where it first appears
        for index, item in enumerate(sequence.items):
            channels = sequence.source(item.clip).format.channels
            channel = number if channels == _STEREO else number - paired
            name = f"clipitem-{index}-{number}"
            if number == 0 and item.has_picture:
                clips[index][number] = _item(track, sequence, item, name, 0, described)
            elif 1 <= channel <= channels:
                clips[index][number] = _item(track, sequence, item, name, channel, described)
    places = {element: place for track in tracks for place, element in enumerate(track, 1)}
    for item, elements in zip(sequence.items, clips, strict=True):
        _link(elements, places)
        for offset, status, words in item.markers:
            at = item.clip.position + offset
            _fill(SubElement(node, "marker"), name=words, comment=status, **{"in": at, "out": -1})
    for number in range(1, paired + 1):
        _fill(tracks[number], outputchannelindex=number)
    return as_xml(root)


def _sound_tracks(audio: Element, sequence: EditorSequence) -> list[Element]:
    """Add a stereo pair as Premiere writes one, if a source is stereo, and then plain tracks for the other sources."""
    counts = {source.format.channels for source in sequence.sources}
    tracks = []
    if _STEREO in counts:
        _fill(audio, numOutputChannels=_STEREO)
        outputs = SubElement(audio, "outputs")
        for index in (1, 2):
            group = _fill(SubElement(outputs, "group"), index=index, numchannels=1, downmix=0)
            _fill(SubElement(group, "channel"), index=index)
        for index in (0, 1):
            pair = {"currentExplodedTrackIndex": str(index), "totalExplodedTrackCount": "2"}
            tracks.append(SubElement(audio, "track", pair, premiereTrackType="Stereo"))
    return tracks + [SubElement(audio, "track") for _ in range(max(counts - {_STEREO}, default=0))]


def _link(elements: dict[int, Element], places: dict[Element, int]) -> None:
    """Make the picture and the channels of one clip move together."""
    for element in elements.values():
        for number, other in elements.items():
            link = _fill(
                SubElement(element, "link"),
                linkclipref=other.get("id"),
                mediatype="audio" if number else "video",
                trackindex=number or 1,
                clipindex=places[other],
            )
            if other.get("premiereChannelType") == "stereo":
                _fill(link, groupindex=1)


def _fill(element: Element, **children: object) -> Element:
    """Add a child element with text for each keyword, and return the element."""
    for tag, value in children.items():
        SubElement(element, tag).text = str(value)
    return element


def _rate(parent: Element, rate: Fraction) -> None:
    _fill(SubElement(parent, "rate"), timebase=round(rate), ntsc="TRUE" if rate.denominator == 1001 else "FALSE")


def _timecode(parent: Element, rate: Fraction, frame: int, drop_frame: bool) -> None:
    element = SubElement(parent, "timecode")
    _rate(element, rate)
    _fill(
        element,
        string=format_timecode(frame, rate, drop_frame),
        frame=frame,
        displayformat="DF" if drop_frame else "NDF",
    )


def _picture(parent: Element, media_format: MediaFormat) -> None:
    element = SubElement(parent, "samplecharacteristics")
    _rate(element, media_format.rate)
    _fill(
        element,
        width=media_format.width or DEFAULT_WIDTH,
        height=media_format.height or DEFAULT_HEIGHT,
        pixelaspectratio="square",
    )


def _item(
    track: Element, sequence: EditorSequence, part: SequenceItem, name: str, channel: int, described: set[str]
) -> Element:
    """Add a clip item. Channel 0 is the picture. In and out count from the file's start, at the sequence's rate."""
    clip = part.clip
    source = sequence.source(clip)
    rate = sequence.format.rate
    item = _fill(
        SubElement(track, "clipitem", id=name),
        name=sequence.file_name(source),
        enabled="TRUE",
        duration=sequence.media_frames(source, rate),
    )
    _rate(item, rate)
    first = sequence.in_point(part, rate)
    _fill(item, start=clip.position, end=clip.end, **{"in": first, "out": first + clip.length})
    file = SubElement(item, "file", id=f"file-{source.video_id}")
    if source.video_id not in described:
        described.add(source.video_id)
        _file(file, sequence, source)
    if channel and source.format.channels == _STEREO:
        item.set("premiereChannelType", "stereo")
    if channel:
        _fill(SubElement(item, "sourcetrack"), mediatype="audio", trackindex=channel)
    if channel and clip.gain_db:
        effect = SubElement(SubElement(item, "filter"), "effect")
        _fill(effect, name="Audio Levels", effectid="audiolevels", effecttype="audiolevels", mediatype="audio")
        _fill(
            SubElement(effect, "parameter"), parameterid="level", name="Level", value=f"{10 ** (clip.gain_db / 20):.5f}"
        )
    return item


def _file(file: Element, sequence: EditorSequence, source: EditSource) -> None:
    media_format = source.format
    _fill(
        file,
        name=sequence.file_name(source),
        pathurl=sequence.urls[source.video_id].replace("file:///", "file://localhost/"),
    )
    _rate(file, media_format.rate)
    _fill(file, duration=sequence.media_frames(source, media_format.rate))
    _timecode(file, media_format.rate, first_frame(media_format), is_drop_frame(media_format))
    media = SubElement(file, "media")
    if media_format.width:
        _picture(SubElement(media, "video"), media_format)
    if media_format.channels:
        audio = SubElement(media, "audio")
        _fill(SubElement(audio, "samplecharacteristics"), depth=16, samplerate=media_format.sample_rate)
        _fill(audio, channelcount=media_format.channels)
