import numpy as np
import pandas as pd
import pytest

from survdiff.cohort.reading import read_cohort
from survdiff.cohort.roles import Roles
from survdiff.rules import exclusions
from survdiff.rules.rule_set import find_rules

SIZE = 500


def sentences(columns, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(columns)
    outcome = {"time": rng.exponential(size=len(table)), "status": rng.integers(2, size=len(table))}
    frame, outcome, values = read_cohort(table.assign(**outcome | columns), Roles("time", "status"))
    return find_rules(frame.codecs, outcome, values, []).sentences(frame.codecs)


def cases():
    rng = np.random.default_rng(1)
    a, b, c = rng.normal(50, 10, (3, SIZE)).round(1)
    items, gaps = rng.integers(4, size=(8, SIZE)), np.where(rng.random(SIZE) < 0.3, np.nan, 1)
    born = pd.Timestamp("1940") + pd.to_timedelta(rng.integers(15_000, size=SIZE), "D")
    seen = pd.Timestamp("2010") + pd.to_timedelta(rng.integers(3000, size=SIZE), "D")
    packs, years = rng.integers(5, size=SIZE) / 2, rng.integers(1, 40, SIZE)
    early = np.minimum(a, b)
    return {
        "c = a - b + 7.": {"a": a, "b": b * gaps, "c": (a - b * gaps + 7).round(1)},
        "f = 1.8 × a + 32.": {"a": a, "f": (1.8 * a + 32).round(1)},
        "sum = i0 + i1 + i2 + i3 + i4 + i5 + i6 + i7.": {
            **{f"i{k}": item for k, item in enumerate(items)}, "sum": items.sum(0),
        },
        "age = seen / 365.25 - born / 365.25 - 0.5, with dates in days.": {
            "born": born, "seen": seen, "age": (seen - born).days // 365.25,
        },
        "dose = packs × years.": {"packs": packs, "years": years, "dose": packs * years},
        "area = a^0.5 × b^0.5.": {"a": a, "b": b, "area": np.sqrt(a * b).round(2)},
        "c = a + b, except in about 1% of rows.": {"a": a, "b": b, "c": np.r_[c[:5], (a + b).round(1)[5:]]},
        "flag follows from a: odd below 40, normal from 40, odd from 60.": {
            "a": a.round(), "flag": np.where((a.round() < 40) | (a.round() >= 60), "odd", "normal"),
        },
        "early is never above b, except in about 1% of rows.": {"early": np.r_[b[:6] + 3, early[6:]], "b": b},
    }  # fmt: skip


@pytest.mark.parametrize(("expected", "columns"), cases().items(), ids=list(cases()))
@pytest.mark.quick
def test_a_rule_is_found_in_its_plainest_form(expected, columns):
    assert [each for each in sentences(columns) if "missing" not in each] == [expected]


@pytest.mark.quick
def test_a_cut_off_is_found_where_nobody_is_censored_on_the_day_itself():
    rng = np.random.default_rng(0)
    start, event = rng.uniform(2000, 2010, 2000).round(2), rng.exponential(4000, 2000)
    end = (2011 - start) * 365.25 - rng.uniform(0, 200, 2000)
    (found,) = sentences(
        {"start": start, "time": np.minimum(event, end).round(), "status": 1 * (event < end)}
    )
    assert found.startswith("start + time / 365.25 is at most 201")


@pytest.mark.quick
def test_an_exception_of_few_patients_is_not_told():
    a = np.random.default_rng(0).integers(30, 90, SIZE)
    assert sentences({"a": a, "old": (a >= 65) ^ (np.arange(SIZE) < 3)}) == [
        "old follows from a: False below 65, True from 65."
    ]


def table_without_rules(seed):
    rng = np.random.default_rng(seed)
    patients, width = rng.choice([60, 200, 800]), rng.integers(4, 16)
    scores = rng.normal(size=(width, patients)) + rng.uniform(-1, 1, (width, 1)) * rng.normal(size=patients)
    codings = [
        lambda x: (10 * x + rng.uniform(30, 80)).round(),
        lambda x: np.exp(x).round(2),
        lambda x: x > rng.uniform(0, 1.5),
        lambda x: np.digitize(x, [-1, 0, 1]),
        lambda x: np.array(list("abc"))[np.digitize(x, [-0.5, 0.7])],
        lambda x: rng.poisson(np.exp(0.7 * x + 1)),
    ]
    columns = {f"x{j}": codings[rng.integers(len(codings))](x) for j, x in enumerate(scores)}
    return columns | {"time": rng.exponential(50 * np.exp(-0.7 * scores[0])).round(1)}


@pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
def test_correlated_columns_seldom_yield_a_rule():
    assert sum(bool(sentences(table_without_rules(seed), seed)) for seed in range(100)) <= 5


@pytest.mark.quick
def test_an_exclusion_holds_in_the_rows_that_the_search_skipped(monkeypatch):
    monkeypatch.setattr(exclusions, "PROFILED_ROWS", SIZE // 2)
    states = np.random.default_rng(0).integers(2, size=(SIZE, 1)).repeat(2, 1)
    assert len(exclusions.learn_exclusions(states, [])) == 2
    states[1] = 0, 1
    assert exclusions.learn_exclusions(states, []) == [
        (exclusions.Fact(0, 1, True), exclusions.Fact(1, 0, True))
    ]
