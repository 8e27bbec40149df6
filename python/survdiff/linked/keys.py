"""The search for one or two operands that settle a column, as a test settles its unit."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.margins import patients_by_value
from survdiff.linked.rows import Operand, Rows, key_codes
from survdiff.linked.searching import spread

SCREENS = (400, 8000)  # rows on which a candidate is tried, in turn, before it is checked on all
COVERS = 0.8  # of the rows, under keys that enough patients have; with fewer, a rule may hold by chance


@dataclass
class KeySearch:
    rows: Rows
    usable: dict[Operand, np.ndarray]  # for a column with rare labels, the rows that show none
    _codes: dict[Operand, np.ndarray] = field(default_factory=dict)
    _may_be_key: dict[Operand, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._tried = spread(np.arange(len(self.rows.clock)), SCREENS[-1])

    def find(
        self, target: int, own: list[Operand], others: list[Operand]
    ) -> tuple[list[Operand], np.ndarray] | None:
        """The operands, and the rows whose keys enough patients have. A pair has one of `own`."""
        column = Operand("column", target)
        if len(np.unique(self.rows[column])) == 1:
            return None
        singles = [operand for operand in dict.fromkeys(own + others) if self._is_coarse(operand)]
        pairs = [list(pair) for pair in combinations(singles, 2) if pair[0] in own]
        for operands in [*([operand] for operand in singles), *pairs]:
            if not all(self._passes(operands, column, size) for size in SCREENS):
                continue
            shown = np.flatnonzero(self._shown([*operands, column], np.arange(len(self.rows.clock))))
            keys = key_codes([self.rows.some(each, shown) for each in operands])
            codes = key_codes([self.rows[column][shown]])
            if len(shown) and _settles(keys, codes):
                common = self._common(keys, self.rows.owner[shown])
                if common.mean() >= COVERS and np.ptp(codes[common]):
                    return operands, shown[common]
        return None

    def _passes(self, operands: list[Operand], column: Operand, size: int) -> bool:
        shown = self._shown([*operands, column], self._tried[:size])
        first, second, wanted = (
            self._few(each)[:size][shown] for each in (operands[0], operands[-1], column)
        )
        return _settles(first * len(self._tried) + second, wanted)

    def _few(self, operand: Operand) -> np.ndarray:
        if operand not in self._codes:
            self._codes[operand] = key_codes([self.rows.some(operand, self._tried)])
        return self._codes[operand]

    def _is_coarse(self, operand: Operand) -> bool:
        if operand not in self._may_be_key:
            keys, usable = key_codes([self.rows[operand]]), self.usable.get(operand, slice(None))
            common = self._common(keys, self.rows.owner)[usable]
            self._may_be_key[operand] = bool(keys.any() and len(common) and common.mean() >= COVERS)
        return self._may_be_key[operand]

    def _shown(self, operands: list[Operand], rows: np.ndarray) -> np.ndarray:
        masks = (self.usable[each][rows] for each in operands if each in self.usable)
        return np.all([np.ones(len(rows), bool), *masks], axis=0)

    @staticmethod
    def _common(keys: np.ndarray, owner: np.ndarray) -> np.ndarray:
        return (patients_by_value(keys, owner)[1] >= SMALLEST_GROUP)[keys]


def _settles(keys: np.ndarray, codes: np.ndarray) -> bool:
    order = np.argsort(keys)
    return not np.diff(codes[order])[np.diff(keys[order]) == 0].any()
