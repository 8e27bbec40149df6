"""Rows of a linked table that no patient could have."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from survdiff.columns.codecs import SECONDS_A_DAY
from survdiff.columns.scalars import to_json
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.linked.reading import Linked, Rows
from survdiff.evaluation.measures import Concern
from survdiff.evaluation.possibility import LUCKY_ROWS, RULE_THRESHOLD
from survdiff.limits import SMALLEST_COHORT
from survdiff.rules.rule import MOST_VIOLATIONS
from survdiff.rules.rule_set import find_rules

SLACK = 1e-9  # of a time, for rounding error
Check = tuple[str, np.ndarray, np.ndarray]  # what should hold, and the real and synthetic rows that break it


def judge_rows(
    tables: list[Linked], comparison: Comparison, level: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Concern]]:
    """Each rule with its verdict. Chance counts patients, whose rows tend to break a rule together."""
    records = []
    for table in tables:
        real, synthetic = table.real, table.synthetic
        orphans = (real.orphans, synthetic.orphans)
        records.append((table.name, "Every row has a patient", *orphans, orphans[1] > 0))
        if table.time is not None and (late := _late_rows(table, table.time, comparison)):
            rule = f"No {table.codecs[table.time].name} is after the end of follow-up"
            records.append((table.name, rule, *late, late[1] > 0 and not late[0]))
        checks = [*_odd_values(table), *_structure(table), *_found_rules(table, comparison, rng)]
        for rule, ours, theirs in checks:
            if ours.sum() <= MOST_VIOLATIONS * len(ours):
                n, m = len(real.patients), len(synthetic.patients)
                seen, drawn = len(np.unique(real.owner[ours])), len(np.unique(synthetic.owner[theirs]))
                p_value = hypergeom.sf(drawn - 1, n + m, drawn + seen + LUCKY_ROWS, m)
                broken = p_value < level / len(tables) / len(checks) and drawn / m > RULE_THRESHOLD * seen / n
                records.append((table.name, rule, int(ours.sum()), int(theirs.sum()), broken))
    rules = pd.DataFrame(records, columns=["table", "rule", "real_rows", "synthetic_rows", "verdict"])
    unusual = (rules.synthetic_rows > 0) & (rules.real_rows == 0)
    rules["verdict"] = np.select([rules.verdict.astype(bool), unusual], ["broken", "unusual"], "kept")
    concerns = [
        Concern("fidelity", f"in {breach(row)}") for row in rules[rules.verdict == "broken"].itertuples()
    ]
    return rules.sort_values("synthetic_rows", ascending=False, kind="stable", ignore_index=True), concerns


def breach(row: Any) -> str:
    return f"table {row.table!r}, {row.synthetic_rows:,} of the synthetic rows break the rule “{row.rule}”."


def _late_rows(table: Linked, time: int, comparison: Comparison) -> tuple[int, int] | None:
    """A date counts from the earliest of the patients' dates that keeps most real rows within follow-up."""

    def beyond(rows: Rows, origin: int | None) -> np.ndarray:
        start = 0 if origin is None else rows.patients[rows.owner, origin]
        return rows.values[:, time] - start - rows.patients[rows.owner, comparison.outcome.time]

    origin = None
    if table.codecs[time].kind == "date":
        gaps = {j: beyond(table.real, j) for j, codec in enumerate(comparison.codecs) if codec.kind == "date"}
        possible = [j for j, gap in gaps.items() if np.mean(gap <= SLACK) >= 1 - MOST_VIOLATIONS]
        if not possible:
            return None
        origin = max(possible, key=lambda j: np.nanmean(gaps[j]))
    real, synthetic = (int((beyond(rows, origin) > SLACK).sum()) for rows in (table.real, table.synthetic))
    return real, synthetic


def _odd_values(table: Linked) -> Iterator[Check]:
    """What no real row holds in a column, and some synthetic one does."""
    for j, codec in enumerate(table.codecs):
        both = table.real.values[:, j], table.synthetic.values[:, j]
        tests: dict[str, Callable[..., np.ndarray]] = {"is never missing": np.isnan}
        # Where some labels are rare, new patients bring new ones, and a generator may group them.
        if codec.kind == "label" and not table.has_rare_labels(j):
            tests["holds no new label"] = partial(np.isin, test_elements=np.setdiff1d(both[1], both[0]))
        elif codec.kind not in ("label", "date"):
            tests |= {"is never negative": lambda x: x < 0, "is a whole number": lambda x: x % 1 > 0}
        for rule, test in tests.items():
            ours, theirs = map(test, both)
            if theirs.any() and not ours.any():
                yield f"{codec.name} {rule}", ours, theirs


def _structure(table: Linked) -> Iterator[Check]:
    """What holds between a patient's rows."""
    kind = [] if table.by is None else [table.by]
    of_kind = "".join(f" and {table.codecs[j].name}" for j in kind)
    frames = [pd.DataFrame(rows.values).assign(owner=rows.owner) for rows in (table.real, table.synthetic)]
    for j in kind:
        # Rare kinds that came back under one label are still of different kinds.
        is_new = ~frames[1][j].isin(frames[0][j].unique())
        frames[1].loc[is_new, j] = -1 - np.arange(is_new.sum())
    if kind and table.time is not None:
        ours, theirs = (frame.duplicated(["owner", table.time, *kind]).to_numpy() for frame in frames)
        yield f"There is one row for a patient, {table.codecs[table.time].name}{of_kind}", ours, theirs
    if frames[0].duplicated(["owner", *kind]).sum() < SMALLEST_COHORT:
        return
    firsts = [frame.groupby(["owner", *kind], dropna=False).transform("first") for frame in frames]
    for j in firsts[0]:
        ours, theirs = (
            (frame[j].notna() & (frame[j] != first[j])).to_numpy()
            for frame, first in zip(frames, firsts, strict=True)
        )
        if not ours.any() and frames[0][j].nunique() > 1:
            yield f"{table.codecs[j].name} is constant for a patient{of_kind}", ours, theirs


def _found_rules(table: Linked, comparison: Comparison, rng: np.random.Generator) -> Iterator[Check]:
    """Found on one row a patient, beside the patient's own columns, so that none rests on one patient."""
    shuffled = rng.permutation(len(table.real.owner))
    single = shuffled[np.unique(table.real.owner[shuffled], return_index=True)[1]]
    if len(single) < SMALLEST_COHORT:
        return
    taken = {codec.name for codec in table.codecs}
    codecs = [
        replace(codec, json_name=to_json(f"the patient's {codec.name}")) if codec.name in taken else codec
        for codec in comparison.codecs
    ] + table.codecs

    def joined(rows: Rows) -> np.ndarray:
        values = np.hstack([rows.patients[rows.owner], rows.values])
        timed = [codec.kind in ("date", "duration") for codec in codecs]
        values[:, timed] = (values[:, timed] * SECONDS_A_DAY).round(5)
        return values

    real, synthetic = joined(table.real), joined(table.synthetic)
    rules = find_rules(codecs, comparison.outcome, real[single], [])
    for rule in (*rules.derivations, *rules.orders, *rules.combinations):
        if max(rule.columns) >= len(comparison.codecs):
            yield rule.sentence(codecs), rule.broken(real), rule.broken(synthetic)
