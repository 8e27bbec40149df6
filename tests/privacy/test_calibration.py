"""Private calibration: what it may see of the rows, and what it then keeps."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from economies import coarse_accountant
from efron import gaps
from survdiff import DataWarning, SurvDiff, interval_widths, pool
from survdiff.fitting import private
from survdiff.model import from_bytes
from survdiff.privacy import secret
from survdiff.privacy.sums import Curator
from trials import cox, proportional_trial

QUICK = {"steps": 4, "noise_draws": 2, "sampling_steps": 2}
PATIENTS = 1500
MODELS = {"adjusted": "arm + age + stage", "other": "ns(marker, 2) + log(weight) + strata(subgroup)"}


@pytest.fixture(scope="module")
def real():
    return proportional_trial(0, PATIENTS, lambda x: -0.9 * x.arm)


@pytest.fixture(scope="module")
@coarse_accountant()
def watched(real, declare):
    """A model, the arguments of its calibration, and each round's rows, question and answer."""
    rounds, calls, noisy_sum, calibrate = [], [], Curator.noisy_sum, private.calibrate_privately

    def listen(curator, features):
        rows = curator._values
        # Hostile neighbours. The question changes as calibration goes on, so they are put to it now.
        odd = np.tile(rows[:1], (4 * rows.shape[1], 1))
        for k, value in enumerate([np.nan, 1e300, -1.0, 0.0]):
            np.fill_diagonal(odd[k * rows.shape[1] :], value)
        tables = [rows, rows[:50], *(np.r_[row[None], rows[:50]] for row in [*odd, *rows[50:70]])]
        exact = np.array([noisy_sum(Curator(table, (0.0,)), features) for table in tables])
        rounds.append((exact, noisy_sum(curator, features)))
        return rounds[-1][1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(secret.os, "urandom", np.random.default_rng(0).bytes)
        patch.setattr(Curator, "noisy_sum", listen)
        patch.setattr(private, "reference_rows", lambda *_: 16_000)
        patch.setattr(private, "calibrate_privately", lambda *given: calls.append(given) or calibrate(*given))
        model = SurvDiff(seed=1, privacy=declare(n=PATIENTS), **QUICK)
        return model.fit(real, "time", "status", preserve=MODELS), calls[0], rounds


def test_one_row_moves_each_sum_by_at_most_one(watched):
    for exact, _ in watched[2]:
        moved = np.linalg.norm(exact[2:] - exact[1], axis=1)
        assert 0.5 < moved.max() <= 1


def test_each_round_has_the_accounted_noise(watched):
    model, _, rounds = watched
    pairs = zip(rounds, model._fitted.guarantee.calibration_noise, strict=True)
    scores = np.concatenate([(noisy - exact[0]) / noise for (exact, noisy), noise in pairs])
    assert scores.std() == pytest.approx(1, abs=4 / np.sqrt(2 * len(scores)))
    assert stats.kstest(scores, "norm").pvalue > 1e-3


def test_the_rows_reach_calibration_through_the_sums_alone(watched):
    model, (schema, models, reference, patients, _, *noise), rounds = watched
    answers = iter(noisy for _, noisy in rounds)
    again = private.calibrate_privately(schema, models, reference, patients, lambda _: next(answers), *noise)
    np.testing.assert_allclose(
        again.acceptance(reference), model._fitted.tilt.acceptance(reference), atol=0.02
    )
    assert patients != PATIENTS


def test_a_curator_clips_and_stops_at_its_budget():
    curator = Curator(np.array([[30.0, 40.0], [0.3, 0.0], [np.inf, 1.0], [np.nan, 1.0]]), (0.0,))
    np.testing.assert_allclose(curator.noisy_sum(np.transpose), [0.9, 0.8], rtol=1e-4)
    with pytest.raises(RuntimeError, match="more sums"):
        curator.noisy_sum(np.transpose)


@pytest.mark.filterwarnings("error::survdiff.DataWarning")
@pytest.mark.usefixtures("economical")
def test_an_untrained_network_gets_the_real_hazard_ratios_and_wider_intervals(watched, real, declare):
    model, copies = from_bytes(watched[0].to_bytes()), 6
    assert model._fitted.guarantee == watched[0]._fitted.guarantee
    tables = [
        model.sample(seed=seed).astype({"arm": float, "age": float, "stage": str}) for seed in range(copies)
    ]
    tables = [table[table.stage.isin(real.stage)] for table in tables]
    fits = [cox(table, MODELS["adjusted"]) for table in tables]
    pooled, unaware, truth = (
        pool(fits, PATIENTS, model=model),
        pool(fits, PATIENTS),
        cox(real, MODELS["adjusted"]),
    )
    assert (pooled.std_error > unaware.std_error).all()
    spread = np.sqrt(pooled.std_error**2 - unaware.std_error**2 / (1 + 1 / copies))
    assert (abs(pooled.estimate - truth.params_) < 3.5 * spread).all()
    plain = SurvDiff(seed=1, privacy=declare(n=PATIENTS), calibrate=False, **QUICK).fit(
        real, "time", "status"
    )
    drawn = (
        plain.sample(copies * PATIENTS, seed=1).dropna().astype({"arm": float, "age": float, "stage": str})
    )
    missed = gaps(real, drawn[drawn.stage.isin(real.stage)], MODELS["adjusted"]) * truth.standard_errors_
    assert (missed > 3.5 * spread).any()
    forecast = interval_widths(declare(n=PATIENTS), MODELS, real.status.sum(), copies=copies)
    assert forecast.coefficients.tolist() == [5, 3]
    assert (pooled.std_error / truth.standard_errors_)["arm"] == pytest.approx(
        forecast.width.iloc[0], rel=0.1
    )


@pytest.mark.parametrize("size", [0, 1e6])
def test_no_answer_makes_the_solver_diverge(watched, size):
    schema, models, reference, patients, _, *noise = watched[1]
    reference, rng = reference.of(slice(4000)), np.random.default_rng(0)

    def wild(features):
        return size * rng.normal(size=len(features(reference.rows[:1].numpy())))

    tilt = private.calibrate_privately(schema, models, reference, patients, wild, *noise)
    assert 0.1 < tilt.acceptance(reference).mean() <= 1
    assert np.isfinite(list(tilt.diagnostics.models[0].added_variance.values())).all()


@pytest.mark.usefixtures("economical")
def test_too_many_main_effects_leave_the_budget_to_the_network(real, declare):
    table = real[["time", "status"]].assign(site=pd.Series(np.arange(PATIENTS) % 150).astype(str))
    privacy = declare(n=PATIENTS, levels={"site": [str(site) for site in range(150)]})
    with pytest.warns(DataWarning, match="149 coefficients.*smaller model"):
        model = SurvDiff(privacy=privacy, batch_size=30, **QUICK).fit(table, "time", "status")
    assert model._fitted.guarantee.calibration_noise == ()
    with pytest.warns(DataWarning, match="not calibrated"):
        pool([pd.DataFrame({"estimate": [1], "std_error": [1]})], PATIENTS, model=model)
