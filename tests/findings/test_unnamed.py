"""An interaction and a curve that nobody names, and that hazards under a strong prior leave out."""

import numpy as np
import pytest

from efron import cox
from survdiff import SurvDiff
from trials import proportional_trial

pytestmark = pytest.mark.quick

SIZE, COPIES = 500, 60
NOISE = np.sqrt(1 / COPIES + 1 / 48 + 4 / SIZE)  # from the sample, the reference and the perturbation


@pytest.fixture(scope="module")
def cohort():
    return proportional_trial(9, SIZE, lambda x: 0.3 * x.marker**2 - 0.9 * x.arm * x.subgroup)


@pytest.fixture(scope="module")
def fits(cohort):
    models = (
        SurvDiff(seed=1, steps=60, sampling_steps=3, hazard_penalty=3000, findings=findings)
        for findings in (True, False)
    )
    return [(model.fit(cohort, "time", "status"), model.sample(COPIES * SIZE, seed=1)) for model in models]


@pytest.mark.parametrize(
    ("formula", "term"), [("arm * subgroup", "arm:subgroup"), ("rank + square", "square")]
)
def test_it_is_kept_with_findings_and_less_so_without(cohort, fits, formula, term):
    def estimate(table):
        rank = np.searchsorted(np.sort(cohort.marker), table.marker) / SIZE - 0.5
        return cox(table.assign(rank=rank, square=rank**2), formula)

    real = estimate(cohort)
    with_findings, without = (
        abs(estimate(table).params_[term] - real.params_[term]) / real.standard_errors_[term]
        for _, table in fits
    )
    assert with_findings < 3 * NOISE < without


def test_the_description_lists_them(fits):
    findings = fits[0][0].describe()["findings"]
    # Whether each is called kept is measured on fresh rows, and tested with the claims.
    listed = findings["kept"] + findings["not_kept"]
    assert "curve in marker" in listed
    assert [name for name in listed if name.startswith("interaction of arm") and "subgroup" in name]
    assert fits[1][0].describe()["findings"] == {"kept": [], "not_kept": [], "unexamined": 0}
