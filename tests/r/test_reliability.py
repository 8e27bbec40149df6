"""One release, graded in R and in Python."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, WeibullAFTFitter

from survdiff import SurvDiff, read_release
from survdiff.release.contents import release_files
from survdiff.release.folder import write_folder

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


@pytest.fixture(scope="module")
def release(r, tmp_path_factory):
    """Also leaves `copies` in R."""
    rng = np.random.default_rng(0)
    real = pd.DataFrame(
        {"x": rng.normal(size=200), "z": rng.normal(size=200), "arm": rng.integers(2, size=200)}
    )
    real = real.assign(time=np.ceil(30 * rng.exponential(np.exp(-real.x / 2))), status=rng.random(200) < 0.8)
    model = SurvDiff(seed=1, steps=40, findings=False).fit(real, "time", "status")
    rows, bases = model._release_rows(2, 1)
    folder = tmp_path_factory.mktemp("graded") / "out"
    write_folder(
        folder, release_files({"patients": [rows[:200], rows[200:]]}, model.describe(), {}, bases), b""
    )
    r["assign"]("copies", r["survdiff_read_release"](str(folder)))
    return read_release(folder)


def in_r(r, fits):
    r(f"pooled <- survdiff_pool({fits}, model = copies)")
    return [list(pair) for pair in zip(r("pooled$reliability"), r("pooled$reliability_reason"), strict=True)]


def in_python(release, fits):
    return release.pool(fits)[["reliability", "reliability_reason"]]


def test_the_preserved_model_is_high_and_an_interaction_is_not(r, release):
    fits = [CoxPHFitter().fit(copy, "time", "status", formula="x * z + arm") for copy in release.copies]
    grades = in_python(release, fits).loc[["x", "z", "arm", "x:z"]]
    assert list(grades.reliability) == ["high", "high", "high", "low"]
    assert in_r(r, "with(copies, coxph(Surv(time, status) ~ x * z + arm))") == grades.to_numpy().tolist()
    assert list(r("tidy(pooled)$reliability")) == list(grades.reliability)


def test_both_languages_give_the_same_shares_in_a_subgroup(r, release):
    parts = [copy[copy.z > 0] for copy in release.copies]
    fits = [CoxPHFitter().fit(part, "time", "status", formula="x", strata="arm") for part in parts]
    expected = in_python(release, fits).to_numpy().tolist()
    assert "%" in expected[0][1]
    for rows in ("subset = z > 0", "subset = ifelse(z > 0, TRUE, NA), na.action = na.exclude"):
        assert in_r(r, f"with(copies, coxph(Surv(time, status) ~ x + strata(arm), {rows}))") == expected
    fits = [WeibullAFTFitter().fit(part, "time", "status", formula="x") for part in parts]
    weibull = "lapply(copies, function(d) survreg(Surv(time, status) ~ x, d[d$z > 0, ]))"
    assert in_r(r, weibull)[1] == list(in_python(release, fits).loc["lambda_", "x"])


@pytest.mark.parametrize("fitter", ["lm(time ~ x, d, weights = w)", "glm(arm ~ x, quasibinomial, d, w)"])
def test_a_linear_model_s_influence_is_what_more_weight_does(r, release, fitter):
    r(f"""
        fit_with <- function(w) {{ d <- cbind(copies[[1]], w); {fitter} }}
        ids <- transform(copies[[1]], id = rep(1:100, each = 2))
        found <- survdiff:::match_to_copy(fit_with(1), list(copies[[2]], ids), "id")
        change <- (coef(fit_with(1 + 1e-4 * (ids$id == 7))) - coef(fit_with(1))) / 1e-4
    """)
    assert r("found$copy")[0] == 2
    np.testing.assert_allclose(r("found$influence[7, ]"), r("change"), rtol=1e-2)


@pytest.mark.parametrize(
    "fits",
    [
        "lapply(copies, function(d) glm(arm ~ x, binomial, data.frame(d[d$z > 0, ], row.names = NULL)))",
        "with(copies, coxph(Surv(time[z > 0], status[z > 0]) ~ x[z > 0]))",
        "local({ f <- list(); for (d in copies) f <- c(f, list(coxph(Surv(time, status) ~ x, d))); f })",
        "with(copies, coxph(Surv(time, status) ~ ridge(x, theta = 1)))",
        "with(copies, data.frame(estimate = mean(x), std_error = 1))",
    ],
)
def test_other_rows_or_models_are_not_graded(r, release, fits):
    assert {grade for grade, _ in in_r(r, fits)} == {"not graded"}
