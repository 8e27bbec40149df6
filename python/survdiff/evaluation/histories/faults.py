"""Synthetic histories that no patient could have."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import Cohort, differs
from survdiff.evaluation.comparison import Cohorts
from survdiff.evaluation.possibility import Breach, strange_values
from survdiff.limits import SMALLEST_GROUP

# What this many real patients could have done, and none did, is taken as impossible. With fewer, synthetic
# patients have to do it beyond chance.
FEWEST_WITNESSES = 20


def find_faults(cohorts: Cohorts) -> tuple[list[Breach], pd.DataFrame]:
    """Each breach flags patients. The table counts them by kind, and lists all kinds that were checked."""
    written, synthetic = cohorts.written, cohorts.written.cohort
    unplaced = Breach(written.unplaced, "a row with a missing or impossible time or status", outright=True)
    kinds = {
        "a row without a valid time and status": [unplaced],
        "a constant column that varies": list(_varying_constants(cohorts)),
        "a column that goes back": list(_reversals(cohorts)),
    }
    kinds |= _of_intervals(cohorts) if cohorts.timeline.visit is None else _of_visits(cohorts)
    counts = {kind: np.any([b.rows for b in found], axis=0).sum() for kind, found in kinds.items()}
    counts["a row without a valid time and status"] += written.lost
    breaches = [breach for found in kinds.values() for breach in found]
    counts["any of these"] = np.any([b.rows for b in breaches], axis=0).sum() + written.lost
    table = pd.DataFrame({"patients": pd.Series(counts, dtype=int)}).rename_axis("fault")
    breaches += [b._replace(rows=_whose(synthetic, b.rows)) for b in strange_values(cohorts.rows)]
    return breaches, table.assign(share=table.patients / (len(synthetic) + written.lost))


def _whose(histories: Cohort, rows: np.ndarray) -> np.ndarray:
    return histories.totals(rows) > 0


def _breach(cohorts: Cohorts, rows: np.ndarray, what: str, witnesses: float = np.inf) -> Breach:
    return Breach(_whose(cohorts.written.cohort, rows), what, outright=witnesses >= FEWEST_WITNESSES)


def _varying_constants(cohorts: Cohorts) -> Iterator[Breach]:
    synthetic, timeline = cohorts.written.cohort, cohorts.timeline
    witnesses = cohorts.real.patients_with(cohorts.real.number > 0)
    may_vary = [*cohorts.varying, *(timeline.outcome.columns if timeline.visit is None else [timeline.visit])]
    for j, (name, column) in enumerate(zip(cohorts.rows.names, synthetic.rows.T, strict=True)):
        if j not in may_vary:
            rows = differs(column, np.roll(column, 1)) & (synthetic.number > 0)
            what = f"a change in {name!r}, which is constant in every real patient"
            yield _breach(cohorts, rows, what, np.inf if j in timeline.outcome.columns else witnesses)


def _reversals(cohorts: Cohorts) -> Iterator[Breach]:
    real, synthetic = cohorts.real, cohorts.written.cohort
    for j in cohorts.varying:
        name, is_label = cohorts.rows.names[j], cohorts.rows.codecs[j].kind == "label"
        ours, theirs = (_changes(each, j, len(cohorts.rows.codecs[j].labels)) for each in (real, synthetic))
        seen = np.unique(ours[ours != 0])
        one_way = [
            step for step in seen[~np.isin(-seen, seen)] if real.patients_with(ours == step) >= SMALLEST_GROUP
        ]
        if one_way:
            way = "return" if is_label else "fall" if one_way[0] > 0 else "rise"
            what = f"a {way} in {name!r}, which never goes back in a real patient"
            yield _breach(
                cohorts, np.isin(-theirs, one_way), what, real.patients_with(np.isin(ours, one_way))
            )


def _changes(histories: Cohort, j: int, levels: int) -> np.ndarray:
    """0 for no change, and opposite numbers for opposite changes. Each pair of labels has its own."""
    now = histories.rows[:, j]
    before = histories.last_known(now)
    pair = np.maximum(now, before) * levels + np.minimum(now, before) if levels else 1
    return np.nan_to_num(np.sign(now - before) * pair)


def _of_visits(cohorts: Cohorts) -> dict[str, list[Breach]]:
    synthetic, timeline = cohorts.written.cohort, cohorts.timeline
    day, time = synthetic.rows[:, timeline.start], synthetic.rows[:, timeline.outcome.time]
    late = day > np.minimum(time, time[synthetic.last[synthetic.owner]])
    disorder = [_breach(cohorts, day == synthetic.last_known(day), "two visits at one time")]
    if cohorts.real_is_ordered:
        disorder.append(Breach(cohorts.written.unordered, "visits out of order", outright=True))
    return {
        "a visit after follow-up": [_breach(cohorts, late, "a visit after the end of follow-up")],
        "a visit out of order": disorder,
        "a first row at another time": list(_other_beginnings(cohorts)),
    }


def _other_beginnings(cohorts: Cohorts) -> Iterator[Breach]:
    j, synthetic = cohorts.timeline.start, cohorts.written.cohort
    real = cohorts.real.rows[cohorts.real.first, j]
    if not np.ptp(real):
        rows = (synthetic.number == 0) & (synthetic.rows[:, j] != real[0])
        what = f"a first {cohorts.rows.names[j]!r} other than {real[0]:g}, where every real patient begins"
        yield _breach(cohorts, rows, what, len(real))


def _of_intervals(cohorts: Cohorts) -> dict[str, list[Breach]]:
    real, synthetic, timeline = cohorts.real, cohorts.written.cohort, cohorts.timeline
    real_causes, causes = timeline.causes(real), timeline.causes(synthetic)
    real_gaps, gaps = (_gaps(each, cohorts) for each in (real, synthetic))
    broken, final, after_final = list(_other_beginnings(cohorts)), [], np.zeros(len(causes), bool)
    for cause in np.unique(real_causes):
        ending = repr(cohorts.rows.cause_name(cause)) if cause else "no event"
        ours, theirs = real_causes == cause, (causes == cause) & ~synthetic.is_last
        if not (followed := real.patients_with(ours & ~real.is_last)):
            what = f"a row after one that ends with {ending}, which ends every real history that has it"
            final.append(_breach(cohorts, theirs, what, real.patients_with(ours)))
            after_final |= (synthetic.earlier_total(theirs) > 0) & (cause > 0)
        elif not (real_gaps[ours] > 0).any():
            what = f"a gap after an interval that ends with {ending}, which no real patient has"
            broken.append(_breach(cohorts, theirs & (gaps > 0), what, followed))
    return {
        "overlapping intervals": [_breach(cohorts, gaps < 0, "overlapping intervals")],
        "intervals that do not chain": broken,
        "an unseen transition": [_unseen_transitions(cohorts, ~after_final)],
        "a row after a final state": final,
    }


def _gaps(histories: Cohort, cohorts: Cohorts) -> np.ndarray:
    """From each interval's stop to the next one's start."""
    start, stop = (histories.rows[:, j] for j in (cohorts.timeline.start, cohorts.timeline.outcome.time))
    return np.where(histories.is_last, 0, np.roll(start, -1) - stop)


def _unseen_transitions(cohorts: Cohorts, judged: np.ndarray) -> Breach:
    timeline, real = cohorts.timeline, cohorts.real

    def steps(histories: Cohort) -> np.ndarray:
        causes = timeline.causes(histories)
        return np.where(
            causes > 0, timeline.states(histories) * (len(timeline.outcome.causes) + 1) + causes, 0
        )

    ours, theirs = steps(real), steps(cohorts.written.cohort)
    patients = np.array([real.patients_with(ours == step) for step in np.unique(ours[ours > 0])])
    rows = judged & (theirs > 0) & ~np.isin(theirs, ours)
    # Where some real transitions are rare, new patients could bring others (Good and Turing).
    witnesses = len(real.sizes) if patients.min() >= SMALLEST_GROUP else 0
    breach = _breach(cohorts, rows, "a transition that no real patient makes", witnesses)
    return breach._replace(real_rows=int((patients == 1).sum()))
