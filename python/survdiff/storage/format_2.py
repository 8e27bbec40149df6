"""The description in a file of format 2, rewritten as format 3. The tensors need no change."""

from typing import Any

from survdiff.storage.fields import TAG

_TAGS = {
    "account": "diagnostics", "model_account": "model_diagnostics", "marks": "added_columns",
    "track": "process", "rhythm": "schedule", "moves": "transitions", "promises": "known_counts",
}  # fmt: skip
_KEYS = {
    "account": "diagnostics", "lapses": "violation_rate", "marks": "added", "mark": "column",
    "schedule": "times", "rhythm": "schedule", "moves": "transitions", "promises": "known_counts",
}  # fmt: skip

# What format 2 left to the code, by record. These are facts about old files, and never change.
_COURSE_SETTINGS = {
    TAG: "course_settings", "hidden": 8, "hidden_prior": 0.3, "intercept_prior": 4.0, "components": 3,
    "gap_waves": 3, "remaining_waves": 2, "recent_weight": 0.5, "counted_rows": 4, "smallest_mass": 1e-9,
    "logistic_tail": 0.002, "redraws": 10, "courses_a_patient": 4, "most_attempts": 2000,
    "chunk_patients": 16_384, "fewest_chunk_patients": 256, "most_chunk_values": 2**22,
}  # fmt: skip
_ADDED: dict[str, dict[str, Any]] = {
    "codec": {"grouped": False},
    "precision": {"figures": None, "keeps_units": False},
    "settings": {
        "hazard_waves": 6,
        "time_octaves": 3,
        "masks_by_step": False,
        "step_spacing": 0.0,
        "fused": False,
        "tf32": True,
    },
    "variable": {"shift": 0.0},
    "cox_influence": {"largest": 1e30},
    "correlation_influence": {"largest": 1e30},
    "sampling_plan": {"far_tolerance": 0.05},
    "ordering": {"deadlines": []},
    "rules": {"deadlines": [], "regions": [], "required": []},
    "analysis": {"quarter": 2},
    "model_account": {"gaps": {}},
    "account": {"finding_gaps": {}, "check": None},
    "hazards": {"basis": None},
    "view": {"timeline": None, "state": None, "weights": None},
    "schema": {"weights": None},
    "track": {"extreme_rank": 0.001, "stays_recorded": False, "barred": []},
    "formula": {"arithmetic_error": 1e-6},
    "cut_off": {"arithmetic_error": 1e-6},
    "course": {
        "settings": _COURSE_SETTINGS,
        "running": [],
        "design": {TAG: "visit_design", "lengths": [], "to_the_end": False, "closed": []},
    },
    "history_model": {"clusters": None, "study": None},
    "model": {"clusters": None, "course": None, "study": None},
}


def migrate(model: Any) -> Any:
    model = _renamed(model | {"annotations": {}}) | {"annotations": model["annotations"]}
    if model["hazards"] is not None:
        outcome = model["schema"]["outcome"]
        model["hazards"]["ways"] = [outcome["censored"], *outcome["causes"]]
    if model[TAG] == "history_model":
        model[TAG], digest = "model", model.pop("digest")
        if model["tilt"] is not None:
            own = _history_features(digest, model["course"])
            model["tilt"]["features"] = [
                own[each["first"], each["size"]] if each[TAG] == "appended" else each
                for each in model["tilt"]["features"]
            ]
    return model


def _renamed(stored: Any) -> Any:
    if isinstance(stored, list):
        return [_renamed(each) for each in stored]
    # A term of the user's may be called "record", but it then holds a number.
    if not isinstance(stored, dict) or not isinstance(tag := stored.get(TAG), str):
        return stored
    fields = {_KEYS.get(key, key): _renamed(value) for key, value in stored.items()}
    return _ADDED.get(tag, {}) | fields | {TAG: _TAGS.get(tag, tag)}


def _history_features(digest: Any, course: Any) -> dict[tuple[int, int], Any]:
    """Format 2 appended a history's numbers to the patient's row, and named them by their place and count."""
    added, summaries = course["added"], digest["summaries"]
    whole = {
        "added": added,
        "span": course["schedule"]["span"],
        "processes": course["opening"] + course["closing"],
    }
    features = {(added["width"], len(summaries)): {TAG: "summaries", "summaries": summaries} | whole}
    first = added["width"] + len(summaries)
    for transition in digest["transitions"]:
        residuals, rows = (
            transition["residuals"],
            {"timeline": added["timeline"], "state": transition["state"]},
        )
        view = {TAG: "view", "outcome": residuals["outcome"], "after": None, "with_ties": False}
        view = _ADDED["view"] | view | rows
        features[first, len(residuals["coefficients"])] = {TAG: "viewed", "view": view, "features": residuals}
        first += len(residuals["coefficients"])
    return features
