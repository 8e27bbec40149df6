"""Everything that a fit leaves behind."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from survdiff.calibration.account import Account
from survdiff.calibration.tilt import Tilt
from survdiff.cohort.endpoints import endpoints_of
from survdiff.privacy.accounting import Guarantee
from survdiff.sampling.source import PatientSource


@dataclass(frozen=True)
class Fitted:
    """Aggregates and weights only: no row of the cohort, and no seed."""

    source: PatientSource
    events: int | None
    history: Tensor | None
    tilt: Tilt | None = None
    guarantee: Guarantee | None = None
    first_format: int = 2  # a model that began in format 1 holds more of its cohort

    def describe(self) -> dict[str, Any]:
        source, guarantee = self.source, self.guarantee
        schema, outcome, codecs = source.schema, source.schema.outcome, source.schema.frame.codecs
        roles = {outcome.time: "time", outcome.event: "event", outcome.entry: "entry"}
        for endpoint in endpoints_of(outcome):
            roles |= {endpoint.time: "endpoint time", endpoint.event: "endpoint event"}
        learnt = {
            codec.name: {
                "role": roles.get(j, "covariate"),
                "kind": codec.kind,
                "missing": column.exact_missing_share or column.missing_share,
            }
            for j, (codec, column) in enumerate(zip(codecs, schema.columns, strict=True))
        }
        identifier = {"role": "id", "kind": "identifier", "missing": 0.0}
        status = codecs[outcome.event]
        return {
            "patients": source.patients,
            "events": self.events,
            "time": codecs[outcome.time].name,
            "event": status.name,
            "entry": None if outcome.entry is None else codecs[outcome.entry].name,
            "censored": [status.show(code) for code in outcome.censored],
            "causes": [status.show(code) for codes in outcome.causes for code in codes],
            "endpoints": [
                {
                    "time": codecs[each.time].name,
                    "event": codecs[each.event].name,
                    "censored": [codecs[each.event].show(code) for code in each.censored],
                    "causes": [codecs[each.event].show(code) for codes in each.causes for code in codes],
                }
                for each in endpoints_of(outcome)
            ],
            "steps": source.settings.steps,
            "parameters": source.parameters,
            "device": str(source.device),
            "columns": [{"name": name} | learnt.get(name, identifier) for name in schema.frame.names],
            "calibrated": self.tilt is not None,
            **(self.tilt.account if self.tilt else Account()).describe(),
            "rules": schema.rule_sentences(),
            "format": self.first_format,
            "epsilon": guarantee and guarantee.epsilon,
            "delta": guarantee and guarantee.delta,
            "privacy_unit": guarantee and guarantee.unit,
        }
