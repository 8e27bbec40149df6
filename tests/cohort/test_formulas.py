import pandas as pd
import pytest

from survdiff import DataError, DataWarning
from survdiff.cohort.formulas import read_terms
from survdiff.columns.codecs import infer_codec
from survdiff.survival.terms import Factor

pytestmark = pytest.mark.quick

TABLE = pd.DataFrame(
    {"age": [1], "ph.ecog": [1], "größe (cm)": [1.5], "arm": ["a"], "time": [1], "status": [1]}
)
CODECS = [infer_codec(name, column) for name, column in TABLE.items()]
AGE, ECOG, HEIGHT, ARM = Factor("power", 0), Factor("power", 1), Factor("power", 2), Factor("factor", 3)


def factors(preserve):
    return [set(term.factors) for term in read_terms(preserve, CODECS, [4, 5])[0]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("preserve", "expected"),
    [
        (None, [{AGE}, {ECOG}, {HEIGHT}, {ARM}]),
        ("~ . - age", [{ECOG}, {HEIGHT}, {ARM}]),
        ("1", []),
        ([], []),
        ("age * arm", [{AGE}, {ARM}, {AGE, ARM}]),
        (["größe (cm)", "I(age * ph.ecog)", "I(age / 10)"], [{HEIGHT}, {AGE, ECOG}, {AGE}]),
        ("log(`größe (cm)`) + np.log(age + 1)", [{Factor("log", 2)}, {Factor("log", 0, shift=1)}]),
        ("I(age^2) + sqrt(age) + I(age**-2)", [{Factor("power", 0, power)} for power in (2, 0.5, -2)]),
        ("I(age * age)", [{Factor("power", 0, 2)}]),
        ("I((age - 60)^2)", [{Factor("power", 0, 2, -60)}]),
        ("as.factor(ph.ecog) + C(age)", [{Factor("factor", 1)}, {Factor("factor", 0)}]),
        ("survival::strata(arm, ph.ecog)", [{Factor("strata", 3), Factor("strata", 1)}]),
    ],
)
def test_terms_are_read_as_data(preserve, expected):
    assert factors(preserve) == expected


@pytest.mark.parametrize(
    "term",
    ["pspline(age, df = 3)", "I(age > 50)", "I(age %in% c(1, 2))", "poly(age, 2, raw = TRUE)", "age:time"],
)
def test_other_terms_fall_back_to_main_effects(term):
    with pytest.warns(DataWarning, match="cannot preserve"):
        assert factors([term]) == [{AGE}]


def test_no_term_is_evaluated(tmp_path):
    with pytest.warns(DataWarning, match="cannot preserve"):
        factors(f"I(age + open({str(tmp_path / 'ran')!r}, 'w'))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("preserve", "message"),
    [
        ("agee + arm", "Did you mean 'age'"),
        ("log(agee)", "'agee'"),
        ("time ~ age", "right side"),
        ("age +* (", "not a formula"),
    ],
)
def test_mistakes_are_refused(preserve, message):
    with pytest.raises(DataError, match=message):
        factors(preserve)


def test_a_fallback_adds_no_main_effect_beside_the_columns_levels():
    with pytest.warns(DataWarning, match="cannot preserve"):
        assert factors("factor(ph.ecog) * I(age > 60)") == [{Factor("factor", 1)}, {AGE}]
