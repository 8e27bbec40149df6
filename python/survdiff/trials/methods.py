"""The estimator's methods for trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survdiff.fitting.fitted import Fitted
from survdiff.runtime.progress import Progress, reporting
from survdiff.runtime.torch_state import own_torch_state
from survdiff.trials.plan import DEFAULT_SPENDING, read_plan
from survdiff.trials.protocol import Eligible, read_protocol
from survdiff.trials.sizing import find_sample_size
from survdiff.trials.studies import estimate_power, run_trials


class TrialMethods(ABC):
    progress: Progress

    @property
    @abstractmethod
    def _fitted(self) -> Fitted: ...

    @abstractmethod
    def _stream_for(self, seed: int | None, purpose: str) -> np.random.Generator: ...

    def trial(
        self,
        n: int,
        *,
        arm: Hashable,
        hazard_ratio: Any = None,
        allocation: Any = None,
        accrual: Any = 0,
        follow_up: Any = None,
        events: int | None = None,
        dropout: Any = None,
        eligible: Eligible | None = None,
        seed: int | None = None,
        control: Any = None,
        strata: Sequence[Hashable] | str | None = None,
        endpoint: Hashable | None = None,
    ) -> pd.DataFrame:
        """A new randomised trial: the cohort's columns, and `enrolled`, the time since the trial opened.

        Times are in the time column's units, or days for a column of durations. Nobody is followed for longer
        than the cohort was. With several causes, any of them is the event.

        Parameters
        ----------
        n : int
            The patients to enrol. Those who had not enrolled by the trial's end are left out.
        arm : column name
            A column of the cohort. A new name gives a column of 0 and 1, with the whole cohort as the
            control.
        hazard_ratio : number, dict or list, optional
            The crude ratio to the control. `{0: 1, 180: 0.6}` changes it 180 after randomisation, and a list
            has one for each treated arm. `{"os": 0.8, "pfs": 0.6}` states one for each endpoint, by its time
            column. None keeps the cohort's own adjusted effect.
        allocation : list or dict, optional
            One number for each arm, the control first. Equal by default.
        accrual : number or dict
            The length of uniform enrolment, or patients per unit of time from each start: `{0: 1, 180: 2}`.
        follow_up, events : number, optional
            The trial ends this long after the last enrolment, or at this many events, whichever is first.
        dropout : number, list or dict, optional
            The hazard of dropping out, or one for each arm as in `allocation`. None keeps the cohort's
            censoring.
        eligible : callable, optional
            Takes a data frame of baseline columns, and says who may enrol.
        seed : int, optional
            With one seed, an earlier end is an interim look at the same patients.
        control : a value of `arm`, optional
            By default the first level, with a warning where only the alphabet makes it the first.
        strata : column names, optional
            Baseline groups, within which patients are randomised.
        endpoint : column name, optional
            The time column of the outcome whose events are counted: by default the model's main one. Once it
            is named, a single `hazard_ratio` holds for every endpoint.
        """
        fitted = self._fitted
        design = arm, hazard_ratio, allocation, accrual, follow_up, events, dropout, eligible
        protocol = read_protocol(fitted.trial_schema, *design, control, strata, endpoint)
        with own_torch_state(fitted.source.settings.threads):
            return run_trials(fitted, protocol, n, 1, self._stream_for(seed, "trial"))[0]

    def power(
        self,
        n: int | Sequence[int],
        *,
        arm: Hashable,
        trials: int = 1000,
        alpha: float = 0.05,
        test: str | Callable[[pd.DataFrame], Any] = "logrank",
        hazard_ratio: Any = None,
        allocation: Any = None,
        accrual: Any = 0,
        follow_up: Any = None,
        events: int | None = None,
        dropout: Any = None,
        eligible: Eligible | None = None,
        adjust: str | Sequence[str] | None = None,
        tau: Any = None,
        seed: int | None = None,
        control: Any = None,
        strata: Sequence[Hashable] | str | None = None,
        endpoint: Hashable | None = None,
        looks: Sequence[float] | None = None,
        spending: str = DEFAULT_SPENDING,
        boundaries: Sequence[float] | None = None,
        futility: Sequence[float] | float | None = None,
        sides: int = 2,
        margin: float | None = None,
    ) -> pd.DataFrame:
        """The share of significant results among many trials, each designed as in `trial`.

        Parameters
        ----------
        n : int or list of int
        trials : int
            For each `n`.
        alpha : float
            The whole level, over all looks and both `sides`. With more than two arms, the test is of any
            difference among them.
        test : {"logrank", "cox", "rmst", "maxcombo", "fh(rho, gamma)"} or callable
            "fh(0, 1)" is the log-rank test with Fleming and Harrington's weights for a late effect. Each is
            stratified by `strata`, and tests `endpoint`. A callable takes one trial's data frame, and returns
            a p-value on `sides` sides, or True for a significant result.
        adjust : str or list of terms, optional
            For "cox", the terms beside the arm: by default every baseline column.
        tau : number, optional
            For "rmst", where the means are restricted: by default the last time with every arm followed.
        looks : list of numbers, optional
            The shares of `events` at which the trial is analysed, ending with 1.
        spending : {"obrien-fleming", "pocock"}
            The Lan-DeMets function that spends `alpha` over the looks.
        boundaries : list of numbers, optional
            In place of `spending`: for each look, the z above which the trial stops for efficacy.
        futility : number or list, optional
            For each look before the last, the z below which the trial stops. z is above 0 where it favours
            the treated arm. Futility is not binding, so it lowers no boundary.
        sides : {1, 2}
            A one-sided test is for a lower hazard than the control's.
        margin : number, optional
            For non-inferiority, the hazard ratio to rule out, such as 1.3. It needs `sides=1`. With `strata`,
            it and `hazard_ratio` are then ratios within a stratum.

        Returns
        -------
        pandas.DataFrame
            For each `n`: the `power`, its `std_error` from simulation, and the mean `events` and `duration`.
            With looks, also the mean `patients`, the planned `max_events`, and for look 1, 2, ...:
            `events_1`, `duration_1`, `patients_1`, `boundary_1`, and the chances of stopping there,
            `efficacy_1` and `futility_1`. The header names the control.
        """
        fitted, stream = self._fitted, self._stream_for(seed, "power")
        design = arm, hazard_ratio, allocation, accrual, follow_up, events, dropout, eligible
        protocol = read_protocol(fitted.trial_schema, *design, control, strata, endpoint)
        plan = read_plan(
            protocol, alpha, test, adjust, tau, looks, spending, boundaries, futility, sides, margin
        )
        with (
            own_torch_state(fitted.source.settings.threads),
            reporting(self.progress, "Running trials", "trial") as report,
        ):
            return estimate_power(fitted, protocol, plan, n, trials, stream, report)

    def sample_size(
        self,
        power: float,
        *,
        arm: Hashable,
        n: int | None = None,
        events: int | None = None,
        trials: int = 4000,
        alpha: float = 0.05,
        test: str | Callable[[pd.DataFrame], Any] = "logrank",
        hazard_ratio: Any = None,
        allocation: Any = None,
        accrual: Any = 0,
        follow_up: Any = None,
        dropout: Any = None,
        eligible: Eligible | None = None,
        adjust: str | Sequence[str] | None = None,
        tau: Any = None,
        seed: int | None = None,
        control: Any = None,
        strata: Sequence[Hashable] | str | None = None,
        endpoint: Hashable | None = None,
        looks: Sequence[float] | None = None,
        spending: str = DEFAULT_SPENDING,
        boundaries: Sequence[float] | None = None,
        futility: Sequence[float] | float | None = None,
        sides: int = 2,
        margin: float | None = None,
    ) -> pd.DataFrame:
        """The events, or the patients, that reach a stated power. The design is stated as in `power`.

        Parameters
        ----------
        power : float
            Such as 0.9.
        n : int, optional
            With `n`, the events at the final analysis are found. Without it `n` is, for a trial that ends
            after `follow_up`, or at `events` if those come sooner.
        trials : int
            Twice as many settle the size, and then this many fresh ones give its row.

        Returns
        -------
        pandas.DataFrame
            One row of `power`'s. The answer is `max_events` or `n`. Its 95% interval from simulation is
            `max_events_low` to `max_events_high`, or `n_low` to `n_high`.
        """
        fitted, stream = self._fitted, self._stream_for(seed, "sample size")
        design = arm, hazard_ratio, allocation, accrual, follow_up, events, dropout, eligible
        protocol = read_protocol(fitted.trial_schema, *design, control, strata, endpoint)
        plan = read_plan(
            protocol, alpha, test, adjust, tau, looks, spending, boundaries, futility, sides, margin
        )
        with (
            own_torch_state(fitted.source.settings.threads),
            reporting(self.progress, "Running trials", "trial") as report,
        ):
            return find_sample_size(fitted, protocol, plan, power, n, trials, stream, report)
