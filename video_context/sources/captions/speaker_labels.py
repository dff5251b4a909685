"""Speakers whose names are written into the captions' text, as Zoom and Google Meet write them."""

import logging
import re
from collections import Counter
from dataclasses import dataclass

from video_context.core.records import Segment
from video_context.sources.captions.cues import Cue

logger = logging.getLogger(__name__)

LONGEST_NAME = 100  # characters
# A display name is free text. Only inside brackets may it hold a colon, as in "Sam (pronouns: they/them)".
_LABELLED = re.compile(rf"((?:\([^()]{{0,40}}\)|[^:：]){{1,{LONGEST_NAME}}}+)(?:: |： ?)(.+)")
_BRACKETED = re.compile(rf"\((.{{0,{LONGEST_NAME}}})\)")
_NAME_SUFFIX = re.compile(r"\(.*|[|/,@].*| [-–] .*")  # what follows the name itself: pronouns, a team, a company
_HEADING = re.compile(
    r"(?:step|chapter|part|section|lesson|note|warning|caution|tip|hint|rule|example|problem|solution|title)\b",
    re.IGNORECASE,
)
_PARTICLES = frozenset(("al", "bin", "da", "de", "del", "den", "der", "di", "du", "la", "le", "of", "van", "von"))


@dataclass(frozen=True)
class SpeakerLabelParameters:
    """When labels in the captions' text count as speakers' names."""

    fewest_cues: int = 2  # with a label; one alone shows no convention
    labelled_share: float = 0.5  # of the cues, at least. Zoom leaves out the name where it does not know who spoke.
    bracketed_share: float = 0.8  # of the cues, at least. Other captions bracket a sound now and then.
    short_label_words: int = 3  # Among recurring names, a label this short is one too, whatever its case.
    words_per_lower_case: int = 3  # A name may have one word in lower case for every this many words.


PARAMETERS = SpeakerLabelParameters()


def from_prefixes(segments: list[Segment]) -> list[Segment]:
    """Move the name in `Name: words` to the segment's speaker.

    That is done where most segments have a label that recurs, or all have one that looks like a name.
    """
    matches = [None if segment.speaker or segment.words else _LABELLED.fullmatch(segment.text) for segment in segments]
    labels = Counter(match[1] for match in matches if match)
    recurring = any(count > 1 for count in labels.values())
    names = {
        label
        for label, count in labels.items()
        if count > 1 or _looks_like_name(label) or (recurring and len(label.split()) <= PARAMETERS.short_label_words)
    }
    labelled = sum(labels[name] for name in names)
    needed: float = max(PARAMETERS.fewest_cues, len(segments))
    if recurring:
        needed = PARAMETERS.labelled_share * len(segments)
    if labelled:
        logger.debug(
            "%d of %d captions start with a name, and %g must for the names to count as speakers.",
            labelled,
            len(segments),
            needed,
        )
    if labelled < needed:
        return segments
    return [
        segment._replace(speaker=match[1].strip(), text=match[2]) if match and match[1] in names else segment
        for segment, match in zip(segments, matches, strict=True)
    ]


def _looks_like_name(label: str) -> bool:
    """Tell whether a label is one word, or several that are mostly capitalised, and no heading such as "Step 2"."""
    words = [word for word in _NAME_SUFFIX.sub("", label).split() if word not in _PARTICLES]
    if not words or _HEADING.match(label):
        return False
    in_lower_case = sum(word[0].islower() for word in words)
    return len(words) == 1 or in_lower_case <= len(words) // PARAMETERS.words_per_lower_case


def from_bracketed_lines(cues: list[Cue]) -> list[Cue]:
    """Turn Google Meet's speaker labels into WebVTT voice tags.

    Meet puts `(Name)` on a line above each speaker's words, and `-` between two speakers.
    """
    lines = [[line.strip() for line in cue.markup.strip().split("\n")] for cue in cues]
    openings = [each[0] for each in lines if len(each) > 1 and _BRACKETED.fullmatch(each[0])]
    needed = max(PARAMETERS.fewest_cues, PARAMETERS.bracketed_share * len(cues))
    if len(openings) < needed or all(map(str.islower, openings)):
        return cues
    logger.debug("%d of %d cues open with a name in brackets, which is taken as the speaker.", len(openings), len(cues))
    known = set(openings)
    voiced = []
    for cue, cue_lines in zip(cues, lines, strict=True):
        markup = []
        for above, line in zip(["", *cue_lines], cue_lines, strict=False):
            if line in known or (above == "-" and _BRACKETED.fullmatch(line)):
                markup.append(f"<v {line[1:-1]}>")
            elif line != "-":
                markup.append(line)
        voiced.append(cue._replace(markup="\n".join(markup)))
    return voiced
