"""Splines of rescaled columns, and unusual knots, against the `splines` package of R 4.5."""

import numpy as np
import pandas as pd
import pytest

from survdiff import DataWarning
from survdiff.cohort.formulas import read_terms
from survdiff.columns.codecs import infer_codec
from survdiff.survival.design import evaluate, level_choices, with_knots

X = np.r_[0, 0, 0, 0, 0, 2.0 ** np.arange(7), np.nan, 128][:, None]
CODECS = [infer_codec("x", pd.Series(X[:, 0]))]
# predict(term, the expression at x = c(3, 50, 140))
FROM_R = {
    "ns(x/10, knots = c(1, 4), Boundary.knots = c(0.4, 10))": [
        [0.022942, -0.057354, 0.034412],
        [0.439103, 0.413623, -0.093853],
        [-1, 0.5, 1.5],
    ],
    "ns((x - 50)/10, knots = -3)": [[0.049125, -0.0266], [0.537561, -0.137626], [0.180719, 1.054525]],
    "ns(x/10 - 5, knots = -3)": [[0.049125, -0.0266], [0.537561, -0.137626], [0.180719, 1.054525]],
    "ns(log10(x + 1), knots = 1)": [[0.406524, -0.234264], [0.488135, 0.313486], [0.32155, 0.82529]],
    "bs(log2(x/4 + 1), knots = 2, degree = 1)": [[0.403677, 0], [0.423568, 0.576432], [-0.041233, 1.041233]],
    "ns(sqrt(4 * x), knots = 8)": [[0.258027, -0.150554], [0.563379, 0.024078], [0.266604, 0.921571]],
    "ns(x, df = 4)": [
        [0.371685, -0.232918, 0.506807, -0.268307],
        [0.263229, 0.467109, 0.23707, 0.032591],
        [0, -0.319947, 0.35846, 0.961488],
    ],
    "bs(x, knots = c(20, 20), degree = 2)": [
        [0.255, 0.0225, 0, 0],
        [0, 0.521605, 0.401235, 0.07716],
        [0, 0.012346, -0.246914, 1.234568],
    ],
}


def columns(text, rows):
    (term,) = with_knots(read_terms(text, CODECS, [])[0], X)
    (factors,) = level_choices(term, [term], X, np.ones(len(X)))
    return np.column_stack([evaluate([factor], np.array(rows, float)[:, None]) for factor in factors])


@pytest.mark.parametrize("text", FROM_R)
def test_a_spline_has_the_columns_of_rs(text):
    np.testing.assert_allclose(columns(text, [3, 50, 140]), FROM_R[text], atol=1e-6)


def test_a_reversed_column_spans_the_same_curves():
    rows = np.arange(0, 150, 10)
    plain, reversed_ = (columns(text, rows) for text in ("ns(x, knots = 20)", "ns(100 - x, knots = 80)"))
    assert np.linalg.matrix_rank(np.c_[np.ones(len(rows)), plain, reversed_], tol=1e-9) == 3


@pytest.mark.parametrize("text", ["ns(10 / x, knots = 1)", "ns(x * 0, 2)", "ns(log(5 - x), knots = 1)"])
def test_units_that_cannot_be_worked_back_are_not_guessed(text):
    with pytest.warns(DataWarning, match="cannot preserve"):
        read_terms(text, CODECS, [])
