"""From what each sample shows to lines stored once, each with where it stood and when."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import zip_longest

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from video_context.core.records import Box, OcrLine, Placement, ScreenLine

_FLICKER_SECONDS = 1.1  # a line that is missed for no longer than this never left
_TYPING_SECONDS = 2.0  # a line that is lengthened within this was only half typed
_GLIMPSE_SECONDS = 0.79  # anything shown for a second is measured as longer than this
_MOVED = 0.35  # line heights
_TIME_OF_DAY = re.compile(r"\d+(?:[:;.]\d\d)*[:;]\d\d(?:[.,]\d+)?")
_CLOCK_LETTERS = 12  # as in "Mon Jan 4 9:41 PM"


class Change(IntEnum):
    NONE = 0
    MINOR = 1  # typing, scrolling or text going away: worth a keyframe once it stops
    NEW_TEXT = 2


@dataclass(eq=False)
class _Run:
    """One stay of a line on screen, over which it may be read more than once."""

    last: OcrLine
    restless: bool
    placements: list[Placement]
    votes: Counter[str] = field(default_factory=Counter)
    confidence: float = 0.0
    searchable: bool = True
    earlier_tick: "_Run | None" = None

    @property
    def text(self) -> str:
        return self.votes.most_common(1)[0][0]

    @property
    def seconds(self) -> float:
        return self.placements[-1].end - self.placements[0].start


class Ledger:
    def __init__(self) -> None:
        self._runs: list[_Run] = []
        self._open: list[tuple[object, _Run]] = []
        self._recent: list[_Run] = []

    def record(self, time: float, shown: list[tuple[object, OcrLine, bool]]) -> Change:
        """`shown` has, for each line, a key that is the same while the line is, and whether it was read in motion."""
        before, self._open, fresh, change = self._open, [], [], Change.NONE
        self._extend(before, time)
        for key, reading, restless in shown:
            if same := [entry for entry in before if entry[0] is key]:
                entry = min(same, key=lambda entry: _distance(entry[1].last.box, reading.box))
                before.remove(entry)
                change = max(change, self._continue(key, entry[1], reading, time))
            else:
                fresh.append((key, reading, restless))
        ended = [run for _, run in before]
        self._recent = [run for run in self._recent if time - run.placements[-1].end <= _FLICKER_SECONDS] + ended
        for key, reading, restless in fresh:
            change = max(change, self._appear(key, reading, restless, time))
        if any(run.searchable and not run.earlier_tick and run in self._recent for run in ended):
            change = max(change, Change.MINOR)
        return change

    def _appear(self, key: object, reading: OcrLine, restless: bool, time: float) -> Change:
        again = [run for run in self._recent if _is_same_line(run, reading, restless)]
        if again:
            run = min(again, key=lambda run: _distance(run.last.box, reading.box))
            self._recent.remove(run)
            for other in self._recent:  # It is back, so what stood in its place was the same line, obscured.
                if other.placements[0].start >= run.placements[-1].end and _is_misreading(other, run):
                    other.searchable = False
            change = self._continue(key, run, reading, time)
        else:
            run = _Run(reading, restless, [Placement(time, time, reading.box)], Counter({reading.text: 0}))
            self._runs.append(run)
            self._open.append((key, run))
            change = self._succeed(run)
        run.votes[reading.text] += round(1000 * reading.confidence**8 * (1 if restless else 3))
        run.confidence, run.restless = max(run.confidence, reading.confidence), run.restless and restless
        return change

    def _succeed(self, run: _Run) -> Change:
        """See whether a new line only lengthens the one before it, or is the next tick of a clock."""
        for old in self._recent:
            if _distance(old.last.box, run.last.box) < 1:
                if _is_tick(old, run):
                    run.earlier_tick = old
                    if old.earlier_tick:
                        run.searchable = old.searchable = old.earlier_tick.searchable = False
                    self._recent.remove(old)
                    return Change.NONE if old.earlier_tick else Change.NEW_TEXT
                if _is_lengthened(old.last.text, run.last.text):
                    old.searchable &= old.seconds > _TYPING_SECONDS
                    return Change.MINOR
        if any(_is_variant(old, run) for old in self._recent):
            return Change.MINOR
        return Change.NEW_TEXT if len(_letters(run.last.text)) > 2 else Change.MINOR

    def _continue(self, key: object, run: _Run, reading: OcrLine, time: float) -> Change:
        self._open.append((key, run))
        run.last, placed = reading, run.placements[-1]
        run.placements[-1] = placed._replace(end=time)
        if _distance(placed.box, reading.box) < _MOVED:
            return Change.NONE
        run.placements.append(Placement(time, time, reading.box))
        return Change.MINOR if _distance(placed.box, reading.box) > 1 else Change.NONE

    @staticmethod
    def _extend(entries: list[tuple[object, _Run]], time: float) -> None:
        for _, run in entries:
            run.placements[-1] = run.placements[-1]._replace(end=time)

    def close(self, time: float, keyframes: list[float]) -> list[ScreenLine]:
        """Every line, in order of first appearance."""
        self._extend(self._open, time)
        lines: dict[str, ScreenLine] = {}
        _hide_passing_forms(self._runs)
        for run in self._runs:
            text = run.text
            glimpsed = run.restless and run.seconds < 1 and run.confidence < 0.9
            searchable = run.searchable and not glimpsed and len(_letters(text).encode()) > 1
            placements = [p for p in run.placements if searchable or _holds_one(p, keyframes)]
            if placements:
                known = lines.get(text, ScreenLine(text, 0, [], False))
                known.placements.extend(placements)
                lines[text] = known._replace(
                    confidence=max(known.confidence, run.confidence), searchable=known.searchable or searchable
                )
        return [line._replace(placements=sorted(line.placements)) for line in lines.values()]


def _hide_passing_forms(runs: list[_Run]) -> None:
    """A line under a pointer, half faded or half typed reads as another line, next to the real one in time."""
    starts = [run.placements[0].start for run in runs]
    for index, earlier in enumerate(runs):
        end = earlier.placements[-1].end
        following = runs[bisect_left(starts, end, index + 1) : bisect_right(starts, end + _FLICKER_SECONDS)]
        for later in following:
            if earlier.restless and earlier.seconds < _GLIMPSE_SECONDS:  # It may have scrolled on since.
                earlier.searchable &= fuzz.ratio(earlier.text, later.text) < 80
            if _distance(earlier.last.box, later.placements[0].box) < 1:
                old, new = _letters(earlier.text), _letters(later.text)
                if earlier.seconds <= _TYPING_SECONDS and _is_typed_on(old, new):
                    earlier.searchable = False
                elif _is_variant(earlier, later):
                    brief, lasting = sorted((earlier, later), key=lambda run: run.seconds)
                    obscured = _is_misreading(brief, lasting) and brief.seconds < min(
                        _FLICKER_SECONDS, lasting.seconds / 3
                    )
                    brief.searchable &= brief.seconds >= _GLIMPSE_SECONDS and not obscured


def _is_variant(a: _Run, b: _Run) -> bool:
    near = _distance(a.last.box, b.last.box) < 1
    return near and _numbers(a.text) == _numbers(b.text) and fuzz.ratio(_letters(a.text), _letters(b.text)) >= 88


def _is_misreading(a: _Run, b: _Run) -> bool:
    """One letter inside one word. "Option A" and "Option B" are two lines."""
    words = [(old, new) for old, new in zip_longest(a.text.split(), b.text.split(), fillvalue="") if old != new]
    return _is_variant(a, b) and len(words) == 1 and len(words[0][0]) > 3 and Levenshtein.distance(*words[0]) == 1


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def _is_typed_on(old: str, new: str) -> bool:
    """The last letter or two may be misread under the cursor."""
    return len(new) > len(old) > 2 and not old[-1].isdigit() and fuzz.ratio(old, new[: len(old)]) >= 85


def _holds_one(placement: Placement, times: list[float]) -> bool:
    return bisect_left(times, placement.start) < bisect_left(times, placement.end)


def _distance(a: Box, b: Box) -> float:
    """Between the left ends of two lines, in line heights. Widths count double, as most frames are wide."""
    return max(2 * abs(a[0] - b[0]), abs(a[1] + a[3] - b[1] - b[3]) / 2) / max(a[3] - a[1], b[3] - b[1], 1e-6)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _is_same_line(run: _Run, reading: OcrLine, restless: bool) -> bool:
    old, new = run.last.text, reading.text
    if old.replace(" ", "").rstrip("|_■█") == new.replace(" ", "").rstrip("|_■█"):  # but for a cursor
        return True
    # Only a reading made in motion is taken for a misreading, and never when a number differs.
    return (
        (restless or run.restless)
        and abs(len(old) - len(new)) <= 1
        and _numbers(old) == _numbers(new)
        and not _is_lengthened(old, new)
        and fuzz.ratio(old, new) >= 93
        and min(run.last.confidence, reading.confidence) < 0.985
    )


def _is_lengthened(old: str, new: str) -> bool:
    old, new = _letters(old), _letters(new)
    if len(new) <= len(old) or (old[-1:].isdigit() and new[len(old)].isdigit() and new[len(old) :].isdigit()):
        return False
    return new.startswith(old) or (len(old) > 3 and not old[-1].isdigit() and new.startswith(old[:-1]))


def _is_tick(old: _Run, new: _Run) -> bool:
    (before, had), (after, has) = (_TIME_OF_DAY.subn("", run.last.text) for run in (old, new))
    if had and has:
        return _letters(before) == _letters(after) and len(_letters(after)) <= _CLOCK_LETTERS
    return old.restless and new.restless and not any(map(str.isalpha, before + after))  # a running counter
