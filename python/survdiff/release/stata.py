"""A copy as a Stata file."""

import datetime
import io

import pandas as pd

from survdiff.release.cells import Column, in_days, in_utc

LONGEST_LABEL = 80  # of a variable, in Stata
MOST_LABEL_BYTES = 32_000  # of one variable's value labels, in pandas; a factor with more is written as text
# In place of the time of writing, so that one seed gives the same bytes.
_STATA_EPOCH = datetime.datetime(1960, 1, 1)


def write_stata(table: pd.DataFrame, columns: list[Column]) -> bytes:
    """Factors are labelled codes from 1, and logicals are 0 and 1."""
    variables, dates, value_labels = {}, {}, {}
    for column, (_, values) in zip(columns, table.reset_index(drop=True).items(), strict=True):
        name, kind = column["portable_name"], column["type"]
        if kind == "factor" and sum(len(level.encode()) + 1 for level in column["levels"]) < MOST_LABEL_BYTES:
            variables[name] = (values.cat.codes.astype("Int32") + 1).mask(values.isna())
            value_labels[name] = dict(enumerate(column["levels"], start=1))
        elif kind in ("factor", "character"):
            variables[name] = values.astype(str).astype(object).mask(values.isna(), "")
        elif kind in ("date", "datetime"):
            variables[name], dates[name] = pd.Series(in_utc(values)), "td" if kind == "date" else "tc"
        elif kind == "duration":
            variables[name] = pd.Series(in_days(values))
        else:
            numbers = pd.Series(values.astype(object).where(values.notna(), None).to_numpy(float))
            is_long = kind != "double" and not (numbers.abs() > 2e9).any()
            variables[name] = numbers.astype("Int32") if is_long else numbers
            if labels := {int(k): text for k, text in column["value_labels"].items() if _is_code(k)}:
                value_labels[name] = labels
    file = io.BytesIO()
    pd.DataFrame(variables).to_stata(
        file,
        version=118,
        write_index=False,
        time_stamp=_STATA_EPOCH,
        data_label="Synthetic patients",
        convert_dates=dates,
        value_labels=value_labels,
        variable_labels={c["portable_name"]: (c["label"] or c["name"])[:LONGEST_LABEL] for c in columns},
    )
    return file.getvalue()


def _is_code(value: str) -> bool:
    """Stata labels only whole numbers that fit its `long`."""
    return value.removeprefix("-").isdecimal() and len(value) < 10
