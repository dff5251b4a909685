"""Reading a caption file or an embedded track into segments, which hold each word once, with its time and speaker."""

import codecs
import html
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from video_context.core import limits, text
from video_context.core.records import Segment, Word
from video_context.core.segments import tidy
from video_context.media import subtitle_tracks
from video_context.sources.captions import formats, speaker_labels, substation
from video_context.sources.captions.cues import Cue, parse_time, srt_markup

logger = logging.getLogger(__name__)

_TIMESTAMP = re.compile(r"<((?:\d{1,7}:)?\d\d:\d\d\.\d{3})>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?(?:\s([^<>]*+))?>")
_TAG = re.compile(r"<rt\b[^<>]*>[^<]*(?=</r)|<(?! \S)[^<>]*(?:>|\Z)|<(?=<)")


@dataclass(frozen=True)
class CueParameters:
    """How repeated text is recognised in cues, and how their words are timed."""

    tolerance_seconds: float = 0.05  # Times closer than this are the same.
    layers: int = 8  # earlier segments that a segment may be another drawing of
    rolling_lines: int = 4  # that rolling captions show at most
    rolling_share: float = 0.5  # of the cues with several lines, at least, repeat a line in rolling captions
    rolling_cues: int = 2  # that must repeat a line, since one may be real repetition
    word_timed_rolling_cues: int = 1  # the same in captions with timed words
    longest_word_seconds: float = 2  # A word ends no later than this, though the next one may start later.


PARAMETERS = CueParameters()


class TrackContent(NamedTuple):
    """What reading a caption track gives."""

    segments: list[Segment]
    encoding: str | None  # of a file. One whose name does not start with "utf" is a guess.


class CaptionTrack(NamedTuple):
    """A caption file, an embedded track or a site's track, which has not been read yet."""

    name: str  # for messages
    language: str | None
    is_secondary: bool  # forced, commentary or the like, and so not the video's own dialogue
    rank: int  # among tracks in the right language, the lowest is used
    read: Callable[[], TrackContent]


def read_file(path: Path) -> TrackContent:
    """Read a caption file in any known format and encoding. Raise ValueError if it cannot be read."""
    import chardetng_py
    import webencodings

    limits.check(
        "The size of the caption file in bytes", path.stat().st_size, limits.CAPTION_BYTES, "Split or remove it."
    )
    data = path.read_bytes()
    guess = chardetng_py.detect(data, allow_utf8=True).lower()
    # This decodes as a browser does, where a byte order mark overrides the guess.
    decoded, encoding = webencodings.decode(data, webencodings.Encoding(guess, codecs.lookup(guess)), errors="strict")
    logger.debug("%r is decoded as %s; its bytes suggested %s.", path.name, encoding.name, guess)
    return TrackContent(segments(formats.cues(decoded)), encoding.name)


def read_track(path: Path, index: int) -> TrackContent:
    """Read the subtitle stream with that index in a media file."""
    cues = []
    for start, end, syntax, payload in subtitle_tracks.events(path, index):
        if syntax == "ass":
            markup = substation.packet_markup(payload)
        elif syntax == "srt":
            markup = srt_markup(payload)
        else:
            markup = payload
        cues.append(Cue(start, end, markup))
    return TrackContent(segments(cues), None)


def segments(cues: list[Cue]) -> list[Segment]:
    """Return cues as segments in order of time, with their speakers and without repeats that only serve display."""
    cues = sorted((cue for cue in cues if _plain_text(cue.markup)), key=lambda cue: cue.start)
    found: list[Segment] = []
    for cue in _without_rolling_repeats(speaker_labels.from_bracketed_lines(cues)):
        for segment in _split_by_voice(cue):
            if not any(_is_layer_of(earlier, segment) for earlier in found[-PARAMETERS.layers :]):
                found.append(segment)
    return tidy(speaker_labels.from_prefixes(found))


def _plain_text(markup: str) -> str:
    return text.join([text.clean(line) for line in html.unescape(_TAG.sub("", markup)).split("\n")])


def _is_layer_of(earlier: Segment, later: Segment) -> bool:
    """Tell whether a segment draws an earlier one again, as styled subtitles do for an outline or a shadow."""
    return (
        abs(earlier.start - later.start) < PARAMETERS.tolerance_seconds
        and abs(earlier.end - later.end) < PARAMETERS.tolerance_seconds
        and earlier.end > earlier.start
        and earlier.text == later.text
        and earlier.speaker == later.speaker
    )


def _without_rolling_repeats(cues: list[Cue]) -> list[Cue]:
    """Drop the lines that rolling captions repeat as they scroll. Other captions keep every repetition."""
    if not cues:
        return []
    lines = [[line for line in cue.markup.split("\n") if _plain_text(line)] for cue in cues]
    repeats = [0]
    for (earlier, earlier_lines), (cue, cue_lines) in pairwise(zip(cues, lines, strict=True)):
        follows_at_once = cue.start - earlier.end < PARAMETERS.tolerance_seconds
        repeats.append(_count_repeated_lines(earlier_lines, cue_lines) if follows_at_once else 0)
    multi_line = [count for count, cue_lines in zip(repeats, lines, strict=True) if len(cue_lines) > 1]
    repeating = sum(count > 0 for count in multi_line)
    is_word_timed = any(_TIMESTAMP.search(cue.markup) for cue in cues)
    fewest = PARAMETERS.word_timed_rolling_cues if is_word_timed else PARAMETERS.rolling_cues
    needed = max(fewest, PARAMETERS.rolling_share * len(multi_line))
    logger.debug(
        "%d of %d cues with several lines repeat the cue before, and %g must for the captions to count as rolling.",
        repeating,
        len(multi_line),
        needed,
    )
    if repeating < needed:
        return cues
    return [
        cue._replace(markup="\n".join(cue_lines[count:]))
        for cue, cue_lines, count in zip(cues, lines, repeats, strict=True)
    ]


def _count_repeated_lines(before: list[str], after: list[str]) -> int:
    """Return how many of a cue's first lines are the last lines of the cue before. Its own last line is new."""
    most = min(len(before), max(1, len(after) - 1), PARAMETERS.rolling_lines)
    for count in range(most, 0, -1):
        if all(
            _plain_text(old) == _plain_text(new) and not _TIMESTAMP.search(new)
            for old, new in zip(before[-count:], after, strict=False)
        ):
            return count
    return 0


def _split_by_voice(cue: Cue) -> Iterator[Segment]:
    """Yield a segment for each voice in a cue. Its words are timed only if together they spell its text."""
    pieces = _VOICE.split(cue.markup)
    for speaker, markup in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        plain = _plain_text(markup)
        if not plain:
            continue
        words = _timed_words(markup, cue)
        end = words[-1].end if words else cue.end
        if "".join(word.text for word in words) != plain:
            words = ()
        name = text.clean(html.unescape(speaker or ""))[: speaker_labels.LONGEST_NAME]
        yield Segment(cue.start, end, plain, name or None, words)


def _timed_words(markup: str, cue: Cue) -> tuple[Word, ...]:
    """Return the pieces of text between a cue's inline timestamps as words, or nothing if it has none."""
    pieces = _TIMESTAMP.split(markup)
    if len(pieces) == 1:
        return ()
    latest = max(cue.start, cue.end)
    starts = [cue.start]
    starts += [min(max(parse_time(timestamp) or 0, cue.start), latest) for timestamp in pieces[1::2]]
    timed: list[tuple[float, str]] = []
    after_space = False
    for start, piece in zip(starts, pieces[::2], strict=True):
        raw = html.unescape(_TAG.sub("", piece))
        if word := text.clean(raw):
            if timed and (after_space or raw[0].isspace()):
                word = f" {word}"
            timed.append((start, word))
            after_space = False
        if raw[-1:].isspace():
            after_space = True
    ends = [start for start, _ in timed[1:]] + [cue.end]
    words = []
    for (start, word), end in zip(timed, ends, strict=False):
        latest_end = start + PARAMETERS.longest_word_seconds * text.word_count(word)
        words.append(Word(start, max(start, min(end, latest_end)), word))
    return tuple(words)
