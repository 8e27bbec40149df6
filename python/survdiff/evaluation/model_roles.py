"""The columns' parts as a model was fitted with them, so that an evaluation reads the outcome as it did."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from survdiff.cohort.roles import Endpoint, Roles, as_list
from survdiff.columns.labels import spelling
from survdiff.errors import DataError
from survdiff.wording import either, listing


def with_model_roles(roles: Roles, facts: dict[str, Any], columns: list[Hashable]) -> Roles:
    """`facts` is the model's description. Its parts count only where the real table has their `columns`."""
    if "time" not in facts:
        # Another generator's description may name the patient alone.
        if roles.patient is not None or facts.get("patient") is None:
            return roles
        visit = facts.get("visit") if roles.visit is None else roles.visit
        return replace(roles, patient=facts["patient"], visit=visit)
    outcomes = {
        (each["time"], each["event"]): each
        for each in (facts, *facts.get("endpoints", ()))
        if each["time"] in columns and each["event"] in columns
    }
    shared = {
        part: _agreed(part, getattr(roles, part), facts, columns) for part in ("patient", "visit", "cluster")
    }
    stated = [Endpoint(roles.time, roles.event, roles.censored, roles.merge_causes), *roles.endpoints]
    main, *endpoints = (_as_fitted(each, outcomes.get((each.time, each.event))) for each in stated)
    taken = {name for each in stated for name in (each.time, each.event)} | {roles.entry, *shared.values()}
    entry = roles.entry
    # Columns that the model took for covariates make an outcome of the user's own, on a clock of its own.
    if (main.time, main.event) in outcomes:
        entry = _agreed("entry", entry, facts, columns)
        endpoints += [
            Endpoint(*pair, each["censored"]) for pair, each in outcomes.items() if taken.isdisjoint(pair)
        ]
    ids = [each["name"] for each in facts["columns"] if each["role"] == "id"]
    ids = [*roles.ids, *(name for name in ids if name in columns and name not in {*taken, *roles.ids})]
    weights = [
        each["name"] for each in facts["columns"] if each["role"] == "weights" and each["name"] in columns
    ]
    shared["weights"] = weights[0] if weights else None
    return replace(roles, censored=main.censored, entry=entry, endpoints=endpoints, ids=ids, **shared)


def _agreed(part: str, stated: Hashable | None, facts: dict[str, Any], columns: list[Hashable]) -> Any:
    fitted = facts.get(part)
    if stated is None:
        return fitted if part not in ("entry", "cluster") or fitted in columns else None
    if stated != fitted:
        had = f"no {part}" if fitted is None else f"{fitted!r} as its {part}"
        raise DataError(
            f"Column {stated!r} is given as the {part}, but the model was fitted with {had}. Leave the "
            f"{part} out, and it is taken from the model, or pass the model that drew the synthetic table."
        )
    return stated


def _as_fitted(stated: Endpoint, fitted: dict[str, Any] | None) -> Endpoint:
    """To censor some of several causes as well is a cause-specific analysis, and contradicts nothing."""
    if fitted is None:
        return stated
    if stated.censored is None:
        return stated._replace(censored=fitted["censored"])
    ours, censored, causes = (
        set(map(spelling, as_list(codes)))
        for codes in (stated.censored, fitted["censored"], fitted["causes"])
    )
    if ours.isdisjoint(censored) or causes <= ours or (censored - ours and ours & causes):
        remedy = either(python="Leave censored out", r="Write the bare status column in Surv()")
        raise DataError(
            f"Column {stated.event!r} is given as censored at {listing(as_list(stated.censored))}, but the "
            f"model was fitted with it censored at {listing(fitted['censored'])}. {remedy}, and the model's "
            "reading is used."
        )
    return stated
