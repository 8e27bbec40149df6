"""Every type of column comes back from a release's files as it went in."""

import csv
import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from survdiff.release.cells import describe_column, read_csv, write_csv
from survdiff.release.codebook import describe_table, portable_names
from survdiff.release.sas import sas_program
from survdiff.release.stata import write_stata

pytestmark = pytest.mark.quick

TEXTS = ["007", "NA", "", " a ", "=1+1", "+", "-", "-1", "@x", "'q", "a\r\nb", "\t=1", "x;=1", "=\\0A", 'é,"']
MOMENTS = pd.to_datetime(["2021-10-31 00:30:00.25", "1950-01-01 00:00:00.00", None])
COLUMNS = {
    "text": pd.Series([*TEXTS, None], dtype="string"),
    "objects": pd.Series(["a", None, "nan"], dtype=object),
    "factor": pd.Series(pd.Categorical([*TEXTS[1:], None], TEXTS[::-1], ordered=True)),
    "numbered": pd.Series(pd.Categorical([3, None, -1], [3, 2, -1])),
    "double": pd.Series([0.1 + 0.2, np.nan, -1e-300]),
    "single": pd.Series([0.1, np.nan], dtype="float32"),
    "integer": pd.Series([2**60 + 1, None, -1], dtype="Int64"),
    "logical": pd.Series([True, None, False], dtype="boolean"),
    "decimal": pd.Series([Decimal("1.10"), None]),
    "date": pd.Series(MOMENTS.normalize()),
    "dates": pd.Series([datetime.date(1999, 12, 31), datetime.date(2001, 1, 1)]),
    "naive": pd.Series(MOMENTS),
    "zoned": pd.Series(MOMENTS.tz_localize("UTC").tz_convert("Europe/Berlin")),
    "offset": pd.Series(pd.to_datetime(["2020-01-01 10:00+05:30", None])),
    "duration": pd.Series(pd.to_timedelta(["4000 days 00:00:01.000001", None])),
    "period": pd.Series(pd.PeriodIndex(["2020-03", None], freq="M")),
    "no_dates": pd.Series([pd.NaT, pd.NaT]),
}


def described(table):
    facts = {
        "columns": [{"name": name, "role": "covariate"} for name in table],
        "grouped": [],
        "endpoints": [],
    }
    outcome = {"patient": None, "time": None, "event": None, "censored": [], "causes": []}
    return describe_table(table, facts | outcome, {})


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_comes_back_exactly(name):
    table = pd.DataFrame({"=name": COLUMNS[name], 7: 1})
    columns = described(table)
    pd.testing.assert_frame_equal(read_csv(write_csv(table, columns), columns), table, check_exact=True)
    stata = pd.read_stata(io.BytesIO(write_stata(table, columns)), convert_categoricals=False)
    assert list(stata) == ["name", "v_7"]
    assert columns[0]["type"] == "character" or stata.name.isna().equals(COLUMNS[name].isna())


def test_no_cell_is_a_formula_in_a_spreadsheet():
    texts = pd.Series([text for text in TEXTS if text != "-1"])
    written = write_csv(texts.to_frame(), [{"name": "=name"} | describe_column(texts)]).decode()
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(written), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_stata_gets_levels_in_order_and_instants_in_utc():
    table = pd.DataFrame(
        {"stage": pd.Categorical(["low", "high", None], ["low", "high"]), "at": COLUMNS["zoned"]}
    )
    stata = pd.read_stata(io.BytesIO(write_stata(table, described(table))))
    assert list(stata.stage.cat.categories) == ["low", "high"]
    assert list(stata.stage[:2]) == ["low", "high"]
    assert list(stata["at"][:2]) == list(MOMENTS[:2])


def test_names_are_mapped_and_a_good_one_is_left_alone():
    names = ["ph.ecog", "ph_ecog", "Age", "age", "2nd", "in", "Größe", "x" * 40, "x" * 41]
    mapped = ["ph_ecog_2", "ph_ecog", "Age", "age_2", "v_2nd", "v_in", "Groe", "x" * 32, "x" * 30 + "_2"]
    assert portable_names(names) == mapped


def test_text_stays_inside_quotes_in_the_sas_program():
    text = "a'; */ %put &words;\nrun;"
    columns = described(pd.DataFrame({"é" + text[1:3] + "%macro": pd.Categorical([text])}))
    program = sas_program({"patients": {"files": ["patients-1.csv"], "columns": columns}})
    code = "".join(program.split("'")[::2])
    assert "%put" in program
    assert not any(word in code for word in ("%put", "&words", "%macro"))
