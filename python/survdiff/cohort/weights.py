"""Sampling weights. They are a column like any other, and also weight a second set of analyses."""

import numpy as np

from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError


def read_weights(codecs: list[Codec], values: np.ndarray, roles: Roles) -> int | None:
    """Their position."""
    if roles.weights is None:
        return None
    named = f"Column {roles.weights!r}, named in weights,"
    if roles.patient is not None:
        raise DataError(
            f"{named} needs one row a patient. Keep it as an ordinary column, or fit without patient."
        )
    j = [codec.name for codec in codecs].index(roles.weights)
    if codecs[j].kind != "number":
        raise DataError(
            f"{named} holds {codecs[j].kind}s. Give one over each patient's chance of being sampled."
        )
    if faulty := np.count_nonzero(~(values[:, j] > 0)):
        raise DataError(
            f"{named} is missing, zero or negative in {faulty} rows. Leave out the patients who were not "
            "sampled, and give the others one over their chance of it."
        )
    return j
