"""Everything that a fit leaves behind, and its saved form."""

import dataclasses
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import torch
from torch import Tensor

from survdiff.channels import layout_of
from survdiff.config import Settings
from survdiff.diffusion.networks import build_denoiser
from survdiff.generation import PatientSource
from survdiff.inference.tilt import Tilt
from survdiff.plain import rebuild
from survdiff.tables.scales import Scale
from survdiff.tables.schema import Schema

_WEIGHTS = "denoiser."


@dataclass(frozen=True)
class Fitted:
    """Aggregates and weights only: no row of the cohort, and no seed."""

    source: PatientSource
    events: int | None
    history: Tensor | None
    tilt: Tilt | None = None
    guarantee: dict[str, Any] | None = None

    def to_plain(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        source, schema = self.source, self.source.schema
        tensors = source.denoiser.state_dict(prefix=_WEIGHTS)
        if self.history is not None:
            tensors["history"] = self.history
        if self.guarantee is not None and schema.scales:
            # What was learnt joins the weights, so that a reader can check the description to be public.
            knots = [dataclasses.astuple(scale) for scale in schema.scales]
            tensors["scales"] = torch.tensor(knots, dtype=torch.float64)
            schema = schema.with_scales(repeat(Scale([], [])))
        description = {
            "schema": dataclasses.asdict(schema),
            "settings": dataclasses.asdict(source.settings),
            "patients": source.patients,
            "events": self.events,
            "tilt": self.tilt and dataclasses.asdict(self.tilt),
            "guarantee": self.guarantee,
        }
        return description, tensors

    @classmethod
    def from_plain(cls, plain: dict[str, Any], tensors: dict[str, Tensor], device: torch.device) -> "Fitted":
        schema, settings = rebuild(Schema, plain["schema"]), Settings(**plain["settings"])
        if "scales" in tensors:
            schema = schema.with_scales(Scale(*knots) for knots in tensors["scales"].tolist())
        denoiser = build_denoiser(layout_of(schema), settings, torch.Generator())
        weights = {k.removeprefix(_WEIGHTS): v for k, v in tensors.items() if k.startswith(_WEIGHTS)}
        denoiser.load_state_dict(weights)
        source = PatientSource(schema, denoiser.to(device), settings, plain["patients"])
        tilt = rebuild(Tilt, plain["tilt"])
        return cls(source, plain["events"], tensors.get("history"), tilt, plain["guarantee"])

    def describe(self) -> dict[str, Any]:
        source, guarantee = self.source, self.guarantee or {}
        schema, outcome, codecs = source.schema, source.schema.outcome, source.schema.frame.codecs
        roles = {outcome.time: "time", outcome.event: "event", outcome.entry: "entry"}
        learnt = {
            codec.name: {
                "role": roles.get(j, "covariate"),
                "kind": codec.kind,
                "missing": column.missing_share,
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
            "steps": source.settings.steps,
            "parameters": sum(parameter.numel() for parameter in source.denoiser.parameters()),
            "device": str(source.device),
            "columns": [{"name": name} | learnt.get(name, identifier) for name in schema.frame.names],
            "calibrated": self.tilt is not None,
            "preserved": self.tilt.preserved if self.tilt else [],
            "not_preserved": self.tilt.not_preserved if self.tilt else [],
            "epsilon": guarantee.get("epsilon"),
            "delta": guarantee.get("delta"),
            "privacy_unit": guarantee.get("unit"),
        }
