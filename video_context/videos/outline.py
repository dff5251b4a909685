"""A table of contents for a video that has none, from its slide titles and its changes of topic."""

import logging
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from video_context.core import clock, text
from video_context.core.records import Passage, Placement
from video_context.core.spans import merge_spans
from video_context.core.words import terms

logger = logging.getLogger(__name__)

_MOST_ENTRIES = 24
_ENTRY_BYTES = 130  # with the count above, keeps an outline within 1,500 tokens


@dataclass(frozen=True)
class OutlineParameters:
    """The tuned numbers of an outline. Heights and positions are shares of the picture's height."""

    seconds_per_entry: float = 45  # in a video too short to reach the most entries
    least_spacing: float = 0.5  # of the mean time between entries
    crowded_title_spacing: float = 1.5  # times that, between titles, if there are too many to list

    # A title is large, near the top, and neither a flash nor a fixture of the whole video.
    title_lowest_top: float = 0.3
    title_height_ratio: float = 1.15  # to the median line
    title_enough_height: float = 0.05  # A line this high is large, whatever the others are.
    title_least_letters: int = 4
    title_least_seconds: float = 3  # on screen, and also between the starts of two titles
    title_gap_seconds: float = 5  # A title that is gone for no longer has stayed.
    fixture_share: float = 0.6  # of the video, above which a line is a logo or a header,
    fixture_least_seconds: float = 60  # if it also stays longer than this

    # A change of topic is where the words before and after have least in common.
    least_window_passages: int = 8  # compared on each side
    windows_per_entry: int = 4  # In a long video, the window grows so that this many make one entry.
    least_word_letters: int = 4  # Shorter words rarely name a topic.

    # A section without a title is labelled with keywords and a sentence.
    keywords: int = 4
    count_discount: float = 0.8  # taken from a word's count, so that one said once weighs little
    opening_stems: int = 8  # of a passage, by which it is judged, since a label shows only its start


PARAMETERS = OutlineParameters()

StemCounts = Counter[str]


class Entry(NamedTuple):
    """The start of a section, and its title or label."""

    start: float
    label: str


class _Title(NamedTuple):
    """Its fields are in the order that titles are preferred by."""

    seconds_shown: float
    start: float
    text: str


def outline(speech: list[Passage], screen: list[tuple[str, Placement]], duration: float) -> list[Entry]:
    """Return a video's sections in order. Slide titles come first, and changes of topic fill the time between them."""
    wanted = max(1, min(_MOST_ENTRIES, round(duration / PARAMETERS.seconds_per_entry)))
    spacing = PARAMETERS.least_spacing * (duration / wanted)
    titles = _spaced_titles(_titles(screen, duration), spacing)

    stems = [Counter(terms.stem(word) for word in _content_words(passage.text)) for passage in speech]
    frequency = Counter(stem for counts in stems for stem in counts)
    rarity = {stem: math.log(1 + len(stems) / count) for stem, count in frequency.items()}
    starts = list(titles)
    if speech and _is_apart(speech[0].start, starts, spacing):
        starts.append(speech[0].start)
    for index in _topic_changes(stems, rarity):
        if len(starts) < wanted and _is_apart(speech[index].start, starts, spacing):
            starts.append(speech[index].start)
    logger.debug(
        "The outline aims at %d entries, and has %d, of which %d are titles.", wanted, len(starts), len(titles)
    )

    passage_starts = [passage.start for passage in speech]
    entries = []
    for start, end in pairwise([*sorted(starts), math.inf]):
        if start in titles:
            entries.append(Entry(clock.within_frame(start), text.shortened(titles[start], _ENTRY_BYTES)))
        else:
            section = slice(bisect_left(passage_starts, start), bisect_left(passage_starts, end))
            entries.append(Entry(start, text.shortened(_label(speech[section], stems[section], rarity), _ENTRY_BYTES)))
    return entries


def _is_apart(start: float, others: list[float], seconds: float) -> bool:
    return all(abs(start - other) >= seconds for other in others)


def _spaced_titles(titles: list[_Title], spacing: float) -> dict[float, str]:
    """Return the titles to list, by their start. Of too many, those shown longest are kept."""
    least_apart = 0 if len(titles) < _MOST_ENTRIES else PARAMETERS.crowded_title_spacing * spacing
    chosen: dict[float, str] = {}
    for title in sorted(titles, reverse=True):
        has_room = len(chosen) < _MOST_ENTRIES - 1  # One entry is left for the start of the speech.
        if has_room and _is_apart(title.start, list(chosen), least_apart):
            chosen[title.start] = title.text
    return chosen


def _titles(screen: list[tuple[str, Placement]], duration: float) -> list[_Title]:
    """Return each showing of a title. Of lines that appear together, the largest is the title."""
    if not screen:
        return []
    usual_height = median(_height(placement) for _, placement in screen)
    least_height = min(PARAMETERS.title_height_ratio * usual_height, PARAMETERS.title_enough_height)
    spans = defaultdict(list)
    heights = {}
    for line, placement in screen:
        _, top, _, _ = placement.box
        is_prominent = top < PARAMETERS.title_lowest_top and _height(placement) >= least_height
        if is_prominent and sum(map(str.isalpha, line)) >= PARAMETERS.title_least_letters:
            spans[line].append((placement.start, placement.end))
            heights[line] = _height(placement)
    showings = [
        (heights[line], start, end, line)
        for line in spans
        for start, end in merge_spans(spans[line], PARAMETERS.title_gap_seconds)
    ]

    least_seconds = PARAMETERS.title_least_seconds
    most_seconds = max(PARAMETERS.fixture_share * duration, PARAMETERS.fixture_least_seconds)
    titles = []
    starts: list[float] = []
    for _, start, end, line in sorted(showings, reverse=True):
        at = bisect_right(starts, start)
        nearest = starts[max(0, at - 1) : at + 1]
        if least_seconds <= end - start <= most_seconds and _is_apart(start, nearest, least_seconds):
            starts.insert(at, start)
            titles.append(_Title(end - start, start, line))
    return titles


def _height(placement: Placement) -> float:
    _, top, _, bottom = placement.box
    return bottom - top


def _content_words(passage: str) -> list[str]:
    tokens = terms.tokens(passage)
    words = ["".join(token) for token in tokens if token[0] not in terms.STOP_WORDS]
    telling = [
        word for word in words if len(word) >= PARAMETERS.least_word_letters and word not in terms.COMMON_SPOKEN_WORDS
    ]
    return telling + terms.pairs(tokens)


def _topic_changes(stems: list[StemCounts], rarity: dict[str, float]) -> list[int]:
    """Return indexes of passages, ordered by how little the speech before them shares with the speech after."""
    least_window = PARAMETERS.least_window_passages
    window = max(least_window, len(stems) // (PARAMETERS.windows_per_entry * _MOST_ENTRIES))

    def weight(some: set[str]) -> float:
        return sum(rarity[stem] for stem in some)

    def similarity(index: int) -> float:
        before = set[str]().union(*stems[max(0, index - window) : index])
        after = set[str]().union(*stems[index : index + window])
        shared = weight(before & after)
        # Rounding keeps ties from depending on the order in which a set is summed.
        return round(shared / math.sqrt(weight(before) * weight(after)), 9) if shared else 0

    return sorted(range(window // 2, len(stems) - window // 2, window // least_window), key=similarity)


def _label(section: list[Passage], stems: list[StemCounts], rarity: dict[str, float]) -> str:
    """Return the words that set a section apart, and the most typical passage of its first half."""
    counts = Counter(stem for each in stems for stem in each)
    weights = {stem: (count - PARAMETERS.count_discount) * rarity[stem] ** 2 for stem, count in counts.items()}
    first_spelling = {terms.stem(word): word for passage in reversed(section) for word in _content_words(passage.text)}
    heaviest = sorted(weights, key=weights.__getitem__, reverse=True)[: PARAMETERS.keywords]
    keywords = [first_spelling[stem] for stem in heaviest if counts[stem] > 1]

    def opening_weight(index: int) -> float:
        return sum(weights[stem] for stem in list(stems[index])[: PARAMETERS.opening_stems])

    typical = section[max(range(max(1, len(section) // 2)), key=opening_weight)]
    return f"{', '.join(keywords)}: {typical.text}" if keywords else typical.text
