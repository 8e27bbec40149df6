"""The model file: safetensors, with versioned JSON in its metadata. Reading it runs no code."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from survdiff.errors import ModelFileError
from survdiff.version import VERSION

FORMAT = 1
_KEY = "survdiff"


def pack(description: dict[str, Any], tensors: dict[str, Tensor]) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    envelope = {"format": FORMAT, "written_by": VERSION, "model": description}
    # Among the tensors, so that the metadata of a private model depends on no row.
    checksum = torch.tensor(list(_digest(description, tensors)), dtype=torch.uint8)
    return safetensors.torch.save(tensors | {"sha256": checksum}, {_KEY: json.dumps(envelope)})


def unpack(payload: bytes) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        tensors = safetensors.torch.load(payload)
        # safetensors reads metadata only from a path, and R holds its models in memory.
        header = json.loads(payload[8 : 8 + int.from_bytes(payload[:8], "little")])
        envelope = json.loads(header["__metadata__"][_KEY])
        newer = envelope["format"] > FORMAT
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelFileError(
            "This is not a whole SurvDiff model: the file is truncated, or of another kind. "
            "Copy it again, or save the model again."
        ) from error
    if newer:
        raise ModelFileError(
            f"This model has format {envelope['format']}, newer than the format {FORMAT} that SurvDiff "
            f"{VERSION} reads. Upgrade SurvDiff."
        )
    checksum = tensors.pop("sha256", torch.empty(0)).numpy().tobytes()
    if checksum != _digest(envelope.get("model"), tensors):
        raise ModelFileError("This model is damaged: its checksum does not match. Copy or save it again.")
    return envelope["model"], tensors


def write_atomically(path: str | os.PathLike[str], payload: bytes) -> None:
    """An interrupted write leaves any earlier file as it was."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"The folder {target.parent} does not exist. Create it, or choose another path."
        )
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _digest(description: Any, tensors: dict[str, Tensor]) -> bytes:
    digest = hashlib.sha256(json.dumps(description).encode())
    for name in sorted(tensors):
        digest.update(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode())
        digest.update(tensors[name].numpy().tobytes())
    return digest.digest()
