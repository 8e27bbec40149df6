"""The paper's three cohorts."""

from importlib import resources

import pandas as pd

from survdiff.errors import missing_scikit_survival

NAMES = ("gbsg2", "aids", "metabric")


def load(name: str) -> pd.DataFrame:
    """Load a public cohort, with its outcome in `time` and `status` (1 for an event).

    Parameters
    ----------
    name : {"gbsg2", "aids", "metabric"}
        GBSG2 (Schumacher et al. 1994) and ACTG 320 (Hammer et al. 1997), both in days, come with
        scikit-survival. METABRIC (Curtis et al. 2012, Pereira et al. 2016), in months, is bundled in
        the form published with DeepSurv (Katzman et al. 2018).

    Examples
    --------
    >>> import survdiff
    >>> survdiff.datasets.load("metabric").shape
    (1903, 11)
    """
    if name not in NAMES:
        raise ValueError(f"There is no cohort {name!r}. Choose 'gbsg2', 'aids' or 'metabric'.")
    if name == "metabric":
        with (resources.files("survdiff") / "data" / "metabric.csv").open() as file:
            return pd.read_csv(file)
    try:
        from sksurv.datasets import load_aids, load_gbsg2
    except ImportError as error:
        raise missing_scikit_survival(f"The cohort {name!r}") from error

    cohort, outcome = load_aids() if name == "aids" else load_gbsg2()
    status, time = (outcome[field] for field in outcome.dtype.names)
    cohort = cohort.assign(time=time, status=status.astype("int64"))
    for column in cohort.select_dtypes("float"):
        if cohort[column].mod(1).eq(0).all():
            cohort[column] = cohort[column].astype("int64")
    return cohort
