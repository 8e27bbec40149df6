"""What a model says of its linked tables."""

from typing import Any

from survdiff.columns.codecs import Codec
from survdiff.columns.scalars import from_json
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.linked_table import LinkedTable
from survdiff.linked.rarity import Rare
from survdiff.linked.rows import Operand
from survdiff.linked.steps import Formula, Lookup, Shared, Step, Stop
from survdiff.linked.study import Study

_FORMS = {
    "copy": "{}",
    "sum": "{} + {}",
    "difference": "{} - {}",
    "product": "{} * {}",
    "ratio": "{} / {}",
    "percent": "100 * {} / {}",
    "percent_change": "100 * ({} / {} - 1)",
}
_WORDS = {
    "window": "the planned visit",
    "number": "the number of the patient's earlier rows",
    "turn": "the number of earlier rows of its kind",
    "at_baseline": "whether the row is the baseline",
    "baseline": "the baseline of {}",
    "sign": "the order of {} and {}",
    "difference": "{} - {}",
    "missing": "whether {} is missing",
    "column": "{}",
}
_GROUPS = {"visit": "visit", "series": "patient's rows of one kind", "patient": "patient"}


def describe_study(study: Study, codecs: list[Codec]) -> dict[str, Any]:
    """`codecs` are the patients'."""
    tables = {}
    for table, rows in zip(study.tables, study.rows_a_patient, strict=True):
        names, clock = [codec.name for codec in table.frame.codecs], table.clock
        kinds, series = {codec.name: codec.kind for codec in table.frame.codecs}, series_names(table)
        tables[table.name] = {
            "time": None if clock is None else names[clock.column],
            "by": None if table.by is None else names[table.by],
            "origin": None if clock is None or clock.origin is None else codecs[clock.origin].name,
            "stop": next((names[step.target] for step in table.steps if isinstance(step, Stop)), None),
            "rows_a_patient": rows,
            "columns": [{"name": name, "kind": kinds.get(name, "identifier")} for name in table.frame.names],
            "grouped": [{"name": c.name, "label": c.labels[-1]} for c in table.frame.codecs if c.grouped],
            "rare": [_rare_sentence(table, rare) for rare in table.rare],
            "rules": [rule for step in table.steps if (rule := _rule(step, table, codecs))]
            + [
                f"The baseline of {series[each.series]} is the patient's {codecs[each.column].name}"
                for each in table.repeats
            ]
            + [each.text + ", as declared" * each.declared for each in table.conditions],
            "findings": [
                {
                    "finding": f"{each.first} with {each.second}",
                    "real": each.real,
                    "synthetic": each.synthetic,
                    "kept": each.kept,
                }
                for each in study.associations
                if each.table == table.name
            ],
        }
    return {"patient": from_json(study.json_key), "tables": {name: tables[name] for name in study.names}}


def summary_lines(tables: dict[str, Any]) -> list[str]:
    """`tables` is that part of a description."""
    lines = []
    for name, table in tables.items():
        lines.append(f"Table {name!r}: {table['rows_a_patient']:.3g} rows a patient in fresh draws.")
        if table["origin"] is not None:
            lines.append(f"  Follow-up is counted from {table['origin']!r}.")
        lines += [f"  {sentence}." for sentence in table["rare"] + table["rules"]]
        if findings := table["findings"]:
            kept = sum(each["kept"] for each in findings)
            lines.append(f"  Fresh draws keep {kept} of its {len(findings)} clearest associations.")
            lost = [each for each in findings if not each["kept"]]
            lines += [
                "  Not kept: {finding} ({real:.2f} became {synthetic:.2f}).".format(**each) for each in lost
            ]
    return lines


def summary_names(table: LinkedTable) -> list[str]:
    """Those of `LinkedTable.summaries`."""
    counts = ["the number of occasions", *(f"the number of rows{_where(table, k)}" for k in table.counted)]
    return counts + [f"the mean {name}" for name in series_names(table)]


def series_names(table: LinkedTable) -> list[str]:
    return [
        f"{table.frame.codecs[each.column].name}{_where(table, each.kind) * (table.by is not None)}"
        for each in (table.measurements.series if table.measurements else [])
    ]


def _where(table: LinkedTable, kind: int) -> str:
    if table.occasions.column is None:
        return ""
    code, codec = table.occasions.kinds[kind], table.frame.codecs[table.occasions.column]
    return f" where {codec.name} is {'missing' if code is None else repr(codec.show(code))}"


def _rare_sentence(table: LinkedTable, rare: Rare) -> str:
    codec = table.frame.codecs[rare.column]
    some = "rare labels" if rare.labels is None else f"about {rare.labels} rare labels"
    rows = "" if rare.share is None else f", in {rare.share:.1%} of the rows"
    fate = f"come back together as {codec.labels[-1]!r}" if codec.grouped else "are never generated"
    return f"{codec.name} had {some}, each of under {SMALLEST_GROUP} patients{rows}. They {fate}"


def _rule(step: Step, table: LinkedTable, codecs: list[Codec]) -> str | None:
    names = [codec.name for codec in table.frame.codecs]

    def words(operand: Operand) -> str:
        if operand.kind == "patient":
            return f"the patient's {codecs[operand.first].name}"
        two = operand.kind in ("sign", "difference")
        return _WORDS.get(operand.kind, operand.kind).format(
            names[operand.first], names[operand.second * two]
        )

    name = names[step.target]
    match step:
        case Formula() if Operand("column", step.target) not in step.operands:
            constant = f" {'+-'[step.constant < 0]} {abs(step.constant):g}" * bool(step.constant)
            return f"{name} = {_FORMS[step.form].format(*map(words, step.operands))}{constant}"
        case Lookup():
            return f"{name} follows from {' and '.join(map(words, step.operands))}"
        case Stop():
            ongoing = "is missing" if step.open_ended else "is cut there"
            apart = (
                ""
                if step.apart is None
                else f". A patient's rows{' of one kind' * step.apart.by_term} never overlap"
            )
            return f"{name} lies between {names[step.start]} and the end of follow-up, or {ongoing}{apart}"
        case Shared():
            return f"{name} is constant within a {_GROUPS[step.by]}"
    return None
