"""How a user names a linked table."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import pandas as pd

PATIENTS = "patients"  # the name under which a draw holds the patients' own table


@dataclass(frozen=True, eq=False)
class Table:
    """A table with any number of rows a patient, for the `tables` of `SurvDiff.fit`.

    Parameters
    ----------
    frame : pandas.DataFrame
        It has the column that `fit` names in `patient`.
    time : column name, optional
        When each row was recorded, or its event began: on the clock of the follow-up time, or as a date.
    by : column name, optional
        In the long layout, the kind of each row, such as the laboratory test.
    """

    frame: pd.DataFrame = field(repr=False)
    time: Hashable | None = None
    by: Hashable | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.frame, pd.DataFrame):
            raise TypeError(f"A linked table must be a data frame, not a {type(self.frame).__name__}.")
