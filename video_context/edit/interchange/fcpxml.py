"""Final Cut Pro's XML, version 1.9, which Resolve reads too."""

from fractions import Fraction
from xml.etree.ElementTree import Element, SubElement

from video_context.core.records import MediaFormat
from video_context.edit.interchange.sequence import DEFAULT_HEIGHT, DEFAULT_WIDTH, EditorSequence, SequenceItem, as_xml
from video_context.edit.interchange.timecode import is_drop_frame, start_time
from video_context.edit.timeline import EditSource

_AUDIO_RATES = {32_000: "32k", 44_100: "44.1k", 88_200: "88.2k", 96_000: "96k"}
_CONFORMABLE = {"23.98", "24", "25", "29.97", "30", "47.95", "48", "50", "59.94", "60"}


def write(sequence: EditorSequence) -> str:
    """Return the sequence as an FCPXML document."""
    root = Element("fcpxml", version="1.9")
    media_format = sequence.format
    resources = SubElement(root, "resources")
    _format(resources, "r0", media_format)
    assets = {
        source.video_id: _asset(resources, sequence, source, number)
        for number, source in enumerate(sequence.sources, 1)
    }
    project = SubElement(
        SubElement(SubElement(root, "library"), "event", name=sequence.name), "project", name=sequence.name
    )
    attributes = {
        "format": "r0",
        "duration": _time(sequence.length / media_format.rate, media_format.rate),
        "tcStart": "0s",
        "tcFormat": "DF" if sequence.drop_frame else "NDF",
        "audioLayout": "mono" if media_format.channels == 1 else "stereo",
        "audioRate": _AUDIO_RATES.get(media_format.sample_rate, "48k"),
    }
    spine = SubElement(SubElement(project, "sequence", attributes), "spine")
    position = 0
    for item in sequence.items:
        clip = item.clip
        if clip.position > position:
            offset, duration = (
                _time(frames / media_format.rate, media_format.rate) for frames in (position, clip.position - position)
            )
            SubElement(spine, "gap", name="Gap", offset=offset, start="0s", duration=duration)
        _clip(spine, sequence, item, assets[clip.video_id])
        position = clip.end
    return as_xml(root)


def _time(seconds: Fraction | float, rate: Fraction) -> str:
    """Return a time as a fraction of seconds. It must be whole frames, or Final Cut moves it."""
    frames = round(seconds * rate)
    return f"{frames * rate.denominator}/{rate.numerator}s" if frames else "0s"


def _format(resources: Element, name: str, media_format: MediaFormat) -> None:
    size = {"width": str(media_format.width or DEFAULT_WIDTH), "height": str(media_format.height or DEFAULT_HEIGHT)}
    SubElement(resources, "format", size, id=name, frameDuration=_time(1 / media_format.rate, media_format.rate))


def _asset(resources: Element, sequence: EditorSequence, source: EditSource, number: int) -> str:
    """Add a source and its format to the resources, and return its id there."""
    media_format = source.format
    attributes: dict[str, str] = {}
    if media_format.width:
        _format(resources, f"r{2 * number - 1}", media_format)
        attributes |= {"hasVideo": "1", "format": f"r{2 * number - 1}"}
    if media_format.channels:
        attributes |= {
            "hasAudio": "1",
            "audioSources": "1",
            "audioChannels": str(media_format.channels),
            "audioRate": str(media_format.sample_rate),
        }
    attributes |= {
        "start": _time(start_time(media_format), media_format.rate),
        "duration": _time(sequence.ends[source.video_id].whole, media_format.rate),
    }
    asset = SubElement(resources, "asset", attributes, id=f"r{2 * number}", name=sequence.file_name(source))
    SubElement(asset, "media-rep", kind="original-media", src=sequence.urls[source.video_id])
    return f"r{2 * number}"


def _clip(spine: Element, sequence: EditorSequence, item: SequenceItem, asset: str) -> None:
    clip = item.clip
    source = sequence.source(clip)
    rate = sequence.format.rate
    media_format = source.format
    start = start_time(media_format) + sequence.in_point(item, media_format.rate) / media_format.rate
    times = {
        "offset": _time(clip.position / rate, rate),
        "start": _time(start, media_format.rate),
        "duration": _time(clip.length / rate, rate),
    }
    element = SubElement(
        spine,
        "asset-clip",
        times,
        ref=asset,
        name=sequence.file_name(source),
        tcFormat="DF" if is_drop_frame(media_format) else "NDF",
    )
    if media_format.width and not item.has_picture:
        element.set("srcEnable", "audio")
    if clip.reason:
        SubElement(element, "note").text = clip.reason
    label = f"{float(media_format.rate):.4g}"
    if media_format.rate != rate and label in _CONFORMABLE:
        SubElement(element, "conform-rate", scaleEnabled="0", srcFrameRate=label)
    if media_format.channels and (clip.gain_db or clip.fade_in or clip.fade_out):
        volume = SubElement(element, "adjust-volume", amount=f"{clip.gain_db:g}dB")
        if clip.fade_in or clip.fade_out:
            amount = SubElement(volume, "param", name="amount")
            for tag, seconds in (("fadeIn", clip.fade_in), ("fadeOut", clip.fade_out)):
                if seconds:
                    SubElement(amount, tag, type="linear", duration=_time(seconds, rate))
    for offset, status, words in item.markers:
        SubElement(
            element,
            "marker",
            start=_time(start + offset / rate, media_format.rate),
            duration=_time(1 / media_format.rate, media_format.rate),
            value=words,
            note=status,
        )
