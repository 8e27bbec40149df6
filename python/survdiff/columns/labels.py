"""Recognise a label that has passed through a file, where "1" may become 1 or 1.0, and 1 may become "1"."""

from typing import Any

import pandas as pd


def spelling(label: Any) -> str:
    whole, point, decimals = str(label).partition(".")
    return whole + (point + decimals).rstrip("0").rstrip(".") if decimals.isdigit() else str(label)


def find_labels(seen: pd.Index, known: list[Any]) -> list[int | None]:
    """Each label's position among the known ones."""
    position = {spelling(label): k for k, label in enumerate(known)}
    position |= {label: k for k, label in enumerate(known)}
    # As text from the index, which writes a float32 0.1 as 0.1.
    pairs = zip(seen.tolist(), seen.astype(str), strict=True)
    return [position.get(label, position.get(spelling(text))) for label, text in pairs]
