"""A fitted model to bytes and back."""

from dataclasses import replace
from itertools import repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor

from survdiff.calibration.tilt import Tilt
from survdiff.diffusion.networks import build_denoiser, fewest_weights
from survdiff.diffusion.objective import LOSSES
from survdiff.encoding.channels import layout_of
from survdiff.encoding.scales import Scale
from survdiff.errors import ModelFileError
from survdiff.fitting.fitted import Fitted
from survdiff.hazards.inputs import Inputs
from survdiff.hazards.stage import HazardStage, earlier_columns, shape_of
from survdiff.histories.course import Course, fewest_course_weights
from survdiff.runtime.torch_state import own_torch_state
from survdiff.sampling.source import PatientSource
from survdiff.storage import container, format_1, format_2
from survdiff.storage.agreement import check_agreement
from survdiff.storage.cluster_records import check_clusters
from survdiff.storage.fields import InvalidFieldError
from survdiff.storage.model_records import MODEL, Description
from survdiff.version import FORMAT

# What a description whose parts do not fit together can raise.
_INCONSISTENT = (
    ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


class Saved(NamedTuple):
    fitted: Fitted
    preset: str
    annotations: dict[str, Any]


def write_model(saved: Saved) -> bytes:
    fitted, source, schema = saved.fitted, saved.fitted.source, saved.fitted.source.schema
    tensors: dict[str, Tensor] = {}
    for name, network in source.networks.items():
        tensors |= network.state_dict(prefix=f"{name}.")
    if fitted.history is not None:
        tensors["history"] = fitted.history
    if fitted.guarantee is not None and schema.scales:
        # What was learnt joins the weights, so that a reader can check the description to be public.
        knots = [[scale.shares, scale.values] for scale in schema.scales]
        tensors["scales"] = torch.tensor(knots, dtype=torch.float64, device="cpu")
        schema = schema.with_scales(repeat(Scale([], [])))
    description = Description(
        preset=saved.preset,
        schema=schema,
        settings=source.settings,
        plan=source.plan,
        hazards=None if source.hazards is None else source.hazards.plan,
        first_format=fitted.first_format,
        patients=source.patients,
        events=fitted.events,
        tilt=None if fitted.tilt is None else _without_complete_cases(fitted.tilt, source.patients),
        guarantee=fitted.guarantee,
        study=fitted.study,
        annotations=saved.annotations,
        course=None if fitted.course is None else fitted.course.plan,
        clusters=fitted.clusters,
    )
    if fitted.course is not None:
        tensors |= fitted.course.state_dict(prefix="course.")
    return container.pack(MODEL.write(description), tensors)


def _without_complete_cases(tilt: Tilt, patients: int) -> Tilt:
    """Their number, in two files a patient apart, would tell whether that patient had a missing value."""
    models = [
        model if model.patients == patients else replace(model, patients=None)
        for model in tilt.diagnostics.models
    ]
    return replace(tilt, diagnostics=replace(tilt.diagnostics, models=models))


@own_torch_state(1)
def read_model(payload: bytes, device: torch.device) -> Saved:
    version, stored, tensors = container.unpack(payload)
    try:
        if version == 1:
            stored = format_1.migrate(stored, has_shortcut="denoiser.shortcut" in tensors)
        if version in (1, 2):
            stored = format_2.migrate(stored)
        elif version != FORMAT:
            raise InvalidFieldError("format", f"a whole number from 1 to {FORMAT}")
        description = MODEL.read(stored, "model")
        fitted = _assemble(description, tensors)
        check_agreement(fitted)
    except _INCONSISTENT as error:
        cause = str(error) if isinstance(error, ValueError) else "its parts do not fit together"
        raise ModelFileError(
            f"This model is not as SurvDiff writes it: {cause.rstrip('.')}. Ask for the original file, or "
            "fit the model again."
        ) from error
    fitted.source.move_to(device)
    return Saved(fitted, description.preset, description.annotations)


def _assemble(description: Description, tensors: dict[str, Tensor]) -> Fitted:
    schema, settings, history = description.schema, description.settings, tensors.get("history")
    if "scales" in tensors:
        schema = schema.with_scales([Scale(*knots) for knots in tensors["scales"].tolist()])
    if history is not None and history.shape != (settings.steps, len(LOSSES)):
        raise InvalidFieldError("history", "the losses of each step")
    layout, plan, hazards = layout_of(schema), description.hazards, None
    needed = fewest_weights(layout, settings)
    if plan is not None:
        shape = shape_of(Inputs(schema, earlier_columns(schema, plan), settings, plan.basis), plan)
        needed += (shape.features + shape.tokens) * shape.ways * settings.hazard_waves
        needed += (shape.features + shape.ways) * settings.hazard_width * (plan.basis is None)
    if needed > sum(tensor.numel() for tensor in tensors.values()):
        raise InvalidFieldError("model.settings", "those of networks no larger than the weights in the file")
    if not all(tensor.isfinite().all() for name, tensor in tensors.items() if name != "history"):
        raise InvalidFieldError("each weight", "finite")

    if plan is not None:
        hazards = HazardStage(schema, plan, settings, torch.Generator())
    denoiser = build_denoiser(layout, settings, torch.Generator())
    source = PatientSource(schema, denoiser, settings, description.patients, description.plan, hazards)
    if description.clusters is not None:
        check_clusters(description.clusters, schema.frame)
    course = None
    if description.course is not None:
        if fewest_course_weights(description.course) > sum(tensor.numel() for tensor in tensors.values()):
            raise InvalidFieldError("model.course", "that of networks no larger than the weights in the file")
        course = Course(schema, description.course, settings, torch.Generator())
    for name, network in (source.networks | ({} if course is None else {"course": course})).items():
        own = {key: tensor for key, tensor in tensors.items() if key.startswith(f"{name}.")}
        network.load_state_dict({key.removeprefix(f"{name}."): tensor for key, tensor in own.items()})
    return Fitted(
        source,
        description.events,
        history,
        description.tilt,
        description.guarantee,
        description.first_format,
        course,
        study=description.study,
        clusters=description.clusters,
    )
