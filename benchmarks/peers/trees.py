"""Sequential CART and adversarial random forests, with their packages' defaults."""

from typing import Any

import pandas as pd
from arfpy.arf import arf
from synthpop import Synthpop

from benchmarks.peers.timing import Draw, timed_rows

pd.Series.iteritems = pd.Series.items  # py-synthpop predates pandas 2

MOST_CODES = 10  # arfpy gives integer codes new values unless they are declared as categories
LEAST_SPREAD = 1e-9  # arfpy divides by a leaf's standard deviation, which is zero when its values are tied


def _arf(real: pd.DataFrame, seed: int) -> Draw:
    # arfpy has no missing values. They become an indicator, as in synthpop, over a random recorded value.
    incomplete = {name: f"{name} is missing" for name in real if real[name].isna().any()}
    table = real.copy()
    for name, indicator in incomplete.items():
        missing = table[indicator] = real[name].isna()
        table.loc[missing, name] = real[name].dropna().sample(missing.sum(), replace=True).to_numpy()
    coded = [name for name in table if table[name].nunique() <= MOST_CODES]
    model = arf(table.astype(dict.fromkeys(coded, "category")), verbose=False)
    model.forde()
    model.params["sd"] = model.params["sd"].clip(lower=LEAST_SPREAD)

    def draw(count: int) -> pd.DataFrame:
        rows = model.forge(count).astype(float)
        for name, indicator in incomplete.items():
            rows[name] = rows[name].mask(rows.pop(indicator) > 0)
        return rows

    return draw


def _cart(real: pd.DataFrame, seed: int) -> Draw:
    kinds = {
        name: {"i": "int", "f": "float"}.get(dtype.kind, "category") for name, dtype in real.dtypes.items()
    }
    model = Synthpop(seed=seed)
    model.fit(real.astype({"status": "category"}), kinds | {"status": "category"})
    return model.generate


def tree_rows(name: str, **request: Any) -> Any:
    return timed_rows({"arf": _arf, "cart": _cart}[name], **request)
