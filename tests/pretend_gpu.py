"""A pretend CUDA GPU, so that a machine without one runs the code's GPU paths.

Every kernel is the CPU's. A tag on each storage says where it is meant to be, and torch's rules for devices
are enforced on the tags. It says nothing of speed, memory, rounding, or a kernel that CUDA lacks.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch import Tensor
from torch._C import _functorch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
# Torch's own code makes scratch tensors beside its inputs, whose real device is all that it can see.
SCRATCH = None
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class GpuError(BaseException):
    """What a real GPU would refuse. Not an `Exception`, so that the code under test cannot swallow it."""


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


def storage_of(tensor):
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def place_of(tensor):
    return getattr(storage_of(tensor), "place", CPU)


def place_named(device):
    return GPU if isinstance(device, int) or torch.device(device).type == "cuda" else CPU


def written_by(operator, args, kwargs):
    parameters = operator._schema.arguments
    values = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    return tensors_in([values.get(each.name) for each in parameters if each.is_write])


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.place = place_named(device)

    @property
    def device(self):
        return self.place


class Graph:
    """As in CUDA, a replay repeats the recorded kernels on the same memory, and runs no Python."""

    def __init__(self):
        self.kernels, self.overwritten, self.generator_states, self.replays = [], [], {}, 0

    def register_generator_state(self, generator):
        self.generator_states[generator] = generator.get_state()

    def record(self, operator, args, kwargs):
        if operator.is_view or torch.Tag.inplace_view in operator.tags:
            return operator(*args, **kwargs)
        self.overwritten += [(each.detach(), each.clone()) for each in written_by(operator, args, kwargs)]
        result = operator(*args, **kwargs)
        self.kernels.append((operator, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, result))))
        return result

    def undo(self):
        """A capture runs nothing."""
        with unwatched():
            for tensor, before in reversed(self.overwritten):
                tensor.data.copy_(before)
        for generator, state in self.generator_states.items():
            generator.set_state(state)

    def replay(self):
        self.replays += 1
        with unwatched():
            for operator, args, kwargs, result in self.kernels:
                for kept, new in zip(tensors_in(result), tensors_in(operator(*args, **kwargs)), strict=True):
                    kept.data.copy_(new)


@contextmanager
def unwatched():
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
        yield


class Kernels(TorchDispatchMode):
    """Sees every kernel, those of a backward pass and of `vmap` too."""

    def __init__(self):
        super().__init__()
        self.inside_torch, self.capturing, self.graphs, self.launched = False, None, [], 0
        self.numbers_to_host = 0

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or torch imports its compiler, which takes seconds

    @contextmanager
    def capture(self, graph, **_):
        self.graphs.append(graph)
        with mock.patch.object(self, "capturing", graph):
            yield
        graph.undo()

    def wait_for_host(self, cause):
        if self.capturing:
            raise GpuError(f"{cause} involves the host during a capture")

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        inputs = [] if operator is aten.lift_fresh.default else tensors_in(args, kwargs)
        places = {place_of(tensor) for tensor in inputs}
        if GPU in places:
            self.launched += 1
            self._check(operator, args, kwargs, inputs)
        place = GPU if GPU in places else CPU if CPU in places or not self.inside_torch else SCRATCH
        recorded = self.capturing and place != CPU
        result = self.capturing.record(operator, args, kwargs) if recorded else operator(*args, **kwargs)
        settled = [storage_of(tensor) for tensor in inputs if place_of(tensor) is not SCRATCH]
        for storage in map(storage_of, tensors_in(result)):
            if storage not in settled:
                storage.place = place
        return result

    def _check(self, operator, args, kwargs, inputs):
        kind, on_host = operator.overloadpacket, [each for each in inputs if place_of(each) == CPU]
        waits = WAITING & set(operator.tags) and kwargs.get("output_size") is None
        if kind in INDEXING:
            indices = tensors_in(args[1])
            is_fill = len(args) > 2 and len(indices) == 1 and args[2].dim() == 0 and place_of(args[2]) != GPU
            masked = any(index.dtype == torch.bool for index in indices)
            waits = (masked and not is_fill) or any(place_of(index) == CPU for index in indices)
            on_host = [each for each in on_host if not any(each is index for index in indices)]
        if kind is aten.copy_:
            waits, on_host = bool(on_host), []
        # A single number on the host may be read, as a Python number may.
        if any(each.dim() for each in on_host) or (
            on_host and CPU in map(place_of, written_by(operator, args, kwargs))
        ):
            raise GpuError(f"{operator} mixes devices")
        if waits or kind is aten._linalg_check_errors:
            self.wait_for_host(operator)


class Calls(TorchFunctionMode):
    """Sees the calls made from Python, which are those that name or ask for a device."""

    def __init__(self, kernels):
        super().__init__()
        self.kernels = kernels

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            attribute = getattr(function.__self__, "__name__", "")
            if attribute in ("device", "is_cuda", "is_cpu") and place_of(args[0]) == GPU:
                return {"device": GPU, "is_cuda": True, "is_cpu": False}[attribute]
        if name in ("__get__", "__set__", "device", "_parse_to"):
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *args, **kwargs)

        on_gpu = GPU in map(place_of, tensors_in(args, kwargs))
        if on_gpu and name in ("numpy", "__array__"):
            raise GpuError(f"{name} needs a tensor on the CPU")
        if on_gpu and name == "tolist":
            self.kernels.wait_for_host(name)
        place, named = GPU if on_gpu else CPU, kwargs.get("device") is not None
        if named:
            place, kwargs["device"] = place_named(kwargs["device"]), CPU
        if name in ("tensor", "as_tensor", "asarray", "new_tensor") and place == GPU and not on_gpu:
            return self._move("cuda", function(*args, **kwargs))
        if (generator := kwargs.get("generator")) is not None:
            self._check_generator(generator, place, name)

        with self._inside_torch(checks_on_cpu_only=name == "one_hot"):
            result = function(*args, **kwargs)
        if name == "as_tensor" and place_of(result) not in (place, SCRATCH):
            return self._move("to", result, place)
        for tensor in tensors_in(result):
            if named or place_of(tensor) is SCRATCH:
                storage_of(tensor).place = place
        return result

    def _check_generator(self, generator, place, name):
        if generator.device != place:
            raise GpuError(f"{name} on {place} got a generator on {generator.device}")
        graph = self.kernels.capturing
        if graph and generator not in graph.generator_states:
            raise GpuError(f"{name} got a generator that is not registered with the graph")

    @contextmanager
    def _inside_torch(self, checks_on_cpu_only):
        kernels = self.kernels
        kernels.inside_torch = True
        try:
            with mock.patch.object(kernels, "wait_for_host") if checks_on_cpu_only else nullcontext():
                yield
        finally:
            kernels.inside_torch = False

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        place, dtype = {"cpu": CPU, "cuda": GPU}.get(name, place_of(tensor)), tensor.dtype
        for target in (*args, *kwargs.values()):
            if isinstance(target, Tensor):
                place, dtype = place_of(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                place = place_named(target)
        if place == place_of(tensor):
            return tensor.to(dtype, copy=copy)
        self.kernels.wait_for_host(f"a copy to {place}")
        self.kernels.numbers_to_host += tensor.numel() * (place == CPU and tensor.is_floating_point())
        moved = tensor.to(dtype, copy=True)
        storage_of(moved).place = place
        return moved


@contextmanager
def pretend_gpu():
    """Yields the `Kernels`, which count what was `launched` on the GPU and keep the captured `graphs`."""
    kernels, group = Kernels(), torch.optim.Optimizer._group_tensors_by_device_and_dtype

    def group_by_place(*args, **kwargs):
        groups = group(*args, **kwargs).items()
        return {(place_of(tensors_in(parts)[0]), dtype): parts for (_, dtype), parts in groups}

    cuda = {
        "is_available": lambda: True,
        "synchronize": lambda *_: kernels.wait_for_host("synchronize"),
        "CUDAGraph": Graph,
        "graph": kernels.capture,
        **dict.fromkeys(["Stream", "current_stream"], lambda *_: mock.Mock(["wait_stream"])),
        **dict.fromkeys(["stream", "device"], nullcontext),
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **cuda))
        stack.enter_context(mock.patch.object(torch, "Generator", Generator))
        stack.enter_context(
            mock.patch.object(
                torch.optim.Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(group_by_place)
            )
        )
        stack.enter_context(Calls(kernels))
        yield stack.enter_context(kernels)
