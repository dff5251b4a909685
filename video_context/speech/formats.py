"""Caption formats, each read into cues whose text is in WebVTT's markup."""

import html
import io
import json
import re
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from video_context.clock import precise


class Cue(NamedTuple):
    start: float
    end: float
    markup: str


_CLOCK = r"(?:\d+:)?\d+:\d+(?:[,.]\d+)?"
_SRT_TIMES = re.compile(rf"^ *({_CLOCK})? *--> *({_CLOCK})?(?: +X1:.*)? *$", re.MULTILINE)
_SRT_UNTIMED = re.compile(r"(?<=\n\n)(\d+\n)(?=.*\S)(?!.*-->)")
_SRT_STYLE = re.compile(r"</?(?:[biusp]|font|span)(?: [^<>]*=[^<>]*)?>|\{\\[^{}]*\}", re.IGNORECASE)
_MPEG_CLOCK_SECONDS = 2**33 / 90_000  # after which an HLS stream's time starts again
_RUBY_ANNOTATION = {"2", "4", "5"}  # srv3 pens for readings above a word, and the brackets around them


def seconds(clock: str) -> float:
    return float(sum(float(part) * 60**place for place, part in enumerate(clock.replace(",", ".").split(":")[::-1])))


def srt_markup(text: str) -> str:
    return html.escape(re.sub(r"(?i)<br ?/?>|\\N", "\n", html.unescape(_SRT_STYLE.sub("", text))))


def ass_markup(text: str, speaker: str) -> str:
    from pysubs2 import SSAEvent

    event = SSAEvent(text=text)
    voice = f"<v {html.escape(speaker)}>" if speaker.strip() else ""
    return "" if event.is_drawing else voice + html.escape(event.plaintext)


def _vtt(text: str, kind: str = "vtt") -> Iterator[Cue]:
    import webvtt

    wraps = "X-TIMESTAMP-MAP" in text[:200]
    if kind == "vtt":
        # webvtt-py ends a cue at a line of spaces, which YouTube writes, and needs every time spelt out in full.
        text = re.sub(r"(?m)(-->.*\n)[ \t]+\n(?=.*\S)(?!.*-->)", r"\1", text)
        text = re.sub(
            rf"(?m)^ *({_CLOCK}) *--> *({_CLOCK})",
            lambda m: " --> ".join(precise(seconds(t)) for t in m.groups()),
            text,
        )
    for cue in webvtt.from_buffer(io.StringIO(text), format=kind):
        start, end = seconds(cue.start), seconds(cue.end)
        skipped = start - start % _MPEG_CLOCK_SECONDS if wraps else 0
        yield Cue(start - skipped, end - skipped, cue.raw_text if kind == "vtt" else srt_markup(cue.raw_text))


def _srt(text: str) -> Iterator[Cue]:
    import srt

    last = 0.0

    def spell_out(times: re.Match[str]) -> str:
        """The library misreads short fractions. A cue that lost a time takes the nearest known one."""
        nonlocal last
        start = seconds(times[1]) if times[1] else last
        last = seconds(times[2]) if times[2] else start
        return f"{precise(start)} --> {precise(last)}"

    for cue in srt.parse(_SRT_TIMES.sub(spell_out, _SRT_UNTIMED.sub(r"\1-->\n", text))):
        yield Cue(cue.start.total_seconds(), cue.end.total_seconds(), srt_markup(cue.content))


def _ass(text: str) -> Iterator[Cue]:
    from pysubs2 import SSAFile

    for event in SSAFile.from_string(text):
        if not event.is_comment:
            yield Cue(event.start / 1000, event.end / 1000, ass_markup(event.text, event.name))


def _ttml(text: str) -> Iterator[Cue]:
    from pycaption import DFXPReader

    # The library knows neither prefixed elements nor the older way to write a frame rate's multiplier.
    text = re.sub(r'(frameRateMultiplier="\d+):', r"\1 ", re.sub(r"(</?)tt:", r"\1", text))
    captions = DFXPReader().read(text)
    for cue in captions.get_captions(captions.get_languages()[0]):
        yield Cue(cue.start / 1e6, cue.end / 1e6, html.escape(cue.get_text()))


def _youtube_cue(start_ms: float, length_ms: float, parts: list[tuple[float | None, str]]) -> Cue:
    timed = (
        ("" if offset is None else f"<{precise((start_ms + offset) / 1000)}>") + html.escape(words)
        for offset, words in parts
    )
    return Cue(start_ms / 1000, (start_ms + length_ms) / 1000, "".join(timed))


def _json3(text: str) -> Iterator[Cue]:
    for event in json.loads(text)["events"]:
        parts = [(part.get("tOffsetMs"), part.get("utf8", "")) for part in event.get("segs", [])]
        yield _youtube_cue(event.get("tStartMs", 0), event.get("dDurationMs", 0), parts)


def _srv3(text: str) -> Iterator[Cue]:
    root = ElementTree.fromstring(text)
    asides = {pen.get("id") for pen in root.iter("pen") if pen.get("rb") in _RUBY_ANNOTATION}
    for line in root.iter("p"):
        parts: list[tuple[float | None, str]] = [(None, line.text or "")]
        for span in line:
            if span.get("p") not in asides:
                parts.append((float(span.attrib["t"]) if "t" in span.attrib else None, span.text or ""))
            parts.append((None, ("\n" if span.tag == "br" else "") + (span.tail or "")))
        yield _youtube_cue(float(line.get("t", 0)), float(line.get("d", 0)), parts)


# By content, since captions are often saved under another format's extension.
_READERS: dict[str, Callable[[str], Iterator[Cue]]] = {
    r"\AWEBVTT": _vtt,
    r"\A\{": _json3,
    r"\A<[\s\S]*<timedtext|\A<timedtext": _srv3,
    r"\A<": _ttml,
    r"(?im)^\[(?:script info|events)\]": _ass,
    rf"\A{_CLOCK},{_CLOCK}\n": lambda text: _vtt(text, "sbv"),
    r"-->": _srt,
}
EXTENSIONS = ("json3", "srv3", "vtt", "srt", "ass", "ssa", "ttml", "dfxp", "sbv", "ytt")  # richest first


def cues(text: str) -> list[Cue]:
    text = re.sub(r"\r*\n|\r", "\n", text).lstrip("\ufeff \t\n")
    for signature, read in _READERS.items():
        if re.search(signature, text[:4096]):
            with warnings.catch_warnings(action="ignore"):  # about styling, which is dropped anyway
                return list(read(text))
    raise ValueError("it is in no known caption format")
