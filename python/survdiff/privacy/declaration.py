"""What the user makes public."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Any

from survdiff.errors import warn
from survdiff.limits import MOST_ROWS, SMALLEST_COHORT
from survdiff.privacy.domains import Domain, declare_domains

SMALLEST_EPSILON = 0.01  # ten times the accountant's finest accuracy
SMALLEST_DELTA = 1e-12  # the accountant works in doubles


@dataclass(frozen=True)
class Privacy:
    """An (ε, δ) budget for adding or removing one row, and the public facts of the table.

    Take `n`, the bounds and the levels from a protocol or a data dictionary. Read from the rows, they leak.

    Parameters
    ----------
    epsilon, delta : float
        Choose δ well below 1 / n.
    n : int
        A nominal number of patients, such as the planned enrolment. It sizes the training and the samples.
    bounds : dict
        By column, `(low, high)`: numbers, timestamps or durations. Values beyond them are clipped.
    levels : dict
        By column, a list of labels or codes. The status belongs here. Other values become missing.
    digits : dict, optional
        By column in `bounds`, the decimals to round to. Zero gives integers.

    Examples
    --------
    >>> import survdiff
    >>> privacy = survdiff.Privacy(
    ...     8, 1e-5, n=2000, bounds={"age": (18, 100), "time": (0, 360)}, levels={"status": [0, 1]}
    ... )
    >>> cohort = survdiff.datasets.load("metabric")[["age", "time", "status"]]
    >>> model = survdiff.SurvDiff(privacy=privacy, steps=20).fit(cohort, "time", "status")
    >>> round(model.epsilon_, 1), len(model.sample())
    (8.0, 2000)
    """

    epsilon: float
    delta: float
    _: KW_ONLY
    n: int
    bounds: Mapping[Hashable, Sequence[Any]]
    levels: Mapping[Hashable, Sequence[Any]]
    digits: Mapping[Hashable, int] | None = None
    domains: dict[Hashable, Domain] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not _is_between(self.epsilon, SMALLEST_EPSILON, math.inf):
            raise ValueError(f"epsilon must be a number from {SMALLEST_EPSILON} up, not {self.epsilon!r}.")
        if not _is_between(self.delta, SMALLEST_DELTA, 1):
            raise ValueError(f"delta must be a number from {SMALLEST_DELTA} to below 1, not {self.delta!r}.")
        if not (isinstance(self.n, Integral) and _is_between(self.n, SMALLEST_COHORT, MOST_ROWS + 1)):
            raise ValueError(
                f"n must be a whole number from {SMALLEST_COHORT} to {MOST_ROWS:,}, not {self.n!r}."
            )
        if self.delta >= 1 / self.n:
            warn(f"delta is not below 1 / n, which would allow a whole row to leak. Use {0.1 / self.n:.0e}.")
        object.__setattr__(self, "domains", declare_domains(self.bounds, self.levels, self.digits or {}))

    def __getstate__(self) -> dict[str, Any]:
        """Only what the user declared, so that a pickle names no internal class."""
        return {name: value for name, value in vars(self).items() if name != "domains"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            state, domains=declare_domains(state["bounds"], state["levels"], state["digits"] or {})
        )


def _is_between(value: Any, least: float, above: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) < above
