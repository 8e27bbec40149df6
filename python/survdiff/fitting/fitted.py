"""Everything that a fit leaves behind."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from survdiff.calibration.diagnostics import Diagnostics
from survdiff.calibration.tilt import Tilt
from survdiff.clusters.drawing import ONE_STUDY, ClusterSource, Draw, Layout
from survdiff.clusters.plan import ClusterPlan
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import endpoints_of
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError
from survdiff.histories.course import Course
from survdiff.histories.source import HistorySource
from survdiff.linked.describing import describe_study
from survdiff.linked.sampling import cut_patients
from survdiff.linked.study import Study
from survdiff.privacy.accounting import Guarantee
from survdiff.runtime.progress import Report
from survdiff.sampling.candidates import Source
from survdiff.sampling.censoring import Horizon, warn_of_censoring
from survdiff.sampling.checking import AFTER_CUT, AFTER_GIVEN, warn_of_unkept
from survdiff.sampling.given import Given
from survdiff.sampling.rejection import draw_cohort
from survdiff.sampling.source import PatientSource
from survdiff.version import FORMAT


@dataclass(frozen=True)
class Fitted:
    """Aggregates and weights only: no row of the cohort, and no seed."""

    source: PatientSource
    events: int | None
    history: Tensor | None
    tilt: Tilt | None = None
    guarantee: Guarantee | None = None
    first_format: int = FORMAT  # a model that began in format 1 holds more of its cohort
    course: Course | None = None  # with several rows a patient
    study: Study | None = None  # with linked tables
    clusters: ClusterPlan | None = None

    @property
    def cluster(self) -> Hashable | None:
        return None if self.clusters is None else self.clusters.name(self.source.schema.frame)

    @property
    def histories(self) -> HistorySource | None:
        return None if self.course is None else HistorySource(self.source, self.course)

    @property
    def generator(self) -> Source:
        return self.histories or self.source

    @property
    def rows_a_patient(self) -> float:
        if self.study is not None:
            return max(1, *self.study.rows_a_patient)
        return 1 if self.course is None else self.course.plan.rows / self.source.patients

    @property
    def trial_schema(self) -> Schema:
        if self.study is not None:
            raise DataError(
                "A trial needs a model of one table, and this one has linked tables. Fit the patients' table "
                "alone."
            )
        if self.course is not None:
            raise DataError(
                "A trial needs a model of one row a patient, and this one has several. Fit each patient's "
                "baseline covariates and outcome, and name a second event in endpoints."
            )
        if (j := self.source.schema.weights) is not None:
            raise DataError(
                f"Column {self.source.schema.frame.codecs[j].name!r} holds sampling weights, so these "
                "patients are not those whom a trial would enrol. Fit an unweighted cohort."
            )
        if self.clusters is not None:
            raise DataError(
                f"A trial enrols independent patients, and these come in clusters of {self.cluster!r}. "
                "Fit a model without that column."
            )
        return self.source.schema

    def drawer(self, stream: np.random.Generator, report: Report = lambda done, total: None) -> Draw:
        acceptance = None if self.tilt is None else self.tilt.acceptance
        return lambda given, horizon, quasi_random: draw_cohort(
            self.generator,
            given,
            stream,
            report,
            acceptance=acceptance,
            horizon=horizon,
            quasi_random=quasi_random,
        )

    def sample(
        self,
        given: Given,
        horizon: Horizon | None,
        stream: np.random.Generator,
        report: Report,
        layout: Layout = ONE_STUDY,
    ) -> pd.DataFrame | dict[str, pd.DataFrame]:
        table, cohort = self.draw(given, None if self.study else horizon, stream, report, layout)
        return self.with_tables(table, cohort, given, horizon, stream)

    def with_tables(
        self,
        table: pd.DataFrame,
        cohort: Cohort,
        given: Given,
        horizon: Horizon | None,
        stream: np.random.Generator,
    ) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """A study's patients come uncensored, since their rows are drawn given the whole outcome."""
        if self.study is None:
            return table
        drawn = shown = cohort.patients
        if horizon is not None:
            redraw = None if self.clusters else lambda some: self.drawer(stream)(some, None, False)
            shown = cut_patients(self.source, given, drawn, horizon, redraw)
            cut = self.table(given, Cohort.flat(shown))
            for codec in given.schema.frame.codecs:
                table[codec.name] = cut[codec.name]
        return self.study.frames(table, self.study.draw(given.schema, drawn, shown, stream)[0])

    def draw(
        self,
        given: Given,
        horizon: Horizon | None,
        stream: np.random.Generator,
        report: Report,
        layout: Layout = ONE_STUDY,
    ) -> tuple[pd.DataFrame, Cohort]:
        """The same patients, as the user's table and as numbers."""
        draw = self.drawer(stream, report)
        if self.clusters is None:
            cohort = draw(given, horizon, False)
            table = self.table(given, cohort)
        else:
            cohort, cluster = ClusterSource(self.clusters, draw, stream).sample(given, horizon, layout)
            table = self.clusters.labelled(self.table(given, cohort), given.schema.frame, cluster)
        if horizon is not None:
            warn_of_censoring(self.source.schema, cohort.patients, horizon)
        reason = AFTER_GIVEN * bool(given.columns) if horizon is None else AFTER_CUT
        warn_of_unkept(given.schema, cohort.patients, reason, given.columns)
        return table, cohort

    def table(self, given: Given, cohort: Cohort) -> pd.DataFrame:
        cohort, frame = given.labelled(cohort), given.schema.frame
        return frame.restore(cohort.rows) if self.histories is None else self.histories.table(frame, cohort)

    def describe(self) -> dict[str, Any]:
        source, guarantee = self.source, self.guarantee
        schema, outcome, codecs = source.schema, source.schema.outcome, source.schema.frame.codecs
        roles = {outcome.time: "time", outcome.event: "event", outcome.entry: "entry"}
        roles[schema.weights] = "weights"
        if self.histories is not None:
            timeline = self.histories.course.plan.timeline
            roles |= {timeline.outcome.entry: "entry", timeline.visit: "visit"}
        for endpoint in endpoints_of(outcome):
            roles |= {endpoint.time: "endpoint time", endpoint.event: "endpoint event"}
        learnt = {
            codec.name: {
                "role": roles.get(j, "covariate"),
                "kind": codec.kind,
                "missing": column.exact_missing_share or column.missing_share,
            }
            for j, (codec, column) in enumerate(zip(codecs, schema.columns, strict=True))
        }
        identifier = {"role": "id", "kind": "identifier", "missing": 0.0}
        status = codecs[outcome.event]
        columns = [{"name": name} | learnt.get(name, identifier) for name in schema.frame.names]
        return {
            "patients": source.patients,
            "events": self.events,
            "time": codecs[outcome.time].name,
            "event": status.name,
            "entry": None if outcome.entry is None else codecs[outcome.entry].name,
            "patient": None,
            "visit": None,
            "tables": {},
            "censored": [status.show(code) for code in outcome.censored],
            "causes": [status.show(code) for codes in outcome.causes for code in codes],
            "endpoints": [
                {
                    "time": codecs[each.time].name,
                    "event": codecs[each.event].name,
                    "censored": [codecs[each.event].show(code) for code in each.censored],
                    "causes": [codecs[each.event].show(code) for codes in each.causes for code in codes],
                }
                for each in endpoints_of(outcome)
            ],
            "steps": source.settings.steps,
            "parameters": source.parameters,
            "device": str(source.device),
            "columns": columns,
            "grouped": [{"name": codec.name, "label": codec.labels[-1]} for codec in codecs if codec.grouped],
            "calibrated": self.tilt is not None,
            **(self.tilt.diagnostics if self.tilt else Diagnostics()).describe(),
            "rules": schema.rule_sentences(),
            "format": self.first_format,
            "epsilon": guarantee and guarantee.epsilon,
            "delta": guarantee and guarantee.delta,
            "privacy_unit": guarantee and guarantee.unit,
            **({} if self.study is None else describe_study(self.study, codecs)),
            **({} if self.histories is None else self.histories.describe()),
            **({} if self.clusters is None else self.clusters.describe(schema.frame, columns)),
        }
