"""Further times to an event, beside the outcome."""

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.limits import SMALLEST_GROUP

SEARCHED_ROWS = 5000
LEAST_TIED, MOST_ASTRAY = 0.1, 0.02  # shares of rows
LEAST_AGREEMENT = 0.7  # the correlation of a flag with its time's falling short of the outcome's


def apparent_endpoints(codecs: list[Codec], outcome: Outcome, values: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of a time and a flag, in which the time is mostly the outcome's own unless the flag is set."""
    values = values[:: -(-len(values) // SEARCHED_ROWS)]
    time, others = values[:, outcome.time], [j for j in range(len(codecs)) if j not in outcome.columns]
    found = []
    for j in others:
        known = ~np.isnan(values[:, j])
        sides = np.bincount(np.sign(values[known, j] - time[known]).astype(int) + 1, minlength=3)
        if codecs[j].kind != codecs[outcome.time].kind or min(sides[1], sides[0] + sides[2]) < SMALLEST_GROUP:
            continue
        if sides[1] < LEAST_TIED * known.sum() or min(sides[0], sides[2]) > MOST_ASTRAY * known.sum():
            continue
        # An earlier event ends its time sooner. A later one can happen only after the outcome's own.
        sooner = sides[0] > sides[2]
        signs = [values[:, j] < time] if sooner else [values[:, j] > time, outcome.cause_of(values) > 0]
        scores = {k: _agreement(values[known, k], [sign[known] for sign in signs]) for k in others if k != j}
        flag = max(scores, key=scores.__getitem__, default=None)
        if flag is not None and scores[flag] >= LEAST_AGREEMENT:
            found.append((j, flag))
    return found


def _agreement(flag: np.ndarray, signs: list[np.ndarray]) -> float:
    if len(np.unique(flag)) != 2 or np.isnan(flag).any():
        return 0.0
    return max(
        (abs(float(np.corrcoef(flag, sign)[0, 1])) for sign in signs if 0 < sign.mean() < 1), default=0.0
    )
