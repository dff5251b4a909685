"""A table of contents for a video that has none, from its slide titles and its changes of topic."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median

from video_context.core import clock, text
from video_context.core.records import Passage, Placement
from video_context.core.spans import merge_spans
from video_context.core.words import terms

MOST_ENTRIES = 24
ENTRY_BYTES = 130  # with the count above, keeps an outline within 1,500 tokens
_SECONDS_EACH = 45
_TITLE_SECONDS = 3
_WINDOW = 8  # passages compared on each side of a possible boundary
_KEYWORDS = 4

Entry = tuple[float, str]


def outline(speech: list[Passage], screen: list[tuple[str, Placement]], duration: float) -> list[Entry]:
    count = max(1, min(MOST_ENTRIES, round(duration / _SECONDS_EACH)))
    spacing = duration / count / 2
    titles = _titles(screen, duration)
    chosen: dict[float, str | None] = {}
    for _, start, title in sorted(titles, reverse=True):
        if len(titles) < MOST_ENTRIES or all(abs(start - other) >= 1.5 * spacing for other in chosen):
            chosen[start] = title
    bags = [Counter(terms.stem(word) for word in _content_words(passage.text)) for passage in speech]
    frequency = Counter(stem for bag in bags for stem in bag)
    rarity = {stem: math.log(1 + len(bags) / seen) for stem, seen in frequency.items()}
    if len(chosen) >= MOST_ENTRIES:
        chosen = dict(list(chosen.items())[: MOST_ENTRIES - 1])
    for index in [0, *_boundaries(bags, rarity)] if speech else []:
        start = speech[index].start
        if (len(chosen) < count or not index) and all(abs(start - other) >= spacing for other in chosen):
            chosen[start] = None
    starts, entries = [passage.start for passage in speech], []
    for start, end in pairwise([*sorted(chosen), math.inf]):
        low, high = bisect_left(starts, start), bisect_left(starts, end)
        label = chosen[start] or _label(speech[low:high], bags[low:high], rarity)
        entries.append((clock.within_frame(start) if chosen[start] else start, text.shortened(label, ENTRY_BYTES)))
    return entries


def _titles(screen: list[tuple[str, Placement]], duration: float) -> list[tuple[float, float, str]]:
    """For how long and from when each heading stood: large, near the top, and not a fixture of the whole video."""
    if not screen:
        return []
    usual = median(box[3] - box[1] for _, (_, _, box) in screen)
    spans, heights = defaultdict(list), {}
    for line, (start, end, box) in screen:
        if box[1] < 0.3 and box[3] - box[1] >= min(1.15 * usual, 0.05) and sum(map(str.isalpha, line)) >= 4:
            spans[line].append((start, end))
            heights[line] = box[3] - box[1]
    shown = [(heights[line], *span, line) for line in spans for span in merge_spans(spans[line], gap=5)]
    kept: list[tuple[float, float, str]] = []
    starts: list[float] = []
    for _, start, end, line in sorted(shown, reverse=True):
        at = bisect_right(starts, start)
        crowded = any(abs(start - other) < _TITLE_SECONDS for other in starts[max(0, at - 1) : at + 1])
        if _TITLE_SECONDS <= end - start <= max(0.6 * duration, 60) and not crowded:
            starts.insert(at, start)
            kept.append((end - start, start, line))
    return kept


def _content_words(passage: str) -> list[str]:
    tokens = terms.tokens(passage)
    words = [word for token in tokens if len(word := "".join(token)) > 3 and token[0] not in terms.STOP_WORDS]
    return [word for word in words if word not in terms.CHATTER] + terms.pairs(tokens)


def _boundaries(bags: list[Counter[str]], rarity: dict[str, float]) -> list[int]:
    """Passages by how little the talk before them shares with the talk after, least first."""
    window = max(_WINDOW, len(bags) // (4 * MOST_ENTRIES))

    def likeness(index: int) -> float:
        before, after = (
            set[str]().union(*side) for side in (bags[max(0, index - window) : index], bags[index : index + window])
        )
        shared, left, right = (sum(rarity[stem] for stem in stems) for stems in (before & after, before, after))
        return round(shared / math.sqrt(left * right), 9) if shared else 0

    return sorted(range(window // 2, len(bags) - window // 2, max(1, window // _WINDOW)), key=likeness)


def _label(section: list[Passage], bags: list[Counter[str]], rarity: dict[str, float]) -> str:
    """The words that set a section apart, and its most typical early sentence."""
    counts = Counter(stem for bag in bags for stem in bag)
    weight = {stem: (seen - 0.8) * rarity[stem] ** 2 for stem, seen in counts.items()}
    spelling = {terms.stem(word): word for passage in reversed(section) for word in _content_words(passage.text)}
    keywords = [
        spelling[stem] for stem in sorted(weight, key=weight.__getitem__, reverse=True)[:_KEYWORDS] if counts[stem] > 1
    ]
    early = range(max(1, len(section) // 2))
    typical = max(early, key=lambda at: sum(weight[stem] for stem in list(bags[at])[:8]))
    return f"{', '.join(keywords)}: {section[typical].text}" if keywords else section[typical].text
