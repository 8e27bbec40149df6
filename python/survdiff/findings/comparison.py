"""The findings of two tables, side by side."""

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.findings.estimating import batches, estimate_batch
from survdiff.findings.screening import STANDS_OUT, shortlist
from survdiff.findings.variables import choose_variables

MOST_COMPARED = 1000  # findings: each is refitted on both tables, so this bounds the time
COLUMNS = ["family", "name", "measure", "real", "real_std_error", "synthetic", "synthetic_std_error"]


def compare_findings(
    codecs: list[Codec], outcome: Outcome, real: np.ndarray, synthetic: np.ndarray
) -> pd.DataFrame:
    """A row for each analysis that stands out in either table: of too many, those that differ most.

    A hazard ratio is on the log scale, for a level or for half of a number's range of ranks. A correlation is
    Fisher's z. An estimate that the synthetic rows cannot give has a huge standard error.
    """
    timing = {*outcome.columns, *endpoint_columns(outcome)}
    covariates = [j for j in range(len(codecs)) if j not in timing]
    variables, rows = choose_variables(codecs, covariates, real, real), []
    for batch in batches(variables, shortlist(variables, outcome, real, synthetic, MOST_COMPARED)[0]):
        ours, theirs = (estimate_batch(batch, outcome, table) for table in (real, synthetic))
        figures = np.column_stack(
            [ours.coefficients[:, -1], ours.std_errors, theirs.coefficients[:, -1], theirs.std_errors]
        )
        for analysis, row in zip(batch.analyses, figures.tolist(), strict=True):
            if max(abs(row[0]), abs(row[2])) > STANDS_OUT * row[1]:
                name = analysis.name(batch.variables, codecs, outcome)
                rows.append([analysis.family, name, "hazard ratio" if batch.is_cox else "correlation", *row])
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[3:], float))
