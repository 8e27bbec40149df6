"""The core's own survival arithmetic against R's `survival`."""

import numpy as np
import pytest
import torch

from survdiff.calibration.cox_target import CoxRows
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import View
from survdiff.survival.cox import Cox, fit_cox, relative_risk
from survdiff.survival.curves import cumulative_incidence, greenwood, kaplan_meier
from survdiff.survival.design import Design
from survdiff.survival.follow_up import FollowUp
from survdiff.survival.risk_sets import RiskSets
from survdiff.survival.terms import Factor

COLUMNS = ["a", "b", "centre", "entry", "time", "status"]


def cohort_in_r(r, size, change=""):
    """Leaves `cohort` in R, and gives its matrix."""
    r(f"""
        set.seed(1)
        cohort <- data.frame(a = rnorm({size}), b = rbinom({size}, 1, 0.4), centre = rbinom({size}, 1, 0.5))
        cohort <- within(cohort, {{
          entry <- runif({size}) * rbinom({size}, 1, 0.5)
          time <- entry + rexp({size}, exp(0.5 * a - 0.5 * b + 0.5 * centre))
          status <- rbinom({size}, 1, 0.7)
          {change}
        }})
    """)
    return np.column_stack([r(f"as.double(cohort${name})") for name in COLUMNS])


def matrix_from(r, code):
    return np.column_stack([r(f"({code})[, {j}]") for j in (1, 2)])


def both_residuals(r, values, delayed, stratified):
    outcome = Outcome(time=4, event=5, entry=3 if delayed else None, censored=[0], causes=[[1]])
    design = Design([[Factor("power", j)] for j in (0, 1)], [0, 0], [1, 1], [2] if stratified else [], [0, 1])
    r(f"""fit <- coxph(
        Surv({"entry, " * delayed}time, status) ~ a + b {"+ strata(centre)" * stratified}, cohort, x = TRUE
    )""")
    ours = CoxRows(design, 1, View(outcome), Cohort.flat(torch.tensor(values))).residuals(
        np.array(r("coef(fit)"))
    )
    return ours(values).T, matrix_from(r, "residuals(fit, 'score')")


@pytest.mark.parametrize("delayed", [False, True])
def test_score_residuals_are_exact_where_all_times_are_among_a_few_event_times(r, delayed):
    # Between its times the summary interpolates, and it shares nothing out among tied events.
    few = "time <- rep_len(1:8, 40); status <- +(1:40 <= 8); entry <- pmax(time - sample(2:9, 40, TRUE), -1)"
    values = cohort_in_r(r, 40, few + "; entry[entry == 0] <- -1")
    np.testing.assert_allclose(*both_residuals(r, values, delayed, False), atol=1e-6)


def test_score_residuals_are_exact_in_each_stratum(r):
    few = "time <- rep_len(1:6, 48); status <- +(1:48 <= 12); centre <- rep_len(rep(0:1, each = 6), 48)"
    np.testing.assert_allclose(*both_residuals(r, cohort_in_r(r, 48, few), False, True), atol=1e-6)


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("stratified", [False, True])
def test_with_many_times_the_coarse_residuals_keep_nearly_all_the_variance(r, delayed, stratified):
    ours, exact = both_residuals(r, cohort_in_r(r, 2000), delayed, stratified)
    assert (np.mean((ours - exact) ** 2, axis=0) < 0.01 * exact.var(axis=0)).all()


@pytest.mark.parametrize("unit", [1, 1e6])
@pytest.mark.parametrize("delayed", [False, True])
def test_cox_takes_times_that_differ_by_rounding_as_tied(r, delayed, unit):
    near_ties = f"""
        entry <- floor(4 * entry) / 10 * {unit}
        time <- ceiling(4 * time) / 10 * {unit} * (1 + 1e-12 * rnorm(300))
    """
    values = cohort_in_r(r, 300, near_ties)
    model = f"Surv({'entry, ' * delayed}time, status) ~ a + b + strata(centre), cohort"
    r(f"fit <- coxph({model}); unfixed <- coxph({model}, timefix = FALSE)")
    assert r("max(abs(coef(fit) - coef(unfixed)))")[0] > 1e-3
    entry = values[:, 3] if delayed else None
    fit = fit_cox(values[:, :2].T, RiskSets(values[:, 4], values[:, 5] == 1, entry, values[:, 2].astype(int)))
    np.testing.assert_allclose(fit.coefficients, r("coef(fit)"), atol=1e-6)
    np.testing.assert_allclose(np.linalg.inv(fit.information), matrix_from(r, "vcov(fit)"), atol=1e-7)


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize("delayed", [False, True])
def test_weighted_cox_with_ties_collapsed_by_patient(r, delayed, stratified):
    values = torch.tensor(cohort_in_r(r, 300, TIED_ENTRY))
    r(f"""
        cohort <- transform(cohort, id = rep(1:100, each = 3), w = runif(300, 0.2, 3))
        fit <- coxph(
          Surv({"entry, " * delayed}time, status) ~ a + b {"+ strata(centre)" * stratified}, cohort,
          weights = w, cluster = id, x = TRUE
        )
    """)
    (a, b, centre, entry, time, status), weights = values.T, torch.tensor(list(r("cohort$w")), dtype=float)
    x = torch.stack([a, b])
    sets = RiskSets(time, status == 1, entry if delayed else None, centre.long() if stratified else None)
    fit = fit_cox(x, sets, weights)
    np.testing.assert_allclose(fit.coefficients, r("coef(fit)"), atol=1e-6)
    np.testing.assert_allclose(np.linalg.inv(fit.information), matrix_from(r, "fit$naive.var"), atol=1e-7)

    model = Cox(x, sets, relative_risk(x, torch.tensor(fit.coefficients)), weights)
    np.testing.assert_allclose(model.log_likelihood(), r("fit$loglik[2]")[0])
    np.testing.assert_allclose(sets.event - model.expected, r("residuals(fit)"), atol=1e-6)
    by_patient = Cohort(values, torch.full((100,), 3)).totals(model.residuals()).T
    collapsed = matrix_from(r, "residuals(fit, 'score', collapse = cohort$id, weighted = TRUE)")
    np.testing.assert_allclose(by_patient, collapsed, atol=1e-6)


TIED_ENTRY = "entry <- floor(4 * entry); time <- ceiling(4 * time); status[time == max(time)] <- 0"


def test_kaplan_meier_with_entry_at_event_times(r):
    entry, time, status = cohort_in_r(r, 200, TIED_ENTRY)[:, 3:].T
    assert np.isin(entry, time[status == 1]).any()
    r("curve <- summary(survfit(Surv(entry, time, status) ~ 1, cohort))")
    sets = RiskSets(time, status == 1, entry)
    curve = kaplan_meier(sets)
    np.testing.assert_array_equal(curve.times, r("curve$time"))
    np.testing.assert_array_equal(sets.sizes, r("curve$n.risk"))
    np.testing.assert_allclose(curve.values, r("curve$surv"))
    np.testing.assert_allclose(curve.values * np.sqrt(greenwood(sets).values), r("curve$std.err"))


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("cause", [1, 2])
def test_aalen_johansen_with_tied_causes(r, delayed, cause):
    entry, time, status = cohort_in_r(r, 200, f"{TIED_ENTRY}; status <- status * (1 + b)")[:, 3:].T
    r(f"curve <- survfit(Surv({'entry, ' * delayed}time, factor(status)) ~ 1, cohort, id = seq_along(time))")
    curve = cumulative_incidence(FollowUp(time, status.astype(int), entry if delayed else None), cause)
    np.testing.assert_allclose(curve.at(np.array(r("curve$time"))), r(f"curve$pstate[, {cause + 1}]"))
