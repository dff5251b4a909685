"""Telling a caption file's format by its content, and reading it into cues."""

import html
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

from video_context.core.clock import precise
from video_context.sources.captions import cue_blocks, substation, ttml
from video_context.sources.captions.cues import TIME, Cue

logger = logging.getLogger(__name__)

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,40}m")  # left in captions that were saved from a terminal
_MPEG_CLOCK_SECONDS = 2**33 / 90_000  # after which an HLS stream's time starts again
_RUBY_ANNOTATION = {"2", "4", "5"}  # srv3 pens for readings above a word, and the brackets around them
_SIGNATURE_CHARACTERS = 4096  # within which a file shows its format
_LATEST_SECONDS = 1e10  # Live streams count from 1970, which this still allows.


def _vtt(text: str) -> Iterator[Cue]:
    """Yield the cues of a WebVTT file. In an HLS stream, whole turns of the MPEG clock are taken off their times."""
    wraps = "X-TIMESTAMP-MAP" in text[:200]
    for cue in cue_blocks.read(text, "vtt"):
        skipped = cue.start - cue.start % _MPEG_CLOCK_SECONDS if wraps else 0
        yield Cue(cue.start - skipped, cue.end - skipped, cue.markup)


def _youtube_cue(start_ms: float, length_ms: float, parts: list[tuple[float | None, str]]) -> Cue:
    """Return a cue made of pieces of text, each with its offset in milliseconds if it has one."""
    markup = []
    for offset_ms, words in parts:
        if offset_ms is not None:
            markup.append(f"<{precise(max(0, start_ms + offset_ms) / 1000)}>")
        markup.append(html.escape(words))
    return Cue(start_ms / 1000, (start_ms + length_ms) / 1000, "".join(markup))


def _json3(text: str) -> Iterator[Cue]:
    for event in json.loads(text)["events"]:
        parts = [(part.get("tOffsetMs"), part.get("utf8", "")) for part in event.get("segs", [])]
        yield _youtube_cue(event.get("tStartMs", 0), event.get("dDurationMs", 0), parts)


def _srv3(text: str) -> Iterator[Cue]:
    root = ElementTree.fromstring(text)
    ruby_pens = {pen.get("id") for pen in root.iter("pen") if pen.get("rb") in _RUBY_ANNOTATION}
    for line in root.iter("p"):
        parts: list[tuple[float | None, str]] = [(None, line.text or "")]
        for span in line:
            if span.get("p") not in ruby_pens:
                offset_ms = float(span.attrib["t"]) if "t" in span.attrib else None
                parts.append((offset_ms, span.text or ""))
            if span.tag == "br":
                parts.append((None, "\n"))
            parts.append((None, span.tail or ""))
        yield _youtube_cue(float(line.get("t", 0)), float(line.get("d", 0)), parts)


class _CaptionFormat(NamedTuple):
    name: str
    signature: str  # a pattern that the opening of such a file holds
    read: Callable[[str], Iterable[Cue]]


# The first whose signature is found is used. Captions are often saved under another format's extension.
_FORMATS = [
    _CaptionFormat("json3", r"\A\{", _json3),
    _CaptionFormat("srv3", r"\A(?=<)[\s\S]*<timedtext", _srv3),
    _CaptionFormat("TTML", r"\A<", ttml.read),
    _CaptionFormat("WebVTT", r"(?im)^[ \t]*WEBVTT", _vtt),
    _CaptionFormat("ASS", r"(?im)^[ \t]*\[(?:script info|events)\]", substation.read),
    _CaptionFormat("SRT", rf"(?m)-->|^[ \t]*{TIME}[ \t]*[-–—=>→]", partial(cue_blocks.read, dialect="srt")),
    _CaptionFormat("SBV", rf"(?m)^[ \t]*{TIME}[ \t,;]+\d+:\d", partial(cue_blocks.read, dialect="sbv")),
]


def cues(text: str) -> list[Cue]:
    """Return the cues of a file in any known format, with finite times from 0. Raise ValueError if it is unreadable."""
    # Two returns before a line feed come from converting a Windows file's line ends twice.
    text = re.sub(r"\r{1,2}\n|\r", "\n", text).lstrip("\ufeff")
    text = _COLOUR_CODE.sub("", text)
    opening = text.lstrip()[:_SIGNATURE_CHARACTERS]
    if opening.startswith("<"):
        # XML allows nothing before its declaration. Elsewhere, blank lines count in an error's line number.
        text = text.lstrip()
    for caption_format in _FORMATS:
        if re.search(caption_format.signature, opening):
            logger.debug("The captions are read as %s, going by their content.", caption_format.name)
            try:
                return [_checked(cue) for cue in caption_format.read(text)]
            except (ExpatError, ElementTree.ParseError) as error:
                raise ValueError(f"its XML is broken: {error}") from error
            except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
                raise ValueError(f"a field is missing or has a wrong value: {error}") from error
    if not opening:
        raise ValueError("it is empty")
    if "\0" in opening:
        raise ValueError("it is not text, or is UTF-16 without a byte order mark; save it as UTF-8")
    raise ValueError("it is in no known caption format")


def _checked(cue: Cue) -> Cue:
    if not (abs(cue.start) < _LATEST_SECONDS and abs(cue.end) < _LATEST_SECONDS):  # NaN fails this too.
        raise ValueError(f"a cue has impossible times, {cue.start:g} to {cue.end:g} s")
    return Cue(max(0.0, cue.start), max(0.0, cue.end), cue.markup)
