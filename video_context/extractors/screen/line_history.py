"""From what each sample shows to lines stored once, each with where it stood and when."""

import logging
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import zip_longest

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from video_context.core.records import Box, OcrLine, Placement, ScreenLine
from video_context.extractors.screen.tracker import Sighting

_TIME_OF_DAY = re.compile(r"\d+(?:[:;.]\d\d)*[:;]\d\d(?:[.,]\d+)?")
_CURSORS = "|_■█"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LineHistoryParameters:
    """The tuned numbers that decide when two readings are one line, and which lines are worth searching.

    A similarity is rapidfuzz's ratio of two texts, from 0 to 100. A distance is in line heights.
    """

    flicker_seconds: float = 1.1  # A line that is missed for no longer than this never left.
    typing_seconds: float = 2.0  # A line that is lengthened within this was only half typed.
    glimpse_seconds: float = 0.79  # Anything that is shown for a second is measured as longer than this.
    moved_distance: float = 0.35  # from which a line gets a new placement
    same_place_distance: float = 1
    width_weight: float = 2  # A share of the frame's width counts this much more, since most frames are wide.
    vote_scale: int = 1000  # Each reading votes for its text with this, times its confidence to the power below.
    vote_exponent: int = 8  # Confidences lie close to 1, and this spreads them.
    still_vote_weight: int = 3  # for a reading that was made at rest
    few_letters: int = 2  # A new line with no more is not worth a keyframe at once.
    clock_letters: int = 12  # the most beside the time in a clock, as in "Mon Jan 4 9:41 PM"
    unsure_seconds: float = 1  # A line that was only seen in motion, and for less than this,
    unsure_confidence: float = 0.9  # is searchable only with this confidence.
    scrolled_similarity: int = 80  # of a glimpse in motion to a line that follows it anywhere on screen
    typed_similarity: int = 85  # of a half-typed line to the start of the next, since a cursor garbles its end
    least_typed_letters: int = 3  # for that comparison
    variant_similarity: int = 88  # of the letters of two readings in one place
    blurred_similarity: int = 93  # of two readings, of which one was made in motion,
    certain_confidence: float = 0.985  # unless both have this confidence.
    least_misread_letters: int = 4  # In anything shorter, one other letter makes another word.
    obscured_ratio: float = 3  # The true line lasts more than this many times as long as its obscured reading.


_HISTORY = LineHistoryParameters()


class TextChange(IntEnum):
    """How much the text on screen has changed since the sample before."""

    NONE = 0
    MINOR = 1  # typing, scrolling or text going away: worth a keyframe once it stops
    NEW_TEXT = 2


@dataclass(eq=False)
class _Appearance:
    """One stay of a line on screen, over which it may be read more than once."""

    key: object  # of its latest sighting
    latest: OcrLine
    in_motion: bool  # for every reading so far
    placements: list[Placement]
    votes: Counter[str] = field(default_factory=Counter)
    confidence: float = 0.0
    searchable: bool = True
    earlier_tick: _Appearance | None = None  # of the same clock or counter

    @property
    def text(self) -> str:
        ((winner, _),) = self.votes.most_common(1)
        return winner

    @property
    def start(self) -> float:
        return self.placements[0].start

    @property
    def end(self) -> float:
        return self.placements[-1].end

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def extend_to(self, time: float) -> None:
        self.placements[-1] = self.placements[-1]._replace(end=time)

    def vote(self, sighting: Sighting) -> None:
        line = sighting.line
        weight = 1 if sighting.in_motion else _HISTORY.still_vote_weight
        self.votes[line.text] += round(_HISTORY.vote_scale * line.confidence**_HISTORY.vote_exponent * weight)
        self.confidence = max(self.confidence, line.confidence)
        self.in_motion = self.in_motion and sighting.in_motion

    def hide(self, reason: str) -> None:
        if self.searchable:
            message = "%r, shown for %.2f s from %.2f s, is left out of the search as %s."
            logger.debug(message, self.latest.text, self.seconds, self.start, reason)
        self.searchable = False


class LineHistory:
    """Collects the lines of one video. Call `record` for each sample in which any changed, and then `finish`."""

    def __init__(self) -> None:
        self._all: list[_Appearance] = []  # in order of their starts
        self._on_screen: list[_Appearance] = []
        self._just_ended: list[_Appearance] = []

    def record(self, time: float, sightings: list[Sighting]) -> TextChange:
        """Note every line that the sample at that time shows, and return how much has changed."""
        unseen = self._on_screen
        self._on_screen = []
        for appearance in unseen:
            appearance.extend_to(time)
        changes = [TextChange.NONE]
        newly_read = []
        for sighting in sightings:
            if same := [appearance for appearance in unseen if appearance.key is sighting.key]:
                appearance = _nearest(same, sighting.line.box)
                unseen.remove(appearance)
                changes.append(self._continue(appearance, sighting, time))
            else:
                newly_read.append(sighting)
        self._just_ended = [each for each in self._just_ended if time - each.end <= _HISTORY.flicker_seconds] + unseen
        changes += [self._add(sighting, time) for sighting in newly_read]
        if any(each.searchable and not each.earlier_tick and each in self._just_ended for each in unseen):
            changes.append(TextChange.MINOR)
        return max(changes)

    def _add(self, sighting: Sighting, time: float) -> TextChange:
        """Take in a new reading, which is either of a line that has just been missed or of a new one."""
        line = sighting.line
        if returning := [each for each in self._just_ended if _is_same_line(each, sighting)]:
            appearance = _nearest(returning, line.box)
            self._just_ended.remove(appearance)
            for other in self._just_ended:
                if other.start >= appearance.end and _is_misreading(other, appearance):
                    other.hide("a misreading of a line that has come back")
            change = self._continue(appearance, sighting, time)
        else:
            placements = [Placement(time, time, line.box)]
            appearance = _Appearance(sighting.key, line, sighting.in_motion, placements, Counter({line.text: 0}))
            self._all.append(appearance)
            self._on_screen.append(appearance)
            change = self._compare_with_ended(appearance)
        appearance.vote(sighting)
        return change

    def _compare_with_ended(self, new: _Appearance) -> TextChange:
        """See whether a new line only lengthens the one before it, or is the next tick of a clock."""
        for old in self._just_ended:
            if not _in_same_place(old.latest.box, new.latest.box):
                continue
            if _is_next_tick(old, new):
                new.earlier_tick = old
                self._just_ended.remove(old)
                if not old.earlier_tick:  # It takes three ticks to tell a clock.
                    return TextChange.NEW_TEXT
                for tick in (old.earlier_tick, old, new):
                    tick.hide("a tick of a clock")
                return TextChange.NONE
            if _is_lengthened(old.latest.text, new.latest.text):
                if old.seconds <= _HISTORY.typing_seconds:
                    old.hide("half typed")
                return TextChange.MINOR
        if any(_is_variant(old, new) for old in self._just_ended):
            return TextChange.MINOR
        return TextChange.NEW_TEXT if len(_letters(new.latest.text)) > _HISTORY.few_letters else TextChange.MINOR

    def _continue(self, appearance: _Appearance, sighting: Sighting, time: float) -> TextChange:
        self._on_screen.append(appearance)
        appearance.key = sighting.key
        appearance.latest = sighting.line
        appearance.extend_to(time)
        distance = _distance(appearance.placements[-1].box, sighting.line.box)
        if distance >= _HISTORY.moved_distance:
            appearance.placements.append(Placement(time, time, sighting.line.box))
        return TextChange.MINOR if distance > _HISTORY.same_place_distance else TextChange.NONE

    def finish(self, time: float, keyframes: list[float]) -> list[ScreenLine]:
        """End the video at that time, and return every line in order of first appearance.

        A line that is not searchable is kept only where it describes one of the keyframes.
        """
        for appearance in self._on_screen:
            appearance.extend_to(time)
        _hide_transitional_readings(self._all)
        lines: dict[str, ScreenLine] = {}
        for appearance in self._all:
            text = appearance.text
            is_brief = appearance.in_motion and appearance.seconds < _HISTORY.unsure_seconds
            if is_brief and appearance.confidence < _HISTORY.unsure_confidence:
                appearance.hide("an unsure glimpse")
            if len(_letters(text).encode()) <= 1:  # One Chinese character, which has more bytes, is a word.
                appearance.hide("too short")
            placements = [each for each in appearance.placements if appearance.searchable or _spans(each, keyframes)]
            if placements:
                known = lines.get(text, ScreenLine(text, 0, [], searchable=False))
                known.placements.extend(placements)
                lines[text] = known._replace(
                    confidence=max(known.confidence, appearance.confidence),
                    searchable=known.searchable or appearance.searchable,
                )
        return [line._replace(placements=sorted(line.placements)) for line in lines.values()]


def _hide_transitional_readings(appearances: list[_Appearance]) -> None:
    """Hide what a line reads as while it is under a pointer, half faded or half typed."""
    starts = [appearance.start for appearance in appearances]
    for index, earlier in enumerate(appearances):
        first = bisect_left(starts, earlier.end, index + 1)
        last = bisect_right(starts, earlier.end + _HISTORY.flicker_seconds)
        for later in appearances[first:last]:
            _hide_if_transitional(earlier, later)


def _hide_if_transitional(earlier: _Appearance, later: _Appearance) -> None:
    """Compare two lines of which one follows the other at once, and hide either if it only led to the other."""
    is_glimpse = earlier.in_motion and earlier.seconds < _HISTORY.glimpse_seconds
    if is_glimpse and fuzz.ratio(earlier.text, later.text) >= _HISTORY.scrolled_similarity:
        earlier.hide("a glimpse of a line that has scrolled on")
    if not _in_same_place(earlier.latest.box, later.placements[0].box):
        return
    if earlier.seconds <= _HISTORY.typing_seconds and _is_typed_on(_letters(earlier.text), _letters(later.text)):
        earlier.hide("half typed")
    elif _is_variant(earlier, later):
        brief, lasting = sorted((earlier, later), key=lambda appearance: appearance.seconds)
        is_fleeting = brief.seconds < min(_HISTORY.flicker_seconds, lasting.seconds / _HISTORY.obscured_ratio)
        if brief.seconds < _HISTORY.glimpse_seconds or (is_fleeting and _is_misreading(brief, lasting)):
            brief.hide("a brief variant of a line that lasts")


def _is_variant(first: _Appearance, second: _Appearance) -> bool:
    """Tell whether two lines stand in one place, and have the same numbers and nearly the same letters."""
    return (
        _in_same_place(first.latest.box, second.latest.box)
        and _numbers(first.text) == _numbers(second.text)
        and fuzz.ratio(_letters(first.text), _letters(second.text)) >= _HISTORY.variant_similarity
    )


def _is_misreading(suspect: _Appearance, other: _Appearance) -> bool:
    """Tell whether they differ by one letter inside one word. "Option A" and "Option B" are two lines."""
    pairs = zip_longest(suspect.text.split(), other.text.split(), fillvalue="")
    differing = [(word, other_word) for word, other_word in pairs if word != other_word]
    if len(differing) != 1 or not _is_variant(suspect, other):
        return False
    ((word, other_word),) = differing
    return len(word) >= _HISTORY.least_misread_letters and Levenshtein.distance(word, other_word) == 1


def _is_same_line(appearance: _Appearance, sighting: Sighting) -> bool:
    """Tell whether a new reading is of a line that has just been missed."""
    old = appearance.latest.text
    new = sighting.line.text
    if old.replace(" ", "").rstrip(_CURSORS) == new.replace(" ", "").rstrip(_CURSORS):
        return True
    # Only a reading made in motion is taken for a misreading, and never when a number differs.
    return (
        (sighting.in_motion or appearance.in_motion)
        and abs(len(old) - len(new)) <= 1
        and _numbers(old) == _numbers(new)
        and not _is_lengthened(old, new)
        and fuzz.ratio(old, new) >= _HISTORY.blurred_similarity
        and min(appearance.latest.confidence, sighting.line.confidence) < _HISTORY.certain_confidence
    )


def _is_lengthened(old_text: str, new_text: str) -> bool:
    """Tell whether the new text is the old with more after it. The old one's last letter may have been a cursor."""
    old = _letters(old_text)
    new = _letters(new_text)
    if len(new) <= len(old):
        return False
    if old[-1:].isdigit():
        return new.startswith(old) and not new[len(old) :].isdigit()  # More digits make another number.
    return new.startswith(old) or (len(old) >= _HISTORY.least_misread_letters and new.startswith(old[:-1]))


def _is_typed_on(old: str, new: str) -> bool:
    """Tell whether the new letters go on from about the old, of which the last two may be misread under a cursor."""
    return (
        len(new) > len(old) >= _HISTORY.least_typed_letters
        and not old[-1].isdigit()
        and fuzz.ratio(old, new[: len(old)]) >= _HISTORY.typed_similarity
    )


def _is_next_tick(old: _Appearance, new: _Appearance) -> bool:
    """Tell whether both are readings of one clock, or of one running counter."""
    old_rest, old_times = _TIME_OF_DAY.subn("", old.latest.text)
    new_rest, new_times = _TIME_OF_DAY.subn("", new.latest.text)
    if old_times and new_times:
        return _letters(old_rest) == _letters(new_rest) and len(_letters(new_rest)) <= _HISTORY.clock_letters
    return old.in_motion and new.in_motion and not any(map(str.isalpha, old_rest + new_rest))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def _spans(placement: Placement, times: list[float]) -> bool:
    """Tell whether any of the sorted times falls within the placement."""
    return bisect_left(times, placement.start) < bisect_left(times, placement.end)


def _nearest(appearances: list[_Appearance], box: Box) -> _Appearance:
    return min(appearances, key=lambda appearance: _distance(appearance.latest.box, box))


def _in_same_place(first: Box, second: Box) -> bool:
    return _distance(first, second) < _HISTORY.same_place_distance


def _distance(first: Box, second: Box) -> float:
    """Return the distance between the left ends of two lines, in line heights."""
    left, top, _, bottom = first
    other_left, other_top, _, other_bottom = second
    across = _HISTORY.width_weight * abs(left - other_left)
    down = abs(top + bottom - other_top - other_bottom) / 2
    return max(across, down) / max(bottom - top, other_bottom - other_top, 1e-6)
