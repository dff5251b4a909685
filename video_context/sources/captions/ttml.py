"""TTML and DFXP: the timed paragraphs of every division."""

import html
import re
from typing import NamedTuple
from xml.parsers import expat

from video_context.core import clock
from video_context.sources.captions.cues import Cue, time_error

_CLOCK = re.compile(r"(\d{1,6}):(\d\d?):(\d\d?)(?:[.,](\d{1,9})|:(\d{1,3})(?:\.\d{1,9})?)?")
_OFFSET = re.compile(r"(\d{1,18}(?:\.\d{1,18})?)(h|ms|m|s|f|t|)")
_CDATA_OR_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?:#?\w{1,32};)?", re.DOTALL)
_UNSPOKEN = {"head", "metadata"}
_RUBY_ANNOTATION = {"text", "textContainer", "delimiter"}  # readings above a word, and the brackets around them
_DEFAULT_FRAME_RATE = 30


class _Element(NamedTuple):
    name: str
    start: float
    end: float | None
    language: str | None
    spoken: bool


def read(text: str) -> list[Cue]:
    """Return a file's cues. Where it holds several languages, only those in the first are returned."""
    # Without namespaces, since real files use prefixes that they never declare.
    parser = expat.ParserCreate()
    reader = _Reader(parser)
    parser.Parse(_CDATA_OR_ENTITY.sub(_as_xml, text), True)
    if not reader.cues:
        return []
    first_language, _ = reader.cues[0]
    return [cue for language, cue in reader.cues if language == first_language]


def _as_xml(match: re.Match[str]) -> str:
    """Return an HTML entity or a bare ampersand, which real files hold, as valid XML. CDATA is left alone."""
    return match[0] if match[0].startswith("<") else html.escape(html.unescape(match[0]))


class _Reader:
    """Collects cues from the parser's events. An element's times count from its parent's start."""

    def __init__(self, parser: expat.XMLParserType) -> None:
        self.cues: list[tuple[str | None, Cue]] = []
        self._parser = parser
        self._open = [_Element("", 0.0, None, None, spoken=True)]
        self._seconds_per = {"h": 3600.0, "m": 60.0, "s": 1.0, "": 1.0, "ms": 0.001}
        self._words: list[str] = []
        self._timed_spans: list[_Element] = []
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text

    def _start(self, tag: str, prefixed: dict[str, str]) -> None:
        name = tag.rpartition(":")[2]
        attributes = {key.rpartition(":")[2]: value for key, value in prefixed.items()}
        parent = self._open[-1]
        if len(self._open) == 1:
            self._set_rates(attributes)
        start = parent.start + self._seconds(attributes.get("begin", "0"))
        end = parent.end
        if "end" in attributes:
            end = parent.start + self._seconds(attributes["end"])
        elif "dur" in attributes:
            end = start + self._seconds(attributes["dur"])
        language = attributes.get("lang", parent.language) if name in ("tt", "body", "div") else parent.language
        spoken = parent.spoken and name not in _UNSPOKEN and attributes.get("ruby") not in _RUBY_ANNOTATION
        self._open.append(_Element(name, start, end, language, spoken))
        if name == "p":
            self._words = []
            self._timed_spans = []
        elif name == "br":
            self._words.append("\n")
        elif name == "span" and "begin" in attributes:
            self._timed_spans.append(self._open[-1])

    def _text(self, text: str) -> None:
        if self._open[-1].spoken:
            self._words.append(text.replace("\n", " "))

    def _end(self, _tag: str) -> None:
        element = self._open.pop()
        if element.name != "p" or not element.spoken:
            return
        start = element.start
        end = element.end
        if end is None and self._timed_spans:
            start = self._timed_spans[0].start
            end = self._timed_spans[-1].end
        markup = html.escape("".join(self._words))
        self.cues.append((element.language, Cue(start, start if end is None else end, markup)))
        self._words = []

    def _set_rates(self, attributes: dict[str, str]) -> None:
        numerator, denominator = attributes.get("frameRateMultiplier", "1 1").replace(":", " ").split()
        frame_rate = float(attributes.get("frameRate", _DEFAULT_FRAME_RATE)) * int(numerator) / int(denominator)
        tick_rate = float(attributes.get("tickRate", frame_rate if "frameRate" in attributes else 1))
        self._seconds_per |= {"f": 1 / frame_rate, "t": 1 / tick_rate}

    def _seconds(self, time: str) -> float:
        if offset := _OFFSET.fullmatch(time.strip()):
            return float(offset[1]) * self._seconds_per[offset[2]]
        if match := _CLOCK.fullmatch(time.strip()):
            hours, minutes, seconds, fraction, frames = match.groups("0")
            whole = clock.from_fields([int(hours), int(minutes), int(seconds)])
            return whole + float(f"0.{fraction}") + int(frames) * self._seconds_per["f"]
        raise time_error(self._parser.CurrentLineNumber, time)
