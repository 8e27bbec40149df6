"""The fitted model behind a synthetic table: more of its rows, and what it says of itself."""

from collections.abc import Hashable
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from survdiff.errors import DataError
from survdiff.evaluation.measures import Statement
from survdiff.limits import SMALLEST_GROUP
from survdiff.wording import either, listing

# With this many cohorts' worth of rows, a draw's own noise is a fifth of a real standard error.
COHORTS_TO_TELL = 25
MOST_DRAWN_CELLS = 3_000_000  # bounds the time that a large cohort's further rows take
MOST_LISTED = 20  # findings, so that the statement stays a paragraph


@runtime_checkable
class Generator(Protocol):
    def sample(self, n: int | None = None, *, seed: int | None = None) -> pd.DataFrame: ...

    def describe(self) -> dict[str, Any]: ...


def check_generator(model: object, columns: list[Hashable]) -> None:
    if not isinstance(model, Generator):
        raise TypeError(
            f"model must be a fitted SurvDiff, not a {type(model).__name__}. "
            "To name the prediction models, use models."
        )
    known = [column["name"] for column in model.describe()["columns"]]
    if absent := [name for name in columns if name not in known]:
        remedy = either(python="both tables", r="the formula")
        raise DataError(
            f"The model has no column {listing(absent)}. Pass the model that drew the synthetic table, or "
            f"leave the column out of {remedy}."
        )


def rows_to_tell(patients: int, columns: int) -> int:
    return min(COHORTS_TO_TELL * patients, max(MOST_DRAWN_CELLS // columns, 2 * patients))


def statements(facts: dict[str, Any]) -> list[Statement]:
    """`facts` is the model's description."""
    rules = facts.get("rules") or []
    return [
        Statement("The fit's own check", _check(facts.get("checked"))),
        Statement("Preserved analyses", _preserved(facts)),
        Statement("Other findings", _findings(facts.get("findings") or {}, facts.get("gaps") or {})),
        Statement("Rules kept", list(rules) or ["The model records no rule between columns."]),
        *(
            Statement(f"Table {name!r}", table_claims(table))
            for name, table in facts.get("tables", {}).items()
        ),
        Statement("The saved file", _file(facts)),
        Statement("Differential privacy", _privacy(facts)),
    ]


def table_claims(table: dict[str, Any]) -> list[str]:
    """What a model says of one linked table. It has no real figure, so recipients may read it."""
    sentences = [f"{sentence}." for sentence in table["rare"]]
    if findings := table["findings"]:
        lost = [each["finding"] for each in findings if not each["kept"]]
        sentences.append(
            f"Fresh patients from the model keep {len(findings) - len(lost)} of its {len(findings)} clearest "
            "correlations with the patients' columns and with other tables."
        )
        sentences += [f"Not kept: {'; '.join(lost)}."] * bool(lost)
    rules = "; ".join(table["rules"])
    return [*sentences, f"Rules that its rows obey: {rules}." if rules else "No rule was found in it."]


def _check(checked: dict[str, Any] | None) -> list[str]:
    how = (
        "This model does not record that its claims were measured on fresh rows."
        if checked is None
        else f"The fit measured its claims on {checked['rows']:,} rows of its own. It counts an estimate as "
        f"matched if it is within {checked['within']:g} real standard errors."
    )
    return [
        how,
        "What follows is the model's account of the analyses it aimed at. The rest of this page measures "
        "other rows and a list of its own, so the counts differ. For the rows that were given, rely on that.",
    ]


def _with_gaps(names: list[str], gaps: dict[str, float]) -> list[str]:
    return [f"{name} ({gaps[name]:.1f} standard errors off)" if gaps.get(name) else name for name in names]


def _preserved(facts: dict[str, Any]) -> list[str]:
    sentences, models = [], facts.get("models") or [facts]
    for model in models:
        where = f"the Cox model {model['name']!r}" if len(models) > 1 else "the Cox model"
        if model["preserved"]:
            noise = ", up to the privacy noise," if "added_variance" in model else ""
            sentences.append(
                f"Made to match the real cohort{noise} in {where}: {', '.join(model['preserved'])}."
            )
        if missed := ", ".join(_with_gaps(model["not_preserved"], facts.get("gaps") or {})):
            sentences.append(f"Not matched in {where}: {missed}.")
    return sentences or ["No analysis was made to match the real cohort."]


def _findings(findings: dict[str, list[str]], gaps: dict[str, float]) -> list[str]:
    kept, missed = findings.get("kept", []), findings.get("not_kept", [])
    if not kept and not missed:
        return ["The model was matched to no other finding."]
    sentences = [
        f"By its own check, the fit matched {len(kept):,} of the {len(kept) + len(missed):,} patterns that "
        "it looked at."
    ]
    if missed:
        rest = f"; and {len(missed) - MOST_LISTED:,} more" if len(missed) > MOST_LISTED else ""
        sentences.append(f"Not matched: {'; '.join(_with_gaps(missed[:MOST_LISTED], gaps))}{rest}.")
    return sentences


def _file(facts: dict[str, Any]) -> list[str]:
    if facts["epsilon"] is not None:
        holds = (
            "It holds the columns' names and types, the bounds, labels and size that were declared as "
            "public, and summaries and network weights that were learnt with noise."
        )
    elif facts.get("format", 1) == 1:
        holds = (
            "It was made by an earlier release, and holds the columns' names and types, every label however "
            "rare, values close to single patients' extremes, exact Cox coefficients, network weights, and "
            "the counts of patients and events. Single patients' values can be read from it, so fit the "
            "model again before you share the file."
        )
    else:
        holds = (
            f"It holds the columns' names and types, labels that at least {SMALLEST_GROUP} patients have "
            "(and a factor's declared levels), smoothed and perturbed summaries of each column that rest on "
            f"at least {SMALLEST_GROUP} patients each, network weights, perturbed coefficients, "
            "and the counts "
            "of patients and events."
        )
    if facts.get("tables"):
        holds += (
            " Of the linked tables it holds the same kinds of summary, and values that follow from a label, "
            "such as a test's unit and normal range."
        )
    return [
        holds,
        "It holds no patient's row, no identifier and no seed. Whoever has it can draw any number of rows, "
        "and more rows can reveal more than this one table does.",
    ]


def _privacy(facts: dict[str, Any]) -> list[str]:
    if facts["epsilon"] is None:
        return ["Not used, so there is no mathematical limit on what the model reveals about one patient."]
    return [
        f"Used, with ε = {facts['epsilon']:.3g} and δ = {facts['delta']:.3g}. That limits what the model and "
        "all its rows reveal about any one patient, and a smaller ε is a tighter limit. This report reads "
        "the real rows, and is outside that limit."
    ]
