"""pandas dtypes as JSON. A categorical's levels are its codec's business."""

from typing import Any

import numpy as np
import pandas as pd


def describe_dtype(dtype: Any) -> dict[str, Any]:
    if isinstance(dtype, pd.StringDtype):
        uses_nan = dtype.na_value is not pd.NA
        # The default storage is left open, so that the model also loads where pyarrow is missing.
        usual = dtype.storage == _string_dtype(None, uses_nan).storage
        return {"string": None if usual else dtype.storage, "nan": uses_nan}
    if isinstance(dtype, pd.ArrowDtype):
        return {"arrow": _describe_arrow(dtype.pyarrow_dtype)}
    return {"name": str(dtype)}


def build_dtype(description: dict[str, Any]) -> Any:
    if "string" in description:
        return _string_dtype(description["string"], description["nan"])
    if "arrow" in description:
        return pd.ArrowDtype(_build_arrow(description["arrow"]))
    return pd.api.types.pandas_dtype(description["name"])


def _string_dtype(storage: str | None, uses_nan: bool) -> pd.StringDtype:
    return pd.StringDtype(storage, na_value=np.nan if uses_nan else pd.NA)


def _describe_arrow(arrow: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_dictionary(arrow):
        return ["dictionary", str(arrow.index_type), _describe_arrow(arrow.value_type), arrow.ordered]
    if pa.types.is_decimal128(arrow):
        return ["decimal", arrow.precision, arrow.scale]
    if pa.types.is_timestamp(arrow):
        return ["timestamp", arrow.unit, arrow.tz]
    return ["alias", str(arrow)]


def _build_arrow(description: list[Any]) -> Any:
    import pyarrow as pa

    kind, *details = description
    if kind == "dictionary":
        return pa.dictionary(pa.type_for_alias(details[0]), _build_arrow(details[1]), details[2])
    return {"decimal": pa.decimal128, "timestamp": pa.timestamp, "alias": pa.type_for_alias}[kind](*details)
