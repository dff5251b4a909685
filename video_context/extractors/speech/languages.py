"""Deciding which language each piece of speech is in, with the help of its neighbours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LanguageProbabilities = NDArray[np.float64]  # a row for each piece, and a column for each language


@dataclass(frozen=True)
class LanguageParameters:
    """How much evidence a change of language needs."""

    switch_cost: float = 1.75  # in log odds, for each change of language
    asked_bonus: float = 1.0  # in log odds, for the language that the user named
    # Whisper can be certain of the wrong language for a laugh. So a shorter piece than this counts for less, and
    # probabilities have a floor. Together, these keep any piece under two seconds in its neighbours' language.
    full_weight_seconds: float = 4
    min_probability: float = 1e-3
    # A piece is encoded again alone if it is longer than this, and its language is less probable than these.
    min_recheck_seconds: float = 2.5
    sure_probability: float = 0.5
    sure_probability_if_mixed: float = 0.8  # where several languages are spoken, and sway each other
    sure_probability_of_sample: float = 0.7  # for one window to decide the language of a track or a recording


PARAMETERS = LanguageParameters()


def likeliest(probabilities: LanguageProbabilities, seconds: list[float], asked_column: int | None) -> list[int]:
    """Return the column of each piece's language, by Viterbi. The path starts and ends in the main language."""
    scores = np.log((probabilities / probabilities.sum(axis=1, keepdims=True)).clip(PARAMETERS.min_probability))
    if asked_column is not None:
        scores[:, asked_column] += PARAMETERS.asked_bonus
    scores *= np.minimum(1, np.array(seconds) / PARAMETERS.full_weight_seconds)[:, None]
    columns = np.arange(probabilities.shape[1])
    main = int(scores.sum(axis=0).argmax())
    best = np.where(columns == main, 0, -PARAMETERS.switch_cost)
    backpointers = []  # For each piece: its best language, given each language of what follows it.
    for row in scores:
        best = np.maximum(best, best.max() - PARAMETERS.switch_cost) + row
        backpointers.append(np.where(best >= best.max() - PARAMETERS.switch_cost, columns, best.argmax()))
    path = []
    column = main
    for pointers in reversed(backpointers):
        column = int(pointers[column])
        path.append(column)
    return path[::-1]


def doubtful(probabilities: LanguageProbabilities, seconds: list[float], asked_column: int | None) -> list[int]:
    """Return the indexes of the pieces to encode alone, since the rest of their window may have swayed their row."""
    chosen = likeliest(probabilities, seconds, asked_column)
    sure = PARAMETERS.sure_probability_if_mixed if len(set(chosen)) > 1 else PARAMETERS.sure_probability
    return [
        index
        for index, column in enumerate(chosen)
        if probabilities[index, column] < sure and seconds[index] > PARAMETERS.min_recheck_seconds
    ]
