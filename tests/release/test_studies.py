"""A release of a study with linked tables."""

import pandas as pd
import pytest
from lifelines import CoxPHFitter

from economies import few_resamples, small_transport
from linked_studies import fitted_study, with_copy
from survdiff import DataError, SurvDiff, read_release
from survdiff.evaluation import Evaluation

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


@pytest.fixture(scope="module", autouse=True)
def brief_evaluation():
    with few_resamples(), small_transport(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Evaluation, "html", lambda self: "the report")
        patch.setattr("survdiff.evaluation.generator.COHORTS_TO_TELL", 1)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    real, model = fitted_study()
    path = tmp_path_factory.mktemp("release") / "out"
    model.release(path, real | {"labs": real["labs"].assign(unfitted=1)}, copies=2, seed=3)
    return path


def test_each_copy_is_a_whole_study_as_it_was_drawn(folder):
    release = read_release(folder)
    for name, drawn in fitted_study()[1].sample(600, seed=3).items():
        read = pd.concat([copy[name] for copy in release.copies], ignore_index=True)
        pd.testing.assert_frame_equal(read, drawn, check_exact=True)
        assert all(copy[name].id.isin(copy["patients"].id).all() for copy in release.copies)
    assert pd.read_stata(folder / "labs-2.dta").value.tolist() == release.copies[1]["labs"].value.tolist()
    roles = release.codebook.query("table == 'labs'").role
    assert roles.tolist() == ["patient", "time", "by", "value", "value"]


def test_the_patients_are_pooled_as_in_any_release(folder):
    release = read_release(folder)
    fits = [CoxPHFitter().fit(copy["patients"], "time", "status", formula="arm") for copy in release.copies]
    variance = sum(fit.standard_errors_["arm"] ** 2 for fit in fits) / 2
    assert release.pool(fits).std_error["arm"] ** 2 == pytest.approx(variance * (1 + 1 / 2))


def test_the_page_tells_of_each_table_and_no_file_names_a_patient_or_a_rare_term(folder):
    page = " ".join((folder / "README.txt").read_text().split())
    for expected in ("Join the tables of one copy on 'id'", "unit follows from test", "term had rare labels"):
        assert expected in page
    for file in folder.iterdir():
        assert not [word for word in (b"S0-", b"Kuru") if word in file.read_bytes()]


def test_one_patients_copied_laboratory_rows_stop_the_release(tmp_path, monkeypatch):
    real, model = fitted_study()
    rows = with_copy(model.sample(seed=3), real, ["labs"])
    monkeypatch.setattr(SurvDiff, "_release_rows", lambda *_: (rows, []))
    with pytest.raises(DataError, match=r"exact copy of the first \d rows in table 'labs'"):
        model.release(tmp_path / "out", real, copies=1)
    assert not list(tmp_path.iterdir())


def test_part_of_the_real_study_is_refused(tmp_path):
    real, model = fitted_study()
    with pytest.raises(DataError, match="must be a dict of the data frames 'patients', 'labs'"):
        model.release(tmp_path / "out", real["patients"])
    with pytest.raises(DataError, match="'labs' of the real study has no column 'value'"):
        model.release(tmp_path / "out", real | {"labs": real["labs"].drop(columns="value")})
    with pytest.raises(DataError, match="'labs' of the real study has 9 rows"):
        model.release(tmp_path / "out", real | {"labs": real["labs"][:9]})
