"""The description in a file of format 1, rewritten as format 2. The tensors need no change."""

from typing import Any

from survdiff.storage.fields import TAG

# What format 1 left to the code. These are facts about old files, and never change.
_SETTINGS = {
    "one_hot_levels": 32, "level_waves": 4, "time_frequency": 1.5, "token_width": 4,
    "feed_forward_factor": 32, "logit_limit": 30.0, "rho": 7.0, "middle_start": 0.3, "middle_end": 0.7,
    "factors": 0, "outcome": "diffusion", "hazard_width": 1, "hazard_penalty": 1.0,
    "extreme_rank": 0.001,
}  # fmt: skip
_ADDED_WITHIN_FORMAT_1 = {"survival_moves_categories": False}
_PLAN = {
    "cpu_chunk_rows": 2048, "gpu_chunk_rows": 131_072, "most_chunk_values": 2**24, "fewest_chunk_rows": 128,
    "exclusion_attempts": 30, "most_attempts": 2000, "rank_tolerance": 0.02, "attempts_per_widening": 100,
    "status_attempts": 1, "most_serial_rows": 2**53,
}  # fmt: skip


def migrate(model: Any, *, has_shortcut: bool) -> Any:
    """A wide table's `shortcut` could be set although its network had none."""
    settings = _ADDED_WITHIN_FORMAT_1 | model["settings"]
    settings["weighing_steps"] = settings.pop("calibration_steps")
    if settings["shortcut"] is True:
        settings["shortcut"] = has_shortcut
    return _record(
        "model",
        model,
        schema=_schema(model["schema"]),
        settings=_record("settings", settings | _SETTINGS),
        hazards=None,
        first_format=1,
        plan=_record("sampling_plan", _PLAN),
        tilt=model["tilt"] and _tilt(model["tilt"]),
        guarantee=_record("guarantee", model["guarantee"], calibration_noise=[]),
    )


def _record(tag: str, fields: Any, /, **changed: Any) -> Any:
    if fields is None:
        return None
    return {TAG: tag} | {key.removeprefix("plain_"): value for key, value in fields.items()} | changed


def _each(tag: str, items: Any, **added: Any) -> list[Any]:
    return [_record(tag, item, **added) for item in items]


def _schema(schema: Any) -> Any:
    frame = schema["frame"]
    codecs, identifiers = (
        _each("codec", frame["codecs"], digits=None),
        _each("identifier", frame["identifiers"]),
    )
    return _record(
        "schema",
        schema,
        frame=_record("frame", frame, codecs=codecs, identifiers=identifiers),
        outcome=_record("outcome", schema["outcome"]),
        ordering=_record("ordering", schema["ordering"], found=[]),
        rules=_record("rules", {}, derivations=[], orders=[], cut_off=None, combinations=[]),
        columns=[_column(column) for column in schema["columns"]],
        exclusions=[_each("fact", pair) for pair in schema["exclusions"]],
        time_by_cause=[_column(column) for column in schema["time_by_cause"]],
    )


def _column(column: Any) -> Any:
    return _record(
        "column",
        column,
        withholds=False,
        gaps=[],
        precision=_record("precision", column["precision"], calendar=None, exceptions=[]),
        scale=_record("scale", column["scale"]),
        placement_scale=_record("scale", column["placement_scale"]),
    )


def _tilt(tilt: Any) -> Any:
    tilt = dict(tilt)
    outcome = _record("outcome", tilt.pop("outcome"))
    scores = [_score_residuals(score, outcome) for score in tilt.pop("scores")]
    moments = _record("moments", {}, outcome=outcome, moments=_each("moment", tilt.pop("moments")))
    terms = {key: tilt.pop(key) for key in ("preserved", "not_preserved")}
    models = [_record("model_account", terms, name="main", patients=None, added_variance={})]
    account = _record(
        "account", {}, models=models, findings_kept=[], findings_not_kept=[], findings_unexamined=0
    )
    return _record("tilt", tilt, features=[*scores, moments], lowest_chance=0.02, account=account)


def _score_residuals(score: Any, outcome: Any) -> Any:
    products = [_each("factor", product, spline=None, fill=None) for product in score["design"]["products"]]
    return _record(
        "score_residuals",
        score,
        outcome=outcome,
        design=_record("design", score["design"], products=products),
        baselines=_each("baseline", score["baselines"]),
        largest_log_risk=30.0,
    )
