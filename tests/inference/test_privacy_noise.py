from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from survdiff import DataError, DataWarning, Privacy, interval_widths, pool

pytestmark = pytest.mark.quick

KINDS = {"age": "number", "age group": "label", "arm": "label", "armour": "label"}
ADDED = [{"arm": 0.5}, {"arm": 1, "age": 2, "age group": 3, "arm:age": 4, "ns(age, 2)": 5, "C(armour)": 6}]


def variance(terms, epsilon=3):
    facts = {
        "epsilon": epsilon,
        "columns": [{"name": name, "kind": kind} for name, kind in KINDS.items()],
        "models": [{"added_variance": added} for added in ADDED],
    }
    fit = pd.DataFrame({"estimate": 0, "std_error": 1}, terms)
    return pool([fit], 100, 200, model=SimpleNamespace(privacy=None, describe=lambda: facts)).std_error ** 2


@pytest.mark.filterwarnings("error")
def test_each_coefficient_gets_the_noise_of_its_own_term_and_model():
    names = ["arm[T.a:b]", "age", "age group_old", "age:arm[T.B]", "splines::ns(age,2)1", "factor(armour)2"]
    np.testing.assert_allclose(variance(names), 2 * (1 + np.arange(1, 7)) + 1)
    np.testing.assert_allclose(variance(["armB", "armC"]), 2 * 1.5 + 1)
    np.testing.assert_allclose(variance(["anything"], epsilon=None), 2 + 1)


@pytest.mark.parametrize("names", [["armB", "age"], ["armourB"], ["armB", "age_squared"], ["armB:armourB"]])
def test_another_model_warns_and_gets_the_largest_noise(names):
    with pytest.warns(DataWarning, match="not those of a Cox model"):
        np.testing.assert_allclose(variance(names), 2 * 7 + 1)


def width(epsilon=3, terms="age", events=800, copies=20):
    privacy = Privacy(epsilon, 1e-5, n=2000, bounds={"age": (18, 99)}, levels={"stage": list("abcdef")})
    return interval_widths(privacy, terms, events, copies=copies).width.iloc[0]


def test_the_forecast_grows_with_whatever_costs_precision():
    costlier = [width(epsilon=0.5), width(terms="age * stage"), width(events=50), width(events=[750, 50])]
    assert min(costlier) > width() > width(epsilon=20)
    assert width(copies=1) ** 2 - width() ** 2 == pytest.approx(1 - 1 / 20)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"terms": "."}, DataError, "Name the terms"),
        ({"terms": "agee"}, DataError, "agee"),
        ({"events": 0.4}, ValueError, "events must"),
        ({"events": "many"}, ValueError, "events must"),
        ({"copies": 0}, ValueError, "copies must"),
    ],
)
def test_a_faulty_forecast_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        width(**change)
