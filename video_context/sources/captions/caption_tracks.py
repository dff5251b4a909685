"""From a caption file or track to segments: each word once, with its time and speaker."""

import codecs
import html
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from video_context.core import limits, text
from video_context.core.records import Segment, Word
from video_context.core.segments import tidy
from video_context.media import subtitle_tracks
from video_context.sources.captions import formats, speaker_labels, substation
from video_context.sources.captions.cues import Cue, seconds, srt_markup

_TIMESTAMP = re.compile(r"<((?:\d{1,7}:)?\d\d:\d\d\.\d{3})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?(?:\s([^<>]*+))?>")
_TAG = re.compile(r"<rt\b[^<>]*>[^<]*(?=</r)|<(?! \S)[^<>]*(?:>|\Z)|<(?=<)")
_TOUCHING_SECONDS = 0.05
_LONGEST_WORD_SECONDS = 2


TrackContent = tuple[list[Segment], str | None]  # with the encoding, where it had to be worked out


class CaptionTrack(NamedTuple):
    name: str
    language: str | None
    aside: bool  # forced or commentary: not the programme's own words
    rank: int  # among tracks in the right language, the lowest is used
    read: Callable[[], TrackContent]


def read_file(path: Path) -> TrackContent:
    """The segments of a caption file, and its encoding. One whose name does not start with "utf" is a guess."""
    import chardetng_py
    import webencodings

    limits.check(
        "The size of the caption file in bytes", path.stat().st_size, limits.CAPTION_BYTES, "Split or remove it."
    )
    data = path.read_bytes()
    guess = chardetng_py.detect(data, allow_utf8=True).lower()
    # This decodes as a browser does, where a byte order mark overrides the guess.
    decoded, encoding = webencodings.decode(data, webencodings.Encoding(guess, codecs.lookup(guess)), errors="strict")
    return segments(formats.cues(decoded)), encoding.name


def read_track(path: Path, index: int) -> TrackContent:
    cues = []
    for start, end, markup, payload in subtitle_tracks.events(path, index):
        if markup == "ass":
            fields = payload.split(",", 8)
            payload = substation.markup(fields[-1], fields[3] if len(fields) == 9 else "")
        cues.append(Cue(start, end, srt_markup(payload) if markup == "srt" else payload))
    return segments(cues), None


def segments(cues: list[Cue]) -> list[Segment]:
    cues = sorted((cue for cue in cues if _plain(cue.markup)), key=lambda cue: cue.start)
    found: list[Segment] = []
    for cue in _unrolled(speaker_labels.from_bracketed_lines(cues)):
        for segment in _voices(cue):
            if not any(_is_layer_of(earlier, segment) for earlier in found[-8:]):
                found.append(segment)
    return tidy(speaker_labels.from_prefixes(found))


def _plain(markup: str) -> str:
    return text.join([text.clean(line) for line in html.unescape(_TAG.sub("", markup)).split("\n")])


def _is_layer_of(earlier: Segment, later: Segment) -> bool:
    """Styled subtitles draw one line several times over, for an outline or a shadow."""
    same_time = (
        abs(earlier.start - later.start) < _TOUCHING_SECONDS and abs(earlier.end - later.end) < _TOUCHING_SECONDS
    )
    return same_time and earlier.end > earlier.start and earlier[2:4] == later[2:4]


def _unrolled(cues: list[Cue]) -> list[Cue]:
    """Drop the lines that rolling captions repeat as they scroll. Other captions keep every repetition."""
    if not cues:
        return []
    lines = [[line for line in cue.markup.split("\n") if _plain(line)] for cue in cues]
    repeats = [0] + [
        _repeated(before, after) if cue.start - earlier.end < _TOUCHING_SECONDS else 0
        for (earlier, before), (cue, after) in pairwise(zip(cues, lines, strict=True))
    ]
    several = [count > 0 for count, cue_lines in zip(repeats, lines, strict=True) if len(cue_lines) > 1]
    word_timed = any(_TIMESTAMP.search(cue.markup) for cue in cues)
    if sum(several) < max(1 if word_timed else 2, len(several) / 2):
        return cues
    return [
        cue._replace(markup="\n".join(cue_lines[count:]))
        for cue, cue_lines, count in zip(cues, lines, repeats, strict=True)
    ]


def _repeated(before: list[str], after: list[str]) -> int:
    """How many of a cue's first lines are the last lines of the cue before. Its own last line is new."""
    for count in range(min(len(before), max(1, len(after) - 1), 4), 0, -1):
        if all(
            _plain(old) == _plain(new) and not _TIMESTAMP.search(new)
            for old, new in zip(before[-count:], after, strict=False)
        ):
            return count
    return 0


def _voices(cue: Cue) -> Iterator[Segment]:
    pieces = _VOICE.split(cue.markup)
    for speaker, markup in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        if said := _plain(markup):
            words = _timed_words(markup, cue)
            end = words[-1].end if words else cue.end
            name = text.clean(html.unescape(speaker or ""))[: speaker_labels.LONGEST_NAME]
            yield Segment(cue.start, end, said, name or None, words if "".join(w.text for w in words) == said else ())


def _timed_words(markup: str, cue: Cue) -> tuple[Word, ...]:
    pieces = _TIMESTAMP.split(markup)
    if len(pieces) == 1:
        return ()
    starts = [cue.start, *(min(max(seconds(t) or 0, cue.start), max(cue.start, cue.end)) for t in pieces[1::2])]
    timed, spaced = list[tuple[float, str]](), False
    for start, piece in zip(starts, pieces[::2], strict=True):
        raw = html.unescape(_TAG.sub("", piece))
        if word := text.clean(raw):
            timed.append((start, " " * bool(timed and (spaced or raw[0].isspace())) + word))
        spaced = raw[-1:].isspace() or (spaced and not word)
    ends = [start for start, _ in timed[1:]] + [cue.end]
    return tuple(
        Word(start, max(start, min(end, start + _LONGEST_WORD_SECONDS * text.word_count(word))), word)
        for (start, word), end in zip(timed, ends, strict=False)
    )
