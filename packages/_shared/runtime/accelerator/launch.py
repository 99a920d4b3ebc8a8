"""The one way a kernel is started."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from .device import device_limits
from .tiling import Split
from .triton_internals import DirectLaunch, active_driver, parameters

_COMPILE_TRIES = 4
_POINTER_ALIGNMENT = 16  # Triton compiles apart for addresses that are multiples of this

# By all that picks a variant. Triton takes longer to find one than a GPU takes to run most.
_DIRECT_LAUNCHES: dict[tuple[object, ...], DirectLaunch] = {}
_FUSING: set[Callable[..., None]] = set()


def may_fuse(kernel: Any) -> Any:
    """Decorates a kernel whose sums of products pick nothing, so that CUDA may fuse them.

    A fused multiply-add rounds once, which elsewhere would put border points in other cells.
    """
    _FUSING.add(kernel.fn)
    return kernel


def launch(kernel: Any, split: Split, /, *, num_warps: int = 4, **arguments: Any) -> None:
    """Runs `kernel(split.tasks, split.tasks_per_program, **arguments)` on `split.programs`.

    It runs on the device of the kernel's first tensor, on that device's current stream. A split
    with no tasks launches nothing. `num_warps` matters on CUDA only.
    """
    if split.programs == 0:
        return
    pointers, constants = parameters(kernel.fn)
    device = None
    variant: tuple[object, ...] = (kernel.fn, num_warps)
    for name in pointers:
        if (tensor := arguments[name]) is None:
            variant += (None,)
            continue
        if not (address := tensor.data_ptr()):
            # The tensor is empty. The NPU reads masked addresses, so the index 0 that they are
            # clamped to must exist.
            arguments[name] = tensor.new_zeros(1)
            address = arguments[name].data_ptr()
        device = device or tensor.device
        variant += (tensor.dtype, address % _POINTER_ALIGNMENT == 0)
    variant += (device, *map(arguments.__getitem__, constants))
    arguments["tasks"], arguments["tasks_per_program"] = split.tasks, split.tasks_per_program

    direct = _DIRECT_LAUNCHES.get(variant)
    if direct is None or not direct.start(split.programs, arguments):
        assert device is not None
        compiled = _through_triton(kernel, split.programs, device, num_warps, arguments)
        if direct := direct or DirectLaunch.where_known(kernel, compiled, device.index):
            _DIRECT_LAUNCHES[variant] = direct


def device_of(kernel: Any, arguments: dict[str, Any]) -> torch.device:
    """Of the first tensor among a kernel's arguments."""
    for name in parameters(kernel.fn).pointers:
        if arguments[name] is not None:
            device: torch.device = arguments[name].device
            return device
    raise TypeError(f"{kernel.fn.__name__} was given no tensor")


def _through_triton(
    kernel: Any, programs: int, device: torch.device, num_warps: int, arguments: dict[str, Any]
) -> Any:
    """Compiles the variant if need be, starts it, and returns it."""
    if device_limits(device).kind == "cuda":
        arguments = {**arguments, "num_warps": num_warps, "enable_fp_fusion": kernel.fn in _FUSING}
    is_current = device.index == active_driver().get_current_device()
    with nullcontext() if is_current else torch.get_device_module(device).device(device):
        return _retrying(partial(kernel[(programs,)], **arguments))


def _retrying(start: Callable[[], Any]) -> Any:
    """triton-ascend 3.2.0 reads freed memory as it compiles some kernels, and crashes at times."""
    for _ in range(_COMPILE_TRIES - 1):
        try:
            return start()
        except Exception as error:
            if "[ConvertTritonIRToLinalgIR]" not in str(error):
                raise
    return start()
