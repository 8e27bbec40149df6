"""Each field of the format in turn gets other values of its own type, under a valid checksum."""

import copy
import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.clusters.studies import pairs
from tests.histories.studies import VISIT_ROLES, staged_study
from tests.linked.studies import hospital, with_roles

import survdiff
from economies import few_fresh_patients, small_reference, untrained_histories
from helpers import quick_fit
from survdiff import ModelFileError
from survdiff.model import from_bytes
from survdiff.runtime.torch_state import own_torch_state
from survdiff.storage import container
from survdiff.storage.fields import TAG, Either, Many, Maybe, Record
from survdiff.storage.model_records import MODEL
from trials import proportional_trial

MODELS = Path(__file__).parents[1] / "models"
# The cheapest first, since a field is altered in the first model that has a value for it.
KINDS = ["private", "wide", "entry", "endpoints", "registry", "rules", "visits", "intervals"]
NAMES = [
    *(f"format-2-{kind}" for kind in KINDS),
    "format-1-registry",
    "new",
    "declared",
    "running",
    "searched",
    "clustered",
    "linked",
]
CALENDARS = [{TAG: "monthly", "period": 1, "first": 0, "day": 15}, {TAG: "weekly", "weekdays": [0, 2]}]
PATIENTS = 40


def new_model():
    """For the records that no released format has."""
    table = proportional_trial(0, 400, lambda x: x.marker**2 - 2 * x.arm * x.subgroup)
    model = survdiff.SurvDiff(seed=1, device="cpu", steps=20, width=16, calibrate=False)
    return model.fit(table, "time", "status")


def declared_model():
    table = proportional_trial(0, 100, lambda x: x.marker).eval("square = marker * marker")
    model = survdiff.SurvDiff(seed=1, device="cpu", steps=3, width=16, calibrate=False)
    return model.fit(table, "time", "status", rules=False, require="square == marker * marker")


def running_model():
    table = staged_study([0, 20, 60], closing_visit=True).drop(columns="state")
    with untrained_histories():
        return quick_fit(table.assign(worst=table.groupby("id").stage.cummax()), **VISIT_ROLES)


def clustered_model():
    return quick_fit(pairs(), cluster="site")


@small_reference()
@few_fresh_patients()
def linked_model():
    study = hospital(120)
    model = survdiff.SurvDiff(seed=1, device="cpu", steps=3, width=16, sampling_steps=1, findings=False)
    rule = "mean == round((sbp + 2 * dbp) / 3)"
    return model.fit(
        study["patients"], "time", "status", patient="id", tables=with_roles(study), require=rule
    )


@small_reference()
def searched_model():
    """A region with a bound, a deadline, sampling weights, and claims that were checked."""
    rng, table = (
        np.random.default_rng(0),
        proportional_trial(0, 300, lambda x: x.marker)[["arm", "age", "time", "status"]],
    )
    start, days = (
        pd.Timestamp("2012") + pd.to_timedelta(rng.integers(900, size=300), "D"),
        np.ceil(30 * table.time),
    )
    table = table.assign(
        time=days, start=start, relapse=start + pd.to_timedelta((days * rng.random(300)).round(), "D")
    )
    table = table.assign(w=1.0 + table.arm, screened=1 * ((table.age < 60) & (rng.random(300) < 0.8)))
    model = survdiff.SurvDiff(seed=1, device="cpu", steps=3, width=16, sampling_steps=1, findings=False)
    return model.fit(table, "time", "status", weights="w", preserve="arm")


@functools.cache
def lean_parts(name):
    """With one step of diffusion, large chunks, few visits, and a tilt that keeps everyone."""
    fit = {
        "new": new_model,
        "declared": declared_model,
        "running": running_model,
        "searched": searched_model,
        "clustered": clustered_model,
        "linked": linked_model,
    }.get(name)
    model = fit() if fit else survdiff.load(MODELS / f"{name}.survdiff", device="cpu")
    _, stored, tensors = container.unpack(model.to_bytes())
    stored["settings"]["sampling_steps"] = 1
    stored["plan"]["fewest_chunk_rows"] = 1024
    if stored["course"]:
        stored["course"]["settings"] |= {"fewest_chunk_patients": 200, "redraws": 1, "courses_a_patient": 1}
    if "visits" in name:
        stored["course"]["transitions"]["most_rows"] = 3
    if stored["tilt"]:
        stored["tilt"]["lowest_chance"] = 1.0
    return stored, tensors, [each.size for each in model._fitted.tilt.features] if stored["tilt"] else []


def pieces(name):
    """The model without its tilt, with each calendar for its dates, and with each feature alone."""
    stored, tensors, sizes = lean_parts(name)
    yield stored | {"tilt": None}, tensors
    for j, codec in enumerate(stored["schema"]["frame"]["codecs"]):
        for calendar in CALENDARS * (codec["kind"] == "date"):
            dated = copy.deepcopy(stored | {"tilt": None})
            dated["schema"]["columns"][j]["precision"]["calendar"] = dict(calendar)
            yield dated, tensors
    for k, size in enumerate(sizes):
        alone = {"features": [stored["tilt"]["features"][k]], "slopes": [0.01] * size}
        yield stored | {"tilt": stored["tilt"] | alone}, tensors


def places(field, stored):
    """Each record in the tree, with its type."""
    if stored is None:
        return
    if isinstance(field, Maybe):
        yield from places(field.present, stored)
    elif isinstance(field, Many):
        for item in stored:
            yield from places(field.each, item)
    elif isinstance(field, Either):
        yield from places(next(each for each in field.records if each.tag == stored[TAG]), stored)
    elif isinstance(field, Record):
        yield field, stored
        for key, inner in field.fields.items():
            yield from places(inner, stored[key])


def others(field, value):
    if isinstance(field, Maybe):
        return others(field.present, 0) if value is None else [None, *others(field.present, value)]
    if options := getattr(field, "options", ()):
        return options[:4]
    if isinstance(value, list):
        inner = others(getattr(field, "each", None), value[0] if value else 0)[:1]
        return [value[:-1], [], value + value[-1:], *([each, *value[1:]] for each in inner)]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1, 0 * value]
    return [value + "s"] if isinstance(value, str) else []


@functools.cache
def fields():
    """For each record and key, the first place where it is neither null nor empty."""
    found = {}
    for name in NAMES:
        for stored, tensors in pieces(name):
            for record, holder in places(MODEL, stored):
                for key in record.fields:
                    known = found.get((record.tag, key))
                    if known is None or (known[0][key] in (None, []) and holder[key] not in (None, [])):
                        found[record.tag, key] = holder, record.fields[key], stored, tensors
    return found


def failures(key, holder, field, stored, tensors):
    original, tried = holder[key], [holder[key]]
    for value in others(field, original):
        if value in tried:
            continue
        tried.append(value)
        holder[key] = value
        payload, holder[key] = container.pack(stored, tensors), original
        try:
            model = from_bytes(payload, "cpu")
        except ModelFileError:
            continue
        try:
            rows = model.sample(PATIENTS, seed=1)
            assert len(rows["patients"] if isinstance(rows, dict) else rows) >= PATIENTS
        except Exception as error:
            yield f"{holder[TAG]}.{key} = {value!r:.40}: {error!r:.80}"


def records_of(field):
    if isinstance(field, Record):
        return {field.tag}.union(*map(records_of, field.fields.values()))
    inner = [getattr(field, name) for name in ("present", "each") if hasattr(field, name)]
    return set().union(*map(records_of, [*inner, *getattr(field, "records", ())]))


def test_the_saved_models_hold_every_kind_of_record():
    assert records_of(MODEL) - {tag for tag, _ in fields()} == set()


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
def test_an_altered_model_is_refused_or_else_it_samples():
    # Finding the thread pools anew for each load and sample would take a third of the time.
    with own_torch_state(1):
        assert [line for (_, key), place in fields().items() for line in failures(key, *place)] == []
