"""Which language each piece of speech is in, judged with its neighbours."""

import numpy as np
from numpy.typing import NDArray

Chances = NDArray[np.float64]  # a row for each piece, and a column for each language

_SWITCH = 1.75  # the cost of a change of language, in log odds
_FAVOUR = 1.0  # for the language that the user named
# Whisper can be sure that a laugh is Welsh. With these two, no piece under two seconds pays for two changes.
_TELLING_SECONDS, _LEAST_CHANCE = 4, 1e-3
_WORTH_CHECKING_SECONDS = 2.5
_SURE, _SURE_AMONG_SEVERAL = 0.5, 0.8


def likeliest(chances: Chances, seconds: list[float], named: int | None) -> list[int]:
    """A column for each row, by Viterbi. The path comes from, and returns to, the main language."""
    scores = np.log((chances / chances.sum(axis=1, keepdims=True)).clip(_LEAST_CHANCE))
    if named is not None:
        scores[:, named] += _FAVOUR
    scores *= np.minimum(1, np.array(seconds) / _TELLING_SECONDS)[:, None]
    columns, main = np.arange(chances.shape[1]), int(scores.sum(axis=0).argmax())
    best, steps = -_SWITCH * (columns != main), []
    for row in [*scores, 0]:
        steps.append(np.where(best >= best.max() - _SWITCH, columns, best.argmax()))
        best = np.maximum(best, best.max() - _SWITCH) + row
    path = [main]
    for step in steps[:0:-1]:
        path.append(int(step[path[-1]]))
    return path[:0:-1]


def doubtful(chances: Chances, seconds: list[float], named: int | None) -> list[int]:
    """The pieces to listen to alone, since the rest of their window may have coloured their chances."""
    chosen = likeliest(chances, seconds, named)
    sure = _SURE_AMONG_SEVERAL if len(set(chosen)) > 1 else _SURE
    return [n for n, column in enumerate(chosen) if chances[n, column] < sure and seconds[n] > _WORTH_CHECKING_SECONDS]
