"""Spline terms against R 4's `splines` package, on x = 1, 2, 4, ..., 128."""

import numpy as np
import pandas as pd
import pytest

from survdiff.cohort.formulas import read_terms
from survdiff.columns.codecs import infer_codec
from survdiff.survival.design import evaluate, level_choices, with_knots

pytestmark = pytest.mark.quick

X = 2.0 ** np.arange(8)[:, None]
NEW = np.array([[3.0], [50.0], [140.0]])  # the last is beyond the boundary
# predict(term, c(3, 50, 140))
FROM_R = {
    "ns(x, 3)": [
        [-0.071433, 0.159157, -0.087157],
        [0.365137, 0.460813, -0.126558],
        [-0.329974, 0.374152, 0.955821],
    ],
    "ns(x, df = 1)": [[0.012627], [0.30935], [0.877543]],
    "ns(x, knots = c(10, 40), Boundary.knots = c(4, 100))": [
        [0.022942, -0.057354, 0.034412],
        [0.439103, 0.413623, -0.093853],
        [-1, 0.5, 1.5],
    ],
    "bs(x)": [[0.045768, 0.000732, 4e-06], [0.436612, 0.274282, 0.057435], [0.029315, -0.339563, 1.311092]],
    "bs(x, df = 5)": [
        [0.755387, 0.087925, 0.000566, 0, 0],
        [0, 0.300608, 0.479771, 0.207412, 0.012209],
        [0, -0.001095, 0.038354, -0.436254, 1.398994],
    ],
    "bs(x, knots = 20, degree = 1)": [[0.105263, 0], [0.722222, 0.277778], [-0.111111, 1.111111]],
}


@pytest.mark.parametrize("text", FROM_R)
def test_a_spline_has_the_columns_of_rs(text):
    (term,) = with_knots(read_terms(text, [infer_codec("x", pd.Series(X[:, 0]))], [])[0], X)
    (factors,) = level_choices(term, [term], X, np.ones(len(X)))
    columns = np.column_stack([evaluate([factor], NEW) for factor in factors])
    np.testing.assert_allclose(columns, FROM_R[text], atol=1e-6)
