"""Choose among rules so that nothing follows from itself."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from survdiff.rules.derivations import Derivation


def without_cycles(candidates: Iterable[Derivation]) -> list[Derivation]:
    """The first rule for each column that makes none follow from itself, with sources before targets."""
    chosen: dict[int, Derivation] = {}
    feeds: set[tuple[int, ...]] = set()
    for rule in candidates:
        sources = rule.columns[:-1]
        if rule.target not in chosen and not any(leads(feeds, rule.target, j) for j in sources):
            chosen[rule.target] = rule
            feeds |= {(j, rule.target) for j in sources}
    graph = {target: rule.columns[:-1] for target, rule in chosen.items()}
    return [chosen[j] for j in TopologicalSorter(graph).static_order() if j in chosen]


def leads(links: set[tuple[int, ...]], start: int, end: int) -> bool:
    reached = {start}
    while end not in reached and (new := {b for a, b in links if a in reached} - reached):
        reached |= new
    return end in reached
