"""Many rare labels come back as one group, so that the common ones keep their shares."""

import numpy as np
import pandas as pd
import pytest

from helpers import assert_same_share, quick_fit
from survdiff import DataWarning, SurvDiff, evaluate
from survdiff.model import from_bytes

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


def with_hospitals(trial, rare=240, common=("North", "South"), dtype=object):
    labels = [f"clinic {k // 2}" for k in range(rare)] + list(np.resize(common, len(trial) - rare))
    return trial[["age", "time", "status"]].assign(hospital=pd.Series(labels, dtype=dtype))


@pytest.fixture(scope="module")
def hospitals(trial):
    real = with_hospitals(trial)
    real["age"] += 15 * (real.index < 240)
    with pytest.warns(DataWarning, match=r"'hospital' has labels .*in 240 rows.* together as '\(other\)'"):
        model = SurvDiff(seed=1, findings=False).fit(real, "time", "status")
    return real, from_bytes(model.to_bytes())


def test_common_labels_keep_their_shares_and_the_group_its_patients(hospitals):
    real, model = hospitals
    drawn, rare = model.sample(4000, seed=1), real.hospital.str.startswith("clinic")
    assert set(drawn.hospital) == {"North", "South", "(other)"}
    assert_same_share(real.hospital == "North", drawn.hospital == "North")
    assert (
        abs(drawn.age[drawn.hospital == "(other)"].mean() - real.age[rare].mean()) < 3 * real.age[rare].sem()
    )
    assert model.describe()["grouped"] == [{"name": "hospital", "label": "(other)"}]
    assert b"clinic" not in model.to_bytes()


def test_a_given_rare_label_is_drawn_as_the_group_and_comes_back_as_given(hospitals):
    model = hospitals[1]
    with pytest.warns(DataWarning, match=r"'clinic 7'.* as if it were '\(other\)'"):
        rare = model.sample(given={"hospital": ["clinic 7", "North"] * 20}, seed=1)
    group = model.sample(given={"hospital": ["(other)", "North"] * 20}, seed=1)
    pd.testing.assert_frame_equal(rare, group.replace("(other)", "clinic 7"))


def test_the_evaluation_knows_the_group_and_still_sees_a_rare_label(hospitals):
    real, model = hospitals
    drawn = model.sample(seed=1)
    said = " ".join(str(evaluate(real, drawn, "time", "status")).split())
    assert "no real patient has" not in said
    assert "real patients have appear" not in said
    drawn.loc[0, "hospital"] = "clinic 7"
    assert "real patients have appear in 'hospital'" in " ".join(
        str(evaluate(real, drawn, "time", "status")).split()
    )


def test_the_group_is_a_last_level_unlike_any_other(trial):
    real = with_hospitals(trial, common=("North", "(Other)"), dtype="category")
    drawn = quick_fit(real).sample(300, seed=1).hospital
    assert list(drawn.cat.categories) == [*real.hospital.cat.categories, "(other 2)"]
    assert set(drawn) == {"North", "(Other)", "(other 2)"}


@pytest.mark.parametrize(("rare", "ordered"), [(8, False), (240, True)])
def test_few_rare_labels_and_ordered_ones_form_no_group(trial, rare, ordered):
    real = with_hospitals(trial, rare, dtype=pd.CategoricalDtype(ordered=ordered))
    drawn = quick_fit(real).sample(300, seed=1).hospital
    assert drawn.dtype == real.hospital.dtype
    assert set(drawn) == {"North", "South"}
