"""The search of a generator's output. Here the generator is a second simulation, without the rule."""

import numpy as np
import pandas as pd
import pytest

from helpers import quick_fit
from survdiff import DataWarning
from survdiff.cohort.reading import read_cohort
from survdiff.cohort.roles import Roles
from survdiff.model import from_bytes
from survdiff.rules.region_search import RegionSearch
from survdiff.rules.table import Table

SIZE = 600


def simulated(size, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(size, 1)) * 0.6 + rng.normal(size=(size, 5))
    start = pd.Timestamp("2015") + pd.to_timedelta(rng.integers(900, size=size), "D")
    return pd.DataFrame(
        {
            "age": (60 + 9 * z[:, 0]).round(),
            "hdl": (50 + 10 * z[:, 1]).round(),
            "ldl": (130 + 22 * z[:, 2]).round(),
            "total": (205 + 28 * z[:, 3]).round(),
            "lab": np.where(rng.random(size) < 0.3, np.nan, np.exp(z[:, 4]).round(2)),
            "start": start,
            "relapse": start + pd.to_timedelta(rng.integers(1, 500, size), "D"),
            **{name: rng.integers(2, size=size) for name in ("a", "b", "c", "status")},
            "time": rng.integers(1, 900, size),
        }
    )


def search(broken, seed=0):
    """The regions, and the generated rows that they leave. The real rows are those that keep the rule."""
    real, drawn = simulated(4 * SIZE, seed), simulated(8 * SIZE, seed + 100)
    real = real[~broken(real)].head(SIZE)
    frame, outcome, values = read_cohort(pd.concat([real, drawn], ignore_index=True), Roles("time", "status"))
    found = RegionSearch(Table(frame.codecs, outcome, values[:SIZE]), set(), set()).find(values[SIZE:])
    inside = np.any([np.zeros(len(drawn), bool), *(each.region.broken(values[SIZE:]) for each in found)], 0)
    assert not any(each.region.broken(values[:SIZE]).any() for each in found)
    return [each.region.sentence(frame.codecs) for each in found], drawn, inside


RULES = {
    "three conditions": lambda d: d.a + d.b + d.c == 3,
    "a sum": lambda d: d.hdl + d.ldl > d.total,
    "dates with a time": lambda d: (d.relapse - d.start).dt.days > d.time,
    "a limit for one label": lambda d: (d.a == 1) & (d.age > 64),
    "a gap": lambda d: (d.b == 0) & d.lab.notna(),
    "an order among the censored": lambda d: (d.status == 0) & (d.age > d.hdl),
    "a ratio": lambda d: d.ldl > 3 * d.hdl,
}


@pytest.mark.quick
@pytest.mark.parametrize("broken", RULES.values(), ids=RULES)
def test_a_planted_rule_is_found_and_little_else(broken):
    sentences, drawn, inside = search(broken)
    assert len(sentences) == 1
    # The cut lies up to five real patients beyond the last.
    assert (inside != broken(drawn)).mean() < 10 / SIZE < broken(drawn).mean()


@pytest.mark.quick
def test_regions_read_as_sentences():
    assert search(RULES["dates with a time"])[0] == ["It never happens that relapse is after start + time"]
    assert search(RULES["a limit for one label"])[0] == [
        "Where a is 1, it never happens that age is above 64"
    ]


@pytest.mark.quick
def test_ten_cohorts_without_a_rule_give_at_most_one_region():
    assert sum(len(search(lambda d: d.age < 0, seed)[0]) for seed in range(10)) <= 1


@pytest.mark.quick
def test_a_cut_is_not_the_value_of_the_last_patient():
    rng = np.random.default_rng(0)
    size, flag = rng.uniform(0, 10, 9 * SIZE), rng.integers(2, size=9 * SIZE)
    flag[:SIZE] *= size[:SIZE] < 2 * np.pi
    table = pd.DataFrame({"size": size, "flag": flag, "time": 1 + size[::-1], "status": flag[::-1]})
    frame, outcome, values = read_cohort(table, Roles("time", "status"))
    (found,) = RegionSearch(Table(frame.codecs, outcome, values[:SIZE]), set(), set()).find(values[SIZE:])
    assert found.region.conditions[-1].cut in (6.3, 6.4)


def test_a_fit_keeps_the_region_empty_and_saves_it():
    broken, real = RULES["three conditions"], simulated(SIZE, 0)[["a", "b", "c", "time", "status"]]
    real = real[~broken(real)]
    model = from_bytes(quick_fit(real).to_bytes())
    assert "never happens" in " ".join(model.describe()["rules"])
    for route in ({}, {"given": {"a": 1}}, {"censor_at": 100}):
        assert not broken(model.sample(1000, seed=1, **route)).any()
    assert broken(quick_fit(real, rules=False).sample(1000, seed=1)).mean() > 0.05


def test_a_region_that_cannot_be_kept_is_a_warning_with_its_share(monkeypatch):
    monkeypatch.setattr("survdiff.fitting.searching.FEWEST_SURVIVORS", 0.99)
    broken, real = RULES["three conditions"], simulated(SIZE, 0)[["a", "b", "c", "time", "status"]]
    with pytest.warns(DataWarning, match="could not be kept") as heard:
        model = quick_fit(real[~broken(real)])
    (said,) = (
        float(str(each.message).split("and ")[1].split("%")[0])
        for each in heard
        if "kept" in str(each.message)
    )
    assert said / 100 == pytest.approx(broken(model.sample(4000, seed=1)).mean(), abs=0.025)
    assert not model.describe()["rules"]
