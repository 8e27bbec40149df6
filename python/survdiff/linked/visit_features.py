"""What the models of a visit know of it."""

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.linked.patients import Patients

BENDS = (0.1, 0.3, 0.6)  # of the mean over time, in shares of the span
# The time scales, in those shares, on which values change before the outcome.
NEARNESS = (0.01, 0.03, 0.1, 0.3)
OF_TIME = 2 * len(NEARNESS) + len(BENDS) + 7  # features of a visit that come before the patient's


def visit_features(visits: Cohort, patients: Patients, span: float) -> np.ndarray:
    """`OF_TIME` of the time and outcome, then the patient's: plain, after the first visit, and by time."""
    # Day 1 is still the baseline, though screening came before it. In a longer unit, 1 is well past it.
    time, later = visits.rows[:, 0] / span, (visits.number > 0) & (visits.rows[:, 0] > min(1, span / 100))
    event, left = patients.event[visits.owner], patients.end[visits.owner] / span - time
    near, time = [np.exp(-left / scale) for scale in NEARNESS], time.clip(-1, 1.5)
    general = [later, time, event, event * visits.is_last, event * time, visits.is_last, visits.number > 1]
    general += [*(event * x for x in near[::-1]), *((time - bend).clip(0) for bend in BENDS), *near]
    own = patients.features[visits.owner]
    return np.column_stack([*general, own, own * later[:, None], own * time[:, None]])
