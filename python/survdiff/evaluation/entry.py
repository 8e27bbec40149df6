"""`evaluate`, which loads its optional dependencies only when it is called."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from survdiff.cohort.cox_arguments import answers_cox_arguments
from survdiff.cohort.roles import Roles, as_list
from survdiff.errors import DataError, missing_extra
from survdiff.evaluation.generator import Generator
from survdiff.evaluation.linked.studies import (
    PatientsOf,
    Study,
    fitted_layout,
    frames_of,
    read_studies,
)
from survdiff.evaluation.model_roles import with_model_roles
from survdiff.evaluation.result import Evaluation
from survdiff.linked.table import PATIENTS
from survdiff.runtime.torch_state import own_torch_state


@answers_cox_arguments(terms="terms")
def evaluate(
    real: pd.DataFrame | Study,
    synthetic: pd.DataFrame | Study | Sequence[pd.DataFrame | Study],
    time: Hashable,
    event: Hashable,
    *,
    holdout: pd.DataFrame | Study | None = None,
    censored: Any = None,
    entry: Hashable | None = None,
    ids: Sequence[Hashable] | str = (),
    terms: str | Sequence[str] | None = None,
    models: Sequence[str] = ("cox",),
    seed: int = 0,
    model: Generator | None = None,
    keys: Sequence[Hashable] | str = (),
    endpoints: Sequence[Sequence[Any]] = (),
    patient: Hashable | None = None,
    visit: Hashable | None = None,
    cluster: Hashable | None = None,
) -> Evaluation:
    """Compare any generator's output with the real rows that it learnt from.

    Parameters
    ----------
    real : pandas.DataFrame, or a dict of them
        A study with linked tables is a dict, with the first table under "patients", and then so are
        `synthetic` and `holdout`. Without `model`, name the key in `patient`, and give a linked table its
        roles by passing it here as a `Table`.
    synthetic : pandas.DataFrame, or a list of them
        Several copies are judged together, as a recipient would hold them.
    time, event, censored, entry, ids
        As in `SurvDiff.fit`.
    holdout : pandas.DataFrame, optional
        Real patients whom the generator never saw. Prediction and most disclosure figures need them.
    terms : str, optional
        The right side of the Cox formula whose hazard ratios are compared; by default the main effects
        of all columns but those that follow from others or tell of the outcome.
    models : list of {"cox", "weibull", "forest"}
        Trained on synthetic and on real rows, and tested on `holdout`.
    seed : int
        For the resampling behind what a fresh real sample would score.
    model : SurvDiff, optional
        The model that drew `synthetic`. It supplies `censored`, `entry`, `ids`, `endpoints`, `patient` and
        `visit`, and an argument that contradicts it is an error. Analyses are also run on enough further
        rows to tell a fault from the luck of one draw, and the report says what the model holds.
    keys : column names
        What an outsider could know of a patient, such as age and sex.
    endpoints : list of pairs
        As in `SurvDiff.fit`. Each gets its own curve and hazard ratios, and is no covariate.
    patient, visit : column name, optional
        As in `SurvDiff.fit`, and by default those of `model`. Every figure then counts patients, and
        trajectories, events a patient and transitions are compared too.
    cluster : column name, optional
        As in `SurvDiff.fit`, and by default that of `model`. The hazard ratios of `terms` then have robust
        standard errors.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import survdiff
    >>> cohort = survdiff.datasets.load("metabric")
    >>> real, holdout = cohort[:400], cohort[400:600]
    >>> copied = survdiff.evaluate(real, real, "time", "status", holdout=holdout)
    >>> copied.metrics["identical_share"]
    1.0
    """
    roles = Roles(
        time, event, censored, entry, ids, endpoints=endpoints, patient=patient, visit=visit, cluster=cluster
    )
    return evaluate_roles(real, synthetic, holdout, roles, terms, models, seed, model, keys)


def evaluate_roles(
    real: pd.DataFrame | Study,
    synthetic: pd.DataFrame | Study | Sequence[pd.DataFrame | Study],
    holdout: pd.DataFrame | Study | None,
    roles: Roles,
    terms: str | Sequence[str] | None,
    models: Sequence[str],
    seed: int,
    model: Generator | None,
    keys: Sequence[Hashable] | str,
) -> Evaluation:
    try:
        from survdiff.evaluation.assessment import assess
    except ModuleNotFoundError as error:
        raise missing_extra("evaluation", error) from error
    copies: list[Any] = list(synthetic) if isinstance(synthetic, list | tuple) else [synthetic]
    layout = fitted_layout(model.describe()) if isinstance(model, Generator) else None
    cohort: Any = real
    others: Any = holdout
    studies = None
    if isinstance(real, Mapping):
        if layout is None and model is not None:
            raise DataError("The real data are several tables, and the model has one. Pass that table alone.")
        studies = read_studies(real, copies, holdout, roles, layout)
        cohort, copies = studies.real[PATIENTS], [copy[PATIENTS] for copy in studies.copies]
        others = studies.holdout and studies.holdout[PATIENTS]
        linked_only = {name for table in studies.real.values() for name in table} - set(cohort)
        ids = [name for name in dict.fromkeys([*roles.ids, studies.layout.key]) if name not in linked_only]
        roles = replace(roles, patient=None, ids=ids)
    elif layout is not None:
        frames_of(real, layout, "real")
    if layout is not None and model is not None:
        model = PatientsOf(model)
    if isinstance(model, Generator) and isinstance(cohort, pd.DataFrame):
        roles = with_model_roles(roles, model.describe(), list(cohort.columns))
    with own_torch_state(1):
        return assess(
            cohort, copies, others, roles, terms, as_list(models), seed, model, as_list(keys), studies
        )
