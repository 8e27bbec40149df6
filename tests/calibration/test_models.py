"""Several preserved models, splines, and what `describe` may claim for them."""

import numpy as np
import pandas as pd
import pytest

from economies import blind_hazards
from efron import gaps
from survdiff import DataError, DataWarning, SurvDiff
from trials import proportional_trial

SIZE, COPIES = 400, 30
NOISE = np.sqrt(1 / COPIES + 1 / 48 + 4 / SIZE)  # from the sample, the reference and the perturbation
UNDERTRAINED = {"seed": 1, "steps": 4, "sampling_steps": 2, "findings": False}
MODELS = {
    "crude": "arm",
    "adjusted": "arm + age + subgroup",
    "curved": "arm + ns(marker, knots = c(-0.5, 0.5), Boundary.knots = c(-2, 2))",
}


@blind_hazards()
def with_and_without_calibration(real):
    return [SurvDiff(calibrate=on, **UNDERTRAINED).fit(real, "time", "status") for on in (True, False)]


def with_natural_spline(table):
    """Truncated powers that span the natural splines with the knots of the curved model."""
    cubes = [
        ((table.marker - k).clip(0) ** 3 - (table.marker - 2).clip(0) ** 3) / (2 - k) for k in (-2, -0.5, 0.5)
    ]
    return table.assign(first=cubes[0] - cubes[2], second=cubes[1] - cubes[2])


@pytest.fixture(scope="module")
def cohort():
    """The marker confounds the arm, so each model has an effect of the arm of its own."""
    table = proportional_trial(8, SIZE, lambda x: 0.3 * x.marker**2 + 0.8 * x.subgroup)
    treated = np.random.default_rng(8).random(SIZE) < 0.35 + 0.3 * table.subgroup
    return table.assign(arm=treated.astype(int)).drop(columns=["stage", "weight"])


@pytest.fixture(scope="module")
@blind_hazards()
def several(cohort):
    return SurvDiff(**UNDERTRAINED).fit(cohort, "time", "status", preserve=MODELS)


@blind_hazards()
def test_each_of_several_models_is_reproduced(cohort, several):
    plain = SurvDiff(calibrate=False, **UNDERTRAINED).fit(cohort, "time", "status")
    real, *drawn = map(
        with_natural_spline, [cohort, *(model.sample(COPIES * SIZE, seed=1) for model in (several, plain))]
    )
    formulas = [MODELS["crude"], MODELS["adjusted"], "arm + marker + first + second"]
    calibrated, uncalibrated = (max(gaps(real, table, each).max() for each in formulas) for table in drawn)
    assert calibrated < 3 * NOISE < uncalibrated


def test_each_model_is_described(several):
    described = several.describe()["models"]
    assert [(each["name"], len(each["preserved"]), each["not_preserved"]) for each in described] == [
        ("crude", 1, []),
        ("adjusted", 3, []),
        ("curved", 2, []),
    ]


def test_the_models_own_rows_as_given_agree_with_plain_draws(several):
    plain = several.sample(COPIES * SIZE, seed=1)
    again = several.sample(given=plain.drop(columns=["time", "status"]), seed=2)
    # In the standard errors of one large table, two of them differ by √2.
    assert gaps(plain, again, MODELS["adjusted"]).max() < 3 * np.sqrt(2)


@pytest.mark.usefixtures("economical")
def test_a_term_is_preserved_only_in_the_model_that_was_asked_for(cohort):
    preserve = {"crude": "arm", "smooth": "arm + pspline(marker)"}
    with pytest.warns(DataWarning) as caught:
        facts = SurvDiff(**UNDERTRAINED).fit(cohort, "time", "status", preserve=preserve).describe()
    assert "only in a model without 'pspline(marker)'" in " ".join(str(each.message) for each in caught)
    assert [each["preserved"] for each in facts["models"]] == [["arm"], []]
    assert "arm" in facts["not_preserved"]
    assert facts["preserved"] == []


@pytest.mark.parametrize("options", [{"calibrate": False}, {"preset": "paper"}])
@pytest.mark.parametrize("preserve", ["agee", {"crude": "arm", "adjusted": "arm + ns(agee, 3)"}])
def test_a_bad_model_is_an_error_with_calibration_off(cohort, options, preserve):
    with pytest.raises(DataError, match="Did you mean 'age'"):
        SurvDiff(steps=1, **options).fit(cohort, "time", "status", preserve=preserve)


def test_scattered_missing_values_do_not_cripple_calibration(cohort):
    """One patient in five is a complete case, and the analyst's smaller model uses all of them."""
    rng = np.random.default_rng(0)
    labs = pd.DataFrame(rng.normal(size=(SIZE, 5)).round(1)).mask(rng.random((SIZE, 5)) < 0.27)
    real = cohort.drop(columns="marker").join(labs.add_prefix("lab"))

    def worst_gap(model, indicators):
        tables = [
            table.fillna(0).join(
                1 * table.filter(like="lab" if indicators else "none").isna().add_prefix("no_")
            )
            for table in (real, model.sample(COPIES * SIZE, seed=1))
        ]
        formula = " + ".join(tables[0].columns.drop(["time", "status"]))
        return gaps(*tables, formula)[["arm", "age", "subgroup"]].max()

    calibrated, plain = (worst_gap(model, indicators=True) for model in with_and_without_calibration(real))
    assert calibrated < 3 * NOISE < plain
    # Without the indicators it is not a model that calibration matches, so the hazards must help.
    assert worst_gap(SurvDiff(**UNDERTRAINED).fit(real, "time", "status"), indicators=False) < 3 * NOISE


def test_a_model_of_few_complete_cases_is_matched_on_them_and_says_so(cohort):
    real = cohort[["subgroup", "time", "status"]].assign(age=cohort.age.where(cohort.index < 160))
    models = with_and_without_calibration(real)
    assert models[0].describe()["models"][0]["patients"] == 160
    calibrated, plain = (
        gaps(real.dropna(), model.sample(COPIES * SIZE, seed=1).dropna(), "subgroup + age")
        for model in models
    )
    assert calibrated.max() < 3 * NOISE < plain.max()
