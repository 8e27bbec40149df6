"""What a trial draw of a study could miss, because only a rare row reaches it."""

from collections.abc import Iterator

from survdiff.linked.linked_table import LinkedTable
from survdiff.linked.steps import Choice, Equated, Formula, Lookup, Stop
from survdiff.linked.study import Study
from survdiff.linked.table import PATIENTS


def check_study(study: Study) -> None:
    names = [table.name for table in study.tables]
    if sorted(names) != sorted({*study.names} - {PATIENTS}) or len(study.rows_a_patient) != len(names):
        raise ValueError("its linked tables do not suit their names")
    for table in study.tables:
        if not all(_conditions(table)):
            raise ValueError(f"the parts of table {table.name!r} do not fit together")


def _conditions(table: LinkedTable) -> Iterator[bool]:
    codecs, occasions = table.frame.codecs, table.occasions

    def suit(j: int, values: list[float | None]) -> bool:
        return codecs[j].kind != "label" or set(values) <= {None, *range(len(codecs[j].labels))}

    filled = {occasions.column, table.clock and table.clock.column, *(step.target for step in table.steps)}
    yield filled - {None} == set(range(len(codecs)))
    yield all(codec.name in table.frame.names for codec in codecs)
    yield all(codecs[j].kind == "number" for j in table.study_days)
    yield occasions.column is None or suit(occasions.column, occasions.kinds)
    if occasions.presence is not None:
        yield len(occasions.kinds) == len(occasions.presence.chances)
    elif occasions.rates is not None:
        yield len(occasions.kinds) == len(occasions.rates.terms)
    for step in table.steps:
        match step:
            case Choice():
                yield suit(step.target, step.values) and _is_tree(step)
            case Lookup():
                yield suit(step.target, step.values + step.otherwise.values) and _is_tree(step.otherwise)
                yield len({*map(tuple, step.keys)}) == len(step.keys) == len(step.values)
            case Formula():
                yield codecs[step.target].kind != "label" and (
                    step.recorded is None or _is_tree(step.recorded)
                )
            case Stop() | Equated():
                yield codecs[step.target].kind != "label"


def _is_tree(choice: Choice) -> bool:
    return all(
        len(node.classes) == len(node.shares) and max(node.classes) < len(choice.values)
        if node.classes
        else number < node.yes < len(choice.nodes) - 1 and node.feature <= len(choice.operands)
        for number, node in enumerate(choice.nodes)
    )
