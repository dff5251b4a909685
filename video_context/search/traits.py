"""What a retriever declares about its kind of passage, for the parts of search that handle all kinds at once."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    """How the passages of one kind relate to each other. The defaults suit short texts that each stand alone."""

    # The passages beside one add to its score.
    has_neighbours: bool = False
    # The words over which a neighbour's weight falls by a factor of e. None takes the ranking's own, for running text.
    neighbour_reach_words: float | None = None
    # The passages are pieces of running text, so a short one is a fragment, and a number can go on in the next.
    is_running_text: bool = False
    # A phrase can go on in the next passage if that starts less than this long after the end. None: it never can.
    phrase_gap_seconds: float | None = None
    # The text was indexed with its spellings, so a word is also found with one wrong letter or a lost space.
    has_misreadings: bool = False
    # The passages belong to a subject in the notebook, which outlives its video, and not to a video in the index.
    in_notebook: bool = False
