"""The one way a kernel is started."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .device import active_driver, device_limits
from .tiling import Split

_COMPILE_TRIES = 4


def launch(kernel: Any, split: Split, /, *, num_warps: int = 4, **arguments: object) -> None:
    """Runs `kernel(split.tasks, split.tasks_per_program, **arguments)` on `split.programs`.

    It runs on the device of the first tensor among `arguments`, on that device's current stream. A
    split with no tasks launches nothing. `num_warps` matters on CUDA only.
    """
    if split.programs == 0:
        return
    device = device_of(arguments)
    for name, value in arguments.items():
        # The NPU reads masked addresses, so the index 0 that they are clamped to must exist.
        if isinstance(value, torch.Tensor) and value.numel() == 0:
            arguments[name] = value.new_zeros(1)
    if device_limits(device).kind == "cuda":
        # A fused multiply-add rounds once, and would put border points in other cells.
        arguments.update(num_warps=num_warps, enable_fp_fusion=False)
    start = functools.partial(
        kernel[(split.programs,)], split.tasks, split.tasks_per_program, **arguments
    )
    if device.index == active_driver().get_current_device():
        _retrying(start)
    else:
        with torch.get_device_module(device).device(device):
            _retrying(start)


def device_of(arguments: dict[str, object]) -> torch.device:
    """Of the first tensor among a kernel's arguments."""
    return next(value.device for value in arguments.values() if isinstance(value, torch.Tensor))


def _retrying(start: Callable[[], None]) -> None:
    """triton-ascend 3.2.0 reads freed memory as it compiles some kernels, and crashes at times."""
    for tries_left in reversed(range(_COMPILE_TRIES)):
        try:
            start()
        except Exception as error:
            if not tries_left or "[ConvertTritonIRToLinalgIR]" not in str(error):
                raise
        else:
            return
