"""One study's model gives the same tables in both languages."""

import numpy as np
import pandas as pd
import pytest

import survdiff


def assert_same_study(r, name, study):
    """Compares through rpy2, so that the bridge is not its own judge."""
    assert list(r(f"names({name})")) == list(study)
    for table, frame in study.items():
        assert list(r(f"names({name}${table})")) == list(frame)
        for label, column in frame.items():
            if pd.api.types.is_numeric_dtype(column):
                in_r = np.array(r(f"as.double({name}${table}${label})"))
                np.testing.assert_array_equal(in_r, column.to_numpy(dtype=float, na_value=np.nan))
            else:
                assert list(r(f"as.character({name}${table}${label})")) == column.astype(str).tolist()


@pytest.fixture(scope="module")
def fitted_in_r(r, tmp_path_factory):
    path = tmp_path_factory.mktemp("studies") / "from-r.survdiff"
    r("""
        firsts <- pbcseq[pbcseq$day == 0 & pbcseq$id <= 100, c("id", "futime", "status", "sex")]
        firsts$began <- as.Date("1980-01-01") + 7 * firsts$id
        visits <- pbcseq[pbcseq$id <= 100, c("id", "day", "bili", "platelet", "stage")]
        visits <- transform(visits, stage = ordered(stage), date = firsts$began[id] + day)
        study_fit <- suppressWarnings(survdiff_fit(
          Surv(futime, status == 2) ~ ., firsts,
          patient = "id", tables = list(visits = survdiff_table(visits, time = "day")),
          seed = 1, control = survdiff_control(epochs = 10, calibrate = FALSE)
        ))
    """)
    r["survdiff_save"](r["study_fit"], str(path))
    return survdiff.load(path)


def test_a_study_from_r_gives_the_same_tables_in_python(r, fitted_in_r):
    study = fitted_in_r.sample(50, seed=7, censor_at=1000)
    assert study["visits"].dtypes.astype(str).to_dict() == {
        "id": "int64",
        "day": "int64",
        "bili": "float64",
        "platelet": "Int64",
        "stage": "category",
        "date": "datetime64[us]",
    }
    r("drawn <- simulate(study_fit, n = 50, seed = 7, censor_at = 1000)")
    assert_same_study(r, "drawn", study)


@pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
def test_a_study_and_a_release_from_python_give_the_same_tables_in_r(r, fitted_in_r, tmp_path, monkeypatch):
    monkeypatch.setattr("survdiff.evaluation.Evaluation.html", lambda self: "")
    real = fitted_in_r.sample(80, seed=1)
    model = survdiff.SurvDiff(epochs=10, seed=1, calibrate=False)
    tables = {"visits": survdiff.Table(real["visits"], time="date")}
    model.fit(real["patients"], "futime", "status", censored=[0, 1], patient="id", tables=tables)
    model.save(tmp_path / "model")
    r["assign"]("loaded", r["survdiff_load"](str(tmp_path / "model")))
    r("drawn <- simulate(loaded, seed = 2)")
    assert_same_study(r, "drawn", model.sample(seed=2))
    assert "Table visits, at date" in r("paste(capture.output(summary(loaded)), collapse = ' ')")[0]

    model.release(tmp_path / "out", real, copies=2, seed=3)
    r["assign"]("released", r["survdiff_read_release"](str(tmp_path / "out")))
    assert_same_study(r, "released[[2]]", survdiff.read_release(tmp_path / "out").copies[1])
