"""Candidates with several rows a patient: a patient from the generator, and then that patient's history."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import Cohort, joined
from survdiff.cohort.frame import Frame
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError
from survdiff.histories.censoring import cut_short
from survdiff.histories.course import Course
from survdiff.histories.drawing import draw_courses
from survdiff.histories.totals import worked_out
from survdiff.rules.requirements import Requirement
from survdiff.runtime.tensors import tensor
from survdiff.sampling.candidates import Candidates, Proposal, SobolPoints
from survdiff.sampling.given import Given
from survdiff.sampling.plan import SamplingPlan
from survdiff.sampling.rejection import draw_cohort
from survdiff.sampling.source import PatientSource
from survdiff.wording import given_argument


@dataclass(frozen=True)
class HistorySource:
    patients: PatientSource
    course: Course

    @property
    def schema(self) -> Schema:
        return self.patients.schema

    @property
    def plan(self) -> SamplingPlan:
        own = self.course.plan.settings
        limits = {"fewest_chunk_rows": own.fewest_chunk_patients, "most_attempts": own.most_attempts}
        return replace(self.patients.plan, most_serial_rows=2**53, **limits)

    @property
    def required(self) -> list[Requirement]:
        return list(dict.fromkeys(self.patients.required + self.course.plan.rules.required))

    @property
    def chunk_rows(self) -> int:
        own = self.course.plan.settings
        return max(
            min(own.chunk_patients, own.most_chunk_values // self.course.inputs.size),
            own.fewest_chunk_patients,
        )

    def proposal(
        self, given: Given, stream: np.random.Generator, *, points: SobolPoints | None = None
    ) -> Proposal:
        for j in sorted(given.columns.intersection(self.course.plan.varying))[:1]:
            raise DataError(
                f"Column {given.schema.frame.codecs[j].name!r} varies within a patient, so it cannot be "
                f"fixed. In {given_argument()}, have one row for each patient, with baseline columns only."
            )

        def propose(slots: np.ndarray, attempts: np.ndarray) -> Candidates:
            drawn = draw_cohort(self.patients, given.of(slots), stream, quasi_random=points is not None)
            cohort, possible = self._follow(drawn.patients, given.of(slots), stream)
            return Candidates(
                slots, attempts, cohort.to(self.patients.device), tensor(possible, self.patients.device)
            )

        return propose

    def cut_short(self, given: Given, drawn: Cohort, horizon: np.ndarray) -> tuple[Cohort, np.ndarray]:
        return cut_short(self.course.plan, given, drawn, horizon)

    def _follow(
        self, patients: np.ndarray, given: Given, stream: np.random.Generator
    ) -> tuple[Cohort, np.ndarray]:
        """A history that fails is drawn again for the same patient, whose kind would otherwise grow rarer."""

        def attempt(who: np.ndarray) -> tuple[Cohort, np.ndarray]:
            drawn, possible = draw_courses(self.course, patients[who], stream)
            drawn, agrees = worked_out(self.course.plan, given.of(who), drawn)
            return drawn, possible & agrees

        cohort, possible = attempt(np.arange(len(patients)))
        for _ in range(self.course.plan.settings.courses_a_patient - 1):
            if not len(failed := np.flatnonzero(~possible)):
                break
            again, possible[failed] = attempt(failed)
            order = np.arange(len(patients))
            order[failed] = len(patients) + np.arange(len(failed))
            cohort = joined([cohort, again]).of(order)
        return cohort, possible

    def table(self, frame: Frame, cohort: Cohort) -> pd.DataFrame:
        table = frame.restore(cohort.rows)
        for k, identifier in enumerate(frame.identifiers):
            if k not in self.course.plan.row_identifiers:
                fresh = identifier.fresh(len(cohort)).take(cohort.owner).reset_index(drop=True)
                table.isetitem(frame.json_names.index(identifier.json_name), fresh.array)
        return table

    def describe(self) -> dict[str, Any]:
        schema, plan = self.schema, self.course.plan
        frame, codecs, outcome, visit = (
            schema.frame,
            schema.frame.codecs,
            plan.timeline.outcome,
            plan.timeline.visit,
        )
        labels = [None, *(codecs[outcome.event].show(codes[0]) for codes in outcome.causes)]
        # The rules of the patients' own rows speak of a varying column's first value, or of its last.
        named = [
            replace(codec, json_name=f"the {'last' if j in plan.from_last_row else 'first'} {codec.name}")
            if j in plan.varying
            else codec
            for j, codec in enumerate(codecs)
        ]
        return {
            "patient": frame.names[frame.json_names.index(frame.identifiers[0].json_name)],
            "visit": None if visit is None else codecs[visit].name,
            "entry": None if outcome.entry is None else codecs[outcome.entry].name,
            "rows": plan.rows,
            "varying": [codecs[j].name for j in plan.varying],
            "transitions": [[labels[state], labels[cause]] for state, cause in plan.transitions.pairs],
            "rules": replace(schema, frame=replace(frame, codecs=named)).rule_sentences()
            + plan.sentences(codecs),
        }
