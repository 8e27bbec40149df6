"""Files whose checksum is right and whose content is not."""

import copy
import dataclasses
from pathlib import Path

import pytest
import torch

from survdiff import ModelFileError
from survdiff.config import Settings
from survdiff.model import from_bytes
from survdiff.storage import container, models
from survdiff.storage.model_records import SETTINGS

MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture(params=[1, 2, 3], ids="format {}".format)
def parts(request, model, monkeypatch):
    saved = MODELS / f"format-{request.param}-registry.survdiff"
    _, stored, tensors = container.unpack(saved.read_bytes() if request.param < 3 else model.to_bytes())
    monkeypatch.setattr(container, "FORMAT", request.param)
    return stored, tensors


def changed(stored, path, value):
    """A copy with one value replaced, or for `...`, removed."""
    stored = inner = copy.deepcopy(stored)
    for key in path[:-1]:
        inner = inner[key]
    if value is ...:
        del inner[path[-1]]
    else:
        inner[path[-1]] = value
    return stored


def key_paths(stored, path=()):
    """Every key, within the first item of each list."""
    if isinstance(stored, list) and stored:
        yield from key_paths(stored[0], (*path, 0))
    for key in stored if isinstance(stored, dict) and path[-1:] != ("annotations",) else ():
        yield (*path, key)
        if key != "dtype":
            yield from key_paths(stored[key], (*path, key))


def test_the_unchanged_parts_open(parts):
    assert len(from_bytes(container.pack(*parts)).sample(3)) == 3


@pytest.mark.parametrize("value", [..., [[["text"]]]], ids=["missing", "wrong type"])
def test_every_key_is_checked(parts, value):
    stored, tensors = parts
    # Gaps are kept by name, so one fewer is another valid model.
    paths = [
        p for p in key_paths(stored) if value is not ... or p[-2:-1] not in (("gaps",), ("finding_gaps",))
    ]
    assert len(paths) > 80
    for path in paths:
        with pytest.raises(ModelFileError):
            from_bytes(container.pack(changed(stored, path, value), tensors))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["patients"], -5),
        (["patients"], 10**12),
        (["settings", "width"], 200_000),
        (["settings", "depth"], 10**9),
        (["settings", "sampling_steps"], 10**12),
        (["schema", "frame", "codecs", 0, "dtype"], {"name": "V2000000000"}),
    ],
)
def test_sizes_are_refused_before_a_network_is_built(parts, path, value, monkeypatch):
    monkeypatch.setattr(models, "build_denoiser", lambda *arguments: pytest.fail("a network was built"))
    with pytest.raises(ModelFileError, match=r"patients|settings|sampling_steps|dtype"):
        from_bytes(container.pack(changed(parts[0], path, value), parts[1]))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["schema", "outcome", "time"], 99),
        (["schema", "ordering", "sequence"], [0]),
        (["tilt", "slopes"], [1.0]),
        (["settings", "width"], 8),
    ],
)
def test_parts_that_disagree_are_refused(parts, path, value):
    with pytest.raises(ModelFileError):
        from_bytes(container.pack(changed(parts[0], path, value), parts[1]))


def test_weights_that_are_not_numbers_are_refused(parts):
    stored, tensors = parts
    broken = tensors | {"denoiser.input.bias": tensors["denoiser.input.bias"] * torch.nan}
    with pytest.raises(ModelFileError, match="finite"):
        from_bytes(container.pack(stored, broken))


def test_every_setting_is_saved():
    assert set(SETTINGS.fields) == {field.name for field in dataclasses.fields(Settings)}
