"""The cohort's findings as a person would list them."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from survdiff.calibration.finding_targets import Examined
from survdiff.findings.screening import STANDS_OUT

# Each is a z. It is higher, the more of a family are tried.
LISTED_FROM = {"crude": STANDS_OUT, "curve": 2.3, "interaction": 2.5}
CLEAR = 3.0  # for the others, of which there are hundreds


class Listed(NamedTuple):
    group: int
    position: int
    z: float


def distinct_findings(examined: list[Examined]) -> list[np.ndarray]:
    """Each once: on the scale on which it was recorded if it stands out there, and otherwise on its clearest.

    An adjusted effect, or one within a subgroup or a period, only restates a crude one that stands out.
    """
    best: dict[tuple[Hashable, ...], tuple[tuple[bool, float], Listed]] = {}
    for group, each in enumerate(examined):
        for position, (analysis, z) in enumerate(zip(each.batch.analyses, each.z.tolist(), strict=True)):
            pair = analysis.family in ("interaction", "association")
            variables = [each.batch.variables[k] for k in (analysis.first, analysis.second)[: 1 + pair]]
            about = (each.screen.suffix, analysis.cause, frozenset(variable.column for variable in variables))
            key = (analysis.family, *about, analysis.family == "period" and analysis.side)
            merit = all(variable.kind in ("value", "level") for variable in variables), abs(z)
            if abs(z) > LISTED_FROM.get(analysis.family, CLEAR) and merit > best.get(key, [(False, 0)])[0]:
                best[key] = merit, Listed(group, position, z)
    chosen = [np.zeros(len(each.z), bool) for each in examined]
    for (family, *subject, _), (_, listed) in best.items():
        chosen[listed.group][listed.position] = (
            family not in ("adjusted", "subgroup", "period") or ("crude", *subject, False) not in best
        )
    return chosen
