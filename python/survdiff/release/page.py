"""The recipient's page. It is plain text, and all that it says of the cohort comes from the saved model."""

import textwrap
from typing import Any

WIDTH = 100  # fits an editor's window
MOST_LISTED = 30  # names in one list, so that the page stays short; release.json has them all

_POOLING = """\
Run the same analysis on each copy, and pool the results.

In R, which needs no Python:

    library(survival)
    library(survdiff)
    copies <- survdiff_read_release("path/to/this/folder")
    survdiff_pool(with(copies, coxph(Surv(time, status) ~ x)))

In Python:

    from lifelines import CoxPHFitter
    from survdiff import read_release
    release = read_release("path/to/this/folder")
    release.pool([CoxPHFitter().fit(copy, "time", "status", formula="x") for copy in release.copies])

Both grade each term's reliability as high, medium or low: how likely it is to lie within one standard
error of the real cohort's estimate. Below high, reliability_reason says why.

In SAS, run read.sas. In Stata, open the .dta files. Neither has been tried in those programs.
"""
_FILES = """\
patients-*.csv    the copies, in UTF-8. An empty cell is missing. A leading apostrophe is no part of a
                  value: it stops a spreadsheet from running text as a formula.
patients-*.dta    the same for Stata 14 or later
read.sas          reads the CSV files into SAS
codebook.csv      each column's role, type and levels, and its name in SAS and Stata
release.json      the same for programs, with all that is claimed above
reliability.bin   what the model was calibrated on, worked out for the synthetic patients
checksums.sha256  verified by the R and Python readers, or by: sha256sum -c checksums.sha256
"""
_LINKED_FILES = "Each linked table has its own CSV and Stata files, numbered as the patients' are.\n"


def page(manifest: dict[str, Any]) -> str:
    facts, copies = manifest["model"], manifest["copies"]
    is_private = facts["epsilon"] is not None
    size = f"{facts['patients']:,} patients"
    opening = (
        f"This folder holds {copies} synthetic {'copy' if copies == 1 else 'copies'} of a cohort, each of "
        f"{size}. {'The declared size of the real cohort is' if is_private else 'The real cohort has'} "
        f"{size}. The rows were drawn from a model, by SurvDiff {manifest['version']}."
    )
    by_hand = (
        "To pool by hand, average the estimates, on the log scale for ratios. Their variance is the mean of "
        f"the squared standard errors, times 1 + 1/{copies}{' + a' if is_private else ''}. Use the normal "
        "distribution."
    ) + " Each term's a is its added_variance in release.json." * is_private
    sections = {
        "Synthetic patients": _paragraph(opening),
        "What was checked": _bullets(_checked(facts)),
        **(_linked(manifest) if len(manifest["tables"]) > 1 else {}),
        "What not to do": _bullets(_cautions(facts)),
        "How to pool": f"{_POOLING}\n{_paragraph(by_hand)}",
        "Files": _FILES + _LINKED_FILES * (len(manifest["tables"]) > 1),
    }
    return "\n".join(f"{title}\n{'=' * len(title)}\n\n{text}" for title, text in sections.items())


def _linked(manifest: dict[str, Any]) -> dict[str, str]:
    tables = manifest["tables"]
    how = (
        f"Each copy is a whole study: {', '.join(table['files'][0] for table in tables.values())} are the "
        f"first. Join the tables of one copy on {manifest['model']['key']!r}. The readers give each copy as "
        'a list or dict of tables, so in Python fit copy["patients"]. The analyses above are of that table. '
        "An analysis of another table's rows is not graded, and its standard errors must count patients."
    )
    return {"Linked tables": _paragraph(how)} | {
        f"Table {name!r}": _bullets(table["claims"]) for name, table in tables.items() if "claims" in table
    }


def _checked(facts: dict[str, Any]) -> list[str]:
    checked, gaps = facts.get("checked"), facts.get("gaps") or {}
    points = [
        "The copies were compared with the real cohort, and no copying of patients was found beyond what "
        "chance explains. That does not show that nobody can be identified."
    ]
    if facts["epsilon"] is not None:
        points = [
            f"The model is differentially private, with epsilon = {facts['epsilon']:.3g} and delta = "
            f"{facts['delta']:.3g}. Nothing in this folder was measured on the real rows."
        ]
    if not facts["calibrated"]:
        return [
            *points,
            "The model was not calibrated, so no analysis is known to agree with the real cohort.",
        ]
    if checked:
        held, missed = "Preserved", "Not preserved"
        points.append(
            f"Analyses were refitted on {checked['rows']:,} fresh patients from the model. One that is "
            f"preserved or kept came within {checked['within']:g} standard errors of the real estimate."
        )
    else:
        held, missed = "Calibrated", "Not calibrated"
        points.append("The model was calibrated to the analyses below, which were not checked on fresh rows.")
    for model in facts["models"]:
        where = f"in the Cox model {model['name']!r}" if len(facts["models"]) > 1 else "in the Cox model"
        for word, terms in ((held, model["preserved"]), (missed, model["not_preserved"])):
            points += [f"{word} {where}: {_listed(terms, model.get('gaps', {}))}."] * bool(terms)
    kept, lost = facts["findings"]["kept"], facts["findings"]["not_kept"]
    if kept or lost:
        points.append(
            f"Of {len(kept) + len(lost):,} other findings that stood out in the cohort, {len(kept):,} "
            f"{'were kept' if checked else 'were calibrated'}."
        )
    points += [f"{'Not kept' if checked else missed}: {_listed(lost, gaps)}."] * bool(lost)
    return points + [f"Rules that the rows obey: {_listed(facts['rules'], {})}."] * bool(facts["rules"])


def _cautions(facts: dict[str, Any]) -> list[str]:
    points = [
        "Do not stack the copies, or report one copy's intervals. Both are too narrow.",
        "Do not take an analysis that is not listed above to agree with the real cohort. Small subgroups, "
        "extreme values and rare events are the least reliable. Ask the custodian to confirm what you "
        "publish.",
        "Do not read a row as a person, or link rows to other data. Identifiers are made up.",
        "Do not treat the copies as anonymous. They derive from real patients, and the custodian's terms "
        "apply.",
    ]
    if facts["patient"] is not None:
        points.append(f"Do not count rows as patients. Cluster on {facts['patient']!r}.")
    if facts.get("cluster") is not None:
        points.append(
            f"Do not take patients as independent. Cluster on {facts['cluster']!r}, which is made up."
        )
    for name in [column["name"] for column in facts["columns"] if column["role"] == "weights"]:
        points.append(f"Do not take an unweighted analysis for the population's. Weight it by {name!r}.")
    if facts["epsilon"] is not None:
        points.append("Do not rely on intervals for anything but a Cox model above, with all of its terms.")
    return points


def _listed(names: list[str], gaps: dict[str, float | None]) -> str:
    shown = [
        repr(name) + ("" if gaps.get(name) is None else f" ({gaps[name]:.1f} standard errors off)")
        for name in names[:MOST_LISTED]
    ]
    return "; ".join(shown) + f"; and {len(names) - MOST_LISTED:,} more" * (len(names) > MOST_LISTED)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, WIDTH) + "\n"


def _bullets(points: list[str]) -> str:
    return "".join(
        textwrap.fill(each, WIDTH, initial_indent="* ", subsequent_indent="  ") + "\n" for each in points
    )
