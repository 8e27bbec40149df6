from types import SimpleNamespace

import numpy as np
import pytest

from survdiff.cohort.cohort import Cohort
from survdiff.linked.visit_features import visit_features


@pytest.mark.parametrize(
    ("times", "later"),
    [([-10, 1, 29, 700], [0, 0, 1, 1]), ([0, 0.25, 1, 2], [0, 1, 1, 1])],
    ids=["days", "years"],
)
def test_treatment_can_act_only_after_the_baseline_visit(times, later):
    treated = SimpleNamespace(event=np.zeros(1), end=np.array(times[-1:]), features=np.ones((1, 1)))
    features = visit_features(Cohort(np.array(times, float)[:, None], np.array([4])), treated, times[-1])
    assert features[:, -2].tolist() == later
