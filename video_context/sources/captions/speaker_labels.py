"""Speakers whose names are written into the captions' text, as Zoom and Google Meet write them."""

import re
from collections import Counter

from video_context.core.records import Segment
from video_context.sources.captions.cues import Cue

LONGEST_NAME = 100  # characters
# A display name is free text. Only inside brackets may it hold a colon, as in "Sam (pronouns: they/them)".
_LABELLED = re.compile(rf"((?:\([^()]{{0,40}}\)|[^:：]){{1,{LONGEST_NAME}}}+)(?:: |： ?)(.+)")
_BRACKETED = re.compile(rf"\((.{{0,{LONGEST_NAME}}})\)")
_ASIDE = re.compile(r"\(.*|[|/,@].*| [-–] .*")  # what follows the name itself: pronouns, a team, a company
_HEADING = re.compile(
    r"(?:step|chapter|part|section|lesson|note|warning|caution|tip|hint|rule|example|problem|solution|title)\b",
    re.IGNORECASE,
)
_PARTICLES = frozenset(("al", "bin", "da", "de", "del", "den", "der", "di", "du", "la", "le", "of", "van", "von"))
_SHORT_LABEL_WORDS = 3  # Among recurring names, a label this short is one too, whatever its case.
_LABELLED_SHARE = 0.5  # of the cues, at least. Zoom leaves out the name where it does not know who spoke.
_BRACKETED_SHARE = 0.8  # of the cues, at least. Other captions bracket a sound now and then.


def from_prefixes(found: list[Segment]) -> list[Segment]:
    """Take `Name: words` as a speaker where most cues have that form, and the labels recur or all look like names."""
    matches = [None if segment.speaker or segment.words else _LABELLED.fullmatch(segment.text) for segment in found]
    labels = Counter(match[1] for match in matches if match)
    recurring = any(count > 1 for count in labels.values())
    names = {
        label
        for label, count in labels.items()
        if count > 1 or _looks_like_name(label) or (recurring and len(label.split()) <= _SHORT_LABEL_WORDS)
    }
    labelled = sum(labels[name] for name in names)
    needed = _LABELLED_SHARE * len(found) if recurring else max(2, len(found))
    if labelled < needed:
        return found
    return [
        segment._replace(speaker=match[1].strip(), text=match[2]) if match and match[1] in names else segment
        for segment, match in zip(found, matches, strict=True)
    ]


def _looks_like_name(label: str) -> bool:
    """One word, or several that are mostly capitalised, and no heading such as "Step 2"."""
    words = [word for word in _ASIDE.sub("", label).split() if word not in _PARTICLES]
    if not words or _HEADING.match(label):
        return False
    return len(words) == 1 or sum(word[0].islower() for word in words) <= len(words) // 3


def from_bracketed_lines(cues: list[Cue]) -> list[Cue]:
    """Meet puts `(Name)` on a line above each speaker's words, and `-` between two speakers. Make them voice tags."""
    lines = [[line.strip() for line in cue.markup.strip().split("\n")] for cue in cues]
    openings = [each[0] for each in lines if len(each) > 1 and _BRACKETED.fullmatch(each[0])]
    if len(openings) < max(2, _BRACKETED_SHARE * len(cues)) or all(map(str.islower, openings)):
        return cues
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
