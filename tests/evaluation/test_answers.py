"""The verdict on each finding, the three answers, and what a model adds to them."""

import datetime

import numpy as np
import pandas as pd
import pytest

from survdiff import DataError, evaluate
from survdiff.cohort.roles import Roles
from survdiff.evaluation import answers, hazard_ratios, verdicts
from survdiff.evaluation.assessment import HAZARD_RATIOS_LEVEL, POSSIBILITY_LEVEL
from survdiff.evaluation.generator import statements
from survdiff.evaluation.possibility import judge_possibility
from survdiff.evaluation.reading import compare
from trials import cox, proportional_trial

AGREEMENT = "Do analyses agree?"


def finding(real, synthetic, error=0.15, synthetic_error=0.03):
    estimates = {"real": np.log(real), "synthetic": np.log(synthetic)}
    errors = {"real_std_error": error, "synthetic_std_error": synthetic_error}
    return pd.DataFrame({"name": ["effect of arm"], "measure": "hazard ratio"} | estimates | errors)


@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        (finding(1.43, 0.71), "reversed"),
        (finding(1.6, 1.1), "lost"),
        (finding(1.6, 0.95), "lost"),
        (finding(1.05, 1.6), "invented"),
        (finding(1.6, 3), "changed"),
        (finding(1.6, 1.5), "kept"),
        (finding(1.33, 1.36), "kept"),
        (finding(1.05, 1.0, 0.005, 0.005), "shifted"),
        (finding(3, 2.4), "shifted"),
        (finding(1.6, 1.2, synthetic_error=0.2), "too noisy"),
        (finding(1.6, np.nan), "too noisy"),
    ],
)
@pytest.mark.quick
def test_a_verdict(table, verdict):
    assert verdicts.verdicts(table).item() == verdict


def test_a_reversed_hazard_ratio_warns_among_nine_terms(real):
    rows = [finding(1.43, 0.71, 0.16, 0.16), *[finding(1.2, 1.2)] * 8]
    table = (
        pd.concat(rows)
        .assign(unit=1, ci_overlap=0, real_robust_error=0.1, synthetic_robust_error=0.01)
        .set_axis(list("abcdefghi"))
    )
    table["error"] = (table.synthetic - table.real).abs() / table.real_std_error
    _, concerns = hazard_ratios.judge(
        compare(real, real, None, Roles("time", "status")), table, HAZARD_RATIOS_LEVEL
    )
    assert len(concerns) == 1
    assert "'a' is 0.71 against a real 1.43" in concerns[0].sentence


@pytest.mark.quick
def test_chance_is_held_to_its_level():
    estimates = np.random.default_rng(0).normal(size=(2, 400_000))
    table = pd.DataFrame(
        {"real": estimates[0], "synthetic": estimates[1], "real_std_error": 1, "synthetic_std_error": 1}
    )
    assert (
        0.005 < verdicts.beyond_chance(table, 0.01, 10).to_numpy().reshape(-1, 10).any(axis=1).mean() < 0.0115
    )


def test_a_noisy_difference_is_never_called_agreement():
    noisy, kept = finding(1.6, 1.2).assign(verdict="too noisy"), finding(1.6, 1.6).assign(verdict="kept")
    alone, with_model = answers.agreement([], noisy, None), answers.agreement([], noisy, kept)
    assert (alone.standing, with_model.standing) == ("doubtful", "good")
    assert answers.agreement([], finding(1.43, 0.71).assign(verdict="too noisy"), kept).standing == "doubtful"
    assert "too noisy" in alone.answer
    assert "with the fitted model" in alone.next_step
    assert all("1.60 became 1.20" in " ".join(each.reasons) for each in (alone, with_model))
    assert answers.agreement([], kept, None).standing == "good"


class Law:
    """A generator that draws from a known population."""

    def __init__(self, draw, **facts):
        self.draw = draw
        columns = [{"name": name} for name in draw(0, 10)]
        self.facts = {
            "columns": columns,
            "patients": 600,
            "preserved": [],
            "not_preserved": [],
            "epsilon": None,
        } | facts

    def sample(self, n=None, *, seed=None):
        return self.draw(seed, n)

    def describe(self):
        return self.facts


def test_a_model_settles_what_one_table_cannot(real):
    weakened = Law(lambda seed, size: proportional_trial(seed, size, lambda x: -0.3 * x.arm), patients=800)
    small = weakened.sample(60, seed=1)
    alone, settled = (evaluate(real, small, "time", "status", model=model) for model in (None, weakened))
    assert [
        r.analyses.set_index("name").verdict["effect of arm in the Cox model"] for r in (alone, settled)
    ] == ["too noisy", "lost"]
    assert "too noisy" in alone.answers.answer[AGREEMENT]
    assert any("15,000 more rows" in warning and "'arm'" in warning for warning in settled.warnings)
    assert any("learnt from 800 patients" in note for note in settled.notes)


def test_the_report_says_what_a_fitted_model_keeps_and_holds(trial, model):
    result = evaluate(
        trial, model.sample(seed=1), "time", "status", model=model, keys=["age", "stage", "arm"]
    )
    page = result.html()
    assert result.warnings == []
    assert datetime.date.today().isoformat() in page
    assert ", ".join(model.describe()["preserved"]) in page
    assert all(words in page for words in ("Rules kept", "The saved file", "What the key columns reveal"))
    assert "member_auc" not in page
    assert "incomplete" in result.answers.answer["Is anyone exposed?"]


@pytest.mark.parametrize(
    ("facts", "said", "unsaid"),
    [
        ({"format": 2}, "at least 5 patients", "ε ="),
        ({"format": 1}, "Single patients' values can be read", "at least 5"),
        ({"format": 2, "epsilon": 2.999, "delta": 1e-5}, "ε = 3 and δ = 1e-05", "at least 5"),
        ({"rules": ["pfs is at most time."]}, "pfs is at most time.", "no rule"),
        ({"findings": {"kept": ["a"] * 300, "not_kept": ["b"] * 25}}, "300 of the 325", "a;"),
        (
            {"models": [{"name": n, "preserved": ["arm"], "not_preserved": []} for n in "xy"]},
            "model 'y': arm",
            "No analysis",
        ),
    ],
)
def test_a_model_is_described_as_it_is(law, facts, said, unsaid):
    text = " ".join(
        sentence for each in statements(Law(law, **facts).describe()) for sentence in each.sentences
    )
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"keys": "Age"}, DataError, "'Age', named in keys.*Did you mean 'age'"),
        ({"keys": ["record"], "ids": "record"}, DataError, "both ids and keys"),
        ({"model": "cox"}, TypeError, "use models"),
    ],
)
def test_bad_keys_and_models_are_refused(real, arguments, error, message):
    with pytest.raises(error, match=message):
        evaluate(
            real.assign(record=range(600)) if "ids" in arguments else real,
            real,
            "time",
            "status",
            **arguments,
        )


def test_the_model_of_another_table_is_refused(trial, model):
    with pytest.raises(DataError, match="model has no column 'site'"):
        evaluate(trial.assign(site=1), trial.assign(site=1), "time", "status", model=model)


@pytest.mark.parametrize(
    ("column", "value", "rows", "standing", "said"),
    [
        ("age", 60, 1, "good", "Every row"),
        ("age", -3, 1, "bad", "1 synthetic row has a negative 'age'"),
        ("age", 400, 1, "doubtful", "far outside"),
        ("age", 400, 30, "bad", "30 synthetic rows have a value of 'age' far outside"),
        ("arm", 0.5, 30, "bad", "a fraction in 'arm'"),
        ("weight", np.nan, 30, "bad", "no value of 'weight'"),
        ("stage", "IV", 30, "bad", "a label of 'stage'"),
        ("stage", "IV", 1, "doubtful", "a label of 'stage'"),
        ("time", -1, 2, "bad", "2 synthetic rows were left out"),
    ],
)
@pytest.mark.quick
def test_rows_that_no_patient_could_have(law, real, column, value, rows, standing, said):
    synthetic = law(2).astype({"arm": float})
    synthetic.loc[: rows - 1, column] = value
    possibility = judge_possibility(
        compare(real, synthetic, None, Roles("time", "status")), POSSIBILITY_LEVEL
    )
    answer = answers.possible_rows(possibility)
    assert answer.standing == standing
    assert said in answer.reasons[0]
    assert possibility.measures["impossible_share"].value == (rows / 600 if standing == "bad" else 0)


@pytest.mark.parametrize(
    ("in_real", "in_synthetic", "verdict"), [(1.2, 0, "lost"), (0, 1.2, "invented"), (1.2, -1.2, "reversed")]
)
@pytest.mark.usefixtures("economical")
def test_an_interaction_that_nobody_named_is_judged(in_real, in_synthetic, verdict):
    # Centred, so that no main effect changes.
    real, synthetic = (
        proportional_trial(seed, size, lambda x, effect=effect: effect * (x.arm - 0.5) * (x.subgroup - 0.4))
        for seed, size, effect in ((0, 1500, in_real), (1, 6000, in_synthetic))
    )
    result = evaluate(real, synthetic, "time", "status")
    interactions = result.analyses.query("family == 'interaction'")
    row = interactions[interactions.name.str.contains("arm.*subgroup")].squeeze()
    assert row.verdict == verdict
    assert abs(row.real) == pytest.approx(abs(cox(real, "arm * subgroup").params_["arm:subgroup"]), abs=0.02)
    assert any(verdict in warning and "subgroup" in warning for warning in result.warnings)
    assert result.answers.standing[AGREEMENT] == "bad"
