"""Patients with their histories: drawn, kept or redrawn whole, cut, and given back as a table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survdiff.calibration.tilt import Tilt
from survdiff.cohort.frame import Frame
from survdiff.cohort.histories import Histories, joined
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError
from survdiff.histories.censoring import cut_short
from survdiff.histories.course import Course
from survdiff.histories.drawing import draw_courses
from survdiff.histories.summaries import Digest, Followed
from survdiff.runtime.progress import Report
from survdiff.sampling.censoring import Horizon
from survdiff.sampling.given import Given
from survdiff.sampling.rejection import draw_rows
from survdiff.sampling.source import PatientSource
from survdiff.wording import given_argument

CHUNK_PATIENTS, FEWEST_CHUNK_PATIENTS, MOST_CHUNK_VALUES = 16_384, 256, 2**22
COURSES_A_PATIENT = 4  # tried before the patient is redrawn too
MOST_ATTEMPTS = 2000


@dataclass(frozen=True)
class HistoryStage:
    course: Course
    digest: Digest | None = None  # of a calibrated model

    def draw(
        self,
        source: PatientSource,
        given: Given,
        stream: np.random.Generator,
        report: Report,
        *,
        tilt: Tilt | None = None,
        horizon: Horizon | None = None,
        evenly: bool = False,
    ) -> Followed:
        """Each output patient is the first of its own candidates to be possible and to be kept."""
        plan = self.course.plan
        chunk = max(min(CHUNK_PATIENTS, MOST_CHUNK_VALUES // self.course.inputs.size), FEWEST_CHUNK_PATIENTS)
        done, patients = np.empty(0, np.intp), np.empty((given.rows, plan.marks.width), order="F")
        parts = [Histories(np.empty((0, plan.marks.size)), done)]
        waiting, started, attempts = done, 0, np.zeros(given.rows, np.int32)
        while len(waiting) or started < given.rows:
            fresh = np.arange(started, min(started + chunk - len(waiting), given.rows))
            waiting, started = np.r_[waiting, fresh], started + len(fresh)
            copies = max(FEWEST_CHUNK_PATIENTS // len(waiting), 1)
            slots = np.tile(waiting, copies)
            own = given.of(slots)
            drawn, passed = self._follow(
                draw_rows(source, own, stream, lambda *_: None, evenly=evenly), stream
            )
            if tilt is not None and self.digest is not None:
                passed &= stream.random(len(slots)) < tilt.acceptance(self.digest(drawn))
            if horizon is not None:
                drawn, possible = cut_short(own, drawn, np.broadcast_to(horizon, given.rows)[slots])
                passed &= possible

            finished, first = np.unique(slots[passed], return_index=True)
            chosen, done = np.flatnonzero(passed)[first], np.r_[done, finished]
            patients[finished] = drawn.patients[chosen]
            parts.append(drawn.marked.of(chosen))
            waiting = np.setdiff1d(waiting, finished, assume_unique=True)
            attempts[waiting] += copies
            if len(waiting) and attempts[waiting].max() > MOST_ATTEMPTS:
                raise DataError(
                    f"No history could be drawn for patient {waiting[0] + 1}: {given_argument()} or "
                    "censor_at leaves no room for the cohort's transitions and rules. Ask for values nearer "
                    "the cohort's."
                )
            report(len(done), given.rows)
        return Followed(plan, patients, joined(parts).of(np.argsort(done)))

    def _follow(self, patients: np.ndarray, stream: np.random.Generator) -> tuple[Followed, np.ndarray]:
        """A history that fails is drawn again for the same patient, whose kind would otherwise grow rarer."""
        marked, possible = draw_courses(self.course, patients, stream)
        for _ in range(COURSES_A_PATIENT - 1):
            if not len(failed := np.flatnonzero(~possible)):
                break
            again, possible[failed] = draw_courses(self.course, patients[failed], stream)
            order = np.arange(len(patients))
            order[failed] = len(patients) + np.arange(len(failed))
            marked = joined([marked, again]).of(order)
        return Followed(self.course.plan, patients, marked), possible

    def check_given(self, given: Given) -> None:
        for j in sorted(given.columns.intersection(self.course.plan.varying))[:1]:
            raise DataError(
                f"Column {given.schema.frame.codecs[j].name!r} varies within a patient, so it cannot be "
                f"fixed. In {given_argument()}, have one row for each patient, with baseline columns only."
            )

    def table(self, frame: Frame, marked: Histories) -> pd.DataFrame:
        table = frame.restore(marked.values)
        for k, identifier in enumerate(frame.identifiers):
            if k not in self.course.plan.row_identifiers:
                fresh = identifier.fresh(len(marked.sizes)).take(marked.owner).reset_index(drop=True)
                table.isetitem(frame.json_names.index(identifier.json_name), fresh.array)
        return table

    def describe(self, schema: Schema) -> dict[str, Any]:
        plan, codecs = self.course.plan, schema.frame.codecs
        outcome, visit, closing = (
            plan.timeline.outcome,
            plan.timeline.visit,
            [t.position for t in plan.closing],
        )
        labels = [None, *(codecs[outcome.event].show(codes[0]) for codes in outcome.causes)]
        # The rules of the patients' own rows speak of a varying column's first value, or of its last.
        named = [
            replace(
                codec,
                json_name=f"the {'last' if j in (*closing, *plan.marks.ending) else 'first'} {codec.name}",
            )
            if j in plan.varying
            else codec
            for j, codec in enumerate(codecs)
        ]
        own_rules = replace(schema, frame=replace(schema.frame, codecs=named)).rule_sentences()
        return {
            "patient": schema.frame.names[
                schema.frame.json_names.index(schema.frame.identifiers[0].json_name)
            ],
            "visit": None if visit is None else codecs[visit].name,
            "entry": None if outcome.entry is None else codecs[outcome.entry].name,
            "rows": plan.rows,
            "varying": [codecs[j].name for j in plan.varying],
            "transitions": [[labels[state], labels[cause]] for state, cause in plan.moves.transitions],
            "rules": own_rules + plan.sentences(codecs),
        }
