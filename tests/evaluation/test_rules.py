"""The rules between columns, in any generator's output."""

import numpy as np
import pandas as pd
import pytest

from economies import few_resamples
from survdiff import evaluate
from survdiff.cohort.roles import Roles
from survdiff.evaluation.assessment import POSSIBILITY_LEVEL
from survdiff.evaluation.possibility import judge_possibility
from survdiff.evaluation.reading import compare

pytestmark = pytest.mark.usefixtures("economical")

OPENING, CLOSING = pd.Timestamp("2015-01-01"), 1400


def study(seed, size=400, closing=CLOSING):
    rng = np.random.default_rng(seed)
    day, death = rng.integers(0, 1000, size), np.ceil(rng.exponential(900, size))
    time, age = np.minimum(death, closing - day), rng.normal(62, 10, size).round()
    start = OPENING + pd.to_timedelta(day, "D")
    table = pd.DataFrame({"time": time, "status": 1 * (death == time), "age": age, "start": start})
    return table.assign(
        end=start + pd.to_timedelta(time, "D"),
        relapse=np.minimum(np.ceil(rng.exponential(600, size)), time),
        group=np.where((age >= 65) ^ (rng.random(size) < 0.01), "<b>older", "younger"),
        cause=np.where(table.status, rng.choice(["cancer", "heart"], size), "none"),
    )


def judged(real, synthetic):
    return judge_possibility(compare(real, synthetic, None, Roles("time", "status")), POSSIBILITY_LEVEL)


def rule(table, words):
    (row,) = table[table.rule.str.contains(words, regex=False)].itertuples()
    return row


@pytest.fixture(scope="module")
@few_resamples()
def spoilt():
    real, synthetic = study(0), study(1)
    synthetic.loc[:39, "relapse"] = synthetic.time + 1
    synthetic.loc[30:59, "end"] += pd.Timedelta(days=1)
    return real, evaluate(real, synthetic, "time", "status")


def test_broken_rules_are_counted_and_warned_of(spoilt):
    result = spoilt[1]
    broken = result.rules[result.rules.verdict == "broken"]
    assert rule(broken, "relapse is never above time").synthetic_rows == 40
    assert rule(broken, "with dates in days").synthetic_rows == 30
    assert result.metrics["impossible_share"] == 60 / 400
    assert sum("break the rule" in warning for warning in result.warnings) == len(broken) == 2
    assert result.answers.standing["Are the rows possible?"] == "bad"


def test_the_report_lists_the_rules_as_text_and_no_patients_date(spoilt):
    real, result = spoilt
    page = result.html()
    assert "<td>relapse is never above time</td>" in page
    assert "<b>older" not in page
    dates = pd.concat([real.start, real.end]).dt.strftime("%Y-%m-%d").value_counts()
    assert not [date for date in dates.index[dates < 5] if date in page]


def test_the_default_model_leaves_out_what_follows_and_a_named_one_does_not(spoilt):
    real, result = spoilt
    assert set(result.hazard_ratios.index) == {"age", "start"}
    assert any("'relapse' (it tells of the outcome)" in note for note in result.notes)
    assert list(evaluate(real, study(1), "time", "status", terms="relapse").hazard_ratios.index) == [
        "relapse"
    ]


@pytest.mark.parametrize(("seed", "size"), [(2, 400), (3, 400), (4, 10_000), (5, 10_000)])
def test_fresh_patients_break_none(seed, size):
    result = judged(study(seed + 10), study(seed, size))
    assert len(result.rules) >= 4
    assert result.concerns == []


def test_a_rule_with_exceptions_may_not_have_many_more():
    synthetic = study(1, 2000)
    synthetic.loc[:399, "group"] = "younger"
    assert rule(judged(study(0), synthetic).rules, "group follows from age").verdict == "broken"


def test_one_row_is_mentioned_without_a_warning():
    synthetic = study(1)
    synthetic.loc[0, "relapse"] = synthetic.time[0] + 1
    result = judged(study(0), synthetic)
    assert result.concerns == []
    assert any(sentence.startswith("1 of 400 synthetic rows breaks") for sentence in result.oddities)


def test_follow_up_may_end_before_the_cut_off_and_not_after():
    columns = ["time", "status", "start", "fatal"]
    real, fresh, longer = (
        table.assign(fatal=(table.age > 60) & (table.status == 1))[columns]
        for table in (study(0), study(1), study(1, closing=CLOSING + 100))
    )
    early = fresh.assign(time=fresh.time.clip(upper=300), status=fresh.status * (fresh.time <= 300))
    assert set(judged(real, early).rules.verdict) == {"kept"}
    past = (longer.start - OPENING).dt.days + longer.time > CLOSING
    assert rule(judged(real, longer).rules, "no later than").synthetic_rows == past.sum()


def test_a_finding_names_a_date_as_a_date(law):
    def batched(seed):
        table = law(seed)[["time", "status", "arm"]]
        return table.assign(arm=pd.to_datetime(np.where(table.arm, "2020-03-01", "2021-06-01")))

    names = " ".join(evaluate(batched(0), batched(2), "time", "status").analyses.name)
    assert "2020-03-01" in names or "2021-06-01" in names
