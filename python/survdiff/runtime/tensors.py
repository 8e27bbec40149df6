"""Between NumPy's arrays and torch's tensors.

What runs over a pool of rows is written once, in torch, and so runs on the model's device. The steps that
learn from the real table hold arrays, and reach the same code through `takes_arrays`.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any  # an array or a tensor

FEW_CODES = 8  # up to which comparing with each is faster than torch's `isin`


def tensor(array: Array, device: torch.device | None = None) -> Tensor:
    """On the CPU it shares the array's memory, where torch can."""
    if not isinstance(array, Tensor):
        array = np.asarray(array)
        shareable = array.flags.writeable and min(array.strides, default=0) >= 0
        array = torch.from_numpy(array if shareable else array.copy())
    return array if device is None else array.to(device)


def on_host(values: Array) -> np.ndarray:
    return values.cpu().numpy() if isinstance(values, Tensor) else values


def takes_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of tensors that also takes arrays, and then gives arrays. Changes in place reach them."""

    @functools.wraps(function)
    def converting(*arguments: Any, **named: Any) -> Any:
        if not any(map(_holds_arrays, (*arguments, *named.values()))):
            return function(*arguments, **named)
        return _mapped(on_host, function(*_mapped(tensor, arguments), **_mapped(tensor, named)))

    return converting


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_arrays, value))
    return isinstance(getattr(value, "rows", value), np.ndarray | np.floating)


def _mapped(convert: Callable[[Array], Array], value: Any) -> Any:
    if isinstance(value, np.ndarray | np.floating | Tensor):
        return convert(value)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_mapped(convert, each) for each in value)
    if isinstance(value, dict):
        return {key: _mapped(convert, each) for key, each in value.items()}
    return value.converted(convert) if hasattr(value, "converted") else value


def constant(numbers: Any, like: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
    """A model's numbers, beside the rows."""
    return tensor(np.asarray(numbers)).to(like.device, dtype)


def blank(rows: int, columns: int, device: torch.device) -> Tensor:
    """A table of missing values. Each column lies together in memory."""
    return torch.full((columns, rows), torch.nan, dtype=torch.float64, device=device).T


def trues(like: Tensor) -> Tensor:
    """One for each row."""
    return torch.ones(len(like), dtype=torch.bool, device=like.device)


def stack_features(features: Iterable[Tensor], size: int, like: Tensor) -> Tensor:
    """(size, rows), in single precision."""
    result = torch.empty(size, len(like), dtype=torch.float32, device=like.device)
    for row, feature in zip(result, features, strict=True):
        row.copy_(feature)
    return result


def among(values: Tensor, codes: Sequence[float]) -> Tensor:
    if not 0 < len(codes) <= FEW_CODES:
        return torch.isin(values, constant(codes, values))
    return functools.reduce(torch.logical_or, (values == code for code in codes))


class Polyline:
    """Straight lines through some points, and flat beyond them: `numpy.interp`, which torch lacks."""

    def __init__(self, knots: Sequence[float], values: Sequence[float]) -> None:
        widths = np.diff(knots, append=knots[-1])
        slopes = np.diff(values, append=values[-1]) / np.where(widths > 0, widths, np.inf)
        self.ends = float(knots[0]), float(knots[-1])
        self.pieces = tensor(np.array([[knots[0], *knots], [values[0], *values], [0, *slopes]], float))

    def __call__(self, points: Tensor, *, from_left: bool = False) -> Tensor:
        """Where several knots coincide, the value is the last one's, or `from_left` the first one's."""
        pieces, flat = self.pieces.to(points.device), points.flatten().contiguous()
        piece = torch.searchsorted(pieces[0, 1:], flat, right=not from_left)
        start, value, slope = (row.index_select(0, piece) for row in pieces)
        return value.addcmul_(slope, flat.double().clamp(*self.ends).sub_(start)).view(points.shape)
