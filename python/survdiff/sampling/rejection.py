"""Rejection sampling in chunks: each output row is the first of its own candidates to pass every step."""

import numpy as np

from survdiff.errors import DataError
from survdiff.runtime.progress import Report
from survdiff.sampling.candidates import Source
from survdiff.sampling.censoring import Horizon
from survdiff.sampling.given import Given
from survdiff.sampling.steps import Acceptance, steps_for
from survdiff.wording import given_argument


def draw_rows(
    source: Source,
    given: Given,
    stream: np.random.Generator,
    report: Report,
    *,
    acceptance: Acceptance | None = None,
    horizon: Horizon | None = None,
    evenly: bool = False,
) -> np.ndarray:
    plan, propose = source.plan, source.proposal(given, stream, evenly=evenly)
    steps = steps_for(given, plan, stream, acceptance, horizon)
    result = np.empty((given.rows, len(source.schema.columns)), order="F")
    attempts = np.zeros(given.rows, np.int32)
    waiting, started = np.empty(0, np.intp), 0

    while len(waiting) or started < given.rows:
        fresh = np.arange(started, min(started + source.chunk_rows - len(waiting), given.rows))
        waiting, started = np.r_[waiting, fresh], started + len(fresh)
        # A small chunk costs as much as a fuller one, so the last rows get several candidates each.
        copies = max(plan.fewest_chunk_rows // len(waiting), 1)
        rows = np.tile(waiting, copies)
        candidates = propose(rows, attempts[rows])
        for step in steps:
            candidates = step(candidates)

        finished, first = np.unique(candidates.rows[candidates.passed], return_index=True)
        result[finished] = candidates.values[candidates.passed][first]
        waiting = np.setdiff1d(waiting, finished, assume_unique=True)
        attempts[waiting] += copies
        if len(waiting) and attempts[waiting].max() > plan.most_attempts:
            raise DataError(
                f"No patient could be drawn for row {waiting[0] + 1}: {given_argument()} or censor_at leaves "
                "no room for entry before exit, or for the rules in order. Ask for values nearer the "
                "cohort's."
            )
        report(started - len(waiting), given.rows)
    return result
