"""What each column is: for the readers, and as a table for people."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import pandas as pd

from survdiff.release.cells import Column, describe_column

LONGEST_NAME = 32  # in SAS and in Stata
# Stata's reserved words, and those that pandas' Stata writer would rename.
_RESERVED = re.compile(
    "aggregate|array|boolean|break|byte|case|catch|class|colvector|complex|const|continue|default|delegate|"
    "delete|do|double|else|eltypedef|end|enum|explicit|export|external|float|for|friend|function|global|goto|"
    r"if|in|inline|int|local|long|null|pragma|protected|quad|rowvector|short|str\d+|strl|typedef|typename|"
    "using|virtual|with",
    re.IGNORECASE,
)


def portable_names(names: Iterable[str]) -> list[str]:
    """Names that SAS and Stata both take. SAS ignores case, and a name that is fine stays as it is."""
    names = list(names)
    stems = []
    for name in names:
        unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", unaccented).strip("_")
        stems.append(stem if stem[:1].isalpha() and not _RESERVED.fullmatch(stem) else f"v_{stem}")
    portable, taken = {}, set()
    for j in sorted(range(len(names)), key=lambda j: stems[j][:LONGEST_NAME] != names[j]):
        name, count = stems[j][:LONGEST_NAME], 1
        while name.lower() in taken:
            count += 1
            name = f"{stems[j][: LONGEST_NAME - len(str(count)) - 1]}_{count}"
        portable[j] = name
        taken.add(name.lower())
    return [portable[j] for j in range(len(names))]


def describe_table(rows: pd.DataFrame, facts: dict[str, Any], prototypes: dict[str, Any]) -> list[Column]:
    """`facts` describe the table. `prototypes` are the attributes of the columns of a fit in R."""
    roles = {column["name"]: column["role"] for column in facts["columns"]} | {facts["patient"]: "patient"}
    notes = {each["name"]: f"Rare labels are grouped as {each['label']!r}." for each in facts["grouped"]}
    for each in (facts, *facts["endpoints"]) if "event" in facts else ():
        censored, causes = (", ".join(map(str, each[part])) or "none" for part in ("censored", "causes"))
        notes[each["event"]] = f"Status at {each['time']}. Censored: {censored}. Event: {causes}."
    columns = []
    for (name, values), portable in zip(rows.items(), portable_names(map(str, rows.columns)), strict=True):
        column: Column = {
            "name": str(name),
            "portable_name": portable,
            "role": roles[name],
            "note": notes.get(name, ""),
        }
        column |= describe_column(values) | _labels(prototypes.get(str(name)) or {})
        if isinstance(name, int | float):
            column["pandas"]["name"] = name
        columns.append(column)
    return columns


def _labels(prototype: dict[str, Any]) -> dict[str, Any]:
    """The labels that haven read from SAS, SPSS or Stata."""
    attributes = prototype.get("attributes") or {}

    def listed(attribute: str, part: str) -> list[Any]:
        found = attributes.get(attribute, {}).get(part) or []
        return found if isinstance(found, list) else [found]

    pairs = zip(listed("labels", "values"), listed("labels", "names"), strict=False)
    return {
        "label": " ".join(filter(None, listed("label", "values"))),
        "value_labels": {value: label for value, label in pairs if value is not None},
    }


def codebook(tables: dict[str, Any]) -> pd.DataFrame:
    """A row for each column of each table in the manifest."""
    return pd.DataFrame(
        {"table": name}
        | {part: column[part] for part in ("name", "portable_name", "label", "role", "type")}
        | {"values": _values(column), "note": column["note"]}
        for name, table in tables.items()
        for column in table["columns"]
    )


def _values(column: Column) -> str:
    match column["type"]:
        case "factor":
            return (" < " if column["ordered"] else " | ").join(column["levels"])
        case "datetime":
            return f"written in UTC; the zone is {column['zone']}" if "zone" in column else "no time zone"
        case "duration":
            return "days"
    return " | ".join(f"{value}: {label}" for value, label in column["value_labels"].items())
