"""Records that are each sound may still disagree. That shows at loading, and not in the user's sample."""

import copy
from dataclasses import replace

import numpy as np

from survdiff.cohort.endpoints import endpoint_columns
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError
from survdiff.fitting.fitted import Fitted
from survdiff.sampling.given import read_given
from survdiff.storage.study_agreement import check_study

TRIAL_PATIENTS = 16  # they cost no more than one, and too many to be drawn by luck


def check_agreement(fitted: Fitted) -> None:
    """The draw refuses no model that works: one that fails in haste is tried again as it stands."""
    _check_table(fitted.source.schema)
    if fitted.study is not None:
        check_study(fitted.study)
    fitted.describe()
    try:
        _draw(_in_haste(fitted), TRIAL_PATIENTS)
    except DataError:
        try:
            # The fewer the patients, the sooner a hopeless draw ends.
            for patients in (1, TRIAL_PATIENTS, min(fitted.source.patients, TRIAL_PATIENTS**2)):
                _draw(fitted, patients)
        except DataError:
            raise ValueError("hardly any patient obeys its rules") from None


def _check_table(schema: Schema) -> None:
    """What a draw could miss, because it raises nothing or only in a rare row."""
    schema.check()
    frame, timing = schema.frame, [*schema.outcome.columns, *endpoint_columns(schema.outcome)]
    labelled = [
        column for codec, column in zip(frame.codecs, schema.columns, strict=True) if codec.kind == "label"
    ]
    agreed = {
        "names": {codec.name for codec in frame.codecs} <= set(frame.names),
        "outcomes": len(set(timing)) == len(timing),
        "labels": all(column.scale is None for column in labelled),
    }
    for part in [part for part, holds in agreed.items() if not holds][:1]:
        raise ValueError(f"its {part} do not suit its columns")


def _draw(fitted: Fitted, patients: int) -> None:
    given = read_given(fitted.source.schema, None, patients, patients)
    fitted.sample(given, None, np.random.default_rng(0), lambda done, total: None)


def _in_haste(fitted: Fitted) -> Fitted:
    """The same records, with one step of diffusion, few candidates, and a tilt that keeps them all."""
    source, course, few = fitted.source, copy.copy(fitted.course), 4 * TRIAL_PATIENTS
    plan = replace(source.plan, fewest_chunk_rows=2 * few, most_attempts=few, exclusion_attempts=0)
    source = replace(source, plan=plan, settings=replace(source.settings, sampling_steps=1))
    if course is not None:
        brief = {"fewest_chunk_patients": few, "most_attempts": few, "courses_a_patient": 1, "redraws": 1}
        course.plan = replace(course.plan, settings=replace(course.plan.settings, **brief))
    tilt = fitted.tilt and replace(fitted.tilt, lowest_chance=1.0)
    return replace(fitted, source=source, course=course, tilt=tilt)
