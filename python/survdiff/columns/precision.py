"""The precision to which a column was recorded."""

from dataclasses import dataclass

import numpy as np

MOST_DECIMALS = 10


@dataclass(frozen=True)
class Precision:
    """Values are multiples of `units` in the last of `decimals` places: 0.25 is 25 units of two decimals."""

    decimals: int | None = None  # None where the values were never rounded
    units: int = 1

    @property
    def step(self) -> float:
        return 0.0 if self.decimals is None else self.units / 10**self.decimals

    def round(self, values: np.ndarray) -> np.ndarray:
        if self.decimals is None:
            return values
        return np.round(values / self.step) * self.units / 10**self.decimals + 0.0  # no negative zero

    def floor(self, value: float) -> float:
        nearest = float(self.round(np.array(value)))
        return nearest if nearest <= value else float(self.round(np.array(value - self.step)))


def learn_precision(distinct: np.ndarray) -> Precision:
    for decimals in range(MOST_DECIMALS + 1):
        scaled = distinct * 10**decimals
        whole = np.round(scaled)
        if np.abs(whole).max(initial=0) > 2**53:
            break
        # The slack forgives arithmetic such as 0.1 + 0.2, and no real digit.
        if (np.abs(scaled - whole) <= 1e-14 * np.abs(scaled)).all():
            return Precision(decimals, int(np.gcd.reduce(whole.astype(np.int64))) or 1)
    return Precision()
