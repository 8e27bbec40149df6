"""The estimator that users meet. It wires the parts together and holds no arithmetic."""

import dataclasses
import functools
import os
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from survdiff import config
from survdiff.clusters.drawing import Layout, given_clusters
from survdiff.cohort.checks import check_size
from survdiff.cohort.cox_arguments import answers_cox_arguments
from survdiff.cohort.formulas import Preserve
from survdiff.cohort.roles import Roles
from survdiff.diffusion.objective import LOSSES
from survdiff.errors import DataError
from survdiff.evaluation import Evaluation
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.ordinary import fit_cohort
from survdiff.fitting.private import fit_privately
from survdiff.fitting.run import Run
from survdiff.fitting.studies import fit_study
from survdiff.linked.describing import summary_lines
from survdiff.linked.table import Table
from survdiff.privacy.declaration import Privacy
from survdiff.release.bases import bases_by_copy
from survdiff.release.custodian import write_release
from survdiff.runtime.devices import choose_device
from survdiff.runtime.files import write_atomically
from survdiff.runtime.progress import Progress, reporting
from survdiff.runtime.streams import random_stream
from survdiff.runtime.torch_state import own_torch_state
from survdiff.sampling.censoring import read_horizon, rows_for
from survdiff.sampling.given import read_given
from survdiff.storage.models import Saved, read_model, write_model
from survdiff.trials.methods import TrialMethods
from survdiff.wording import listing


class SurvDiff(TrialMethods):
    """A diffusion model of a survival cohort.

    Parameters
    ----------
    preset : {"default", "paper"}
        "default" sizes a small network to the cohort. "paper" is the published network and schedule.
    epochs : int, optional
        Passes over the cohort, in place of the preset's training length. Longer training can memorise.
    device : str
        "auto" takes a CUDA GPU where there is one that torch can use, and otherwise the CPU.
    seed : int, optional
        One seed gives one model on one machine's CPU, with any number of cores, except under differential
        privacy. A GPU gives another, and need not repeat it exactly.
    calibrate : bool
        Tilt the generator to the real cohort's Cox estimates, means and event times. Always off for the
        paper's preset. Under differential privacy it takes part of the budget.
    privacy : Privacy, optional
        Train with differential privacy.
    progress : bool or callable, optional
        By default a bar shows in terminals and notebooks. A callable is called with `(done, total)`.
    findings : bool
        Also calibrate to a choice of the analyses that nobody named: crude, adjusted and subgroup effects,
        interactions, curves, effects that change with time, censoring, and associations between covariates.
    **settings
        Experimental: single hyperparameters, as named in `survdiff.config.Settings`.

    Examples
    --------
    >>> import survdiff
    >>> cohort = survdiff.datasets.load("metabric").head(500)
    >>> model = survdiff.SurvDiff(seed=1).fit(cohort, time="time", event="status")
    >>> model.sample(1000, seed=2).shape
    (1000, 11)
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        epochs: int | None = None,
        device: str = "auto",
        seed: int | None = None,
        calibrate: bool = True,
        privacy: Privacy | None = None,
        progress: Progress = None,
        findings: bool = True,
        **settings: Any,
    ) -> None:
        config.check_choices(preset, epochs, settings)
        choose_device(device)
        if not isinstance(findings, bool):
            raise TypeError(f"findings must be True or False, not {findings!r}.")
        if not isinstance(privacy, Privacy | None):
            raise TypeError(f"privacy must be a survdiff.Privacy or None, not a {type(privacy).__name__}.")
        self.preset, self.epochs, self.device, self.seed = preset, epochs, device, seed
        self.calibrate, self.privacy, self.progress, self.settings = calibrate, privacy, progress, settings
        self.findings = findings
        self.annotations_: dict[str, Any] = {}  # JSON that a front end saves with the model
        self._stream = random_stream(seed, "unseeded samples")
        self._result: Fitted | None = None

    @answers_cox_arguments(terms="preserve")
    def fit(
        self,
        data: pd.DataFrame,
        time: Hashable,
        event: Hashable,
        *,
        censored: Any = None,
        entry: Hashable | None = None,
        ids: Sequence[Hashable] | str = (),
        order: Sequence[tuple[Hashable, Hashable]] = (),
        preserve: Preserve = None,
        rules: bool = True,
        endpoints: Sequence[Sequence[Any]] = (),
        patient: Hashable | None = None,
        visit: Hashable | None = None,
        require: Sequence[str] | str = (),
        weights: Hashable | None = None,
        cluster: Hashable | None = None,
        tables: Mapping[str, Table | pd.DataFrame] | None = None,
    ) -> Self:
        """Learn every column of `data`, which has one row a patient unless `patient` is named.

        Parameters
        ----------
        data : pandas.DataFrame
        time, event : column names
            The follow-up time and the status.
        censored : value or list, optional
            The status values that mean censored: by default 0, False, the 1 of 1/2, or a categorical's
            first level. Required for text and for three or more numeric codes. Each other value is a cause.
        entry : column name, optional
            The time of delayed entry.
        ids : column names
            Never learnt or stored. They come back as fresh values.
        order : list of pairs
            `("a", "b")` keeps a ≤ b in every row.
        preserve : str, list of terms, or dict of these, optional
            The right side of the Cox formula that calibration reproduces; by default all main effects. A
            dict names several models, as in `{"crude": "arm", "adjusted": "arm + ns(age, 3)"}`.
        rules : bool
            Find what the real rows clearly obey, such as an order between dates or a sum, and keep it in the
            synthetic rows. `describe()["rules"]` lists them. A private fit finds none.
        endpoints : list of pairs
            Further times to an event, each as `(time, event)` or `(time, event, censored)`. Each keeps its
            curve and the models in `preserve`, is cut by `censor_at`, and is no covariate.
        patient : column name, optional
            The identifier, in a table with several rows a patient. With `entry`, each row is an interval
            from `entry` to `time`, as `tmerge` writes it.
        visit : column name, optional
            With `patient`: the time of each row's visit. Every row then repeats the final time and status.
        tables : dict of Table, optional
            Linked tables, such as laboratory values and adverse events. `data` then has one row a patient,
            `patient` names the key that all tables share, and `sample` gives a dict of data frames.
        require : str or list of str
            Rules that every row obeys, as in `["hdl + ldl <= total", "pregnant == 0 or age < 55"]`. A missing
            value breaks none. Dates and durations count days, and an odd name goes in backticks. The text is
            parsed and never run. A rule that `data` breaks is an error, or under privacy a warning.
        cluster : column name, optional
            The patients' centre, family or pair. New clusters are drawn, under new labels, with the real
            spread of their sizes, risk, case mix and follow-up. `n` still counts patients.
        weights : column name, optional
            Sampling weights. They come back as a column, and are no covariate. Each model in `preserve` is
            calibrated both with and without them.

        Returns
        -------
        self
        """
        roles = Roles(
            time,
            event,
            censored,
            entry,
            ids,
            order,
            rules=rules,
            endpoints=endpoints,
            patient=patient,
            visit=visit,
            require=require,
            cluster=cluster,
            weights=weights,
        )
        return self._fit(data, roles, preserve, tables)

    def _fit(self, data: pd.DataFrame, roles: Roles, preserve: Preserve, tables: Any = None) -> Self:
        sizing = functools.partial(config.settings_for, self.preset, self.epochs, self.settings)
        calibrated, stream = self.calibrate and self.preset != "paper", random_stream(self.seed, "fit")
        run = Run(sizing, choose_device(self.device), stream, self.progress, calibrated, self.findings)
        linked = tables is not None and not (isinstance(tables, Mapping) and not tables)
        if self.privacy is not None and linked:
            raise DataError(
                "Linked tables cannot be learnt under differential privacy, which protects one row a "
                "patient. Fit the patients' table alone, or fit without privacy."
            )
        if self.privacy is not None and roles.patient is not None:
            raise DataError(
                f"Column {roles.patient!r} is named in patient, but differential privacy protects one row, "
                "and a patient would have several. Keep each patient's baseline covariates and outcome in "
                "one row, or fit without privacy."
            )
        if self.privacy is not None and roles.weights is not None:
            raise DataError(
                f"Column {roles.weights!r} is named in weights, but a private fit calibrates no weighted "
                "analysis. Declare it as an ordinary column, or fit without privacy."
            )
        if self.privacy is not None and roles.cluster is not None:
            raise DataError(
                f"Column {roles.cluster!r} gives clusters, which cannot be learnt under differential "
                "privacy. Leave the column out, or fit without privacy."
            )
        if self.privacy is not None:
            self._result = fit_privately(data, roles, self.privacy, preserve, run)
        elif self._result is not None and self._result.guarantee is not None:
            raise ValueError(
                "This private model has no declaration, so fitting it again would not be private. "
                "Start from a new SurvDiff(privacy=...)."
            )
        elif linked:
            self._result = fit_study(data, roles, tables, preserve, run)
        else:
            self._result = fit_cohort(data, roles, preserve, run)
        self._stream = random_stream(self.seed, "unseeded samples")
        self.annotations_ = {}
        return self

    def sample(
        self,
        n: int | None = None,
        *,
        seed: int | None = None,
        given: Mapping[Any, Any] | pd.DataFrame | None = None,
        censor_at: Any = None,
    ) -> Any:
        """Generate patients with the cohort's columns, order, types and codings.

        The result is a data frame. With linked tables it is a dict of them, with "patients" first.

        Parameters
        ----------
        n : int, optional
            The number of patients. By default the size of the cohort, or the rows of `given`.
        seed : int, optional
            One seed gives one table on one machine's CPU, and another on a GPU. Without it each call gives a
            new table.
        given : dict or pandas.DataFrame, optional
            Columns to fix exactly; the others are drawn. A data frame gives a patient for each of its rows.
        censor_at : number, or one for each patient, optional
            End all follow-up at this time, in the time column's units. Every endpoint is cut.
        """
        return self._sample(n, seed, given, censor_at)

    def _sample_patients(self, n: int | None, seed: int | None) -> pd.DataFrame:
        """The first table alone, at none of the linked tables' cost."""
        return self._sample(n, seed, None, None, tables=False)

    def _sample(
        self,
        n: int | None,
        seed: int | None,
        given: Any,
        censor_at: Any,
        copies: int = 1,
        tables: bool = True,
    ) -> Any:
        fitted = self._fitted if tables else dataclasses.replace(self._fitted, study=None)
        source = fitted.source
        if n is not None and (isinstance(n, bool) or not isinstance(n, Integral) or n < 0):
            raise ValueError(f"n must be a whole number of patients, not {n!r}.")
        check_size(round(int(n or 0) * fitted.rows_a_patient), len(source.schema.columns))
        stream = self._stream_for(seed, "sample")
        with (
            own_torch_state(source.settings.threads, share_out=source.device.type == "cpu"),
            reporting(self.progress, "Sampling", "row") as report,
        ):
            fixed = read_given(source.schema, given, n, rows_for(censor_at, source.patients), fitted.cluster)
            horizon = None if censor_at is None else read_horizon(fixed, censor_at)
            layout = Layout(given_clusters(given, fitted.cluster, fixed.rows), copies)
            return fitted.sample(fixed, horizon, stream, report, layout)

    def _release_rows(self, copies: int, seed: int | None) -> tuple[Any, list[np.ndarray]]:
        """The rows that `sample` gives for so many copies, and the basis that each copy is graded on."""
        fitted = self._fitted
        source, stream = fitted.source, self._stream_for(seed, "sample")
        given = read_given(source.schema, None, copies * source.patients, source.patients)
        check_size(round(given.rows * fitted.rows_a_patient), len(source.schema.columns))
        with (
            own_torch_state(source.settings.threads, share_out=source.device.type == "cpu"),
            reporting(self.progress, "Sampling", "row") as report,
        ):
            table, cohort = fitted.draw(given, None, stream, report, Layout(copies=copies))
            return fitted.with_tables(table, cohort, given, None, stream), bases_by_copy(fitted, cohort)

    def release(
        self,
        path: str | os.PathLike[str],
        real: pd.DataFrame,
        *,
        copies: int = 5,
        keys: Sequence[Hashable] | str = (),
        seed: int | None = None,
    ) -> Evaluation:
        """Write a folder of synthetic copies for a recipient, who opens it with `read_release`.

        Nothing is written if real patients are copied more often than chance explains. The custodian's report
        goes beside the folder, with `-custodian.html` added to its name, and is not for the recipient.

        Parameters
        ----------
        path : path
            The folder to create. It must not exist.
        real : pandas.DataFrame
            The table that the model was fitted to. It is compared with the copies, and never written.
        copies : int
            Each is as large as the cohort.
        keys : column names
            What an outsider could know of a patient, as in `evaluate`.
        seed : int, optional
            As in `sample`. It is not released.

        Returns
        -------
        Evaluation
            Of all the copies together.
        """
        return write_release(self, self._release_rows, self.annotations_, path, real, copies, keys, seed)

    def _stream_for(self, seed: int | None, purpose: str) -> np.random.Generator:
        return random_stream(seed, purpose) if seed is not None or self.seed is None else self._stream

    @property
    def history_(self) -> pd.DataFrame | None:
        """The losses and λ at each training step. None under differential privacy."""
        losses = self._fitted.history
        if losses is None:
            return None
        history = pd.DataFrame(losses.double().numpy(), columns=list(LOSSES))
        history.insert(0, "step", range(1, len(history) + 1))
        return history

    @property
    def epsilon_(self) -> float | None:
        """The ε spent, or None without differential privacy."""
        return self.describe()["epsilon"]

    def describe(self) -> dict[str, Any]:
        """Plain facts about the fit: its size, how the outcome was read, what is preserved, and the rules."""
        return {"preset": self.preset} | self._fitted.describe()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. It opens from Python and from R."""
        write_atomically(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        return write_model(Saved(self._fitted, self.preset, self.annotations_))

    def __getstate__(self) -> dict[str, Any]:
        """A fitted model pickles as its file does, so it moves between machines with and without a GPU."""
        if self._result is None:
            return vars(self)
        file = {"payload": self.to_bytes(), "device": "cpu" if str(self.device).startswith("cpu") else "auto"}
        # Not the seed: every worker would then draw the same unseeded samples.
        return {"file": file} | {
            name: vars(self)[name] for name in ("epochs", "calibrate", "findings", "settings")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        loaded = vars(from_bytes(**state.pop("file"))) if "file" in state else {}
        vars(self).update({"findings": True} | loaded | state)

    def __repr__(self) -> str:
        if self._result is None:
            return f"<SurvDiff, {self.preset} preset, not fitted>"
        facts = self.describe()
        spent = (
            "; ε = {epsilon:.3g}, δ = {delta:.3g} for {privacy_unit}".format(**facts) if self.epsilon_ else ""
        )
        return (
            f"<SurvDiff, {self.preset} preset: {facts['patients']} patients, "
            f"{len(facts['columns'])} columns; "
            f"{facts['event']!r} is censored at {listing(facts['censored'])}{spent}>"
        ) + "".join(f"\n{line}" for line in summary_lines(facts["tables"]))

    @property
    def _fitted(self) -> Fitted:
        if self._result is None:
            raise NotFittedError("This model is not fitted yet. Call fit first.")
        return self._result


class NotFittedError(ValueError, AttributeError):
    """Also an `AttributeError`, so that `hasattr(model, "history_")` answers rather than raises."""


def from_bytes(payload: bytes, device: str = "auto") -> SurvDiff:
    """The inverse of `SurvDiff.to_bytes`."""
    saved = read_model(bytes(payload), choose_device(device))
    model = SurvDiff(saved.preset, device=device, calibrate=saved.fitted.tilt is not None)
    model._result, model.annotations_ = saved.fitted, saved.annotations
    return model


def load(path: str | os.PathLike[str], device: str = "auto") -> SurvDiff:
    """Open a model saved from Python or from R. No code in the file is run.

    Examples
    --------
    >>> import pathlib, tempfile, survdiff
    >>> cohort = survdiff.datasets.load("metabric").head(300)
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "cohort.survdiff"
    >>> survdiff.SurvDiff(seed=1).fit(cohort, "time", "status").save(path)
    >>> len(survdiff.load(path).sample())
    300
    """
    return from_bytes(Path(path).expanduser().read_bytes(), device)
