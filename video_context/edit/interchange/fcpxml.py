"""Final Cut Pro's XML, version 1.9, which Resolve reads too."""

from fractions import Fraction
from xml.etree.ElementTree import Element, SubElement

from video_context.core.records import MediaFormat
from video_context.edit.interchange.sequence import Item, Sequence, as_xml, is_drop_frame, start_time
from video_context.edit.timeline import Source

_AUDIO_RATES = {32_000: "32k", 44_100: "44.1k", 88_200: "88.2k", 96_000: "96k"}
_CONFORMABLE = {"23.98", "24", "25", "29.97", "30", "47.95", "48", "50", "59.94", "60"}


def write(sequence: Sequence) -> str:
    root, form = Element("fcpxml", version="1.9"), sequence.format
    resources = SubElement(root, "resources")
    _format(resources, "r0", form)
    assets = {
        source.video_id: _asset(resources, sequence, source, number)
        for number, source in enumerate(sequence.sources, 1)
    }
    project = SubElement(
        SubElement(SubElement(root, "library"), "event", name=sequence.name), "project", name=sequence.name
    )
    facts = {
        "format": "r0",
        "duration": _time(sequence.length / form.rate, form.rate),
        "tcStart": "0s",
        "tcFormat": "DF" if sequence.drop_frame else "NDF",
        "audioLayout": "mono" if form.channels == 1 else "stereo",
        "audioRate": _AUDIO_RATES.get(form.sample_rate, "48k"),
    }
    spine, position = SubElement(SubElement(project, "sequence", facts), "spine"), 0
    for item in sequence.items:
        clip = item.clip
        if clip.position > position:
            offset, duration = (_time(frames / form.rate, form.rate) for frames in (position, clip.position - position))
            SubElement(spine, "gap", name="Gap", offset=offset, start="0s", duration=duration)
        _clip(spine, sequence, item, assets[clip.video_id])
        position = clip.end
    return as_xml(root)


def _time(seconds: Fraction | float, rate: Fraction) -> str:
    """In whole frames, or Final Cut moves it."""
    frames = round(seconds * rate)
    return f"{frames * rate.denominator}/{rate.numerator}s" if frames else "0s"


def _format(resources: Element, name: str, form: MediaFormat) -> None:
    size = {"width": str(form.width or 1920), "height": str(form.height or 1080)}
    SubElement(resources, "format", size, id=name, frameDuration=_time(1 / form.rate, form.rate))


def _asset(resources: Element, sequence: Sequence, source: Source, number: int) -> str:
    form, facts = source.format, dict[str, str]()
    if form.width:
        _format(resources, f"r{2 * number - 1}", form)
        facts |= {"hasVideo": "1", "format": f"r{2 * number - 1}"}
    if form.channels:
        facts |= {
            "hasAudio": "1",
            "audioSources": "1",
            "audioChannels": str(form.channels),
            "audioRate": str(form.sample_rate),
        }
    facts |= {
        "start": _time(start_time(form), form.rate),
        "duration": _time(sequence.ends[source.video_id].whole, form.rate),
    }
    asset = SubElement(resources, "asset", facts, id=f"r{2 * number}", name=sequence.file_name(source))
    SubElement(asset, "media-rep", kind="original-media", src=sequence.urls[source.video_id])
    return f"r{2 * number}"


def _clip(spine: Element, sequence: Sequence, item: Item, asset: str) -> None:
    clip = item.clip
    source, rate = sequence.source(clip), sequence.format.rate
    form = source.format
    start = start_time(form) + sequence.in_point(item, form.rate) / form.rate
    times = {
        "offset": _time(clip.position / rate, rate),
        "start": _time(start, form.rate),
        "duration": _time(clip.length / rate, rate),
    }
    element = SubElement(
        spine,
        "asset-clip",
        times,
        ref=asset,
        name=sequence.file_name(source),
        tcFormat="DF" if is_drop_frame(form) else "NDF",
    )
    if form.width and not item.has_picture:
        element.set("srcEnable", "audio")
    if clip.reason:
        SubElement(element, "note").text = clip.reason
    if form.rate != rate and (label := f"{float(form.rate):.4g}") in _CONFORMABLE:
        SubElement(element, "conform-rate", scaleEnabled="0", srcFrameRate=label)
    if form.channels and (clip.gain_db or clip.fade_in or clip.fade_out):
        volume = SubElement(element, "adjust-volume", amount=f"{clip.gain_db:g}dB")
        if fades := [
            (tag, seconds) for tag, seconds in (("fadeIn", clip.fade_in), ("fadeOut", clip.fade_out)) if seconds
        ]:
            amount = SubElement(volume, "param", name="amount")
            for tag, seconds in fades:
                SubElement(amount, tag, type="linear", duration=_time(seconds, rate))
    for offset, status, words in item.markers:
        SubElement(
            element,
            "marker",
            start=_time(start + offset / rate, form.rate),
            duration=_time(1 / form.rate, form.rate),
            value=words,
            note=status,
        )
