"""Any generator's output, for any kind of table."""

import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from survdiff import DataError, DataWarning, evaluate
from trials import cox, proportional_trial


def registry(seed, size=300):
    rng, table = np.random.default_rng(seed), proportional_trial(seed, size)
    cause = np.where(table.status == 1, rng.choice(["relapse", "death"], size), "alive")
    return table.assign(
        status=cause,
        entry=(table.time * rng.uniform(0, 0.5, size)).round(3),
        record=[f"{seed}-{row}" for row in range(size)],
        marker=table.marker.mask(rng.random(size) < 0.2),
        stage=pd.Categorical(table.stage.mask(rng.random(size) < 0.1), ["I", "II", "III", "IV"], True),
        diagnosed=pd.Timestamp("2010-01-01", tz="Europe/Berlin") + pd.to_timedelta(table.weight // 1, "D"),
        stay=pd.to_timedelta(rng.integers(30, size=size), "D"),
        smoker=pd.array(rng.choice([True, False, None], size), "boolean"),
        site="site " + rng.integers(60, size=size).astype(str).astype(object),
        constant=1,
        empty=np.nan,
    )


def test_a_registry_table_is_measured_and_reported():
    roles = {"censored": "alive", "entry": "entry", "ids": "record"}
    models = ("cox", "weibull", "forest")
    result = evaluate(registry(0), registry(1), "time", "status", holdout=registry(2), models=models, **roles)
    assert result.warnings == []
    assert np.isfinite(list(result.metrics.values())).all()
    assert {"incidence_gap", "brier", "member_auc", "hr_error"} <= result.metrics.keys()
    assert set(result.hazard_ratios.cause) == {"relapse", "death"}
    assert len(result.prediction.dropna()) == 2 * len(models)
    assert "0-17" not in result.html()


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda t: t[["time", "status"]], id="no covariate"),
        pytest.param(lambda t: t[["stage", "time", "status"]], id="no number"),
        pytest.param(lambda t: t.assign(status=1), id="no censoring"),
        pytest.param(lambda t: t.assign(status=(t.index % 50 == 0) * 1), id="2% events"),
        pytest.param(lambda t: t.assign(time=t.time // 10), id="zero and tied times"),
        pytest.param(lambda t: t.assign(time=pd.to_timedelta(t.time, "D").dt.round("h")), id="durations"),
        pytest.param(lambda t: t.rename(columns={"age": 7, "stage": ("a", "b")}), id="odd names"),
    ],
)
def test_awkward_shapes_give_finite_figures_and_no_false_alarm(law, change):
    real, synthetic, holdout = (change(law(seed, 200)) for seed in range(3))
    result = evaluate(real, synthetic, "time", "status", holdout=holdout)
    assert np.isfinite(result.figures.to_numpy()).all()
    assert result.warnings == []


@pytest.mark.usefixtures("economical")
def test_types_and_column_order_of_another_generator_change_nothing(law):
    real, synthetic = (t.assign(arm=t.arm.astype(str).astype("category")) for t in (law(0, 200), law(2, 200)))
    from_file = pd.read_csv(io.StringIO(synthetic.iloc[:, ::-1].to_csv(index=False))).astype(
        {"status": float}
    )
    first, second = (evaluate(real, table, "time", "status").metrics for table in (synthetic, from_file))
    assert first == second


@pytest.mark.usefixtures("economical")
def test_a_holdout_may_outlast_the_training_rows(law, holdout):
    real, synthetic = (
        t.assign(status=t.status * (t.time < 5), time=t.time.clip(upper=5)) for t in map(law, (0, 2))
    )
    result = evaluate(real, synthetic, "time", "status", holdout=holdout, models=("cox", "weibull", "forest"))
    assert result.prediction.c_index_uno.between(0.55, 0.75).all()
    assert result.prediction.brier.between(0, 0.25).all()


@pytest.mark.usefixtures("economical")
def test_without_a_holdout_it_says_what_is_missing(law):
    result = evaluate(law(0, 200), law(2, 200), "time", "status")
    assert not {"member_auc", "c_index"} & result.metrics.keys()
    assert any("no holdout" in note and "member_auc" in note for note in result.notes)


@pytest.mark.usefixtures("economical")
def test_impossible_rows_are_counted(law):
    synthetic = law(2, 200)
    synthetic.loc[:3, "time"] = -1
    synthetic.loc[4:5, "time"] = np.nan
    with pytest.warns(DataWarning):
        result = evaluate(law(0, 200), synthetic.assign(name="x"), "time", "status")
    assert any("6 synthetic rows" in warning for warning in result.warnings)
    assert any("Not examined" in note and "'name'" in note for note in result.notes)


@pytest.mark.usefixtures("economical")
def test_a_cause_of_death_does_not_confine_the_cox_model_to_the_dead(law):
    tables = [law(seed, 300) for seed in (0, 2)]
    for table in tables:
        table["cause"] = np.where(table.status, np.resize(["cancer", "heart"], 300), None)
        table.loc[:29, "marker"] = np.nan
    result = evaluate(*tables, "time", "status", terms="arm + marker + cause")
    expected = cox(tables[0].drop(columns="cause").dropna(), "arm + marker").params_
    np.testing.assert_allclose(result.hazard_ratios.real, expected, atol=1e-3)
    assert any("270 of 300 real rows" in note for note in result.notes)


def test_a_holdout_that_was_not_held_out_is_refused(law, real):
    with pytest.raises(DataError, match="Hold patients out"):
        evaluate(real, law(2), "time", "status", holdout=real.head(200))


@pytest.mark.usefixtures("economical")
def test_a_synthetic_table_that_no_model_fits_is_still_evaluated(law):
    real, synthetic, holdout = (law(seed, 200) for seed in range(3))
    result = evaluate(real, synthetic.assign(time=5), "time", "status", holdout=holdout, models="weibull")
    assert any("Kaplan-Meier" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="age"), "synthetic table.*'age'"),
        (lambda t: t.assign(status=t.status + 1), "'status' has the status 2"),
        (lambda t: t.assign(stage=t.stage.str.len()), "'stage' holds .* none of the real levels"),
        (lambda t: t.assign(age="old"), "'age' holds numbers"),
        (lambda t: t.head(3), "synthetic table has 3 rows"),
    ],
)
def test_a_table_in_another_coding_is_refused(real, change, message):
    with pytest.raises(DataError, match=message):
        evaluate(real, change(real), "time", "status")


def test_an_unknown_model_is_refused(real):
    with pytest.raises(ValueError, match=r"'deephit'.*'cox'"):
        evaluate(real, real, "time", "status", models=["deephit"])


@pytest.mark.usefixtures("economical")
def test_memory_is_far_below_a_distance_matrix(law):
    size = 30_000
    real, synthetic, holdout = (law(seed, size) for seed in range(3))
    tracemalloc.start()
    try:
        evaluate(real, synthetic, "time", "status", holdout=holdout, models=())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * size**2 / 50


def test_importing_survdiff_loads_no_extra():
    extras = "{'lifelines', 'sksurv', 'sklearn', 'matplotlib', 'jinja2', 'geomloss', 'opacus'}"
    script = f"import sys, survdiff; print(sorted({extras} & sys.modules.keys()))"
    # Nor does the report load what may need a compiler.
    script += "; import survdiff.evaluation.assessment, survdiff.evaluation.report"
    script += "; print('sksurv' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "False"]
