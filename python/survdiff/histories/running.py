"""Columns that are worked out from a patient's rows: an operator on a quantity, over a window of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.columns.codecs import Codec
from survdiff.histories.added_columns import AddedColumns
from survdiff.rules.rule import shown

# Each takes the result so far and the next value. All but "final" pass over a missing value.
# Of two that agree, as the latest day and the greatest do, the earlier here is listed.
OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "sum": lambda held, value: held + np.nan_to_num(value),
    "final": lambda held, value: value,
    "latest": lambda held, value: np.where(np.isnan(value), held, value),
    "first": lambda held, value: np.where(np.isnan(held), value, held),
    "greatest": np.fmax,
    "least": np.fmin,
    "mean": lambda held, value: held + np.nan_to_num(value),
}
WINDOWS = {"earlier": "in earlier rows", "so_far": "so far", "all": "in all the patient's rows"}
QUANTITIES = ("value", "level", "recorded", "event", "length")


@dataclass(frozen=True)
class Quantity:
    """A number that each row has. "level", "recorded" and "event" are 0 or 1."""

    kind: str
    column: int  # for an event or a length, the column that says how the row ends
    level: float = 0.0

    @property
    def is_flag(self) -> bool:
        return self.kind not in ("value", "length")

    def of(self, rows: np.ndarray, stops: np.ndarray, added: AddedColumns) -> np.ndarray:
        values = rows[:, self.column]
        match self.kind:
            case "level":
                return 1.0 * (values == self.level)
            case "recorded":
                return 1.0 * ~np.isnan(values)
            case "event":
                return 1.0 * (added.timeline.outcome.cause_of(rows) > 0)
            case "length":
                return stops - rows[:, added.timeline.start]
        return values

    def phrase(self, codecs: list[Codec]) -> str:
        codec = codecs[self.column]
        if self.kind == "level":
            return f"{codec.name} is {shown(codec, self.level)}"
        phrases = {"recorded": f"{codec.name} is recorded", "event": "an event occurs"}
        return (phrases | {"length": "length of a row"}).get(self.kind, str(codec.name))


class Accumulator:
    """An operator's result for each patient, as the rows come in turn."""

    def __init__(self, operator: str, shape: int | tuple[int, ...]) -> None:
        self.operator, self.counts = operator, np.zeros(shape)
        self.held = np.full(shape, 0.0 if operator in ("sum", "mean") else np.nan)

    def result(self, who: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """With `values`, as if those had been added."""
        held, counts = self.held[who], self.counts[who]
        if values is not None:
            held, counts = OPERATORS[self.operator](held, values), counts + ~np.isnan(values)
        return held / np.where(counts > 0, counts, np.nan) if self.operator == "mean" else held

    def add(self, who: np.ndarray, values: np.ndarray, restart: np.ndarray) -> None:
        self.held[who] = OPERATORS[self.operator](self.held[who], values)
        self.counts[who] += ~np.isnan(values)
        self.held[who[restart]] = 0


def over_windows(
    operator: str, values: np.ndarray, cohort: Cohort, restart: np.ndarray
) -> dict[str, np.ndarray]:
    """By window, the result in every row. `values` may have a column for each of several quantities."""
    accumulator = Accumulator(operator, (len(cohort), *values.shape[1:]))
    earlier, so_far = np.empty((2, *values.shape))
    for number in range(cohort.sizes.max(initial=0)):
        who = np.flatnonzero(cohort.sizes > number)
        index = cohort.first[who] + number
        earlier[index], so_far[index] = accumulator.result(who), accumulator.result(who, values[index])
        accumulator.add(who, values[index], restart[index])
    return {"earlier": earlier, "so_far": so_far, "all": so_far[cohort.last][cohort.owner]}


@dataclass(frozen=True)
class Running:
    target: int
    operator: str
    quantity: Quantity
    window: str
    as_change: bool = False  # the row's own quantity, less the operator's result
    restarts: bool = False  # a sum begins again after each event
    offset: float = 0.0
    otherwise: float | None = None  # where the result is missing
    shares_gaps: bool = False  # it is missing wherever the row's own quantity is
    from_second_row: bool = False  # the first row's value is drawn, since it tells of the time before

    def restart(self, rows: np.ndarray, added: AddedColumns) -> np.ndarray:
        return (added.timeline.outcome.cause_of(rows) > 0) & self.restarts

    def finish(
        self, result: np.ndarray, own: np.ndarray, rows: np.ndarray, added: AddedColumns
    ) -> np.ndarray:
        """The column's values, from the operator's result and each row's own quantity."""
        values = (own - result if self.as_change else result) + self.offset
        values[np.isnan(result)] = np.nan if self.otherwise is None else self.otherwise
        values[np.isnan(own) & self.shares_gaps] = np.nan
        return np.where(self.from_second_row & (rows[:, added.number] == 0), rows[:, self.target], values)

    def work_out(self, cohort: Cohort, added: AddedColumns) -> np.ndarray:
        own = self.quantity.of(cohort.rows, added.timeline.stops(cohort), added)
        result = over_windows(self.operator, own, cohort, self.restart(cohort.rows, added))[self.window]
        return self.finish(result, own, cohort.rows, added)

    def sentence(self, codecs: list[Codec]) -> str:
        name, of, window = codecs[self.target].name, self.quantity.phrase(codecs), WINDOWS[self.window]
        if self.quantity.is_flag:
            rows = {"earlier": "earlier rows", "so_far": "rows so far", "all": "the patient's rows"}
            if self.operator == "greatest":
                return f"{name} says whether {of} in any of {rows[self.window]}."
            if self.operator == "final":
                return f"{name} says whether {of} in the {self._final_row} row."
            what = f"the {'number' if self.operator == 'sum' else 'share'} of {rows[self.window]} where {of}"
        elif self.operator == "final":
            what = f"the {self._final_row} row's {'length' if self.quantity.kind == 'length' else of}"
        elif self.operator == "sum" and self.quantity.kind == "length":
            since = " since the latest event" * self.restarts
            what = f"the time at risk{since}, up to the {_ENDS[self.window]}"
        else:
            word = {"sum": "total", "latest": "latest recorded", "first": "first recorded"}
            what = f"the {word.get(self.operator, self.operator)} {of} {window}"
        plus = f", {'plus' if self.offset > 0 else 'less'} {abs(self.offset):g}" * bool(self.offset)
        return f"{name} is {f'{of} less ' * self.as_change}{what}{plus}."

    @property
    def _final_row(self) -> str:
        return "previous" if self.window == "earlier" else "last"


_ENDS = {"earlier": "row's start", "so_far": "row's end", "all": "end of follow-up"}
