"""Real, synthetic and held-out patients in one coding, whatever types a generator wrote."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import Cohort, varying_columns
from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.rules.rule_set import Rules, find_rules


@dataclass(frozen=True)
class Comparison:
    """The rows that one part of an evaluation reads. Dates and durations are in days here."""

    codecs: list[Codec]
    outcome: Outcome
    real: np.ndarray
    synthetic: np.ndarray
    holdout: np.ndarray | None
    impossible: int  # synthetic rows left out: no outcome, a negative time, or entry not before exit
    real_identifiers: list[str]  # id columns whose real values appear in the synthetic table
    extra_columns: list[str]  # that only the synthetic table has
    from_histories: bool = False  # each row stands for a patient's several
    common_labels: frozenset[tuple[int, float]] = frozenset()  # by column and code; in a history's other rows
    copies: int = 1  # the tables that `synthetic` holds together
    weights: int | None = None  # the column of sampling weights, which is no covariate

    @property
    def names(self) -> list[str]:
        return [str(codec.name) for codec in self.codecs]

    @property
    def tables(self) -> dict[str, np.ndarray]:
        return {"real": self.real, "synthetic": self.synthetic}

    @property
    def real_with_holdout(self) -> np.ndarray:
        return self.real if self.holdout is None else np.vstack([self.real, self.holdout])

    @property
    def beside_outcome(self) -> list[int]:
        return [j for j in range(len(self.codecs)) if j not in self.outcome.columns]

    @property
    def covariates(self) -> list[int]:
        return [j for j in self.beside_outcome if j not in (*endpoint_columns(self.outcome), self.weights)]

    @cached_property
    def rules(self) -> Rules:
        """Those of the real rows. They judge values that are `in_seconds`."""
        return find_rules(self.codecs, self.outcome, self.in_seconds(self.real), [])

    def in_seconds(self, values: np.ndarray) -> np.ndarray:
        """As the codecs hold dates and durations."""
        timed = [codec.kind in ("date", "duration") for codec in self.codecs]
        if any(timed):
            values = values.copy()
            values[:, timed] = (values[:, timed] * SECONDS_A_DAY).round(5)  # undoes the error of dividing
        return values

    def label(self, column: int, value: float) -> str:
        codec = self.codecs[column]
        return str(codec.show(value * SECONDS_A_DAY if codec.kind in ("date", "duration") else value))

    def cause_name(self, cause: int) -> str:
        return ", ".join(self.label(self.outcome.event, code) for code in self.outcome.causes[cause - 1])


class Written(NamedTuple):
    """A table as its generator wrote it, but in the order of time and without the rows that have no place."""

    cohort: Cohort
    identifiers: pd.Index
    unplaced: np.ndarray  # by patient: a row lacked its outcome, or ended before it began
    unordered: np.ndarray  # by patient: a row stood above an earlier one
    lost: int  # patients with no row left, and rows with no patient
    cluster: np.ndarray | None = None  # by patient


@dataclass(frozen=True)
class Cohorts:
    """The three tables with all their rows. `views.py` makes of them what each analysis reads."""

    rows: Comparison  # of the real and the synthetic table, as written
    timeline: Timeline  # with one row a patient, that row is the only interval
    timing: list[int]  # the columns that are no covariates
    real: Cohort
    synthetic: Cohort  # mended, so that analyses run
    holdout: Cohort | None
    written: Written
    real_is_ordered: bool
    real_cluster: np.ndarray | None = None

    @property
    def is_flat(self) -> bool:
        return self.real.is_flat

    @property
    def clusters(self) -> tuple[np.ndarray, ...]:
        """Those of the real and of the synthetic patients, or nothing."""
        return tuple(each for each in (self.real_cluster, self.written.cluster) if each is not None)

    @property
    def tables(self) -> dict[str, Cohort]:
        return {"real": self.real, "synthetic": self.synthetic}

    @cached_property
    def varying(self) -> list[int]:
        """The covariates that differ within some real patient."""
        return [j for j in varying_columns(self.real) if j not in self.timing]
