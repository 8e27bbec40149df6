"""Which extremes are taken for codes of a missing value."""

import numpy as np
import pandas as pd
import pytest

from survdiff import datasets
from survdiff.columns.codecs import infer_codec, with_numbered_dates
from survdiff.columns.missing_codes import likely_codes

pytestmark = pytest.mark.quick


def read(values):
    series = pd.Series(values)
    codec = with_numbered_dates(infer_codec("x", series), series)
    return codec, codec.encode(series)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(20, 90), 999, 998, -99], [-99, 998, 999]),
        ([*range(20, 90), 99], []),
        ([*range(20, 90), *[99] * 12], [99]),
        ([*range(100)] * 6, []),
        ([0, 1, 2] * 50 + [9] * 4, [9]),
        ([0, 1, 2, 3] * 50 + [9], []),
        ([-1, 0, 1] * 50, []),
        ([*range(-9, 30)], []),
        ([*range(60), -1], [-1]),
        ([*np.arange(15, 40, 0.5), 99.9], [99.9]),
    ],
)
def test_codes_stand_apart(values, codes):
    assert likely_codes(*read(values)) == codes


def test_a_public_cohort_has_none():
    assert not any(likely_codes(*read(column)) for _, column in datasets.load("metabric").items())


@pytest.mark.parametrize(
    "values",
    [20180001 + np.arange(600), 190_000 + 100 * np.arange(200), 19_000_000 + 7919 * np.arange(200)],
    ids=["a year and a serial number", "platelets", "costs"],
)
def test_other_long_numbers_are_not_dates(values):
    assert read(values)[0].kind == "number"
