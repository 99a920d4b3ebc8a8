"""Runs a launch's programs last to first and first to last, and requires the same memory."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..compilers.variants import Pointer
from .state import STATE, Launch, active_chip

# Takes the launch, its arguments by name, the addresses of its tensors, and the programs to run.
Runner = Callable[[Launch, dict[str, Any], list[range], Iterable[int]], None]


def install(kernel_class: Any, run: Runner) -> None:
    def with_grid(kernel: Any, grid: tuple[int]) -> Callable[..., None]:
        def start(*args: Any, **named: Any) -> None:
            given = dict(zip(kernel.arg_names, args, strict=False)) | named
            # The bookkeeping's own torch calls are no part of the op.
            with torch._C.DisableTorchFunction(), _disable_current_modes():
                _launch(run, kernel, *grid, given)

        return start

    kernel_class.__getitem__ = with_grid


def _launch(run: Runner, kernel: Any, programs: int, given: dict[str, Any]) -> None:
    tensors = {name: value for name, value in given.items() if isinstance(value, Tensor)}
    chip = active_chip()
    _require_declared_floats(kernel, given)
    if chip.kind == "npu":
        assert programs <= chip.cores, f"{programs} programs on {chip.cores} vector cores"
        assert all(t.dtype != torch.float64 for t in tensors.values()), "an NPU has no float64"
    pointers = {name: Pointer(t.dtype, t.data_ptr() % 16) for name, t in tensors.items()}
    launch = Launch(kernel, programs, given | pointers)
    if STATE.log is not None:
        STATE.log.launches.append(launch)
    if STATE.issued is not None:
        STATE.issued.append(kernel.fn.__name__)
    if STATE.dry_run:
        return

    memory = {name: _whole_storage(tensor) for name, tensor in tensors.items()}
    spans = [range(m.data_ptr(), m.data_ptr() + m.nbytes) for m in memory.values()]
    if programs == 1 or STATE.full_size:
        run(launch, given, spans, reversed(range(programs)))
        return
    before = {name: storage.clone() for name, storage in memory.items()}
    run(launch, given, spans, reversed(range(programs)))
    backwards = {name: storage.clone() for name, storage in memory.items()}
    for name, storage in memory.items():
        storage.copy_(before[name])
    run(launch, given, spans, range(programs))
    for name, storage in memory.items():
        same_bits = torch.equal(storage, backwards[name])
        assert same_bits, f"`{name}` of {kernel.fn.__name__} depends on the order of its programs"


def _require_declared_floats(kernel: Any, given: dict[str, Any]) -> None:
    """Triton 3.2 would compile another variant for an int, which `launch` would not tell apart."""
    import triton.language as tl

    for name, annotation in kernel.fn.__annotations__.items():
        if annotation is tl.float32:
            assert isinstance(given[name], float), f"`{name}` of {kernel.fn.__name__} is no float"


def _whole_storage(tensor: Tensor) -> Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
