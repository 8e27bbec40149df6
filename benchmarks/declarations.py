"""What is public about each cohort, for the private fits."""

from typing import Any

import survdiff

DELTA = 1e-5
FLAG = [0, 1]


def _codes(*codes: int) -> list[str]:
    return [str(code) for code in codes]


# Round ranges of the kind that a data dictionary gives.
DICTIONARIES: dict[str, dict[str, Any]] = {
    "aids": {
        "bounds": {"age": (10, 90), "cd4": (0, 500), "priorzdv": (0, 400), "time": (0, 400)},
        "levels": dict.fromkeys(["hemophil", "strat2", "tx"], _codes(0, 1))
        | {"ivdrug": _codes(1, 2, 3), "karnof": _codes(70, 80, 90, 100), "raceth": _codes(1, 2, 3, 4, 5)}
        | {"sex": _codes(1, 2), "txgrp": _codes(1, 2, 3, 4), "status": FLAG},
        "digits": {"age": 0, "cd4": 1, "priorzdv": 0, "time": 0},
    },
    "gbsg2": {
        "bounds": {"age": (18, 90), "pnodes": (1, 60), "tsize": (1, 150)}
        | dict.fromkeys(["estrec", "progrec", "time"], (0, 3000)),
        "levels": {"horTh": ["no", "yes"], "menostat": ["Pre", "Post"], "tgrade": ["I", "II", "III"]}
        | {"status": FLAG},
        "digits": dict.fromkeys(["age", "pnodes", "tsize", "estrec", "progrec", "time"], 0),
    },
    "metabric": {
        "bounds": dict.fromkeys(["MKI67", "EGFR", "PGR", "ERBB2"], (4, 16))
        | {"age": (18, 100), "time": (0, 360)},
        "levels": dict.fromkeys(
            ["hormone_therapy", "radiotherapy", "chemotherapy", "er_positive", "status"], FLAG
        ),
    },
}


def declaration(cohort: str, epsilon: float, n: int) -> survdiff.Privacy:
    return survdiff.Privacy(epsilon, DELTA, n=n, **DICTIONARIES[cohort])
