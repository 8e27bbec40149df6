"""The bytes of a model: safetensors, with versioned JSON in its metadata and a checksum."""

import hashlib
import json
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from survdiff.errors import ModelFileError
from survdiff.version import FORMAT, VERSION

_KEY = "survdiff"


def pack(description: dict[str, Any], tensors: dict[str, Tensor]) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    envelope = {"format": FORMAT, "written_by": VERSION, "model": description}
    # Among the tensors, so that the metadata of a private model depends on no row.
    checksum = torch.tensor(list(_checksum(description, tensors)), dtype=torch.uint8, device="cpu")
    return safetensors.torch.save(tensors | {"sha256": checksum}, {_KEY: json.dumps(envelope)})


def unpack(payload: bytes) -> tuple[int, Any, dict[str, Tensor]]:
    """The format, the description and the tensors."""
    try:
        tensors = safetensors.torch.load(payload)
        # safetensors reads metadata only from a path, and R holds its models in memory.
        header = json.loads(payload[8 : 8 + int.from_bytes(payload[:8], "little")])
        envelope = json.loads(header["__metadata__"][_KEY])
        newer = envelope["format"] > FORMAT
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ModelFileError(
            "This is not a whole SurvDiff model: the file is truncated, or of another kind. "
            "Copy it again, or save the model again."
        ) from error
    if newer:
        raise ModelFileError(
            f"This model has format {envelope['format']}, newer than the format {FORMAT} that SurvDiff "
            f"{VERSION} reads. Upgrade SurvDiff."
        )
    checksum = _bytes(tensors.pop("sha256", torch.empty(0)))
    if checksum != _checksum(envelope.get("model"), tensors):
        raise ModelFileError("This model is damaged: its checksum does not match. Copy or save it again.")
    return envelope["format"], envelope.get("model"), tensors


def _checksum(description: Any, tensors: dict[str, Tensor]) -> bytes:
    digest = hashlib.sha256(json.dumps(description).encode())
    for name in sorted(tensors):
        digest.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        digest.update(_bytes(tensors[name]))
    return digest.digest()


def _bytes(tensor: Tensor) -> bytes:
    return tensor.flatten().view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
