"""One saved model gives the same patients, and the same analysis, in both languages."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

import survdiff


def assert_same_rows(r, name, frame):
    """Compares through rpy2, so that the bridge is not its own judge."""
    assert list(r(f"names({name})")) == [str(label) for label in frame]
    for position, (_, column) in enumerate(frame.items(), start=1):
        if pd.api.types.is_numeric_dtype(column):
            in_r = np.array(r(f"as.double({name}[[{position}]])"))
            np.testing.assert_array_equal(in_r, column.to_numpy(dtype=float, na_value=np.nan))
        else:
            assert list(r(f"as.character({name}[[{position}]])")) == [str(value) for value in column]


@pytest.fixture(scope="module")
def fitted_in_r(r, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "from-r.survdiff"
    r("""
        cohort <- transform(veteran, treated = trt == 2, karno = replace(as.integer(karno), 1:15, NA))
        cohort$seen <- as.Date("2020-01-01") + cohort$diagtime
        fit <- suppressMessages(survdiff_fit(
          Surv(time, status) ~ treated + celltype + karno + age + seen, cohort,
          seed = 1, control = survdiff_control(epochs = 100, calibrate = FALSE)
        ))
    """)
    r["survdiff_save"](r["fit"], str(path))
    return survdiff.load(path)


def test_a_model_from_r_gives_the_same_rows_in_python(r, fitted_in_r):
    rows = fitted_in_r.sample(200, seed=7)
    assert rows.dtypes.astype(str).to_dict() == {
        "celltype": "category",
        "time": "float64",
        "status": "float64",
        "karno": "Int64",
        "age": "float64",
        "treated": "bool",
        "seen": "datetime64[us]",
    }
    r("rows <- simulate(fit, n = 200, seed = 7)")
    assert_same_rows(r, "rows", rows.assign(seen=rows["seen"].dt.date))


def test_conditions_and_censoring_mean_the_same_in_both(r, fitted_in_r):
    rows = fitted_in_r.sample(50, seed=7, given={"celltype": "large", "age": 60}, censor_at=90)
    r("rows <- simulate(fit, n = 50, seed = 7, newdata = list(celltype = 'large', age = 60), censor_at = 90)")
    assert_same_rows(r, "rows", rows.assign(seen=rows["seen"].dt.date))


def test_a_model_from_python_gives_the_same_rows_in_r(r, tmp_path):
    cohort = survdiff.datasets.load("gbsg2")
    cohort[2020] = pd.Categorical(np.arange(len(cohort)) % 3 + 10)
    model = survdiff.SurvDiff(epochs=10, seed=1, calibrate=False).fit(cohort, "time", "status")
    model.save(tmp_path / "from-python.survdiff")
    r["assign"]("loaded", r["survdiff_load"](str(tmp_path / "from-python.survdiff")))

    r("rows <- simulate(loaded, seed = 2^40)")
    assert_same_rows(r, "rows", model.sample(seed=2**40))
    assert list(r("levels(rows$tgrade)")) == list(cohort["tgrade"].cat.categories)
    assert "686 patients" in r("paste(capture.output(summary(loaded)), collapse = ' ')")[0]

    r("rows <- simulate(loaded, n = 20, seed = 1, newdata = list(`2020` = '11'))")
    assert_same_rows(r, "rows", model.sample(20, seed=1, given={2020: 11}))


def test_the_same_seed_trains_the_same_model_in_both(r):
    r("""
        plain <- veteran[c("time", "status", "karno", "age")]
        twin <- survdiff_fit(Surv(time, status) ~ ., plain, seed = 3, control = survdiff_control(epochs = 50))
        rows <- simulate(twin, seed = 4)
    """)
    cohort = pd.DataFrame({name: np.array(r(f"plain${name}")) for name in r("names(plain)")})
    model = survdiff.SurvDiff(epochs=50, seed=3).fit(cohort, "time", "status")
    assert_same_rows(r, "rows", model.sample(seed=4))


def test_coxph_and_lifelines_agree_on_the_copies_and_on_their_pooling(r, fitted_in_r):
    rows = fitted_in_r.sample(900, seed=5)[["time", "status", "treated", "age"]]
    fits = [
        CoxPHFitter().fit(rows[start : start + 300], "time", "status", fit_options={"r_precision": 1e-14})
        for start in (0, 300, 600)
    ]
    r("fits <- with(simulate(fit, nsim = 3, n = 300, seed = 5), coxph(Surv(time, status) ~ treated + age))")
    # Both stop within a small fraction of a standard error of the maximum.
    np.testing.assert_allclose(np.array(r("coef(fits[[2]])")), fits[1].params_, rtol=1e-3, atol=1e-6)

    pooled = survdiff.pool(fits, n_real=137, n_synthetic=300)
    r("pooled <- survdiff_pool(fits, n_real = 137)")
    assert list(r("names(pooled)")) == list(pooled)
    for name in pooled:
        np.testing.assert_allclose(np.array(r(f"pooled${name}")), pooled[name], rtol=1e-3, atol=1e-6)


def test_histories_from_r_are_the_same_in_python(r, tmp_path):
    r("""
        histories <- suppressWarnings(suppressMessages(survdiff_fit(
          Surv(start, stop, event) ~ age + transplant + cluster(id), heart, patient = "id",
          seed = 1, control = survdiff_control(epochs = 10, calibrate = FALSE)
        )))
        rows <- simulate(histories, n = 50, seed = 7)
    """)
    r["survdiff_save"](r["histories"], str(tmp_path / "heart.survdiff"))
    rows = survdiff.load(tmp_path / "heart.survdiff").sample(50, seed=7)
    assert len(rows) > rows.id.nunique() == 50
    assert_same_rows(r, "rows", rows)
